package main

import (
	"fmt"
	"math"
	"time"

	"moor.dev/moor/e2e/internal/rig"
)

func restart(t rig.T) []figure {
	c := newCase(t, newCluster(t))
	c.Repo.Commit(repository(*apps))
	coldPass(t, c)
	c.Sync.Applied()
	rig.Sleep(t, 3*time.Second)

	before := c.Metrics()
	c.Daemon.Restart()
	c.Sync.Again()
	rig.Sleep(t, 5*time.Second)
	after := c.Metrics()
	return []figure{
		fact("requests", requests(after)-requests(before)),
		{"writes to workloads", writes(after, "", workloadResources...) - writes(before, "", workloadResources...), 0},
	}
}

func besideUnmanaged(t rig.T) []figure {
	alone := apart(t, func(t rig.T) float64 { return peakBeside(t, 0) })
	beside := apart(t, func(t rig.T) float64 { return peakBeside(t, *unmanaged) })
	return []figure{
		fact("unmanaged objects", float64(*unmanaged)),
		fact("peak memory without them, MiB", alone),
		fact("peak memory with them, MiB", beside),
		{"with / without", beside / alone, 1.1},
	}
}

// peakBeside fills the workload's own namespaces with others' objects of its kinds.
func peakBeside(t rig.T, others int) float64 {
	cluster := newCluster(t)
	client := cluster.Client(t, "default")
	createAll(t, client, teams, func(n int) rig.Object { return namespaces()[n] })
	kinds := app(0, 0)
	kinds[1] = kinds[1].With("spec: {clusterIP: None}") // the range of addresses is smaller than -unmanaged may be
	createAll(t, client, others, func(n int) rig.Object {
		return kinds[n%len(kinds)].With("metadata: {name: other%d, namespace: %s}", n, team(n/len(kinds)))
	})

	c := newCase(t, cluster)
	c.Repo.Commit(repository(*apps))
	peak := sampleMemory(t, c.Daemon)
	coldPass(t, c)
	c.Sync.Applied()
	rig.Sleep(t, 5*time.Second)
	change(t, c, 1)
	rig.Sleep(t, 2*time.Second)
	return peak()
}

// footprint is what must not grow. Memory and disk use rise and fall, so they are the peaks of a stretch of commits.
type footprint struct{ memory, disk, goroutines, watches float64 }

func manyCommits(t rig.T) []figure {
	c := newCase(t, newCluster(t))
	c.Repo.Commit(repository(25))
	coldPass(t, c)
	revision, tenth := 0, *commits/10
	stretch := func(count int) footprint {
		peak := sampleMemory(t, c.Daemon)
		f := footprint{goroutines: math.Inf(1)}
		for range count {
			revision++
			change(t, c, revision)
			f.disk = max(f.disk, diskKiB(c.Daemon))
		}
		for range 5 {
			rig.Sleep(t, time.Second)
			f.goroutines = min(f.goroutines, c.Daemon.Metrics().Sum("go_goroutines"))
		}
		f.memory, f.watches = peak(), c.Metrics().Sum("apiserver_longrunning_requests", `verb="WATCH"`)
		return f
	}
	early := stretch(tenth)
	stretch(*commits - 2*tenth)
	late := stretch(tenth)

	growth := func(name string, early, late, limit float64) []figure {
		return []figure{
			fact(fmt.Sprintf("%s after %d", name, tenth), early),
			{fmt.Sprintf("%s after %d / after %d", name, *commits, tenth), late / early, limit},
		}
	}
	figures := growth("MiB of memory", early.memory, late.memory, 1.1)
	figures = append(figures, growth("KiB on disk", early.disk, late.disk, 1.1)...)
	figures = append(figures, growth("goroutines", early.goroutines, late.goroutines, 1.05)...)
	return append(figures, growth("open watches", early.watches, late.watches, 1)...)
}
