// Image builds moor's OCI image, to a tarball or a registry, with no container engine and no base
// image. Run it from the repository, as `make image` does.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

type options struct {
	platforms, version, binary, tarball, name, push string
}

func main() {
	var o options
	flag.StringVar(&o.platforms, "platforms", "linux/amd64,linux/arm64", "the platforms, comma-separated")
	flag.StringVar(&o.version, "version", "dev", "the version that the binary and the image's label report")
	flag.StringVar(&o.binary, "binary", "", "a static moor `binary` to use instead of building one; needs a single platform")
	flag.StringVar(&o.tarball, "tarball", "dist/moor.tar", "the OCI archive to write")
	flag.StringVar(&o.name, "name", "moor.dev/moor:dev", "the image's name in the tarball")
	flag.StringVar(&o.push, "push", "", "push to this `reference` instead, with the credentials of ~/.docker/config.json")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	result, err := run(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
	fmt.Println(result)
}

// run returns where the image went: the tarball, or the reference with its digest.
func run(ctx context.Context, o options) (string, error) {
	if o.push != "" {
		o.name = o.push
	}
	tag, err := name.NewTag(o.name)
	if err != nil {
		return "", fmt.Errorf("%q is not a name such as registry.example.com/moor:1.0: %w", o.name, err)
	}
	platforms, err := parsePlatforms(o.platforms)
	if err != nil {
		return "", err
	}
	if o.binary != "" && len(platforms) > 1 {
		return "", errors.New("one -binary serves one platform: name it with -platforms")
	}
	scratch, err := os.MkdirTemp("", "moor-image-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(scratch) }()

	var index v1.ImageIndex = empty.Index
	for _, platform := range platforms {
		binary := o.binary
		if binary == "" {
			binary = filepath.Join(scratch, "moor-"+platform.Architecture)
			if err := compile(ctx, platform, o.version, binary); err != nil {
				return "", err
			}
		}
		image, err := assemble(binary, platform, o.version)
		if err != nil {
			return "", err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	if o.push == "" {
		return o.tarball, writeArchive(o.tarball, tag, index, filepath.Join(scratch, "layout"))
	}
	if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return "", fmt.Errorf("pushing %s: %w", tag, err)
	}
	digest, err := index.Digest()
	return tag.Name() + "@" + digest.String(), err
}

func parsePlatforms(list string) ([]v1.Platform, error) {
	var platforms []v1.Platform
	for text := range strings.SplitSeq(list, ",") {
		architecture, isLinux := strings.CutPrefix(strings.TrimSpace(text), "linux/")
		if _, known := machines[architecture]; !isLinux || !known {
			return nil, fmt.Errorf("%q is not a platform: use linux/amd64 or linux/arm64", text)
		}
		platforms = append(platforms, v1.Platform{OS: "linux", Architecture: architecture})
	}
	return platforms, nil
}

func compile(ctx context.Context, platform v1.Platform, version, output string) error {
	fmt.Fprintln(os.Stderr, "building moor for", platform)
	build := exec.CommandContext(ctx, "go", "build", "-ldflags", "-s -w -X main.version="+version, "-o", output, "moor.dev/moor/cmd/moor")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+platform.OS, "GOARCH="+platform.Architecture)
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return fmt.Errorf("building moor for %s: %w", platform, err)
	}
	return nil
}
