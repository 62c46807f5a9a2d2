package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5"

	"moor.dev/moor/source"
)

// place is a file or directory as a Sync would name it: a root, and a path from there.
type place struct{ root, path string }

// locate finds name under root, which defaults to the enclosing work tree.
func locate(written, root string) (place, error) {
	name, err := resolve(written)
	if err != nil {
		return place{}, err
	}
	if root == "" {
		if root, err = source.Root(name); err != nil {
			return place{}, err
		}
	}
	if root, err = resolve(root); err != nil {
		return place{}, err
	}
	relative, err := filepath.Rel(root, name)
	if err != nil || !filepath.IsLocal(relative) {
		return place{}, misusef("%s is not inside the root %s", name, root)
	}
	return place{root, filepath.ToSlash(cmp.Or(writtenPath(written, root), relative))}, nil
}

// writtenPath returns the path from root with its symlinks left in, as a Sync has it, since a variable's
// scope follows that path. It is "" when name does not lead through root.
func writtenPath(name, root string) (relative string) {
	name, _ = filepath.Abs(name)
	for dir := name; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil && resolved == root {
			relative, _ = filepath.Rel(dir, name)
		}
	}
	return relative
}

func resolve(name string) (string, error) {
	absolute, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(absolute)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s does not exist: check the path", name)
	}
	return resolved, err
}

// sourcePath joins the place and a path under it. The bare root stands for the whole repository and
// so keeps a Sync's own path: to render all of it instead would apply what other clusters should get.
func (p place) sourcePath(under, own string) string {
	if p.path == "." && under == "" && own != "" {
		return own
	}
	return path.Join(p.path, under)
}

// originURL is where a daemon would find the work tree's repository: its origin, or else itself.
func originURL(root string) string {
	repository, err := git.PlainOpenWithOptions(root, &git.PlainOpenOptions{EnableDotGitCommonDir: true})
	if err != nil {
		return root
	}
	origin, err := repository.Remote(git.DefaultRemoteName)
	if err != nil || len(origin.Config().URLs) == 0 {
		return root
	}
	return withoutPassword(absoluteURL(origin.Config().URLs[0], root))
}

// absoluteURL makes a local path mean the same from any directory.
func absoluteURL(address, from string) string {
	if local := filepath.Join(from, address); !filepath.IsAbs(address) {
		if _, err := os.Stat(local); err == nil {
			address, _ = filepath.Abs(local)
		}
	}
	return address
}

// withoutPassword drops an HTTP user too, since that is where people put tokens.
func withoutPassword(address string) string {
	scheme, rest, hasScheme := strings.Cut(address, "://")
	if !hasScheme || !strings.Contains(rest, "@") {
		return address
	}
	parsed, err := url.Parse(address)
	switch {
	case err != nil:
		return scheme + "://" + rest[strings.LastIndex(rest, "@")+1:]
	case parsed.Scheme == "ssh" && parsed.User != nil:
		parsed.User = url.User(parsed.User.Username())
	default:
		parsed.User = nil
	}
	return parsed.String()
}
