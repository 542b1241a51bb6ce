package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/client"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

func (a *app) callsCancelCommand() *cobra.Command {
	var request v1.CancelCallRequest
	cmd := &cobra.Command{
		Use: "cancel ID", Short: "Withdraw a queued call, or stop a running one", Args: cobra.ExactArgs(1),
		Long: "Withdraw a call that is approved and has not been sent, or stop a running call to an MCP server or a command. " +
			"What it has done by then stays done.",
		Example: "  toolgate calls list --status pending\n  toolgate calls cancel c_7f3k --reason 'wrong folder'",
		RunE: a.asOperator(func(ctx context.Context, c *client.Client, args []string) error {
			request.Id = args[0]
			cancelled, err := c.CancelCall(ctx, &request)
			if err != nil {
				return err
			}
			return a.show(cancelled.Call, func() error { return a.printCalls([]*client.Call{cancelled.Call}) })
		}),
	}
	reasonFlag(cmd, &request.Reason)
	return cmd
}
