package gateway

import (
	"context"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

// abandon notes that every caller hung up, so that the model's next try is told of this one instead of repeating it.
func (g *Gateway) abandon(call *idempotency.Call) {
	if call.Twinless {
		return
	}
	commit := func() error {
		_, err := g.revise(call, (*decision).abandon)
		return err
	}
	if commit() != nil {
		g.owe(commit)
	}
}

func (d *decision) abandon(call *idempotency.Call) {
	if call.Abandoned.IsZero() && (call.Status == errors.Pending || call.TookEffect()) {
		if call.Abandoned = d.now; call.Status != errors.Pending {
			d.schedule(call)
		}
		d.write(call, call.Entry(ledger.Abandoned, call.Agent))
	}
}

// deliver notes that a call's own agent is getting its answer, which ends its abandonment.
func (g *Gateway) deliver(ctx context.Context, call *idempotency.Call) {
	if !call.Abandoned.IsZero() && call.Settled() && ctx.Err() == nil {
		_, err := g.revise(call, (*decision).reclaim)
		g.logError("recording that an answer was fetched", err)
	}
}

// reclaim ends the abandonment of a call that is settled.
func (d *decision) reclaim(call *idempotency.Call) {
	if !call.Abandoned.IsZero() && call.Settled() {
		reclaimed := *call
		reclaimed.Abandoned, reclaimed.Due = time.Time{}, time.Time{}
		d.write(&reclaimed)
	}
}
