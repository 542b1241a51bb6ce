package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/app/resolvecsv"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

type resolver struct {
	*bulk
	applied, notApplied bool
	result, sheetPath   string
	rows                map[string]resolvecsv.Row // by id, if there is a sheet
}

func (a *app) callsResolveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resolve [ID...]",
		Short: "Settle unknown calls, by id, by filter or from a sheet",
		Long: `Settle unknown calls, once you have checked what the upstream did. Nothing is sent.
If a call was applied, its key replays a success from now on. If not, its key is free again.

A sheet needs the columns id and applied (yes or no; empty passes the call over), and may
have result and reason. Every call is checked first: if one is unclear, or was settled the
other way, nothing is changed. Running it again is safe.`,
		Example: `  toolgate calls resolve c_7f3k --applied --result '{"refund_id": "r_1"}' --reason "seen in the dashboard"
  toolgate calls resolve --tool refund --since 3h --not-applied --reason "the provider took none of them"
  toolgate calls list --status unknown --csv > unknown.csv
  toolgate calls resolve --csv unknown.csv --reason "matched with the provider's report"`,
	}
	r, flags := &resolver{bulk: a.newBulk(cmd, v1.Status_STATUS_UNKNOWN)}, cmd.Flags()
	flags.BoolVar(&r.applied, "applied", false, "they took effect")
	flags.BoolVar(&r.notApplied, "not-applied", false, "they did not, and can't any more")
	flags.StringVar(&r.result, "result", "", "the `JSON` that one call's key replays, or @FILE")
	flags.StringVar(&r.sheetPath, "csv", "", "a `file` with a decision for each call, or - for stdin")
	cmd.MarkFlagsMutuallyExclusive("applied", "not-applied", "csv")
	cmd.MarkFlagsMutuallyExclusive("result", "not-applied", "csv")
	cmd.RunE = a.asOperator(func(ctx context.Context, c *client.Client, ids []string) error {
		tasks, err := r.tasks(ctx, c, ids)
		if err != nil {
			return err
		}
		return r.run(ctx, tasks, r.step(c, true), r.step(c, false))
	})
	return cmd
}

func (r *resolver) tasks(ctx context.Context, c *client.Client, ids []string) (_ []*task, err error) {
	switch {
	case r.sheetPath != "" && (len(ids) > 0 || r.filtered()):
		return nil, usageError("the sheet names the calls, so give no ids or filter with --csv")
	case r.sheetPath != "":
		return r.readSheet()
	case !r.applied && !r.notApplied:
		return nil, usageError("give --applied or --not-applied, or a sheet with --csv FILE")
	case r.result != "" && len(ids) != 1:
		return nil, usageError("--result is for one call; a sheet can give each its own")
	}
	if r.result, err = r.textOrFile(r.result); err != nil {
		return nil, err
	}
	if r.result != "" && !jsontext.Value(r.result).IsValid() {
		return nil, usageError("--result must be JSON; put text in double quotes")
	}
	return r.choose(ctx, c, ids)
}

func (r *resolver) readSheet() (tasks []*task, err error) {
	text, err := r.readText(r.sheetPath)
	if err != nil {
		return nil, err
	}
	read, err := resolvecsv.Parse(text)
	switch {
	case err != nil:
		return nil, fmt.Errorf("nothing was changed; in %s:\n%w", r.sheetPath, err)
	case len(read.Rows) == 0 && read.Blank > 0:
		return nil, fmt.Errorf("nothing was changed: no row of %s says yes or no under applied; was it saved?",
			r.sheetPath)
	case read.Blank > 0:
		r.note("Passing over %s with nothing under applied.", count(read.Blank, "call", "calls"))
	}
	r.rows = make(map[string]resolvecsv.Row, len(read.Rows))
	for _, row := range read.Rows {
		r.rows[row.ID], tasks = row, append(tasks, &task{ID: row.ID, Line: row.Line})
	}
	return tasks, nil
}

func (r *resolver) step(c *client.Client, dryRun bool) step {
	return func(ctx context.Context, t *task) error {
		row, inSheet := r.rows[t.ID]
		if !inSheet {
			row = resolvecsv.Row{Applied: r.applied, Result: r.result}
		}
		resolved, err := c.ResolveCall(ctx, &v1.ResolveCallRequest{
			Id: t.ID, Applied: &row.Applied, Result: row.Result, DryRun: dryRun,
			Reason: r.reason + onlyIf(r.reason != "" && row.Reason != "", ": ") + row.Reason,
		})
		if err != nil {
			return err
		}
		t.call, t.Outcome = resolved.Call, finding(resolved.Call)
		switch {
		case !resolved.Changed:
			t.Outcome, t.Note = "already "+t.Outcome, "by "+t.call.SettledBy
			t.Note += onlyIf(t.call.Result != cmp.Or(compacted(row.Result), t.call.Result), ", whose result stays")
		case dryRun:
			t.Outcome = "would be " + t.Outcome
		}
		return nil
	}
}

// finding says how a call that was unknown has been settled.
func finding(call *client.Call) string {
	return onlyIf(call.Status != v1.Status_STATUS_SUCCEEDED, "not ") + "applied"
}

func compacted(text string) string {
	value := jsontext.Value(strings.TrimSpace(text))
	_ = value.Compact() // what is not JSON stays as it is
	return string(value)
}

func (a *app) callsAcknowledgeCommand() *cobra.Command {
	var request v1.AcknowledgeCallRequest
	cmd := &cobra.Command{
		Use: "acknowledge ID", Short: "Say that a wrongly settled call has been dealt with", Args: cobra.ExactArgs(1),
		Long: "A call whose settlement a late reply contradicts may have been done twice, or not at all.\n" +
			"It stays in the status, and at the top of the console's inbox, until you acknowledge it.",
		Example: "  toolgate calls acknowledge c_7f3k --reason 'reversed the second refund'",
		RunE: a.asOperator(func(ctx context.Context, c *client.Client, args []string) error {
			request.Id = args[0]
			done, err := c.AcknowledgeCall(ctx, &request)
			if err != nil {
				return err
			}
			return a.show(done, func() error { return a.say("Acknowledged %s.", request.Id) })
		}),
	}
	reasonFlag(cmd, &request.Reason)
	return cmd
}
