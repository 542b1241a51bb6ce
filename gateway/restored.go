package gateway

import (
	"context"
	"strings"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

const restoredReason = "the store was restored from a backup"

// PauseRestored makes a restored store safe to serve, since it has forgotten what came after its backup.
// Every guarded tool is paused, and a guarded call that was only waiting its turn becomes unknown: it may have been sent since.
func PauseRestored(ctx context.Context, store idempotency.Store, reason string) error {
	stored, _, err := store.Settings(ctx, 0)
	if err != nil {
		return err
	}
	entry, changes := pauseChange(self, stored, AllGuarded, true, strings.TrimSuffix(restoredReason+": "+reason, ": "))
	err = store.Update(ctx, idempotency.Scope{}, func(idempotency.View) idempotency.Change {
		return idempotency.Change{Settings: changes, Entries: []ledger.Entry{entry}}
	})
	for filter, more := (idempotency.Filter{Status: errors.Pending, PageSize: sweepSize}), true; more && err == nil; {
		var page idempotency.Page[*idempotency.Call]
		if page, err = store.Calls(ctx, filter); err == nil {
			err = each(page.Items, func(call *idempotency.Call) error { return doubtQueued(ctx, store, call) })
		}
		filter.PageToken, more = page.Next, page.Next != ""
	}
	return err
}

func doubtQueued(ctx context.Context, store idempotency.Store, queued *idempotency.Call) error {
	if queued.Stage != idempotency.Queued || !queued.Effect.Guarded() {
		return nil
	}
	return store.Update(ctx, queued.Scope(), func(view idempotency.View) idempotency.Change {
		call := new(*queued)
		out := outcome{failure: errors.Fail(errors.Interrupted, errors.Unclear, restoredReason), sent: true}
		call.Sent = view.Now()
		call.Message = messageOf(call, out.applyTo(call, view.Now()))
		return idempotency.Change{Calls: []*idempotency.Call{call}, Entries: []ledger.Entry{outcomeEntry(call, ledger.Ended, self.Name, out)}}
	})
}
