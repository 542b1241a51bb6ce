package runs

import (
	"slices"
	"time"

	"github.com/toolgate/toolgate/errors"
)

// Lapse is how long the stops and holds of an inferred run last, and any stop that retry answers caused.
const Lapse = 5 * time.Minute

// maxStops bounds a run's size: one that has hit this many limits is stopped whole.
const maxStops = 32

// Continue returns a run that may be changed: a copy of stored with what has lapsed cleared, or a new one if that is nil.
func Continue(stored *Run, agent, name string, inferred bool, now time.Time) *Run {
	at := At(now)
	if stored == nil {
		return &Run{Agent: agent, Name: name, Inferred: inferred, Started: at, Updated: at}
	}
	r := stored.Clone()
	// An inferred run may span many tasks, so what it did before a long silence is no streak.
	if r.Inferred && now.Sub(r.Updated.Time()) > Lapse {
		r.clearStreaks()
	}
	r.Updated = at
	r.Stops = slices.DeleteFunc(r.Stops, func(s Stop) bool { return lapsed(s.Until, at) })
	r.Holds = slices.DeleteFunc(r.Holds, func(h Hold) bool { return lapsed(h.Until, at) })
	return r
}

func lapsed(until, now Instant) bool { return until != 0 && until <= now }

// Resume lifts every stop and hold, and refills the budgets.
func (r *Run) Resume() {
	*r = Run{Agent: r.Agent, Name: r.Name, Inferred: r.Inferred, Started: r.Updated, Updated: r.Updated}
}

// StopOn returns the stop that covers a step, or nil.
func (r *Run) StopOn(step Step) *Stop {
	for i, s := range r.Stops {
		if (s.Tool == "" || s.Tool == step.Tool) && (s.Call == 0 || s.Call == step.Call) {
			return &r.Stops[i]
		}
	}
	return nil
}

// stop latches a limit that was passed.
func (r *Run) stop(s Stop, transient bool) *Stop {
	if len(r.Stops) >= maxStops {
		s = Stop{Code: errors.BudgetExhausted, Reason: "the run has hit too many of its limits"}
	}
	s.At, s.Until = r.Updated, r.until(transient)
	r.Stops = append(r.Stops, s)
	return &s
}

func (r *Run) until(transient bool) Instant {
	if transient || r.Inferred {
		return r.Updated + Instant(Lapse.Microseconds())
	}
	return 0
}

// Hold keeps the run from a tool until Release, since a model can reword the arguments of an unknown call.
func (r *Run) Hold(tool, call string) {
	r.Holds = append(r.Holds, Hold{Tool: tool, Call: call, Until: r.until(false)})
}

// Release ends the hold of a call that has been settled.
func (r *Run) Release(call string) {
	r.Holds = slices.DeleteFunc(r.Holds, func(h Hold) bool { return h.Call == call })
}

// HeldBy returns the unknown call that keeps the run from a tool, or "".
func (r *Run) HeldBy(tool string) string {
	if i := slices.IndexFunc(r.Holds, func(h Hold) bool { return h.Tool == tool }); i >= 0 {
		return r.Holds[i].Call
	}
	return ""
}
