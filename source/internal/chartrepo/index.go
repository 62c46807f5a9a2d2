package chartrepo

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"moor.dev/moor/source/internal/transport"
)

const maxIndex = 256 << 20

func findInIndex(ctx context.Context, repo *url.URL, r Request, through *transport.Transport) (release, error) {
	through.Authorization = transport.Fixed(transport.Header(r.Secret, repo.User))
	index := repo.JoinPath("index.yaml")
	index.User = nil
	entries, err := readIndex(ctx, through, index, r.Name)
	if err != nil {
		return release{}, fmt.Errorf("index.yaml: %w", transport.Explain(ctx, err))
	}
	chosen, err := chooseEntry(entries, r)
	if err != nil {
		return release{}, err
	}
	digest := cmp.Or(r.Digest, chosen.digest())
	return release{digest, func() (Archive, error) {
		data, err := downloadEntry(ctx, through, index, chosen, r)
		if err != nil {
			return Archive{}, fmt.Errorf("version %s: %w", chosen.Version, err)
		}
		actual := fmt.Sprintf("sha256:%x", sha256.Sum256(data))
		if digest != "" && actual != digest {
			return Archive{}, fmt.Errorf("version %s has the digest %s, not %s: the archive was replaced or damaged", chosen.Version, actual, digest)
		}
		return Archive{data, chosen.Version, actual}, nil
	}}, nil
}

func readIndex(ctx context.Context, through http.RoundTripper, index *url.URL, name string) ([]entry, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, index.String(), nil)
	if err != nil {
		return nil, transport.ErrAddress
	}
	response, err := transport.Do(through, request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	entries, err := entriesOf(http.MaxBytesReader(nil, response.Body, maxIndex), name)
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		return nil, fmt.Errorf("larger than the limit of %d MiB", maxIndex>>20)
	}
	return entries, err
}

func chooseEntry(entries []entry, r Request) (entry, error) {
	entries = slices.DeleteFunc(entries, func(e entry) bool { return e.Removed || len(e.URLs) == 0 })
	if r.Digest != "" {
		if i := slices.IndexFunc(entries, func(e entry) bool { return e.digest() == r.Digest }); i >= 0 {
			return entries[i], nil
		}
		// Only one that states no digest can still be it.
		if entries = slices.DeleteFunc(entries, func(e entry) bool { return e.Digest != "" }); len(entries) == 0 {
			return entry{}, fmt.Errorf("the index no longer lists the digest %s", r.Digest)
		}
	}
	versions := make([]string, len(entries))
	for i, e := range entries {
		versions[i] = e.Version
	}
	i, err := choose(versions, r.Version)
	if err != nil {
		return entry{}, err
	}
	return entries[i], nil
}

func downloadEntry(ctx context.Context, through *transport.Transport, index *url.URL, e entry, r Request) ([]byte, error) {
	address, err := index.Parse(e.URLs[0])
	if err != nil {
		return nil, transport.ErrAddress
	}
	switch {
	case address.Scheme == "oci":
		return downloadLinked(ctx, through, address, e.Version, index, r.Secret)
	case address.Scheme != "https" && index.Scheme == "https" && e.Digest == "":
		return nil, errors.New("the index gives it neither an https:// address nor a digest, so it cannot be trusted")
	case address.RawQuery == "" && transport.Covers(index, address):
		address.RawQuery = index.RawQuery // Storage services take their token there.
	}
	return transport.Get(ctx, through, address.String(), maxArchive)
}

// downloadLinked serves an index whose charts have moved to a registry.
func downloadLinked(ctx context.Context, through *transport.Transport, address *url.URL, version string, index *url.URL, secret map[string][]byte) ([]byte, error) {
	if !strings.EqualFold(address.Host, index.Host) {
		secret = nil
	}
	dir, last := path.Split(address.Path)
	name, tag, _ := strings.Cut(last, ":")
	found, err := findInRegistry(ctx, &url.URL{Host: address.Host, Path: dir}, Request{Name: name, Version: cmp.Or(tag, version), Secret: secret}, through)
	if err != nil {
		return nil, err
	}
	archive, err := found.download()
	return archive.Data, err
}
