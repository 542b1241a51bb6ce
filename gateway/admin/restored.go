package admin

import (
	"context"

	"github.com/toolgate/toolgate/gateway/internal/position"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/gateway/internal/waiters"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/idempotency"
)

// PauseRestored makes a restored store safe to serve, since it has forgotten what came after its backup.
// It returns the store's branches, one of which is new.
func PauseRestored(ctx context.Context, store idempotency.Store, reason string) (branches []string, err error) {
	records := &txn.Runner{Store: store, Waiters: new(waiters.Set), OnEnd: func(*idempotency.Call) {}} // no gateway runs on it
	err = records.PauseAfter(ctx, txn.Setback{Cause: "the store was restored from a backup", Detail: reason})
	if err != nil {
		return nil, err
	}
	stored, _, err := store.Settings(ctx, 0)
	return settings.Branches(stored), err
}

// ExpectRestored has a data folder expect the store with these branches, and no other, so that only the restore
// itself is not reported as lost history.
func ExpectRestored(dataDir string, branches []string) error {
	files := &position.Files{Dir: dataDir}
	if err := files.Save(position.Saved{Position: position.Position{Branches: branches}}); err != nil {
		return err
	}
	return files.ForgetClaim()
}
