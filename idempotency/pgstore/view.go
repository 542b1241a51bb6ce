package pgstore

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/internal/panics"
	"github.com/toolgate/toolgate/runs"
)

// view shows one decision what its batch has loaded, under the changes of the decisions before it.
type view struct {
	batch   *batch
	scope   idempotency.Scope
	stopped bool
}

// stop unwinds a decision that reads what is not loaded yet, so that it never acts on half the facts.
func (v *view) stop() {
	v.stopped = true
	panic("pgstore: the decision waits for a read")
}

// decide runs an update's decision and applies its change, unless it is stopped, fails, or has texts to store first.
func (v *view) decide(u *update) error {
	u.large = nil
	change, err := v.try(u.decide)
	if err != nil || v.stopped {
		return err
	}
	change.SetApart(u.stored)
	size, err := check(&change)
	if err != nil {
		return err
	}
	if u.stored == nil {
		u.large = change.LargeTexts()
	}
	if len(u.large) == 0 {
		v.batch.bytes += size
		v.batch.apply(&change)
	}
	return nil
}

func (v *view) try(decision idempotency.Decision) (change idempotency.Change, err error) {
	caught := panics.Catch(func() {
		change = decision(v)
		v.need(change.Erase...)
		if change.Delivered != nil {
			v.Departed() // the change is checked against them
		}
	})
	switch {
	case v.stopped:
		return change, nil
	case caught != nil:
		return change, fmt.Errorf("deciding a change: %w", caught)
	}
	return change, nil
}

func (v *view) need(ids ...string) {
	missing := false
	for _, id := range ids {
		missing = !v.batch.hasCall(id) || missing
	}
	if missing {
		v.stop()
	}
}

func (v *view) Now() time.Time { return v.batch.now }

func (v *view) Call(id string) *idempotency.Call {
	v.need(id)
	return v.batch.calls[id].read()
}

func (v *view) Run() *runs.Run {
	if v.scope.Run.Name == "" {
		return nil
	}
	slot := v.batch.runs[runKey(v.scope.Run)]
	if slot.err != nil {
		panic(slot.err)
	}
	return slot.run
}

func (v *view) Indexed(key idempotency.IndexKey) iter.Seq[*idempotency.Call] {
	return func(yield func(*idempotency.Call) bool) {
		// A call that lost a key and gained it again is listed twice.
		seen := map[*loadedCall]bool{}
		offer := func(slot *loadedCall) bool {
			repeat := seen[slot]
			seen[slot] = true
			return repeat || yield(slot.read())
		}
		for _, slot := range slices.Backward(v.batch.gained[key]) {
			if !offer(slot) {
				return
			}
		}
		stored := v.batch.indexed[key]
		for _, slot := range stored.calls {
			if !offer(slot) {
				return
			}
		}
		if !stored.whole {
			v.batch.wantIndexed(key)
			v.stop()
		}
	}
}

func (v *view) Open(key idempotency.IndexKey) iter.Seq[*idempotency.Call] {
	return func(yield func(*idempotency.Call) bool) {
		if _, loaded := v.batch.open[key]; !loaded {
			v.batch.wantOpen(key)
			v.batch.wantOpen(v.scope.Twins...)
			v.stop()
		}
		for _, list := range [...][]*loadedCall{v.batch.open[key], v.batch.opened[key]} {
			for _, slot := range list {
				c := slot.read()
				if slices.Contains(c.OpenKeys(), key) && !yield(c) {
					return
				}
			}
		}
	}
}

func (v *view) Departed() []idempotency.Departure {
	if !v.batch.hasDeparted {
		v.batch.wantedDeparted = true
		v.stop()
	}
	return v.batch.departed
}
