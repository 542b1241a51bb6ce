package gateway

import (
	"sync"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

// How long a refusal's repeats are gathered, and how many refusals' at once.
const (
	repeatsQuiet = 2 * time.Second
	repeatsLong  = time.Minute
	maxRepeats   = 1024
)

// repeats counts the repeats of recent refusals, so that an agent which ignores a stop can't flood the ledger.
type repeats struct {
	mu      sync.Mutex
	tallies map[refusal]*tally
}

// refusal is what makes two refusals the same.
type refusal struct {
	same           idempotency.Mark
	run, twin, key string
	code           errors.Code
}

type tally struct {
	entry       ledger.Entry
	first, last time.Time
}

func refusalOf(call *idempotency.Call) refusal {
	r := refusal{same: call.Same, run: call.Run, twin: call.Twin, code: call.Code}
	if call.Code == errors.KeyReused {
		r.key = call.Key
	}
	return r
}

// first returns the id of the recorded refusal that the call repeats, or "".
func (r *repeats) first(call *idempotency.Call) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if t := r.tallies[refusalOf(call)]; t != nil {
		return t.entry.Call
	}
	return ""
}

// note remembers a refusal that has been recorded, or counts a repeat.
func (r *repeats) note(call *idempotency.Call, repeated bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key, now := refusalOf(call), time.Now()
	t := r.tallies[key]
	if t == nil {
		if len(r.tallies) >= maxRepeats && !repeated {
			return
		}
		if r.tallies == nil {
			r.tallies = map[refusal]*tally{}
		}
		t = &tally{entry: call.Entry(ledger.Refused, call.Agent), first: now}
		r.tallies[key] = t
	}
	if t.last = now; repeated {
		t.entry.Count++
	}
}

// flushRepeats enters the tallies that are old enough, or all of them, in the ledger.
func (g *Gateway) flushRepeats(all bool) {
	var entries []ledger.Entry
	g.repeats.mu.Lock()
	for key, t := range g.repeats.tallies {
		if all || time.Since(t.last) > repeatsQuiet || time.Since(t.first) > repeatsLong {
			if delete(g.repeats.tallies, key); t.entry.Count > 0 {
				entries = append(entries, t.entry)
			}
		}
	}
	g.repeats.mu.Unlock()
	if len(entries) > 0 {
		g.logError("recording repeated refusals", g.enterAlone(entries...))
	}
}
