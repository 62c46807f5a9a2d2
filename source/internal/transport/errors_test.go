package transport

import (
	"context"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"testing"
	"time"
)

func TestRedact(t *testing.T) {
	for address, want := range map[string]string{
		"https://example.com/@team/shop":     "https://example.com/@team/shop",
		"https://example.com:8443/shop?t=pw": "https://example.com:8443/shop",
		"https://me:pw@example.com/shop":     "https://example.com/shop",
		"https://token@example.com/shop":     "https://example.com/shop",
		"https://me:p/w@?@example.com/shop":  "https://example.com/shop",
		"git@example.com:shop":               "example.com:shop",
	} {
		if got := Redact(address); got != want {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	soon := time.Now().Add(10 * time.Minute)
	reset := strconv.FormatInt(soon.Unix(), 10)
	for _, c := range []struct {
		header http.Header
		want   time.Duration
	}{
		{http.Header{}, 0},
		{http.Header{"Retry-After": {"120"}}, 2 * time.Minute},
		{http.Header{"Retry-After": {"-120"}}, 0},
		{http.Header{"Retry-After": {"999999"}}, time.Hour},
		{http.Header{"Retry-After": {soon.UTC().Format(http.TimeFormat)}}, 10 * time.Minute},
		{http.Header{"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {reset}}, 10 * time.Minute},
		{http.Header{"X-Ratelimit-Remaining": {"9"}, "X-Ratelimit-Reset": {reset}}, 0},
	} {
		got := RetryAfter(Check(&http.Response{StatusCode: http.StatusForbidden, Header: c.header}))
		if got.Round(time.Minute) != c.want {
			t.Errorf("%v: got %s, want %s", c.header, got, c.want)
		}
	}
}

func TestOneFaultReadsTheSameOnEachConnection(t *testing.T) {
	reset := func(port int) string {
		return Explain(context.Background(), &net.OpError{
			Op: "read", Net: "tcp", Source: &net.TCPAddr{Port: port}, Addr: &net.TCPAddr{Port: 443}, Err: syscall.ECONNRESET,
		}).Error()
	}
	if a, b := reset(40001), reset(40002); a != b {
		t.Errorf("%q and %q", a, b)
	}
}
