package e2e

import (
	"strings"
	"testing"
	"time"

	"moor.dev/moor/e2e/internal/rig"
)

func TestSuspendStopsPassesAndRepair(t *testing.T) {
	c := begin(t)
	a := rig.ConfigMap("a", "1")
	c.Push(a)
	c.Moor("suspend", c.Sync.Name)
	rig.Sleep(t, time.Second)
	c.Patch(rig.Person, a, "data: {key: hotfix}")
	c.Commit(rig.Only(a, bystander))
	c.Keeps(a, "data.key", "hotfix")
	c.Absent(bystander)
	c.Moor("resume", c.Sync.Name)
	c.Sync.Applied()
	c.Gets(a, "data.key", "1")
}

func TestTheWayBackWithTheDaemonDead(t *testing.T) {
	c := begin(t)
	proxy := c.OwnDaemon()
	a, leaving := rig.ConfigMap("a", "bad"), rig.ConfigMap("leaving", "1")
	c.Push(a, leaving)
	c.Daemon.Kill()
	c.Repo.Commit(rig.Only(rig.ConfigMap("a", "mended")))
	apply := []string{"apply", c.Sync.Name, "--url", c.Repo.URL()}
	rig.Mentions(t, c.Exits(1, apply...).Stderr, "suspend")

	c.Moor("suspend", c.Sync.Name)
	c.Moor(apply...)
	c.Has(a, "data.key", "mended")
	c.Absent(leaving)
	rig.Mentions(t, c.Moor("status", c.Sync.Name), c.Repo.Head[:7])

	c.Moor("resume", c.Sync.Name)
	proxy.Take()
	c.Daemon.Start()
	c.Sync.Again()
	rig.Equal(t, "objects that the daemon wrote again", written(proxy, "configmaps"), "")
	c.Push(rig.ConfigMap("a", "onward"))
}

func TestApplyNeedsNoSetUpAndTheDaemonCarriesOn(t *testing.T) {
	t.Parallel()
	c := rig.World{Cluster: rig.StartCluster(t)}.Case(t)
	missing := c.Exits(1, "status")
	rig.Mentions(t, missing.Stderr, "moor install")
	rig.Equal(t, "lines", strings.Count(missing.Stderr, "\n"), 1)

	leaving := rig.ConfigMap("leaving", "1")
	c.Repo.Commit(rig.Only(leaving, bystander))
	result := c.Exits(0, "apply", c.Sync.Name, "--url", c.Repo.URL(), "--target-namespace", c.Namespace, "--wait")
	rig.Mentions(t, result, "leaving")
	rig.Omits(t, result, "\x1b", "\r")
	c.Must(leaving)
	c.Has(c.Sync.Object, "spec.suspend", "true")

	rig.StartDaemon(t, c.Cluster.Kubeconfig)
	c.Repo.Commit(rig.Only(bystander))
	c.Moor("resume", c.Sync.Name)
	c.Vanish(leaving)
}

func TestApplyWaitsThroughWavesAndFailsWithThem(t *testing.T) {
	c := begin(t)
	c.Repo.Save(rig.Only(inWave("-1", immutable(rig.Job("migrate", "task:1"))), bystander))
	apply := c.Background("apply", c.Sync.Name, "--dir", ".", "--target-namespace", c.Namespace)
	c.Finish(awaitJob(t, c, "task:1"), false)
	rig.Equal(t, "exit status", apply.Wait(), 1)
	rig.Mentions(t, apply.Output(), "migrate")
	c.Absent(bystander)
}

func TestRacingAppliesMakeOneRun(t *testing.T) {
	c := begin(t)
	args := []string{"apply", c.Sync.Name, "--dir", ".", "--target-namespace", c.Namespace}
	c.Repo.Save(rig.Only(bystander))
	c.Moor(args...)
	c.Repo.Save(rig.Only(bystander, immutable(rig.Job("migrate", "task:1"))))
	for _, racer := range []*rig.Process{c.Background(args...), c.Background(args...), c.Background(args...)} {
		if racer.Wait() != 0 {
			t.Errorf("a racer failed:\n%s", racer.Output())
		}
	}
	rig.Equal(t, "Jobs", len(jobs(c)), 1)
}

func TestApplyWatchFollowsSavedFilesThroughMistakes(t *testing.T) {
	c := begin(t)
	a := rig.ConfigMap("a", "1")
	c.Repo.Save(rig.Only(bystander))
	watcher := c.Background("apply", c.Sync.Name, "--dir", ".", "--target-namespace", c.Namespace, "--watch")
	c.Appear(bystander)
	c.Repo.Write(rig.Files{"new/deep/a.yaml": "kind: [\n"})
	rig.Eventually(t, "the mistake is shown", func() bool { return rig.Says(watcher.Output(), "new/deep/a.yaml") })
	c.Repo.Write(rig.Files{"new/deep/a.yaml": rig.YAML(a)})
	c.Appear(a)
	c.Repo.Remove("new")
	c.Vanish(a)
	rig.Equal(t, "exit status", watcher.Stop(), 0)
}
