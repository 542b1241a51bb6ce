package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/client"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

func (a *app) ledgerEraseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "erase [ID...]", Short: "Erase calls' arguments, results and messages, for good",
		Long: `Erase settled calls' arguments, results and messages, for good. The chain still verifies,
and a call's key still blocks a repeat. Earlier backups and exports keep their copy, and
the store's free pages may until "toolgate compact".

With --user alone, it erases everything of that user's, by any agent. Calls that are not
settled are left and named, and the exit status is then 1.`,
		Example: "  toolgate ledger erase c_7f3k --reason 'erasure request 114'\n  toolgate ledger erase --user u_7",
	}
	b := a.newBulk(cmd, v1.Status_STATUS_UNSPECIFIED)
	cmd.RunE = a.asOperator(func(ctx context.Context, c *client.Client, ids []string) error {
		if len(ids) == 0 && slices.Equal(b.filters(), []string{"user"}) {
			return b.eraseUser(ctx, c)
		}
		tasks, err := b.choose(ctx, c, ids)
		if err != nil {
			return err
		}
		return b.run(ctx, tasks, func(ctx context.Context, t *task) error {
			err := t.lookUp(ctx, c)
			if status := t.call.GetStatus(); status == v1.Status_STATUS_PENDING || status == v1.Status_STATUS_UNKNOWN {
				return fmt.Errorf("%s is %s; settle it first, since that needs its arguments", t.ID, standing(t.call))
			}
			t.Outcome = "would be erased"
			return err
		}, func(ctx context.Context, t *task) error {
			_, err := c.EraseCall(ctx, &v1.EraseCallRequest{Id: t.ID, Reason: b.reason})
			t.Outcome, t.call.Arguments = "erased", ""
			return err
		})
	})
	return cmd
}

// eraseUser asks first only a person at a terminal, since naming a user is as deliberate as naming calls.
func (b *bulk) eraseUser(ctx context.Context, c *client.Client) error {
	erase := func(doing string, dryRun bool) (*v1.EraseUserResponse, error) {
		defer b.progress(doing, nil)()
		return c.EraseUser(ctx, &v1.EraseUserRequest{User: b.filter.User, Reason: b.reason, DryRun: dryRun})
	}
	if isTerminal(b.stdin) && !b.yes && !b.dryRun {
		found, err := erase("Looking", true)
		if err == nil {
			err = b.askToGoOn(ctx, int(found.Erased))
		}
		if err != nil {
			return err
		}
	}
	done, err := erase("Working", b.dryRun)
	if err != nil {
		return err
	}
	err = b.show(done, func() error {
		calls := count(int(done.Erased), "call", "calls")
		if b.dryRun {
			b.note("Would erase %s. Nothing was changed.", calls)
		} else {
			b.note("Erased %s.", calls)
		}
		return nil
	})
	if err != nil || done.Left == 0 {
		return err
	}
	return fmt.Errorf("%s can't be erased yet; settle them, and run this again: %s",
		count(int(done.Left), "call", "calls"), strings.Join(done.LeftIds, " "))
}
