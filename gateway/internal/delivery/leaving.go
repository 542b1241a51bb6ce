package delivery

import (
	"slices"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
)

// leaver is a caller on its way out.
type leaver struct {
	*Caller
	heard  bool
	warned []*idempotency.Call // the calls that its check_first was recorded to cover
	// commit is what the store has yet to be told of its going, or nil.
	commit func() error
}

// leave records what the going of some callers means for their calls: each answer is delivered, or is lost, or others
// still wait for it. A commit that the store refuses is repeated in the background.
func (r *Reply) leave(listening bool, callers []*Caller) {
	leavers := r.detach(listening, callers)
	commitAll(leavers)
	// The reply is only sent after those commits, which a stalled store can make slow.
	if listening && r.listening.Err() != nil {
		r.takeBack(leavers)
		commitAll(leavers)
	}
	for _, l := range leavers {
		l.finish()
	}
}

// detach passes over the callers that have gone before.
func (r *Reply) detach(listening bool, callers []*Caller) (leavers []*leaver) {
	r.tracker.mu.Lock()
	defer r.tracker.mu.Unlock()
	for _, c := range callers {
		if !c.leaving {
			c.leaving, c.leftAt = true, time.Now()
			l := &leaver{Caller: c, heard: listening && c.answer != nil && c.answer.Settled()}
			l.commit = l.commitOfLeaving(listening)
			leavers = append(leavers, l)
		}
	}
	return leavers
}

func (l *leaver) commitOfLeaving(listening bool) func() error {
	t := l.reply.tracker
	if l.heard && l.call != nil {
		t.byCall[l.call.ID].heard++
	}
	switch {
	case l.heard && (l.answer.AwaitsDelivery() || l.joinedFromAnotherRun()):
		return func() error { return t.deliver(l.answer, l.run, l.fetches) }
	case l.heard && l.answer.Code == errors.CheckFirst && !l.reply.interim:
		keys := l.keys
		return func() (err error) {
			l.warned, err = t.noteWarning(l.answer, keys)
			return err
		}
	case !l.losesAnswer():
		return nil
	case !listening || l.answer == nil || isUnrecorded(l.answer):
		return func() error { return t.Lose(l.call, idempotency.HungUp) }
	case l.answer.Loss == idempotency.NotLost:
		return func() error { return t.Lose(l.call, idempotency.ToldToWait) }
	}
	return nil
}

func (l *leaver) joinedFromAnotherRun() bool {
	return l.call != nil && l.answer.TookEffect() && l.answer.IsNewTo(l.run)
}

// isUnrecorded reports whether a call is told as unknown because the store, in which it is still running, has failed.
func isUnrecorded(answer *idempotency.Call) bool {
	return answer.State == idempotency.Unknown && answer.Loss == idempotency.NotLost
}

// takeBack deals with callers who hung up after they were taken to be listening.
func (r *Reply) takeBack(leavers []*leaver) {
	t := r.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, l := range leavers {
		if l.heard && l.call != nil {
			t.byCall[l.call.ID].heard--
		}
		switch {
		case l.heard && l.answer.AwaitsDelivery():
			l.commit = func() error { return t.Lose(l.answer, idempotency.HungUp) }
		case l.heard && l.answer.Code == errors.CheckFirst:
			l.commit = func() error { return withdrawWarning(t.records, l.warned...) }
		case l.losesAnswer():
			l.commit = func() error { return t.Lose(l.call, idempotency.HungUp) }
		}
	}
}

// losesAnswer reports whether it is the last of its call's callers to leave, and none of them has had the answer.
func (l *leaver) losesAnswer() bool {
	if l.call == nil {
		return false
	}
	a := l.reply.tracker.byCall[l.call.ID]
	stays := func(c *Caller) bool { return !c.leaving }
	return a.owned && a.heard == 0 && !slices.ContainsFunc(a.callers, stays)
}

// commitAll makes one try at each commit.
func commitAll(leavers []*leaver) {
	var owing []*leaver
	for _, l := range leavers {
		if l.commit != nil {
			owing = append(owing, l)
		}
	}
	if len(owing) > 0 {
		_ = txn.Each(owing, (*leaver).tryCommit)
	}
}

func (l *leaver) tryCommit() error {
	err := l.commit()
	if !errors.Is(err, errors.ErrUnavailable) {
		l.commit = nil
	}
	return err
}

// finish forgets the caller, as soon as the store has taken its commit.
func (l *leaver) finish() {
	if l.commit == nil || !l.reply.tracker.records.RetryAsync(l.commitAndForget) {
		l.forget()
	}
}

func (l *leaver) commitAndForget() error {
	err := l.tryCommit()
	if l.commit == nil {
		l.forget()
	}
	return err
}

// forget removes a caller whose leaving is in the store.
func (c *Caller) forget() {
	t := c.reply.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	isThis := func(other *Caller) bool { return other == c }
	for _, key := range c.keys {
		if others := slices.DeleteFunc(t.byKey[key], isThis); len(others) > 0 {
			t.byKey[key] = others
		} else {
			delete(t.byKey, key)
		}
	}
	if c.call != nil {
		a := t.byCall[c.call.ID]
		a.callers = slices.DeleteFunc(a.callers, isThis)
		if len(a.callers) == 0 {
			delete(t.byCall, c.call.ID)
		}
	}
	if c.recorded != nil {
		close(c.recorded)
	}
}
