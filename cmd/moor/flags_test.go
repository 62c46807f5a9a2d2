package main

import (
	"crypto/ed25519"
	"encoding/pem"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/crypto/ssh"

	"moor.dev/moor/api"
)

func TestApplyRecordsOnlyWhatItsFlagsName(t *testing.T) {
	root, err := resolve(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	write(t, root, "apps/shop/a.yaml", "")
	for _, args := range [][]string{{"init", "-q"}, {"remote", "add", "origin", "https://bot:s3cret@git.example.com/shop.git"}} {
		if output, err := exec.Command("git", append([]string{"-C", root}, args...)...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	const origin = "https://git.example.com/shop.git"
	existing := &api.Sync{Spec: api.Spec{Source: api.Source{URL: "elsewhere", Path: "clusters/prod"}}}
	for _, c := range []struct {
		name     string
		options  applyOptions
		existing *api.Sync
		want     fields
	}{
		{"a new Sync follows the origin", applyOptions{dir: "apps", path: "shop", ref: "HEAD~1"}, nil,
			fields{"suspend": true, "source": fields{"url": origin, "path": "apps/shop"}}},
		{"the root keeps a Sync's path", applyOptions{dir: "."}, existing, fields{"source": fields{"path": "clusters/prod"}}},
		{"--path . overrides it", applyOptions{dir: ".", path: "."}, existing, fields{"source": fields{"path": "."}}},
		{"so does a subdirectory", applyOptions{dir: "apps/shop"}, existing, fields{"source": fields{"path": "apps/shop"}}},
		{"a URL keeps the path", applyOptions{url: origin, ref: "v1", targetNamespace: "shop"}, existing,
			fields{"namespace": "shop", "source": fields{"url": origin, "ref": "v1"}}},
	} {
		local, err := locate(filepath.Join(root, c.options.dir), "")
		if err != nil {
			t.Fatal(err)
		}
		if difference := cmp.Diff(c.want, c.options.spec(local, c.existing)); difference != "" {
			t.Errorf("%s:\n%s", c.name, difference)
		}
	}
}

func TestAShownURLHasNoPassword(t *testing.T) {
	for address, want := range map[string]string{
		"https://token@git.example.com/a.git":    "https://git.example.com/a.git",
		"https://u:p%zz@git.example.com/a.git":   "https://git.example.com/a.git",
		"ssh://git:p@git.example.com:2222/a.git": "ssh://git@git.example.com:2222/a.git",
		"git@git.example.com:a.git":              "git@git.example.com:a.git",
		"/srv/git/a@b":                           "/srv/git/a@b",
	} {
		if got := withoutPassword(address); got != want {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
}

func TestAnExportedSyncReadsBackAsSaved(t *testing.T) {
	status, exported, stderr := moor(t, "create", "shop", "--url", "https://git.example.com/shop.git", "--ref", "1.10", "--export", "-n", "team")
	if status != 0 {
		t.Fatal(stderr)
	}
	dir := t.TempDir()
	saved := "\ufeff" + strings.ReplaceAll("# mine\n---\nkind: Secret\n---\n"+exported, "\n", "\r\n")
	s, err := readSync(write(t, dir, "sync.yaml", saved))
	if err != nil || s.Namespace != "team" || s.Spec.Source.Ref != "1.10" {
		t.Errorf("got %+v, %v", s, err)
	}
	for text, want := range map[string]string{exported + "  valeus: []\n": "valeus", exported + "---\n" + exported: "2 Syncs", "": "0 Syncs"} {
		if _, err := readSync(write(t, dir, "sync.yaml", text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestAnSSHSecretTrustsOnlyTheKnownHost(t *testing.T) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		t.Fatal(err)
	}
	public, err := ssh.NewPublicKey(key.Public())
	if err != nil {
		t.Fatal(err)
	}
	dir, hostKey := t.TempDir(), string(ssh.MarshalAuthorizedKey(public))
	keyFile := write(t, dir, "key", string(pem.EncodeToMemory(block)))
	knownHosts := write(t, dir, "known_hosts", "other.example.com "+hostKey+"[git.example.com]:2222 "+hostKey)

	data, err := sshCredentials("ssh://git@git.example.com:2222/shop.git", keyFile, knownHosts)
	if err != nil || string(data["known_hosts"]) != "[git.example.com]:2222 "+hostKey || len(data["identity"]) == 0 {
		t.Errorf("got %q, %v", data["known_hosts"], err)
	}
	if _, err := sshCredentials("git@git.example.com:shop.git", keyFile, knownHosts); err == nil || !strings.Contains(err.Error(), "ssh-keyscan") {
		t.Errorf("an unknown host gave %v", err)
	}
	if _, err := sshCredentials("git@other.example.com:shop.git", write(t, dir, "key.pub", hostKey), knownHosts); err == nil {
		t.Error("a public key was taken for a private one")
	}
}
