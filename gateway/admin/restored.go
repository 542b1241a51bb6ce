package admin

import (
	"context"

	"github.com/toolgate/toolgate/gateway/internal/position"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/gateway/internal/waiters"
	"github.com/toolgate/toolgate/idempotency"
)

// PauseRestored makes a restored store safe to serve, since it has forgotten what came after its backup.
func PauseRestored(ctx context.Context, store idempotency.Store, reason string) error {
	records := &txn.Runner{Store: store, Waiters: new(waiters.Set), OnEnd: func(*idempotency.Call) {}} // no gateway runs on it
	return records.PauseAfter(ctx, txn.Setback{Cause: "the store was restored from a backup", Detail: reason})
}

// ForgetPosition has a data folder take its store as it now is, so that a restore is not reported as lost history.
func ForgetPosition(dataDir string) error { return (&position.Files{Dir: dataDir}).Forget() }
