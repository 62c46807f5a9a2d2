package rig

import (
	"fmt"
	"strings"
	"time"
)

const (
	// Patience bounds a wait. It is long enough for a busy machine, and costs nothing when all is well.
	Patience = 60 * time.Second
	// quiet is how long something must stay true: two polls of Git, and many drift repairs.
	quiet = 2500 * time.Millisecond
)

// Check ends the test on an error.
func Check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Equal ends the test unless got is want.
func Equal[V comparable](t T, what string, got, want V) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %#v, want %#v", what, got, want)
	}
}

// Mentions fails the test unless the printed value has every word.
func Mentions(t T, value any, words ...string) {
	t.Helper()
	text := fmt.Sprintf("%+v", value)
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is missing from:\n%s", word, text)
		}
	}
}

// Omits fails the test if the printed value has any of the words.
func Omits(t T, value any, words ...string) {
	t.Helper()
	for line := range strings.Lines(fmt.Sprintf("%+v", value)) {
		for _, word := range words {
			if strings.Contains(line, word) {
				t.Errorf("%q must not appear in:\n%s", word, line)
			}
		}
	}
}

// Eventually waits until done is true.
func Eventually(t T, what string, done func() bool) {
	t.Helper()
	if !Poll(t, Patience, done) {
		t.Fatalf("not within %v: %s", Patience, what)
	}
}

// Poll reports whether done became true within the limit.
func Poll(t T, limit time.Duration, done func() bool) bool {
	t.Helper()
	start := time.Now()
	for !done() {
		waited := time.Since(start)
		if waited > limit {
			return false
		}
		Sleep(t, min(20*time.Millisecond+waited/10, 250*time.Millisecond))
	}
	return true
}

// Consistently gives a wrong write or deletion the time to happen, and ends the test if one does.
func Consistently(t T, what string, holds func() bool) {
	t.Helper()
	if Poll(t, quiet, func() bool { return !holds() }) {
		t.Fatalf("no longer true: %s", what)
	}
}

// Sleep waits, unless the program is interrupted.
func Sleep(t T, d time.Duration) {
	t.Helper()
	select {
	case <-time.After(d):
	case <-t.Context().Done():
		t.Fatalf("interrupted")
	}
}

// Says reports whether the printed value has the word.
func Says(value any, word string) bool { return strings.Contains(fmt.Sprintf("%+v", value), word) }
