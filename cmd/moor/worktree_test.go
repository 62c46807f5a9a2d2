package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAPathKeepsItsSymlinksAsASyncWould(t *testing.T) {
	root, elsewhere := t.TempDir(), t.TempDir()
	write(t, root, "common/a.yaml", "")
	for link, target := range map[string]string{filepath.Join(root, "prod"): "common", filepath.Join(elsewhere, "repo"): root,
		filepath.Join(elsewhere, "into"): filepath.Join(root, "common")} {
		if err := os.Symlink(target, link); err != nil {
			t.Fatal(err)
		}
	}
	for name, want := range map[string]string{root: ".", root + "/prod/a.yaml": "prod/a.yaml", elsewhere + "/repo/prod": "prod", elsewhere + "/into": "common"} {
		if got, err := locate(name, root); err != nil || got.path != want {
			t.Errorf("%s is at %q (%v), want %q", name, got.path, err, want)
		}
	}
}
