package sync

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"k8s.io/client-go/tools/record"

	"moor.dev/moor/api"
	"moor.dev/moor/inventory"
	"moor.dev/moor/sync/internal/notify"
	"moor.dev/moor/sync/internal/redact"
)

// turn is one written status, which a new process may be the one to write.
type turn struct {
	end       ending
	report    inventory.Report
	restarted bool
}

// announced returns the reasons of the Events, and what a webhook was sent, over some turns.
func announced(t *testing.T, turns []turn) (events, notifications string) {
	posted := make(chan string, 100)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var body struct{ Event, Commit string }
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			t.Error(err)
		}
		posted <- body.Event + ":" + body.Commit
	}))
	defer server.Close()
	receiver := notify.Receiver{Type: "webhook", Secret: map[string][]byte{"address": []byte(server.URL)}}
	recorder := record.NewFakeRecorder(100)
	d := &daemon{engine: &engine{Options: Options{Log: zap.NewNop()}, redactor: &redact.Redactor{}}, recorder: recorder, notifier: notify.New(zap.NewNop())}
	defer d.notifier.Close()

	s := newSync("shop")
	a := d.newAnnouncer(s)
	for _, turn := range turns {
		if turn.restarted {
			a = d.newAnnouncer(s)
		}
		before := s.Status
		a.receivers = []notify.Receiver{receiver}
		a.announce(s, before, after(s, turn.end, turn.report).Status)
	}
	for len(recorder.Events) > 0 {
		events += " " + strings.Fields(<-recorder.Events)[1]
	}
	// A receiver's messages keep their order, so this one shows that no more are coming.
	d.notifier.Send(receiver, notify.Event{Kind: notify.Hold, Commit: "last"})
	for {
		select {
		case message := <-posted:
			if message == "Hold:last" {
				return strings.TrimSpace(events), strings.TrimSpace(notifications)
			}
			notifications += " " + message
		case <-time.After(time.Minute):
			t.Fatal("the notifications did not arrive")
		}
	}
}

func holding(objects ...string) inventory.Report {
	report := inventory.Report{Objects: 1, HeldDigest: strings.Join(objects, "")}
	for _, object := range objects {
		report.Held = append(report.Held, api.Held{Object: object})
	}
	return report
}

func TestEachTurnIsAnnouncedOnce(t *testing.T) {
	typo := unrenderable("a", "typo")
	for _, c := range []struct {
		name                  string
		turns                 []turn
		events, notifications string
	}{
		{"passes that write", []turn{{changed("a"), progressing, false}, {unchanged("a"), healthy, false}, {unchanged("b"), healthy, false}, {changed("c"), healthy, false}},
			"Applied Applied", ""},
		{"a failure that is tried again", []turn{{typo, healthy, false}, {typo, healthy, false}, {typo, healthy, true}}, "RenderFailed", "Failure:a"},
		{"a failure whose words change", []turn{{typo, healthy, false}, {unrenderable("a", "other"), healthy, false}}, "RenderFailed RenderFailed", "Failure:a"},
		{"a second broken commit", []turn{{typo, healthy, false}, {unrenderable("b", "typo"), healthy, false}}, "RenderFailed", "Failure:a Failure:b"},
		{"a recovery waits for health", []turn{{typo, healthy, false}, {changed("b"), progressing, true}, {unchanged("b"), healthy, false}, {unchanged("b"), healthy, true}},
			"RenderFailed Applied Recovered", "Failure:a Recovery:b"},
		{"a mend that fails later", []turn{{typo, healthy, false}, {changed("b"), progressing, false}, {unchanged("b"), crashing, false}},
			"RenderFailed Applied Unhealthy", "Failure:a Failure:b"},
		{"an object that flaps", []turn{{unchanged("a"), crashing, false}, {unchanged("a"), progressing, false}, {unchanged("a"), crashing, false}},
			"Unhealthy Unhealthy", "Failure:a"},
		{"holds that stay, grow, shrink and change", []turn{{unchanged("a"), holding("x"), false}, {unchanged("b"), holding("x"), true},
			{unchanged("c"), holding("x", "y"), false}, {unchanged("d"), holding("y"), false}, {unchanged("e"), holding("z"), false}, {unchanged("f"), holding(), false}},
			"Held Held Held", "Hold:a Hold:c Hold:e"},
	} {
		if events, notifications := announced(t, c.turns); events != c.events || notifications != c.notifications {
			t.Errorf("%s: got the Events %q and the notifications %q, want %q and %q", c.name, events, notifications, c.events, c.notifications)
		}
	}
}
