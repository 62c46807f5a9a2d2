package gitwire

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
)

// maxListing bounds a listing: about a million refs.
const maxListing = 64 << 20

// Refs is what a repository advertises.
type Refs struct {
	Tips          map[string]Tip // by full name, and HEAD
	DefaultBranch string         // the full name behind HEAD, where the server tells

	capabilities []string
}

// Tip is what a ref points at. The two hashes differ for an annotated tag.
type Tip struct{ Object, Commit plumbing.Hash }

// Equal reports whether two listings say the same.
func (r *Refs) Equal(other *Refs) bool {
	return r.DefaultBranch == other.DefaultBranch && maps.Equal(r.Tips, other.Tips) && slices.Equal(r.capabilities, other.capabilities)
}

func (r *Refs) offers(capability string) bool { return slices.Contains(r.capabilities, capability) }

// readRefs reads an advertisement up to its closing flush; without that, a cut listing would look like deleted refs.
func readRefs(from io.Reader) (*Refs, error) {
	refs := &Refs{Tips: map[string]Tip{}}
	limited := &io.LimitedReader{R: from, N: maxListing}
	scanner := pktline.NewScanner(limited)
	for inHeader := false; scanner.Scan(); {
		line := bytes.TrimSuffix(scanner.Bytes(), []byte("\n"))
		if len(line) == 0 && !inHeader {
			return refs, nil
		}
		if inHeader = bytes.HasPrefix(line, []byte("# service=")); inHeader || len(line) == 0 {
			continue
		}
		if err := refs.add(line); err != nil {
			return nil, err
		}
	}
	if limited.N == 0 {
		return nil, fmt.Errorf("the list of refs is larger than the limit of %d MiB", maxListing>>20)
	}
	return nil, scanError(scanner)
}

func (r *Refs) add(line []byte) error {
	line, capabilities, first := bytes.Cut(line, []byte{0})
	if first {
		r.capabilities = strings.Fields(string(capabilities))
		for _, capability := range r.capabilities {
			if branch, ok := strings.CutPrefix(capability, "symref=HEAD:"); ok {
				r.DefaultBranch = branch
			}
		}
		if r.offers("object-format=sha256") {
			return errors.New("the repository uses SHA-256 object names, and only SHA-1 is supported")
		}
	}
	digits, name, _ := bytes.Cut(line, []byte(" "))
	if string(digits) == "shallow" || string(digits) == "version" || string(name) == "capabilities^{}" {
		return nil
	}
	var hash plumbing.Hash
	if len(digits) != hex.EncodedLen(len(hash)) {
		return errNotGit
	}
	if _, err := hex.Decode(hash[:], digits); err != nil {
		return errNotGit
	}
	tip := Tip{hash, hash}
	name, peeled := bytes.CutSuffix(name, []byte("^{}"))
	if peeled {
		tip.Object = cmp.Or(r.Tips[string(name)].Object, hash)
	}
	r.Tips[string(name)] = tip
	return nil
}
