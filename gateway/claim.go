package gateway

import (
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/tools"
)

// claimMargin is the time that an owner has to record its answer, after its last attempt has timed out.
const claimMargin = 5 * time.Second

// sendingTime is how long after a claim its owner may send: as long as all its attempts can take.
func sendingTime(tool *tools.Tool) time.Duration {
	retries := time.Duration(*tool.Retry.Retries)
	return (retries+1)*time.Duration(tool.Timeout) + retries*longestPause(tool)
}

// claim makes this node the call's owner, until a deadline. For a fallback it renews the claim that the node holds.
func (g *Gateway) claim(call *idempotency.Call, tool *tools.Tool, now time.Time) {
	renewed := call.Stage == idempotency.Claimed
	if !renewed {
		call.Claims++
	}
	// A repeat would go to the first tool, so no fallback makes a guarded call safe to repeat.
	if !renewed || tool.Effect.Guarded() || !call.Effect.Guarded() {
		call.Effect = tool.Effect
	}
	call.Status, call.SideEffect, call.Next, call.Code = errors.Pending, errors.Possible, errors.Wait, errors.Running
	call.Stage, call.Node = idempotency.Claimed, g.store.Node()
	call.Sent, call.Due = now, now.Add(sendingTime(tool)+claimMargin)
	call.Message, call.Warning, call.RetryAfter, call.Ended = ledger.Payload{}, "", 0, time.Time{}
	switch {
	case tool.Effect == errors.Read:
		call.SideEffect = errors.None
	case call.ServedBy != "" || call.Scrubbed: // the record can't rebuild the request
		call.ResumeUntil = time.Time{}
	case tool.Effect == errors.Keyed && !call.InDoubt:
		call.ResumeUntil = now.Add(time.Duration(tool.KeyTTL))
	}
}

// claim writes the intent to send. A read's need not be on disk first, and is no ledger entry.
func (d *decision) claim(call *idempotency.Call, tool *tools.Tool, actor, detail string) {
	d.g.claim(call, tool, d.now)
	if tool.Effect == errors.Read && call.Claims == 1 && call.ServedBy == "" && call.DecidedBy == "" && detail == "" {
		d.change.Lazy = true
		d.write(call)
		return
	}
	entry := call.Entry(ledger.Claimed, actor)
	entry.Arguments, entry.Detail = call.Arguments, ledger.NewPayload(detail)
	d.write(call, entry)
}

// withdraw frees a claim whose commit is in doubt, in case it was committed, so that it does not expire into an unknown.
func (g *Gateway) withdraw(claimed *idempotency.Call) {
	out := outcome{failure: errors.Fail(errors.Interrupted, errors.Unsent, "the gateway's store failed before it was sent"), inDoubt: claimed.InDoubt}
	g.owe(func() error {
		_, err := g.revise(claimed, func(d *decision, call *idempotency.Call) {
			// If it was lost, the next claim has the same number, and only its time tells it apart.
			if call.Node == claimed.Node && call.Claims == claimed.Claims && call.Sent.Equal(claimed.Sent) {
				d.record(call, claimed.Claims, g.storedStep(call), out)
			}
		})
		return err
	})
}

// maxOwed bounds the commits that a long outage of the store leaves waiting in the background.
const maxOwed = DefaultMaxInFlight

// owe persists with a commit that nobody waits for.
func (g *Gateway) owe(commit func() error) {
	if g.owed.Add(1) > maxOwed {
		g.owed.Add(-1)
		return
	}
	go func() {
		defer g.owed.Add(-1)
		defer g.survive("repeating a commit")
		g.persist(commit)
	}()
}

// persist repeats a commit until the store takes it or the gateway closes.
func (g *Gateway) persist(commit func() error) {
	for pause := 50 * time.Millisecond; errors.Is(commit(), ErrUnavailable) && sleep(g.alive, pause); {
		pause = min(2*pause, time.Second)
	}
}
