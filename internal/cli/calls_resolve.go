package cli

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/proto/restjson"
	toolgatev1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

func (a *app) callsResolveCommand() *cobra.Command {
	var (
		request             toolgatev1.ResolveCallRequest
		applied, notApplied bool
	)
	cmd := &cobra.Command{
		Use:   "resolve ID (--applied | --not-applied)",
		Short: "Settle an unknown call",
		Long: `Settle an unknown call, once you have checked what the upstream did. Nothing is sent.
If it was applied, its key replays a success from now on. If not, its key is free again.`,
		Example: `  toolgate calls resolve c_7f3k --applied --result '{"refund_id": "r_1"}' --reason "seen in the dashboard"`,
		Args:    cobra.ExactArgs(1),
		RunE: a.asOperator(func(ctx context.Context, c *client.Client, args []string) (err error) {
			if !applied && !notApplied {
				return usageError("give --applied or --not-applied")
			}
			request.Id, request.Applied = args[0], &applied
			if request.Result, err = a.textOrFile(request.Result); err != nil {
				return err
			}
			if request.Result != "" && !jsontext.Value(request.Result).IsValid() {
				return usageError("--result must be JSON; put text in double quotes")
			}
			return a.resolve(ctx, c, &request)
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&applied, "applied", false, "it took effect")
	flags.BoolVar(&notApplied, "not-applied", false, "it did not, and can't any more")
	flags.StringVar(&request.Result, "result", "", "the `JSON` that its key replays, or @FILE")
	flags.BoolVar(&request.DryRun, "dry-run", false, "show what would happen, and change nothing")
	reasonFlag(cmd, &request.Reason)
	cmd.MarkFlagsMutuallyExclusive("applied", "not-applied")
	return cmd
}

func (a *app) resolve(ctx context.Context, c *client.Client, request *toolgatev1.ResolveCallRequest) error {
	resolved, err := c.ResolveCall(ctx, request)
	if err != nil {
		return err
	}
	tense := "is now"
	switch {
	case !resolved.Changed:
		tense = "was already"
	case request.DryRun:
		tense = "would be"
	}
	return a.show(resolved, func() error {
		call := resolved.Call
		return a.say("%s %s %s, side effect %s", call.Id, tense, restjson.Word(call.Status), restjson.Word(call.SideEffect))
	})
}
