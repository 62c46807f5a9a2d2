// Package layers has no code. Its test holds the direction of the repository's imports.
package layers

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "moor.dev/moor/"

// A stack lists layers from the top down. Each layer has directories, separated by spaces, and a package belongs to the longest
// directory that contains it. It may import the packages of that same directory, and those of any lower layer.
type stack []string

// repository must place every package.
var repository = stack{
	"e2e deploy/image deploy/release",
	"cmd",
	"internal/bootstrap internal/migrate internal/web",
	"internal/syncs",
	"sync deploy",
	"internal/images",
	"source render inventory",
	"internal/cluster",
	"internal/cloud",
	"internal/cluster/watch",
	"internal/fields",
	"internal/cluster/kube internal/health",
	"manifest",
	"api internal/pushrace internal/textfile internal/workerexec",
}

// parts orders the packages under DIRECTORY/internal, and must place each of them.
var parts = map[string]stack{
	"sync": {
		"controller",
		"pass",
		"announce choose sibling imageupdate",
		"load gate status",
		"revision release tree",
		"remote notify hook patch redact metrics",
	},
	"inventory": {"apply monitor", "state", "object", "live", "plan", "store", "directive", "kinds tracker batch"},
	"render": {
		"kustomize",
		"chart",
		"translate foreach jsonnet release",
		"tree helm",
		"variable transform substitute view ignore",
		"document sops dicts worker",
	},
	"source": {"chartrepo", "git oci", "poll transport", "spool"},
}

// partOf splits DIRECTORY/internal/PACKAGE. The package is "" for any other path.
func partOf(pkg string) (directory, inner string) {
	directory, inner, _ = strings.Cut(pkg, "/internal/")
	if parts[directory] == nil {
		return directory, ""
	}
	return directory, inner
}

// isTestServer reports whether a package is one of the servers that only tests and e2e may import.
func isTestServer(pkg string) bool {
	return strings.HasPrefix(pkg, "internal/") && strings.HasSuffix(pkg, "server")
}

func contains(dir, pkg string) bool { return pkg == dir || strings.HasPrefix(pkg, dir+"/") }

// place returns a package's directory and the number of its layer, or "".
func (s stack) place(pkg string) (dir string, layer int) {
	for i, dirs := range s {
		for candidate := range strings.FieldsSeq(dirs) {
			if contains(candidate, pkg) && len(candidate) > len(dir) {
				dir, layer = candidate, i
			}
		}
	}
	return dir, layer
}

func (s stack) forbids(importer, imported string) bool {
	from, upper := s.place(importer)
	to, lower := s.place(imported)
	return from != "" && to != "" && from != to && upper >= lower
}

func isAllowed(importer, imported string) bool {
	if isTestServer(imported) {
		return contains("e2e", importer)
	}
	directory, from := partOf(importer)
	if from != "" && imported == directory {
		return false
	}
	other, to := partOf(imported)
	return !repository.forbids(importer, imported) && (other != directory || !parts[directory].forbids(from, to))
}

func isPlaced(pkg string) bool {
	dir, _ := repository.place(pkg)
	if directory, inner := partOf(pkg); inner != "" {
		dir, _ = parts[directory].place(inner)
	}
	return dir != "" || isTestServer(pkg)
}

// importsByFile returns the module's own packages that each file imports. Tests are left out.
func importsByFile(t *testing.T) map[string][]string {
	root, found := os.DirFS("../.."), map[string][]string{}
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." &&
			(strings.HasPrefix(name, ".") || slices.Contains([]string{"bin", "dist", "testdata"}, entry.Name())):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		found[name], err = importsOf(root, name)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func importsOf(root fs.FS, name string) (imports []string, err error) {
	text, err := fs.ReadFile(root, name)
	if err != nil {
		return nil, err
	}
	file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ImportsOnly)
	if err != nil {
		return nil, err
	}
	for _, spec := range file.Imports {
		full, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
		if imported, isOwn := strings.CutPrefix(full, module); isOwn {
			imports = append(imports, imported)
		}
	}
	return imports, nil
}

func TestImportsRunOneWay(t *testing.T) {
	files := importsByFile(t)
	if !slices.Contains(files["inventory/inventory.go"], "inventory/internal/apply") {
		t.Fatal("the repository's files were not found")
	}
	for name, imports := range files {
		pkg := path.Dir(name)
		if !isPlaced(pkg) {
			t.Errorf("%s is in no layer: add its directory to this test, and to docs/architecture.md", name)
		}
		for _, imported := range imports {
			if !isAllowed(pkg, imported) {
				t.Errorf("%s imports %s, which is not in a lower layer", name, imported)
			}
		}
	}
}

func TestImportsAgainstTheLayersAreRefused(t *testing.T) {
	for importer, imported := range map[string]string{
		"api":                        "manifest",
		"render/internal/chart":      "source",
		"inventory/internal/live":    "inventory/internal/object",
		"inventory/internal/monitor": "inventory/internal/apply",
		"sync/internal/notify":       "sync/internal/pass",
		"sync/internal/redact":       "sync/internal/notify",
		"render/internal/tree":       "render/internal/chart",
		"source/internal/poll":       "source",
		"source":                     "internal/gitserver",
	} {
		if isAllowed(importer, imported) {
			t.Errorf("%s may import %s", importer, imported)
		}
	}
}
