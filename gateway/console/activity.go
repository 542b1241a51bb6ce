package console

import (
	"cmp"
	"maps"
	"math"
	"math/bits"
	"slices"
	"sync"
	"time"

	"github.com/toolgate/toolgate/errors"
)

const (
	minutes = 60
	// Latencies fall in bands that each reach twice as far as the last, from shortest to about 17 minutes.
	bands    = 24
	shortest = 125 * time.Microsecond
)

var layers = [...]errors.Layer{errors.TransportLayer, errors.ToolLayer, errors.ContextLayer, errors.LoopLayer}

// Activity remembers this node's last hour of calls, in 9 KB for each tool that was called in it.
// The zero value is ready to use.
type Activity struct {
	mu     sync.Mutex
	all    ring
	byTool map[string]*ring
}

// ring holds a minute at its number modulo its length.
type ring [minutes]minute

type minute struct {
	number      int64 // since the epoch
	calls       uint32
	failures    [len(layers)]uint32
	latency     [bands]uint32
	lastFailure errors.Code
}

// Record counts a call that has just ended. The code is empty unless it went wrong.
func (a *Activity) Record(tool string, code errors.Code, took time.Duration) {
	now, band := time.Now().Unix()/60, min(bits.Len64(uint64(took/shortest)), bands-1)
	failure := -1
	if code != "" {
		failure = slices.Index(layers[:], code.Policy().Layer)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.all[now%minutes].number != now {
		maps.DeleteFunc(a.byTool, func(_ string, r *ring) bool {
			return !slices.ContainsFunc(r[:], func(m minute) bool { return m.number > now-minutes })
		})
	}
	for _, r := range [...]*ring{&a.all, a.ringFor(tool)} {
		m := &r[now%minutes]
		if m.number != now {
			*m = minute{number: now}
		}
		m.calls++
		m.latency[band]++
		if failure >= 0 {
			m.failures[failure]++
			m.lastFailure = code
		}
	}
}

func (a *Activity) ringFor(tool string) *ring {
	r := a.byTool[tool]
	if r == nil {
		r = new(ring)
		if a.byTool == nil {
			a.byTool = map[string]*ring{}
		}
		a.byTool[tool] = r
	}
	return r
}

// history is the last hour, oldest first. It is nil for a tool that has been idle.
type history []minute

// lastHour returns a history in which nothing happened.
func lastHour() history {
	h, first := make(history, minutes), time.Now().Unix()/60-minutes+1
	for i := range h {
		h[i].number = first + int64(i)
	}
	return h
}

func (m *minute) add(other *minute) {
	m.calls += other.calls
	m.lastFailure = cmp.Or(other.lastFailure, m.lastFailure)
	for i, n := range other.failures {
		m.failures[i] += n
	}
	for i, n := range other.latency {
		m.latency[i] += n
	}
}

// history returns that of one tool, or of all for the empty name.
func (a *Activity) history(tool string) history {
	a.mu.Lock()
	defer a.mu.Unlock()
	r := &a.all
	if tool != "" {
		r = a.byTool[tool]
		if r == nil {
			return nil
		}
	}
	h := lastHour()
	for i := range h {
		if r[h[i].number%minutes].number == h[i].number {
			h[i] = r[h[i].number%minutes]
		}
	}
	return h
}

// Summary is an hour in a few figures.
type Summary struct {
	Calls, Failures int
	ByLayer         [len(layers)]int
	Median, P95     time.Duration
	LastFailure     errors.Code
}

func (h history) Summary() (s Summary) {
	var hour minute
	for _, m := range h {
		hour.add(&m)
	}
	s.Calls, s.LastFailure = int(hour.calls), hour.lastFailure
	for i, n := range hour.failures {
		s.Failures, s.ByLayer[i] = s.Failures+int(n), int(n)
	}
	s.Median, s.P95 = hour.quantile(.5), hour.quantile(.95)
	return s
}

// quantile estimates a latency, taking those of a band to be evenly spread.
func (m *minute) quantile(q float64) time.Duration {
	rank := q * float64(m.calls)
	for band, n := range m.latency {
		if n > 0 && rank <= float64(n) {
			upper := shortest << band
			width := upper - (upper / 2 * time.Duration(min(band, 1)))
			return upper - width + time.Duration(math.Round(float64(width)*rank/float64(n)))
		}
		rank -= float64(n)
	}
	return 0
}
