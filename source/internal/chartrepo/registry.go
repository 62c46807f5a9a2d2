package chartrepo

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	registrytransport "github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"moor.dev/moor/source/internal/transport"
)

// chartLayers are the media types that helm has given a chart's archive.
var chartLayers = []string{"application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"}

// registryChart is one chart's repository in a registry, for the length of one request.
type registryChart struct {
	ctx        context.Context
	puller     *remote.Puller
	repository name.Repository
}

func findInRegistry(ctx context.Context, repo *url.URL, r Request, through *transport.Transport) (release, error) {
	var options []name.Option
	if isLoopback(repo.Hostname()) {
		options = append(options, name.Insecure)
	}
	host, err := name.NewRegistry(repo.Host, options...)
	if err != nil {
		return release{}, transport.ErrAddress
	}
	login, err := authenticator(host, r.Secret)
	if err != nil {
		return release{}, err
	}
	puller, err := remote.NewPuller(remote.WithAuth(login), remote.WithTransport(guarded{through}),
		remote.WithRetryBackoff(remote.Backoff{Steps: 1}), remote.WithRetryStatusCodes())
	if err != nil {
		return release{}, err
	}
	c := registryChart{ctx, puller, host.Repo(strings.Trim(repo.Path, "/"), r.Name)}
	described, err := c.resolve(r)
	if err != nil {
		return release{}, withoutBody(err)
	}
	return release{described.Digest.String(), func() (Archive, error) {
		archive, err := c.download(described)
		return archive, withoutBody(err)
	}}, nil
}

// resolve lists the tags only for a range, or for a version whose tag is spelt another way. In a tag,
// "_" stands for the "+" that it cannot hold.
func (c registryChart) resolve(r Request) (*remote.Descriptor, error) {
	if r.Digest != "" {
		return c.puller.Get(c.ctx, c.repository.Digest(r.Digest))
	}
	get := func(version string) (*remote.Descriptor, error) {
		return c.puller.Get(c.ctx, c.repository.Tag(strings.ReplaceAll(version, "+", "_")))
	}
	if isVersion(r.Version) {
		described, err := get(r.Version)
		if refusal, is := errors.AsType[*registrytransport.Error](err); !is || refusal.StatusCode != http.StatusNotFound {
			return described, err
		}
	}
	tags, err := c.puller.List(c.ctx, c.repository)
	if err != nil {
		return nil, err
	}
	var versions []string
	for _, tag := range tags {
		if version := strings.ReplaceAll(tag, "_", "+"); isVersion(version) || tag == r.Version {
			versions = append(versions, version)
		}
	}
	i, err := choose(versions, strings.ReplaceAll(r.Version, "_", "+"))
	if err != nil {
		return nil, err
	}
	return get(versions[i])
}

// isVersion wants all three numbers, so that a tag such as 2024 is not the highest version.
func isVersion(text string) bool {
	_, err := semver.StrictNewVersion(strings.TrimPrefix(text, "v"))
	return err == nil
}

func (c registryChart) download(described *remote.Descriptor) (Archive, error) {
	manifest, err := v1.ParseManifest(bytes.NewReader(described.Manifest))
	if err != nil {
		return Archive{}, fmt.Errorf("reading the manifest: %w", err)
	}
	i := slices.IndexFunc(manifest.Layers, func(layer v1.Descriptor) bool { return slices.Contains(chartLayers, string(layer.MediaType)) })
	if i < 0 {
		return Archive{}, errors.New("it is an image or another artifact, not a Helm chart")
	}
	data, err := c.blob(manifest.Layers[i])
	if err != nil {
		return Archive{}, err
	}
	config, err := c.blob(manifest.Config)
	if err != nil {
		return Archive{}, err
	}
	var metadata struct{ Version string }
	if err := json.Unmarshal(config, &metadata); err != nil {
		return Archive{}, fmt.Errorf("reading the chart's metadata: %w", err)
	}
	return Archive{data, metadata.Version, described.Digest.String()}, nil
}

// blob is checked against its digest as it is read.
func (c registryChart) blob(described v1.Descriptor) ([]byte, error) {
	if described.Size > maxArchive {
		return nil, fmt.Errorf("larger than the limit of %d MiB", maxArchive>>20)
	}
	layer, err := c.puller.Layer(c.ctx, c.repository.Digest(described.Digest.String()))
	if err != nil {
		return nil, err
	}
	content, err := layer.Compressed()
	if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }()
	return transport.ReadAll(content, maxArchive)
}

// withoutBody drops a registry's own words, which may echo a credential.
func withoutBody(err error) error {
	if refusal, is := errors.AsType[*registrytransport.Error](err); is {
		return &transport.StatusError{Code: refusal.StatusCode}
	}
	return err
}

// guarded stops the library from falling back to plain HTTP, as it does for any private address, and
// keeps the Retry-After that its errors lose.
type guarded struct{ http.RoundTripper }

func (g guarded) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != "https" && !isLoopback(request.URL.Hostname()) {
		return nil, errors.New("a registry that is not on loopback must use HTTPS")
	}
	response, err := g.RoundTripper.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusTooManyRequests {
		_ = response.Body.Close()
		return nil, transport.Check(response)
	}
	return response, err
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }
