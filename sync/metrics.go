package sync

import (
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/apimachinery/pkg/api/meta"

	"moor.dev/moor/api"
)

var syncLabels = []string{"namespace", "name"}

var (
	readyMetric     = prometheus.NewDesc("moor_sync_ready", "1 when the Sync is applied and healthy.", syncLabels, nil)
	suspendedMetric = prometheus.NewDesc("moor_sync_suspended", "1 when the Sync is suspended.", syncLabels, nil)
	heldMetric      = prometheus.NewDesc("moor_sync_held_deletions", "Deletions that wait for moor approve.", syncLabels, nil)
	fetchMetric     = prometheus.NewDesc("moor_sync_last_fetch_timestamp_seconds", "When the Sync's repository last answered.", syncLabels, nil)
	leaderMetric    = prometheus.NewDesc("moor_leader", "1 on the replica that leads.", nil, nil)
)

type metrics struct {
	renders  prometheus.Counter
	passes   *prometheus.HistogramVec
	repairs  *prometheus.CounterVec
	requests *prometheus.CounterVec
	// lastFetch has a func() time.Time for each Sync's key.
	lastFetch sync.Map
}

func newMetrics() *metrics {
	return &metrics{
		renders: prometheus.NewCounter(prometheus.CounterOpts{Name: "moor_renders_total", Help: "Renders that the cache did not spare."}),
		passes: prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "moor_pass_duration_seconds", Help: "How long passes take.",
			Buckets: prometheus.ExponentialBuckets(0.01, 3, 10)}, []string{"outcome"}),
		repairs:  prometheus.NewCounterVec(prometheus.CounterOpts{Name: "moor_drift_repairs_total", Help: "Objects put back after drift."}, syncLabels),
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "moor_api_requests_total", Help: "Requests to the API server."}, []string{"method", "code"}),
	}
}

func (m *metrics) countRequests(next http.RoundTripper) http.RoundTripper {
	return promhttp.InstrumentRoundTripperCounter(m.requests, next)
}

func (m *metrics) observePass(end ending, took time.Duration) {
	outcome := "applied"
	if len(end.Problems) > 0 {
		outcome = "failed"
	} else if end.Waiting != "" {
		outcome = "waiting"
	}
	m.passes.WithLabelValues(outcome).Observe(took.Seconds())
}

func (m *metrics) follow(key string, lastFetch func() time.Time) {
	m.lastFetch.Store(key, lastFetch)
	namespace, name, _ := strings.Cut(key, "/")
	m.repairs.WithLabelValues(namespace, name) // a counter that starts at 1 shows no increase
}

func (m *metrics) forget(key string) {
	m.lastFetch.Delete(key)
	namespace, name, _ := strings.Cut(key, "/")
	m.repairs.DeleteLabelValues(namespace, name)
}

func (d *daemon) metricsHandler() http.Handler {
	registry, m := prometheus.NewRegistry(), d.metrics
	registry.MustRegister(m.renders, m.passes, m.repairs, m.requests, prometheus.CollectorFunc(d.collect),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// collect reads the gauges off the Syncs, so none can go stale. Only the leader reports them.
func (d *daemon) collect(out chan<- prometheus.Metric) {
	gauge := func(metric *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(metric, prometheus.GaugeValue, value, labels...)
	}
	truth := map[bool]float64{true: 1}
	leading := d.leading.Load() != nil
	gauge(leaderMetric, truth[leading])
	for _, s := range d.directory.all() {
		if !leading || !d.serves(s) {
			continue
		}
		gauge(readyMetric, truth[meta.IsStatusConditionTrue(s.Status.Conditions, api.Ready)], s.Namespace, s.Name)
		gauge(suspendedMetric, truth[s.Spec.Suspend], s.Namespace, s.Name)
		gauge(heldMetric, float64(s.Status.HeldCount), s.Namespace, s.Name)
		if lastFetch, followed := d.metrics.lastFetch.Load(keyOf(s.Sync)); followed && !s.Spec.Suspend {
			gauge(fetchMetric, float64(max(0, lastFetch.(func() time.Time)().Unix())), s.Namespace, s.Name)
		}
	}
}
