package source

import (
	"errors"
	"fmt"
	"strings"

	"github.com/Masterminds/semver/v3"

	"moor.dev/moor/source/internal/gitwire"
)

const (
	branchPrefix = "refs/heads/"
	tagPrefix    = "refs/tags/"
	shortestHash = 7
	fullHash     = 40
)

// target is what a ref names: a tip, a commit's hash or the start of it, or both.
type target struct {
	gitwire.Tip
	prefix string
}

func (t target) String() string {
	if t.Commit.IsZero() {
		return t.prefix
	}
	return t.Commit.String()
}

// resolve reads a ref against a listing.
func resolve(refs *gitwire.Refs, ref string) (target, error) {
	if len(refs.Tips) == 0 {
		return target{}, errors.New("the repository is empty; push a commit")
	}
	if constraint, ok := strings.CutPrefix(ref, "semver:"); ok {
		return highestTag(refs, constraint)
	}
	branch, isBranch := refs.Tips[branchPrefix+ref]
	tag, isTag := refs.Tips[tagPrefix+ref]
	isHash := len(ref) >= shortestHash && len(ref) <= fullHash && strings.Trim(ref, "0123456789abcdefABCDEF") == ""
	switch {
	case ref == "" || ref == "HEAD":
		return named(refs, "HEAD", "the repository's HEAD points at no commit; name a branch as the ref")
	case strings.HasPrefix(ref, "refs/"):
		return named(refs, ref, fmt.Sprintf("the repository has no ref %q", ref))
	case isHash && (len(ref) == fullHash || !isBranch && !isTag):
		return byHash(refs, strings.ToLower(ref))
	case isBranch && isTag:
		return target{}, fmt.Errorf("%q is both a branch and a tag; write %s or %s", ref, branchPrefix+ref, tagPrefix+ref)
	case isBranch:
		return target{Tip: branch}, nil
	case isTag:
		return target{Tip: tag}, nil
	case refs.DefaultBranch != "":
		return target{}, fmt.Errorf("the repository has no branch or tag %q; its default branch is %q", ref, strings.TrimPrefix(refs.DefaultBranch, branchPrefix))
	}
	return target{}, fmt.Errorf("the repository has no branch or tag %q", ref)
}

func named(refs *gitwire.Refs, name, otherwise string) (target, error) {
	tip, ok := refs.Tips[name]
	if !ok {
		return target{}, errors.New(otherwise)
	}
	return target{Tip: tip}, nil
}

// byHash looks for a hash among the tips, which spares a search of the history.
func byHash(refs *gitwire.Refs, prefix string) (target, error) {
	want := target{prefix: prefix}
	for _, tip := range refs.Tips {
		if strings.HasPrefix(tip.Commit.String(), prefix) || strings.HasPrefix(tip.Object.String(), prefix) {
			if !want.Commit.IsZero() && want.Commit != tip.Commit {
				return target{}, ambiguousHash(prefix)
			}
			want.Tip = tip
		}
	}
	return want, nil
}

func ambiguousHash(prefix string) error {
	return fmt.Errorf("more than one commit begins with %s; write the full hash", prefix)
}

func highestTag(refs *gitwire.Refs, text string) (target, error) {
	constraint, err := semver.NewConstraint(text)
	if err != nil {
		return target{}, fmt.Errorf("%q is not a semver range, such as ^1.2 or >=1.0 <2.0", text)
	}
	var highest *semver.Version
	var best string
	for name := range refs.Tips {
		tag, isTag := strings.CutPrefix(name, tagPrefix)
		if !isTag {
			continue
		}
		// Strictly, or a tag such as 20240131 would outrank every release.
		version, err := semver.StrictNewVersion(strings.TrimPrefix(tag, "v"))
		if err != nil || !constraint.Check(version) {
			continue
		}
		if highest == nil || version.GreaterThan(highest) || version.Equal(highest) && name > best {
			highest, best = version, name
		}
	}
	return named(refs, best, fmt.Sprintf("no tag of the form [v]MAJOR.MINOR.PATCH is in the range %q", text))
}
