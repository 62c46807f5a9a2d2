package api

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The Sync's place in the API.
const (
	Group      = "moor.dev"
	APIVersion = Group + "/v1"
	Kind       = "Sync"
)

// HomeNamespace is where the daemon runs unless told otherwise.
const HomeNamespace = "moor-system"

// Marks on a Sync.
const (
	// RequestedAtAnnotation asks for a poll and a pass whenever its value changes.
	RequestedAtAnnotation = "moor.dev/requested-at"
	// RetryAnnotation, when equal to RequestedAtAnnotation, makes that pass start failed runs again.
	RetryAnnotation = "moor.dev/retry"
	// ApproveAnnotation releases the held deletions whose digest it names.
	ApproveAnnotation = "moor.dev/approve"
	// ShardLabel gives the Sync to the daemons started with that --shard.
	ShardLabel = "moor.dev/shard"
	// Finalizer keeps a Sync with deletionPolicy Delete until its objects are gone.
	Finalizer = "moor.dev/delete-objects"
)

// CommandManager is the field manager of what moor's commands write to a Sync.
const CommandManager = "moor-cli"

// Marks on the objects that a Sync applies.
const (
	// OwnerAnnotation names the Sync, as NAMESPACE/NAME.
	OwnerAnnotation = "moor.dev/owner"
	// RunAnnotation identifies the content of a run, so that a Sync it moves to does not run it again.
	RunAnnotation = "moor.dev/run"
	// ManagedLabel selects the objects that moor watches.
	ManagedLabel = "moor.dev/managed"
)

// Resource returns the resource under which Syncs are served.
func Resource() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: Group, Version: "v1", Resource: "syncs"}
}

// Decode reads a Sync from its unstructured form.
func Decode(fields map[string]any) (*Sync, error) {
	var sync Sync
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &sync); err != nil {
		return nil, fmt.Errorf("the Sync cannot be decoded: %w", err)
	}
	return &sync, nil
}
