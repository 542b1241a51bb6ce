package cli

import (
	"context"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/proto/restjson"
	toolgatev1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

func (a *app) callsCommand() *cobra.Command {
	return group("calls", "Look calls up, and settle them",
		a.callsListCommand(),
		a.callsShowCommand(),
		a.callsResolveCommand(),
	)
}

// callFilterFlags adds the flags that select calls.
func callFilterFlags(cmd *cobra.Command) *toolgatev1.ListCallsRequest {
	filter, flags := new(toolgatev1.ListCallsRequest), cmd.Flags()
	flags.StringVar(&filter.Agent, "agent", "", "only the calls of the token with this `name`")
	flags.StringVar(&filter.Tool, "tool", "", "only the calls to this `tool`")
	flags.StringVar(&filter.Run, "run", "", "only the calls of this `run`")
	flags.StringVar(&filter.Key, "key", "", "only the calls under this idempotency `key`")
	flags.StringVar(&filter.Code, "code", "", "only the calls with this `code`")
	enumFlag(cmd, &filter.Status, "status", "only the calls with this `status`")
	timeFlag(cmd, &filter.Since, "since", "only the calls made since")
	timeFlag(cmd, &filter.Until, "until", "only the calls made before")
	return filter
}

// listCalls returns the newest calls that the filter selects, or all of them if limit is 0.
func listCalls(ctx context.Context, c *client.Client, filter *toolgatev1.ListCallsRequest, limit int) (*toolgatev1.ListCallsResponse, error) {
	calls, next, err := collect(limit, func(size int32, token string) ([]*client.Call, string, error) {
		filter.PageSize, filter.PageToken = size, token
		page, err := c.ListCalls(ctx, filter)
		return page.GetCalls(), page.GetNextPageToken(), err
	})
	return &toolgatev1.ListCallsResponse{Calls: calls, NextPageToken: next}, err
}

func (a *app) callsListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List calls, newest first", Args: cobra.NoArgs,
		Example: "  toolgate calls list --status unknown --since 24h",
	}
	filter := callFilterFlags(cmd)
	limit := cmd.Flags().Uint("limit", 50, "the most calls to list, or 0 for all")
	cmd.RunE = a.asOperator(func(ctx context.Context, c *client.Client, _ []string) error {
		list, err := listCalls(ctx, c, filter, int(*limit))
		if err != nil {
			return err
		}
		if list.NextPageToken != "" {
			defer a.note("There may be more: raise --limit, or set it to 0 for all.")
		}
		return a.show(list, func() error { return a.printCalls(list.Calls) })
	})
	return cmd
}

func (a *app) printCalls(calls []*client.Call) error {
	return table(a, "ID TIME AGENT TOOL STATUS CODE RUN ARGUMENTS", calls, func(c *client.Call) []string {
		return []string{c.Id, localTime(c.Created), c.Agent, clipped(c.Tool, 64), restjson.Word(c.Status), c.Code, clipped(c.Run, 24), clipped(c.Arguments, 48)}
	})
}

func (a *app) callsShowCommand() *cobra.Command {
	var wait time.Duration
	cmd := &cobra.Command{
		Use: "show ID", Short: "Show a call, with its whole result", Args: cobra.ExactArgs(1),
		RunE: a.asOperator(func(ctx context.Context, c *client.Client, args []string) error {
			found, err := c.GetCall(ctx, &toolgatev1.GetCallRequest{Id: args[0], Wait: durationpb.New(wait)})
			if err != nil {
				return err
			}
			return a.showCall(found.Call)
		}),
	}
	cmd.Flags().DurationVar(&wait, "wait", 0, "how long to wait if it is pending")
	return cmd
}

func (a *app) showCall(c *client.Call) error {
	return a.show(c, func() error {
		return a.fields(
			"id", c.Id, "tool", harmless(c.Tool), "status", restjson.Word(c.Status), "side effect", restjson.Word(c.SideEffect),
			"next", restjson.Word(c.Next), "code", c.Code, "agent", c.Agent,
			"key", harmless(c.IdempotencyKey), "run", harmless(c.Run), "tool call id", harmless(c.ToolCallId),
			"created", localTime(c.Created), "ended", localTime(c.Ended), "attempts", strconv.Itoa(int(c.Attempts)),
			"served by", c.ServedBy, "twin", c.Twin, "decided by", c.DecidedBy, "settled by", c.SettledBy,
			"payloads", onlyIf(c.Erased, "erased"), "arguments", indented(c.Arguments),
			"message", c.Message, "warning", c.Warning, "result", indented(c.Result),
		)
	})
}
