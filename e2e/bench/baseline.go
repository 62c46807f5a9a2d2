package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"moor.dev/moor/e2e/internal/rig"
)

// kubectl returns the program to compare with, or "".
func kubectl() string {
	if path := os.Getenv("KUBECTL"); path != "" {
		return path
	}
	path, _ := exec.LookPath("kubectl") // "" when there is none
	return path
}

func baselineName() string {
	if path := kubectl(); path != "" {
		return "`kubectl apply --server-side`, from " + path + "."
	}
	return "one server-side apply after another through client-go, as there is no kubectl.\n" +
		"That is quicker than kubectl, for which the limits are set, so the ratios come out higher."
}

// baseline returns the seconds that applying the workload serially takes, on a cluster of its own.
func baseline(t rig.T, apps int) float64 {
	return apart(t, func(t rig.T) float64 {
		if kubectl() == "" {
			return throughClientGo(t, newCluster(t), apps)
		}
		return throughKubectl(t, newCluster(t), apps)
	})
}

func throughKubectl(t rig.T, cluster *rig.Cluster, apps int) float64 {
	dir := t.TempDir()
	for name, text := range repository(apps) {
		rig.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	command := exec.CommandContext(t.Context(), kubectl(), "--kubeconfig", cluster.Kubeconfig, "--cache-dir", t.TempDir(),
		"apply", "--server-side", "--filename", dir)
	start := time.Now()
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("kubectl: %v\n%.2000s", err, output)
	}
	return time.Since(start).Seconds()
}

func throughClientGo(t rig.T, cluster *rig.Cluster, apps int) float64 {
	client, objects := cluster.Client(t, "default"), namespaces()
	for n := range apps {
		objects = append(objects, app(n, 0)...)
	}
	start := time.Now()
	for _, o := range objects {
		rig.Check(t, t.Context().Err())
		client.Apply("baseline", o)
	}
	return time.Since(start).Seconds()
}
