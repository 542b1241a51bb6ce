package simulation

import (
	"fmt"
	"slices"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/admin"
	"github.com/toolgate/toolgate/idempotency"
)

// operator is the person on call. They are slow at times, and never wrong about what the upstream did.
// An action that a fault spoils is simply taken again in a later round.
type operator struct {
	w      *world
	dice   dice
	denied []string
}

func newOperator(w *world) *operator { return &operator{w: w, dice: w.dice("operator")} }

// work makes rounds until the callers have finished, and every job is at rest.
func (o *operator) work() {
	w := o.w
	busy := func(j *job) bool { return !j.atRest }
	for idleRounds := 0; w.working > 0 || slices.ContainsFunc(w.jobs, busy); {
		w.sleep(time.Second + o.dice.upTo(4*time.Second))
		n := w.runningNode(o.dice)
		if n == nil {
			return
		}
		o.round(n)
		if w.working == 0 {
			idleRounds++
		}
		if idleRounds > mostRounds {
			w.fail("waits for ever: %s still has an open call", w.jobs[slices.IndexFunc(w.jobs, busy)].id)
		}
	}
	o.lookForPruning()
}

func (o *operator) round(n *node) {
	w := o.w
	quiet := o.quietJobs()
	open, err := o.openCalls(n)
	if err != nil {
		return
	}
	for _, j := range quiet {
		j.atRest = !slices.ContainsFunc(open, func(call gateway.Answer) bool { return w.madeBy[call.ID].job == j })
	}
	o.denied = slices.DeleteFunc(o.denied, func(id string) bool { return o.lift(n, id) })
	for _, call := range open {
		switch {
		case o.dice.chance(30): // not yet
		case call.Status == errors.Unknown:
			o.settle(n, call.ID)
		case call.Code == errors.AwaitingApproval:
			o.decide(n, call.ID)
		}
	}
}

// quietJobs returns the jobs that are done, and that no request is still open for.
func (o *operator) quietJobs() (quiet []*job) {
	for _, j := range o.w.jobs {
		isOpen := func(r *request) bool { return r.returned.IsZero() && slices.Contains(r.jobs, j) }
		if j.done && !j.atRest && !slices.ContainsFunc(o.w.requests, isOpen) {
			quiet = append(quiet, j)
		}
	}
	return quiet
}

// openCalls returns the callers' pending and unknown calls.
func (o *operator) openCalls(n *node) (open []gateway.Answer, err error) {
	o.w.unlocked(func() {
		for _, status := range []errors.Status{errors.Pending, errors.Unknown} {
			page, listErr := n.admin.ListCalls(n.alive, oncall, idempotency.Filter{Status: status})
			open, err = append(open, page.Items...), errors.Join(err, listErr)
		}
	})
	return slices.DeleteFunc(open, func(call gateway.Answer) bool { return call.Tool == checkTool }), err
}

func (o *operator) settle(n *node, id string) {
	w := o.w
	if o.dice.chance(20) {
		w.note("operator", "reconciles", w.nameOf(id))
		w.unlocked(func() { _, _ = n.admin.Reconcile(n.alive, oncall, id, "") })
		return
	}
	resolution := admin.Resolution{ID: id, Applied: w.wasApplied(id), Reason: "looked at the upstream"}
	w.note("operator", "resolves", w.nameOf(id), fmt.Sprint("as applied=", resolution.Applied))
	w.unlocked(func() { _, _, _ = n.admin.Resolve(n.alive, oncall, resolution) })
}

func (o *operator) decide(n *node, id string) {
	w := o.w
	if o.dice.chance(15) {
		w.note("operator", "denies", w.nameOf(id))
		o.denied = append(o.denied, id)
		w.unlocked(func() { _, _, _ = n.admin.Deny(n.alive, oncall, id, "") })
		return
	}
	w.note("operator", "approves", w.nameOf(id))
	w.madeBy[id].approved = true
	w.unlocked(func() { _, _, _ = n.admin.Approve(n.alive, oncall, id, "") })
}

// lift takes a denial back, so that its job can get through. It reports whether nothing is left to lift.
func (o *operator) lift(n *node, id string) bool {
	o.w.note("operator", "lifts a denial", "of", o.w.nameOf(id))
	var err error
	o.w.unlocked(func() { _, err = n.admin.LiftDenial(n.alive, oncall, id, "") })
	return err == nil || errors.Is(err, errors.ErrConflict) || errors.Is(err, errors.ErrNotFound)
}

// lookForPruning shows that the retention did remove something.
func (o *operator) lookForPruning() {
	w := o.w
	n := w.runningNode(o.dice)
	if n == nil {
		return
	}
	var err error
	id := w.jobs[0].effects[0].call
	w.unlocked(func() { _, err = n.gateway.GetCall(n.alive, oncall, gateway.Lookup{ID: id}) })
	if errors.Is(err, errors.ErrNotFound) {
		w.counts["prunes a call"]++
	}
}
