package source

import (
	"context"

	"moor.dev/moor/source/internal/chartrepo"
)

// Chart names a Helm chart in an index (https://) or a registry (oci://).
type Chart struct {
	// Version may be a range, or empty for the newest release. Digest, when set, overrides it.
	Repo, Name, Version, Digest string
	Credentials                 Credentials
}

// Archive is a packed chart. Data is shared, and must not be changed.
type Archive struct {
	Data            []byte
	Version, Digest string
}

// Chart downloads a chart, unless it is cached. What a version or range resolves to is reused for a minute.
func (f *Fetcher) Chart(ctx context.Context, chart Chart) (Archive, error) {
	if err := context.Cause(f.life); err != nil {
		return Archive{}, err
	}
	archive, err := f.charts.Get(ctx, chartrepo.Request{
		Repo: chart.Repo, Name: chart.Name, Version: chart.Version, Digest: chart.Digest, Secret: chart.Credentials,
	})
	return Archive(archive), err
}
