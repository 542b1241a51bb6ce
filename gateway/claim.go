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

// claim makes this node the call's owner, until a deadline.
func (g *Gateway) claim(call *idempotency.Call, tool *tools.Tool, now time.Time) {
	call.Status, call.SideEffect, call.Next, call.Code = errors.Pending, errors.Possible, errors.Wait, errors.Running
	call.Stage, call.Node, call.Claims = idempotency.Claimed, g.store.Node(), call.Claims+1
	call.Effect, call.Sent, call.Due = tool.Effect, now, now.Add(sendingTime(tool)+claimMargin)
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
	if tool.Effect == errors.Read && call.Claims == 1 && call.DecidedBy == "" && detail == "" {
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
	if g.withdrawals.Add(1) > maxWithdrawals {
		g.withdrawals.Add(-1)
		return
	}
	failure := errors.Fail(errors.Interrupted, errors.Unsent, "the gateway's store failed before it was sent")
	go func() {
		defer g.withdrawals.Add(-1)
		g.persist(func() error {
			_, err := g.revise(claimed, func(d *decision, call *idempotency.Call) {
				if call.Node == claimed.Node && call.Claims == claimed.Claims {
					d.record(call, claimed.Claims, g.storedStep(call), outcome{failure: failure, inDoubt: claimed.InDoubt})
				}
			})
			return err
		})
	}()
}

// maxWithdrawals bounds what a long outage of the store leaves waiting. Only the first commits of one can be in doubt.
const maxWithdrawals = 1024

// persist repeats a commit until the store takes it or the gateway closes.
func (g *Gateway) persist(commit func() error) {
	for pause := 50 * time.Millisecond; errors.Is(commit(), ErrUnavailable) && sleep(g.alive, pause); {
		pause = min(2*pause, time.Second)
	}
}
