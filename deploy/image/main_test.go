package main

import (
	"archive/tar"
	"bytes"
	"crypto/x509"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	built "moor.dev/moor/deploy/internal/binary"
	"moor.dev/moor/deploy/internal/image"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// program writes the headers of an executable, which are all that the build reads of it.
func program(t *testing.T, machine elf.Machine, segment elf.ProgType) string {
	t.Helper()
	var content bytes.Buffer
	check(t, binary.Write(&content, binary.LittleEndian, elf.Header64{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), 1},
		Type:  uint16(elf.ET_EXEC), Machine: uint16(machine), Version: 1, Phoff: 64, Ehsize: 64, Phentsize: 56, Phnum: 1,
	}))
	check(t, binary.Write(&content, binary.LittleEndian, elf.Prog64{Type: uint32(segment)}))
	path := filepath.Join(t.TempDir(), "moor")
	check(t, os.WriteFile(path, content.Bytes(), 0o600))
	return path
}

func TestAPushedImageIsNonRootAndHasRoots(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	o := options{
		platforms: "linux/arm64", version: "1.2", binary: program(t, elf.EM_AARCH64, elf.PT_LOAD),
		push: strings.TrimPrefix(server.URL, "http://") + "/moor:1.2",
	}
	pushed, err := run(t.Context(), o)
	check(t, err)
	if again, err := run(t.Context(), o); err != nil || again != pushed {
		t.Errorf("the same binary gave %s and then %s, %v", pushed, again, err)
	}

	reference, err := name.ParseReference(pushed)
	check(t, err)
	image, err := remote.Image(reference, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: "arm64"}))
	check(t, err)
	config, err := image.ConfigFile()
	check(t, err)
	if config.Config.User != "65532:65532" || config.Architecture != "arm64" ||
		config.Config.Labels["org.opencontainers.image.version"] != "1.2" {
		t.Errorf("the configuration is %+v", config)
	}
	files := map[string][]byte{}
	for archive := tar.NewReader(mutate.Extract(image)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		check(t, err)
		files["/"+header.Name], err = io.ReadAll(archive)
		check(t, err)
	}
	if !bytes.HasPrefix(files[config.Config.Entrypoint[0]], []byte(elf.ELFMAG)) {
		t.Errorf("the entry point %v is not the binary", config.Config.Entrypoint)
	}
	certificates := files["/etc/ssl/certs/ca-certificates.crt"]
	if n := bytes.Count(certificates, []byte("BEGIN CERTIFICATE")); n < 50 || !x509.NewCertPool().AppendCertsFromPEM(certificates) {
		t.Errorf("the image has %d CA roots, or none that can be read", n)
	}
}

func TestAnIndexHasEachArchitecturesOwnProgram(t *testing.T) {
	machines := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}
	var binaries []built.Binary
	for architecture, machine := range machines {
		platform := built.Platform{OS: "linux", Architecture: architecture}
		binaries = append(binaries, built.Binary{Platform: platform, Path: program(t, machine, elf.PT_LOAD)})
	}
	index, err := image.Index(binaries, "1.2")
	check(t, err)
	listed, err := index.IndexManifest()
	check(t, err)
	for _, entry := range listed.Manifests {
		one, err := index.Image(entry.Digest)
		check(t, err)
		files, err := io.ReadAll(mutate.Extract(one))
		check(t, err)
		want, err := os.ReadFile(program(t, machines[entry.Platform.Architecture], elf.PT_LOAD))
		check(t, err)
		if bytes.Contains(files, want) {
			delete(machines, entry.Platform.Architecture)
		}
	}
	if len(machines) > 0 {
		t.Errorf("the index lacks the programs for %v", machines)
	}
}

func TestAnImageThatCouldNotStartIsRefused(t *testing.T) {
	static := program(t, elf.EM_X86_64, elf.PT_LOAD)
	for want, o := range map[string]options{
		"not a program for linux/arm64": {platforms: "linux/arm64", binary: static},
		"CGO_ENABLED=0":                 {platforms: "linux/amd64", binary: program(t, elf.EM_X86_64, elf.PT_INTERP)},
		"one platform":                  {platforms: "linux/amd64,linux/arm64", binary: static},
		"not a platform":                {platforms: "windows/amd64", binary: static},
	} {
		o.name, o.tarball = "moor.dev/moor:dev", filepath.Join(t.TempDir(), "moor.tar")
		if _, err := run(t.Context(), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error that says %q", err, want)
		}
	}
}
