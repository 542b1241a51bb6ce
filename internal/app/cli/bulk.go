package cli

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// task is one call that an operator acts on, and what came of it.
type task struct {
	ID      string `json:"id"`
	Line    int    `json:"line,omitzero"` // in a sheet
	Outcome string `json:"outcome"`
	Note    string `json:"note,omitzero"`

	call *client.Call
	err  error
}

// step does one task's work, and sets its outcome.
type step func(ctx context.Context, t *task) error

// bulk is a verb that acts on many calls. It looks at all of them before it changes one.
type bulk struct {
	*app
	cmd    *cobra.Command
	reason string
	filter *v1.ListCallsRequest
	status v1.Status // of the calls that the verb acts on

	all, dryRun, yes bool
	parallel         uint
}

// newBulk adds the flags. Its filter selects only among the calls that have the status, if one is given.
func (a *app) newBulk(cmd *cobra.Command, status v1.Status) *bulk {
	b, flags := &bulk{app: a, cmd: cmd, filter: callFilterFlags(cmd), status: status}, cmd.Flags()
	b.filter.Status = status
	reasonFlag(cmd, &b.reason)
	flags.BoolVar(&b.all, "all", false, "every such call, with no filter")
	flags.BoolVar(&b.dryRun, "dry-run", false, "show what would happen, and change nothing")
	flags.BoolVarP(&b.yes, "yes", "y", false, "act on what a filter finds without asking")
	flags.UintVar(&b.parallel, "parallel", 8, "how many calls to work on at once")
	if status != 0 {
		_, _ = flags.MarkHidden("status"), flags.MarkHidden("code")
	}
	return b
}

func (b *bulk) filtered() bool { return len(b.filters()) > 0 }

func (b *bulk) needsYes() bool { return b.filtered() && !b.yes }

// filters names the flags that select calls, and were given.
func (b *bulk) filters() []string {
	names := []string{"agent", "user", "tool", "run", "key", "status", "code", "since", "until"}
	given := slices.DeleteFunc(names, func(name string) bool { return !b.cmd.Flags().Changed(name) })
	if b.all {
		given = append(given, "all")
	}
	return given
}

// choose returns the calls that are named, or else those that the filter selects, oldest first.
func (b *bulk) choose(ctx context.Context, c *client.Client, ids []string) (tasks []*task, err error) {
	switch {
	case len(ids) > 0 && b.filtered():
		return nil, usageError("give ids or a filter, not both")
	case len(ids) == 0 && !b.filtered():
		return nil, usageError("name the calls: give their ids, a filter such as --tool, or --all")
	case b.status != 0 && b.filter.Status != b.status:
		return nil, usageError("%s does not act on calls with that status", b.cmd.CommandPath())
	case len(ids) == 0:
		b.warnOfUnknownTool(ctx, c, b.filter.Tool)
		list, err := b.listCalls(ctx, c, b.filter, 0)
		if err != nil {
			return nil, err
		}
		for _, call := range list.Calls {
			ids = append(ids, call.Id)
		}
	}
	for _, id := range idempotency.OldestFirst(ids) {
		tasks = append(tasks, &task{ID: id})
	}
	return tasks, nil
}

// run previews every task, and acts only if none was refused.
func (b *bulk) run(ctx context.Context, tasks []*task, preview, act step) error {
	if err := b.each(ctx, "Looking", tasks, preview); err != nil {
		return b.refuse(tasks, err)
	}
	if b.dryRun || len(tasks) == 0 {
		return b.report(tasks)
	}
	if b.needsYes() {
		if err := b.confirm(ctx, tasks, "--yes"); err != nil {
			return err
		}
	}
	return b.conclude(tasks, b.each(ctx, "Working", tasks, act))
}

// conclude reports on tasks that have been acted on, with the first error that they met.
func (b *bulk) conclude(tasks []*task, err error) error {
	if err := b.report(tasks); err != nil {
		return err
	}
	if err != nil {
		return withContext(err, "not every call was dealt with, and the command is safe to run again")
	}
	return nil
}

// each runs a step on every task, and returns the first error. It gives up once the server is away or refuses the token.
func (b *bulk) each(ctx context.Context, doing string, tasks []*task, do step) error {
	var done atomic.Int64
	defer b.progress(doing, func() string { return fmt.Sprintf("%d of %d", done.Load(), len(tasks)) })()
	var group errgroup.Group
	var givenUp atomic.Bool
	group.SetLimit(int(min(max(b.parallel, 1), maxParallel)))
	for _, t := range tasks {
		t.Outcome, t.Note = "not tried", ""
		group.Go(func() error {
			if givenUp.Load() || ctx.Err() != nil {
				return ctx.Err()
			}
			defer done.Add(1)
			t.err = withStatus(do(ctx, t))
			if t.err != nil {
				t.Outcome, t.Note = "error", t.err.Error()
				status := exitOf(t.err).status
				givenUp.CompareAndSwap(false, status == exitUnavailable || status == exitDenied)
			}
			return t.err
		})
	}
	return group.Wait()
}

const maxParallel = 128

func (b *bulk) refuse(tasks []*task, first error) error {
	status := exitOf(first).status
	var faults []error
	for _, t := range tasks {
		if t.err != nil {
			faults = append(faults, fmt.Errorf("%s%w", onlyIf(t.Line > 0, fmt.Sprintf("line %d: ", t.Line)), t.err))
		}
	}
	if status == exitUnavailable || status == exitDenied || len(faults) == 0 {
		return first
	}
	return &exit{status, fmt.Errorf("nothing was changed:\n%w", errors.Join(faults...))}
}

// lookUp fetches the task's call.
func (t *task) lookUp(ctx context.Context, c *client.Client) error {
	found, err := c.GetCall(ctx, &v1.GetCallRequest{Id: t.ID})
	t.call = found.GetCall()
	return err
}
