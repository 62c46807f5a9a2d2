// Package e2e tests the binary against a real control plane and a real Git server, one file a behaviour.
//
// Most tests share one cluster and one daemon, each in a namespace of its own. One that disturbs the
// daemon starts its own as a shard, and one that disturbs the cluster starts its own cluster.
package e2e

import (
	"context"
	"flag"
	"os"
	"testing"

	"moor.dev/moor/e2e/internal/rig"
)

var shared rig.World

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them can run than there are cores. A -parallel flag overrides this.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	succeeded := rig.Within(context.Background(), func(t rig.T) {
		shared = rig.StartWorld(t)
		if m.Run() != 0 {
			t.Errorf("tests failed")
		}
		if !shared.Daemon.Running() {
			t.Errorf("the shared daemon ended:\n%s", shared.Daemon.Log("", 30))
		}
	})
	if !succeeded {
		os.Exit(1)
	}
}

// begin starts a test that runs beside the others, in the shared cluster.
func begin(t *testing.T) *rig.Case {
	t.Helper()
	t.Parallel()
	return shared.Case(t)
}

// bystander stays in Git while other objects leave, so that the render is never empty.
var bystander = rig.ConfigMap("bystander", "1")
