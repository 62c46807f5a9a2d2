package sync

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"moor.dev/moor/api"
	"moor.dev/moor/source"
	"moor.dev/moor/sync/internal/hook"
)

func (d *daemon) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	// A standby is ready too: a new pod must be, for the old one to be stopped and give up the Lease.
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !d.directory.synced.Load() {
			http.Error(w, "the Syncs have not been listed yet", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	mux.Handle("GET /metrics", d.metricsHandler())
	mux.Handle("/hook", hook.Handler(d.HookSecretFile, d.pushed))
	return mux
}

// pushed asks for one poll for each way in which the repository is followed. The poll wakes the
// Syncs whose ref has moved.
func (d *daemon) pushed(urls []string) {
	asked := map[[4]string]bool{}
	for _, s := range d.directory.all() {
		from := s.Spec.Source
		poll := [4]string{s.Labels[api.ShardLabel], s.Namespace, from.URL, from.SecretRef}
		if asked[poll] || s.Spec.Suspend || !slices.ContainsFunc(urls, func(url string) bool { return source.SameRepository(url, from.URL) }) {
			continue
		}
		asked[poll] = true
		if leader := d.leading.Load(); leader != nil && leader.poll(keyOf(s.Sync)) {
			continue
		}
		go d.forward(s.Sync)
	}
}

// poll makes a Sync list its remote now, if this scheduler has it.
func (s *scheduler) poll(key string) bool {
	t := s.tenure(key)
	if t != nil {
		t.requirePoll()
		s.passing.Add(key)
	}
	return t != nil
}

// forward asks whichever replica serves the Sync, as `moor sync` does.
func (d *daemon) forward(s *api.Sync) {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	patch, err := json.Marshal(map[string]metav1.ObjectMeta{"metadata": {
		Annotations: map[string]string{api.RequestedAtAnnotation: time.Now().UTC().Format(time.RFC3339Nano)}}})
	if err == nil {
		_, err = d.forwarder.Namespace(s.Namespace).Patch(ctx, s.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "moor-hook"})
	}
	if err != nil {
		d.Log.Warn("a push event was not passed on", zap.String("sync", keyOf(s)), zap.Error(err))
	}
}
