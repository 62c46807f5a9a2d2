package sync

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"moor.dev/moor/api"
	"moor.dev/moor/sync/internal/redact"
)

const password = "correct-horse-battery"

func censorOf(set secrecy, secrets ...string) censor {
	e := &engine{redactor: &redact.Redactor{}}
	e.redactor.Set(set.of("team/shop"), secrets)
	e.redactor.Set(newest.of("team/other"), []string{"another-tenants"})
	return e.censor("team/shop")
}

// saying returns a status with so many items in each list, and the text wherever Git can put one.
func saying(text string, items int) api.Status {
	problems := slices.Repeat([]api.Problem{{Object: password, File: password, Message: text}}, items)
	return api.Status{Problems: problems, Warnings: problems, Unhealthy: problems, HeldCount: items,
		Conditions: []metav1.Condition{{Message: text}},
		Held:       slices.Repeat([]api.Held{{Object: password, Reason: text}}, items),
		Runs:       slices.Repeat([]api.Run{{Name: password, Object: password}}, items),
		Variables:  slices.Repeat([]api.VariableStatus{{Name: "v"}}, items),
		Values:     slices.Repeat([]api.ResolvedValue{{Value: password}}, items),
		History:    slices.Repeat([]api.Pass{{Subject: text}}, items)}
}

func TestAPublishedStatusHasNoSecret(t *testing.T) {
	// Wherever shortening cuts, it must not leave half a secret.
	text := strings.Repeat(password+" ", 200)
	for _, set := range []secrecy{newest, broken, earlier} {
		private := saying(text, 1)
		if public := fmt.Sprint(censorOf(set, password).status(private)); strings.Contains(public, "corr") || strings.Contains(public, "tery") {
			t.Errorf("a secret of the %s render is in %s", set, public)
		}
		if fmt.Sprint(private) != fmt.Sprint(saying(text, 1)) {
			t.Error("the status was changed in place")
		}
	}
}

func TestRedactionSparesNamesAndOtherSyncsSecrets(t *testing.T) {
	got := censorOf(newest.data(), "postgres").problems([]api.Problem{{Object: "StatefulSet postgres", Message: "postgres, another-tenants"}})[0]
	if got.Object != "StatefulSet postgres" || got.Message != "(redacted), another-tenants" {
		t.Errorf("got %s", got)
	}
}

func TestARedactedErrorKeepsItsKind(t *testing.T) {
	c := censorOf(credentials, password)
	if err := c.error(fmt.Errorf("%s: %w", password, io.EOF)); !errors.Is(err, io.EOF) || strings.Contains(err.Error(), password) {
		t.Errorf("got %v", err)
	}
	if got := api.ProblemsOf(c.error(api.Problems{{File: "a.yaml", Line: 3, Message: password}})); got[0] != (api.Problem{File: "a.yaml", Line: 3, Message: "(redacted)"}) {
		t.Errorf("got %v", got)
	}
}

func TestAStatusFitsItsObject(t *testing.T) {
	public := censorOf(newest).status(saying("start"+strings.Repeat("é", 5000)+"cause", 1000))
	if data, err := json.Marshal(public); err != nil || len(data) > 512<<10 {
		t.Errorf("the status has %d bytes: %v", len(data), err)
	}
	got := []int{len(public.Problems), len(public.Warnings), len(public.Unhealthy), len(public.Held), public.HeldCount, len(public.Runs), len(public.Variables), len(public.Values), len(public.History)}
	if want := []int{50, 50, 20, 50, 1000, 100, 200, 200, 20}; !slices.Equal(got, want) {
		t.Errorf("the lists have %v items, want %v", got, want)
	}
	if got := public.Problems[49].Message; got != "and 951 more" {
		t.Errorf("the last problem is %q", got)
	}
	if m := public.Problems[0].Message; len(m) > messageLength || !utf8.ValidString(m) || !strings.HasPrefix(m, "start") || !strings.HasSuffix(m, "cause") {
		t.Errorf("a long message became %q", m)
	}
	if got := censorOf(newest).status(saying("short", listedProblems)).Problems; got[listedProblems-1].Message != "short" {
		t.Errorf("a list that just fits ends in %q", got[listedProblems-1].Message)
	}
}
