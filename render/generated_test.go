package render

import (
	"maps"
	"testing"
	"time"
)

func TestCopiesOfAChartKeepTheirOwnPasswordsWhenTheyMove(t *testing.T) {
	renderer, record := newRenderer(t, time.Minute), map[string]string(nil)
	// passwords renders an overlay of the chart for each tenant, and returns their passwords by namespace.
	passwords := func(dir string, tenants ...string) map[string]any {
		files := repositoryOf(`
-- chart/Chart.yaml --
{apiVersion: v2, name: db, version: 1.0.0}
-- chart/templates/s.yaml --
{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: "{{ randAlphaNum 20 }}"}}
`)
		for _, tenant := range tenants {
			files.write(dir+"/"+tenant+"/kustomization.yaml", "{resources: [../../chart], namespace: "+tenant+"}")
		}
		result := mustRender(t, renderer, Input{Key: "k", Files: files, Path: dir, Generated: record})
		record = result.Generated
		found := map[string]any{}
		for o := range result.Manifest.All() {
			found[o.ID().Namespace] = o.Fields()["stringData"].(map[string]any)["password"]
		}
		return found
	}
	first, both := passwords("old", "west"), passwords("old", "east", "west")
	if both["west"] != first["west"] || both["east"] == both["west"] {
		t.Fatalf("a second copy turned %v into %v", first, both)
	}
	for range 2 {
		if moved := passwords("new", "east", "west"); !maps.Equal(moved, both) {
			t.Fatalf("a move turned %v into %v", both, moved)
		}
	}
	if left := passwords("new", "east"); left["east"] != both["east"] {
		t.Errorf("removing a copy turned %v into %v", both, left)
	}
}
