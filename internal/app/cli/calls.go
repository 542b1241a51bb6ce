package cli

import (
	"context"
	"sync/atomic"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/proto/restjson"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

func (a *app) callsCommand() *cobra.Command {
	return group("calls", "Look calls up, and settle them",
		a.callsListCommand(),
		a.callsShowCommand(),
		a.callsCancelCommand(),
		a.callsReconcileCommand(),
		a.callsResolveCommand(),
		a.callsApproveCommand(),
		a.callsDenyCommand(),
		a.callsLiftCommand(),
		a.callsAcknowledgeCommand(),
	)
}

// callFilterFlags adds the flags that select calls.
func callFilterFlags(cmd *cobra.Command) *v1.ListCallsRequest {
	filter := new(v1.ListCallsRequest)
	filterFlag(cmd, &filter.Agent, "agent", "only the calls of the token with this `name`")
	filterFlag(cmd, &filter.User, "user", "only the calls made for the user with this `id`")
	filterFlag(cmd, &filter.Tool, "tool", "only the calls to this `tool`")
	filterFlag(cmd, &filter.Run, "run", "only the calls of this `run`")
	filterFlag(cmd, &filter.Key, "key", "only the calls under this idempotency `key`")
	filterFlag(cmd, &filter.Code, "code", "only the calls with this `code`")
	filterFlag(cmd, &filter.Text, "text", "only the calls with these `words` in their arguments or result")
	enumFlag(cmd, &filter.Status, "status", "only the calls with this `status`")
	timeFlag(cmd, &filter.Since, "since", "only the calls made since")
	timeFlag(cmd, &filter.Until, "until", "only the calls made before")
	return filter
}

// listCalls returns the newest calls that the filter selects, or all of them if limit is 0.
func (a *app) listCalls(
	ctx context.Context, c *client.Client, filter *v1.ListCallsRequest, limit int,
) (*v1.ListCallsResponse, error) {
	var searchedTo atomic.Pointer[timestamppb.Timestamp]
	if filter.Text != "" {
		defer a.progress("Searching", func() string { return "back to " + localTime(searchedTo.Load()) })()
	}
	calls, next, err := collect(limit, func(size int32, token string) ([]*client.Call, string, error) {
		filter.PageSize, filter.PageToken = size, token
		page, err := c.ListCalls(ctx, filter)
		searchedTo.Store(page.GetSearchedTo())
		return page.GetCalls(), page.GetNextPageToken(), err
	})
	return &v1.ListCallsResponse{Calls: calls, NextPageToken: next}, err
}

func (a *app) callsListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List calls, newest first", Args: cobra.NoArgs,
		Example: "  toolgate calls list --status unknown --since 24h",
	}
	filter := callFilterFlags(cmd)
	limit := limitFlag(cmd, "calls")
	csv := cmd.Flags().Bool("csv", false, `write a sheet of all of them, to fill in for "calls resolve --csv"`)
	cmd.RunE = a.asOperator(func(ctx context.Context, c *client.Client, _ []string) error {
		if *csv && !cmd.Flags().Changed("limit") {
			*limit = 0
		}
		a.warnOfUnknownTool(ctx, c, filter.Tool)
		list, err := a.listCalls(ctx, c, filter, int(*limit))
		if err != nil {
			return err
		}
		defer a.noteMore(list.NextPageToken)
		if *csv {
			return a.writeCallsCSV(list.Calls)
		}
		return a.show(list, func() error { return a.printCalls(list.Calls) })
	})
	return cmd
}

func (a *app) printCalls(calls []*client.Call) error {
	return table(a, "ID TIME AGENT TOOL STATUS CODE RUN ARGUMENTS", calls, func(c *client.Call) []string {
		return []string{
			c.Id, localTime(c.Created), forUser(c.Agent, c.User), clipped(c.Tool, 64),
			restjson.Word(c.Status), c.Code, clipped(c.Run, 24), clipped(c.Arguments, 48),
		}
	})
}

// forUser names a token, and the user for whom it acted if there is one.
func forUser(token, user string) string { return token + onlyIf(user != "", " for "+clipped(user, 40)) }
