package kustomize

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"moor.dev/moor/render/internal/tree"
	"moor.dev/moor/render/internal/worker"
)

var repositories = flag.String("repositories", "", "compare each kustomization below this directory with the library's build")

func TestRealKustomizationsGiveWhatAWholeBuildGives(t *testing.T) {
	if *repositories == "" {
		t.Skip("name a directory with -repositories")
	}
	files, dirs := map[string]string{}, []string{}
	stored := os.DirFS(*repositories)
	err := fs.WalkDir(stored, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := fs.ReadFile(stored, name)
		files["real/"+name] = string(data)
		if slices.Contains(tree.KustomizationNames, entry.Name()) {
			dirs = append(dirs, path.Dir("real/"+name))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	pool := worker.NewPool()
	defer pool.Close()
	var compared, split int
	for _, dir := range dirs {
		var isCompared, isSplit bool
		for _, root := range rootsAround(dir, dirs, files) {
			files["kustomization.yaml"] = root
			got := buildWithMoor(t, pool, files, 1)
			if got.isRemote {
				t.Logf("%q is left out, because the library would fetch its remote parts", root)
				continue
			}
			want := buildWithLibrary(t, files)
			if diff := cmp.Diff(want.objects, got.objects); diff != "" || (want.err == nil) != (got.err == nil) {
				t.Errorf("%q: kustomize's error is %v, and moor's %v (-kustomize +moor):\n%s", root, want.err, got.err, diff)
			}
			isCompared, isSplit = isCompared || want.err == nil, isSplit || got.batches > 1
		}
		if isCompared {
			compared++
		}
		if isSplit {
			split++
		}
	}
	t.Logf("of %d kustomizations, the library builds %d, and %d were built in batches", len(dirs), compared, split)
	if compared == 0 {
		t.Error("no kustomization could be compared")
	}
}

// rootsAround returns kustomizations that use dir. A component is tried on each other kind of kustomization of its repository.
func rootsAround(dir string, dirs []string, files map[string]string) (roots []string) {
	isComponent := func(dir string) bool {
		return slices.ContainsFunc(tree.KustomizationNames, func(name string) bool {
			return strings.Contains(files[dir+"/"+name], "kind: Component")
		})
	}
	if !isComponent(dir) {
		return []string{fmt.Sprintf("resources: [%q]", dir)}
	}
	repository, _, _ := strings.Cut(strings.TrimPrefix(dir, "real/"), "/")
	for _, base := range dirs {
		if strings.HasPrefix(base+"/", "real/"+repository+"/") && !isComponent(base) {
			roots = append(roots, fmt.Sprintf("{resources: [%q], components: [%q]}", base, dir))
		}
	}
	return roots
}
