// Package headstart speeds up render workers, and the commands that render and then end. Initialising the program's
// libraries takes longer than most renders, and a worker must do it too. Go initialises this package before those
// libraries, because it imports so little. So the command and its worker initialise side by side.
package headstart

import (
	"os"
	"slices"

	"moor.dev/moor/internal/workerexec"
)

// ballast makes garbage collections rarer while the heap is small. It is never touched, so it takes no memory itself.
var ballast []byte //nolint:unused // It only has to stay reachable.

func init() {
	switch {
	case workerexec.IsWorker():
		// A worker keeps little between jobs, so it would collect several times in each.
		ballast = make([]byte, 6<<20)
	case len(os.Args) > 1 && slices.Contains([]string{"render", "diff", "vars"}, os.Args[1]):
		workerexec.StartEarly()
		ballast = make([]byte, 32<<20)
	}
}
