package directive

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"
)

func manual(t *testing.T) string {
	t.Helper()
	page, err := os.ReadFile("../../../docs/annotations.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func TestTheManualListsEveryDirective(t *testing.T) {
	page := manual(t)
	for _, key := range directiveKeys {
		if !strings.Contains(page, "\n| `"+key+"` |") {
			t.Errorf("%s has no row", key)
		}
	}
}

// The manual's table must have the rows of translations, and say of each value what Read makes of it.
func TestTheManualShowsWhatEachTranslationDoes(t *testing.T) {
	_, table, _ := strings.Cut(manual(t), "| Annotation | Values | In moor | Difference |\n|---|---|---|---|\n")
	rows := strings.Split(strings.TrimSpace(strings.ReplaceAll(table, "`", "")), "\n")
	if len(rows) != len(translations) {
		t.Fatalf("the manual has %d rows, the code %d", len(rows), len(translations))
	}
	samples := map[string]string{"config.kubernetes.io/depends-on": "/Namespace/a"}
	for i, row := range translations {
		for value := range strings.FieldsSeq(row.values) {
			if value == anyValue {
				value = cmp.Or(samples[row.key], "7")
			}
			annotations := fmt.Sprintf("%s: %q", row.key, value)
			if row.key == helm+"hook-weight" {
				annotations += ", helm.sh/hook: pre-install"
			}
			d, warnings, err := Read(object(t, "Job", annotations))
			want := fmt.Sprintf("| %s | %s | %s |", row.key, row.values, meaning(d, len(warnings) > 0))
			if err != nil || !strings.HasPrefix(rows[i], want) {
				t.Errorf("%s (error %v):\nthe code says   %s\nthe manual says %s", annotations, err, want, rows[i])
			}
		}
	}
}

func meaning(d Directives, warned bool) string {
	switch {
	case d.Skip && warned:
		return "not applied, warning"
	case d.Skip:
		return "not applied"
	case warned:
		return "warning"
	case d.Hook && d.Wave.Number != 0:
		return "order of hooks"
	case d.Hook:
		return map[int]string{before: "pre hook", during: "hook in its wave", after: "post hook"}[d.Wave.Phase]
	case d.Wave.Number != 0:
		return "wave"
	case d.Method != Apply:
		return "method " + string(d.Method)
	case d.Prune == PruneConfirm:
		return "deletion is always held"
	case d.Prune != PruneDefault:
		return "prune " + string(d.Prune)
	case d.OutlivesSync:
		return "outlives its Sync"
	case len(d.DependsOn) > 0:
		return "waits for its targets"
	}
	return "as usual"
}
