package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/admin"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore"
	"github.com/toolgate/toolgate/idempotency/pgstore"
	"github.com/toolgate/toolgate/internal/datadir"
	"github.com/toolgate/toolgate/internal/files"
)

func (a *app) restoreCommand() *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use: "restore FILE", Short: "Make the data folder's store from a backup", Args: cobra.ExactArgs(1),
		Long: `Make the data folder's store from a backup. Stop the gateway first. A store that was
there is kept beside the new one.

The restored store has forgotten every key that was used after the backup, so a resent
call would run again. Guarded tools therefore start paused.`,
		Example: "  toolgate restore nightly.backup --reason 'the disk failed'",
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.offline(cmd.Context(), func(dir datadir.Dir) error {
				return a.restore(cmd.Context(), dir, args[0], reason)
			})
		},
	}
	reasonFlag(cmd, &reason)
	return cmd
}

// offline holds the data folder while work rebuilds its store. An interruption leaves the old store or the new, whole.
func (a *app) offline(ctx context.Context, work func(datadir.Dir) error) error {
	dir, err := datadir.Find(a.data)
	if err != nil {
		return err
	}
	if a.url != "" && a.data == "" {
		return usageError("this command works on a data folder, not on the server at %s; name the folder with --data",
			a.url)
	}
	if files.Exists(dir.File(pgstore.NodeFile)) {
		return errors.New("this data folder's store is in PostgreSQL; use that database's own tools")
	}
	lock, err := dir.Lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	ended := make(chan error, 1)
	go func() { ended <- work(dir) }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		return errors.New("interrupted; it is safe to run again")
	}
}

const afterRestore = `
Guarded tools are paused: the store has forgotten every key, approval, settlement and
revocation since the backup, so a resent call would run again. Next:
  1. Start the gateway, and look at "toolgate status".
  2. Find out from the upstreams what ran after the backup, and make sure that no agent will send it again.
     Deny any held call that has run already, and revoke again any token that you had revoked.
  3. toolgate tools resume --guarded --reason "..."`

func (a *app) restore(ctx context.Context, dir datadir.Dir, backup, reason string) error {
	_, err := os.Stat(dir.Store())
	replaced := err == nil
	var backlog idempotency.Backlog
	var branches []string
	stop := a.progress("Restoring", nil)
	err = boltstore.Restore(backup, dir.Store(), func(store *boltstore.Store) (err error) {
		branches, err = admin.PauseRestored(ctx, store, reason)
		if err == nil {
			backlog, err = store.Backlog(ctx)
		}
		return err
	})
	stop()
	if err == nil {
		err = admin.ExpectRestored(string(dir), branches)
	}
	if err != nil {
		return err
	}
	return a.showValue(struct {
		Store    string `json:"store"`
		Replaced bool   `json:"replaced"`
		Unknown  int    `json:"unknown"`
		Running  int    `json:"running"`
		Awaiting int    `json:"awaiting_approval"`
	}{dir.Store(), replaced, backlog.Unknown, backlog.Pending, backlog.Awaiting}, func() error {
		return a.say("Restored %s.%s\nCalls: %d unknown, %d running (the guarded ones become unknown), "+
			"%d awaiting approval.\n%s",
			dir.Store(), onlyIf(replaced, " The former store is beside it, as *.replaced-TIME."),
			backlog.Unknown, backlog.Pending, backlog.Awaiting, afterRestore)
	})
}
