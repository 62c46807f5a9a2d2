package fault

import (
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"moor.dev/moor/e2e/internal/rig"
)

type forwarder = func(http.ResponseWriter)

// mishap is what can befall one request.
type mishap struct {
	name   string
	strike func(w http.ResponseWriter, forward forwarder, delay time.Duration)
}

var mishaps = []mishap{
	{"request dropped", func(http.ResponseWriter, forwarder, time.Duration) { rig.Drop() }},
	{"reply dropped", func(_ http.ResponseWriter, forward forwarder, _ time.Duration) {
		forward(httptest.NewRecorder())
		rig.Drop()
	}},
	{"request delayed", func(w http.ResponseWriter, forward forwarder, delay time.Duration) {
		time.Sleep(delay)
		forward(w)
	}},
	{"reply delayed", func(w http.ResponseWriter, forward forwarder, delay time.Duration) {
		forward(slowReply{w, delay})
	}},
	{"timeout after the write", func(w http.ResponseWriter, forward forwarder, _ time.Duration) {
		forward(httptest.NewRecorder())
		http.Error(w, "upstream timed out", http.StatusGatewayTimeout)
	}},
	{"too many requests", func(w http.ResponseWriter, _ forwarder, _ time.Duration) {
		w.Header().Set("Retry-After", "1")
		http.Error(w, "too many requests", http.StatusTooManyRequests)
	}},
}

type slowReply struct {
	http.ResponseWriter
	delay time.Duration
}

func (s slowReply) WriteHeader(status int) {
	time.Sleep(s.delay)
	s.ResponseWriter.WriteHeader(status)
}

// ambush is a mishap that waits for its request.
type ambush struct {
	mishap
	skip       int
	writesOnly bool
	delay      time.Duration
}

// saboteur springs ambushes on the daemon's requests, and counts the faults that really struck.
type saboteur struct {
	mu       sync.Mutex
	ambushes []ambush
	struck   map[string]int
}

func newSaboteur() *saboteur { return &saboteur{struck: map[string]int{}} }

// arm replaces the ambushes that have not been sprung.
func (s *saboteur) arm(random *rand.Rand, count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ambushes = nil
	for range count {
		s.ambushes = append(s.ambushes, ambush{
			mishap: mishaps[random.IntN(len(mishaps))], skip: random.IntN(4), writesOnly: random.IntN(2) == 0,
			delay: time.Duration(100+random.IntN(900)) * time.Millisecond,
		})
	}
}

func (s *saboteur) disarm() { s.arm(nil, 0) }

func (s *saboteur) spent() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.ambushes) == 0
}

func (s *saboteur) intercept(w http.ResponseWriter, request rig.Request, forward forwarder) {
	if sprung, ok := s.spring(request); ok {
		s.count(sprung.name)
		sprung.strike(w, forward, sprung.delay)
		return
	}
	forward(w)
}

// spring spares watches, whose replies never end, and the Lease. The blows break both.
func (s *saboteur) spring(request rig.Request) (ambush, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.ambushes) == 0 || request.Watch || request.Lease() || s.ambushes[0].writesOnly && !request.Writes() {
		return ambush{}, false
	}
	if s.ambushes[0].skip--; s.ambushes[0].skip >= 0 {
		return ambush{}, false
	}
	sprung := s.ambushes[0]
	s.ambushes = s.ambushes[1:]
	return sprung, true
}

func (s *saboteur) count(fault string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.struck[fault]++
}

func (s *saboteur) total() (total int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, count := range s.struck {
		total += count
	}
	return total
}
