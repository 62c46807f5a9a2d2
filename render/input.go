package render

import (
	"context"
	"io/fs"

	"moor.dev/moor/api"
	"moor.dev/moor/manifest"
)

// Input is everything that a render depends on.
type Input struct {
	// Key names a cache slot, one for each Sync. With "", nothing is cached.
	Key string
	// Files is the repository, from its root. It is nil for a Sync that has a remote chart and no source.
	Files Files
	// Commit is the value of ${git.commit}.
	Commit string
	// Path is the directory or file to render.
	Path string
	// Namespace is given last to namespaced objects that name none, and is Helm's release namespace.
	// With "", objects stay as they are and Helm gets "default".
	Namespace string
	// SyncNamespace is where valueFrom.live looks unless it names a namespace. Workers and memory are
	// shared fairly between these namespaces.
	SyncNamespace string
	api.Rendering
	Build api.Build
	// Translation is set for a Sync that has spec.translate.
	Translation *Translation
	// Rendered stands in for the cluster when there is none. It returns a ConfigMap or a Secret that another Sync renders, or nil.
	Rendered func(manifest.ID) map[string]any
	// Set holds values of the highest precedence, as [DIR:]NAME=VALUE.
	Set []string
	// Keys are SOPS keys, under the names that Flux uses.
	Keys map[string][]byte
	// KeyService serves the files that none of Keys fits. It may be nil.
	KeyService KeyService
	// UserKeys is set when Keys and KeyService are a person's own, and not a Sync's. KeyService then serves PGP too.
	UserKeys bool
	// KeepEncrypted is for comparing two renders with no cluster. Ciphertext that no key fits stays in
	// place, in objects marked Sensitive, and so do references to live values.
	KeepEncrypted bool
	// Generated holds the recorded results of charts' random and time functions.
	Generated map[string]string
	// ReadRecord returns the Record of the Result that was applied last, and takes the place of Generated. It is called
	// only if there is a chart. Without it, each chart is rendered as its first install.
	ReadRecord func(context.Context) (Record, error)
	// TakeOver lets a chart go on from a release that Helm or another tool deployed.
	TakeOver bool
	// Owner is the value of the owner annotation on the Sync's own live objects.
	Owner string
	// Unwatched reads the cluster that the objects go to, and watches nothing. A chart that is new or has
	// changed is compared with its live objects through it. The default is Cluster.
	Unwatched Cluster
	// Charts pins remote charts to the digests of an earlier Result.
	Charts map[string]string
	// Cluster is nil when there is none.
	Cluster Cluster
	Remote  Remote
	// Clusters lists the cluster Secrets beside the Sync that match a label selector, for forEach. It
	// is nil when there is no cluster to ask.
	Clusters func(ctx context.Context, selector string) ([]ClusterInfo, error)
	// RestrictHome lets the files name only the live objects and Secrets that Rendering names. It is for a Sync that
	// deploys to another cluster and acts as the daemon.
	RestrictHome bool
	// SourceSecret is the secretRef of the Sync's source. Under RestrictHome, the files may fetch with it too.
	SourceSecret string

	// keysFrom names a Secret of SOPS keys, in place of Keys.
	keysFrom string
}

// ClusterInfo is the metadata of a cluster Secret.
type ClusterInfo struct {
	Name                string
	Labels, Annotations map[string]string
}

// Result is a render's objects and what was learnt on the way. A failed render has no Manifest, but
// has the rest. Results are shared with the cache, so their slices and maps are read-only.
type Result struct {
	Manifest  manifest.Manifest
	Warnings  api.Problems
	Variables []api.VariableStatus
	// Values says "(redacted)" in place of each secret.
	Values []api.ResolvedValue
	// Secrets is every text that must be redacted: decrypted, read from a Secret, generated, or made from those.
	Secrets []string
	// Generated is the record to keep: the input's entries and the new ones.
	Generated map[string]string
	// Record is what the charts must remember if the Manifest is applied.
	Record Record
	// UsedValues has the keys of Generated that the charts used.
	UsedValues []string
	// Charts gives the digest of each remote chart, by "repo/name".
	Charts map[string]string
	// Floating is set when remote content or a lookup was used, which may change with no commit.
	Floating bool
	// UsedRemote is Floating without the lookups. A caller that watches those needs to poll only when this is set.
	UsedRemote bool
	// ClustersDigest identifies the cluster Secrets that forEach was given. It is "" when the render asked for none.
	ClustersDigest string
	// WarningFilter has been applied to Warnings. It is for those that come after the render.
	WarningFilter WarningFilter
	// Declared is what the other Syncs of a translated tree need to know of.
	Declared []api.Declaration
	// WaitsForSyncs is set when waves order translated children, which works as spec.waitForSyncs does.
	WaitsForSyncs bool
	// Cached is set when nothing that the last render under the Key read has changed.
	Cached bool
}

// Files is a tree that can tell whether a part of it changed without reading that part. One with
// symlinks should also have `RealPath(name string) (string, error)`, which follows them.
type Files interface {
	fs.FS
	// Digest identifies a file's content, or a directory's own listing.
	Digest(name string) (string, error)
}

// Cluster answers with the Sync's identity.
type Cluster interface {
	// Live returns the object that holds the field, or nil when it is absent.
	Live(ctx context.Context, field api.LiveField) (map[string]any, error)
	// Lookup is Helm's lookup: an empty map when the object is absent, a list when name is "".
	Lookup(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error)
	Capabilities(ctx context.Context) (kubeVersion string, apiVersions []string, err error)
}

// Remote fetches what lies outside the repository. Within one pass, a question always has one answer.
type Remote interface {
	File(ctx context.Context, url string) ([]byte, error)
	Repository(ctx context.Context, url, ref string) (files Files, commit string, err error)
	Chart(ctx context.Context, request ChartRequest) (archive []byte, digest string, err error)
}

// PrivateRemote is a Remote that can also fetch a repository with the credentials of a Secret, for helm.git.secretRef.
type PrivateRemote interface {
	PrivateRepository(ctx context.Context, url, ref, secretRef string) (files Files, commit string, err error)
}

// ChartRequest names a chart in a chart repository. Version may be a range or empty; Digest pins.
type ChartRequest struct {
	Repo, Name, Version, Digest, SecretRef string
	// Setting names the field that gave SecretRef, for errors. The default is helm.secretRef.
	Setting string
	// IgnoreIndexDigest accepts an archive whose digest is not the one in the repository's index.
	IgnoreIndexDigest bool
	// SignersRef names a Secret of cosign public keys. If it is set, a chart that none of them signed must be refused.
	SignersRef string
}
