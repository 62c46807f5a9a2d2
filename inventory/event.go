package inventory

import "moor.dev/moor/manifest"

// Action is what a pass does, or would do, to one object.
type Action string

// The actions.
const (
	Create   Action = "create"
	Update   Action = "update"
	Recreate Action = "recreate"
	Delete   Action = "delete"
	// Release takes an object out of the inventory and leaves it in the cluster.
	Release Action = "release"
	// Hold keeps a deletion back.
	Hold      Action = "hold"
	Unchanged Action = "unchanged"
)

// Event is one step of a pass. Done of the pass's Total steps are finished.
type Event struct {
	Object      manifest.ID
	Action      Action
	Done, Total int
}
