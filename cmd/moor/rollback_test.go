package main

import (
	"strings"
	"testing"

	"moor.dev/moor/api"
)

func TestRollbackChoosesItsCommit(t *testing.T) {
	hash := func(letter string) string { return strings.Repeat(strings.ToLower(letter), fullHashLength) }
	// A history has a letter for each pass, newest first; a capital is a healthy one. A pin is its commit, then the rejected one.
	for _, c := range []struct {
		name, history, healthy, waiting, pin, to, want, problem string
	}{
		{name: "the last healthy commit", history: "cBA", healthy: "b", want: "bc"},
		{name: "the one before, when the current one is healthy", history: "CCbA", healthy: "c", want: "ac"},
		{name: "a healthy commit that has left the history", history: "cd", healthy: "a", want: "ac"},
		{name: "a second rollback goes further", history: "BCBA", healthy: "b", pin: "bc", want: "ac"},
		{name: "a third does not turn round", history: "ABCBA", healthy: "a", pin: "ac", problem: "no earlier healthy commit"},
		{name: "a stuck pass goes back to the commit before it", history: "BA", healthy: "b", waiting: "c", want: "bc"},
		{name: "and then further", history: "BA", healthy: "b", pin: "bc", want: "ac"},
		{name: "nothing was ever healthy", history: "ba", problem: "no earlier healthy commit"},
		{name: "no pass yet", problem: "no commit yet"},
		{name: "a prefix in the history", history: "cBa", to: "AAAA", want: "ac"},
		{name: "a full hash from elsewhere", history: "cB", to: hash("e"), want: "ec"},
		{name: "a prefix from elsewhere", history: "cB", to: "eeee", problem: "full hash"},
		{name: "the current commit", history: "cB", to: "cccc", problem: "choose another"},
		{name: "no hash", history: "cB", to: "main", problem: "hash"},
	} {
		s := record{Sync: &api.Sync{Status: api.Status{HealthyCommit: hash(c.healthy), WaitingCommit: hash(c.waiting)}}}
		for i, letter := range strings.Split(c.history, "") {
			pass := api.Pass{Commit: hash(letter), Outcome: api.OutcomeApplied}
			if letter != strings.ToLower(letter) {
				pass.Outcome = api.OutcomeHealthy
			}
			if s.Status.History = append(s.Status.History, pass); i == 0 {
				s.Status.AttemptedCommit = pass.Commit
			}
		}
		if c.pin != "" {
			s.Spec.Pin = api.Pin{Commit: hash(c.pin[:1]), Rejected: hash(c.pin[1:])}
		}
		pin, err := rollbackPin(s, c.to)
		if c.problem != "" && (err == nil || !strings.Contains(err.Error(), c.problem)) {
			t.Errorf("%s: got %v, %v; want an error with %q", c.name, pin, err, c.problem)
		}
		if c.problem == "" && (err != nil || pin != api.Pin{Commit: hash(c.want[:1]), Rejected: hash(c.want[1:])}) {
			t.Errorf("%s: got %v, %v; want %s", c.name, pin, err, c.want)
		}
	}
}
