package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/proto/restjson"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// approval is the verb approve. Unlike the other bulk verbs, it weighs its calls together, and acts in their order.
type approval struct {
	*bulk
	wait     time.Duration
	overdraw bool
}

func (a *app) callsApproveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "approve [ID...]", Short: "Let calls that await approval run",
		Long: "Let calls that await approval run, oldest first, once, with exactly the arguments shown. " +
			"No token may approve its own call. It asks before a selection overdraws a budget.",
		Example: "  toolgate calls list --code awaiting_approval\n" +
			"  toolgate calls approve c_7f3k --reason 'the customer sent the receipt'",
	}
	verb := &approval{bulk: a.newBulk(cmd, v1.Status_STATUS_PENDING)}
	cmd.Flags().DurationVar(&verb.wait, "wait", 0, "how long to wait for the calls' answers")
	cmd.Flags().BoolVar(&verb.overdraw, "overdraw", false, "let a selection overdraw a budget without asking")
	cmd.RunE = a.asOperator(verb.approve)
	return cmd
}

func (a *approval) approve(ctx context.Context, c *client.Client, ids []string) error {
	tasks, err := a.chooseHeld(ctx, c, ids)
	if err != nil {
		return err
	}
	if err := a.each(ctx, "Looking", tasks, previewDecision(c, "approved")); err != nil {
		return a.refuse(tasks, err)
	}
	overdraws, err := a.noteOverdrafts(ctx, c, tasks)
	if err != nil {
		return err
	}
	if a.dryRun || len(tasks) == 0 {
		return a.report(tasks)
	}
	isSelection := a.filtered() || len(tasks) > 1
	switch {
	case overdraws && isSelection && !a.overdraw:
		err = a.confirm(ctx, tasks, "--overdraw")
	case a.needsYes():
		err = a.confirm(ctx, tasks, "--yes")
	}
	if err != nil {
		return err
	}
	return a.conclude(tasks, a.approveInOrder(ctx, c, tasks))
}

// noteOverdrafts says which calls would overdraw a budget, and reports whether any would.
func (a *approval) noteOverdrafts(ctx context.Context, c *client.Client, tasks []*task) (bool, error) {
	var request v1.ListOverdraftsRequest
	for _, t := range tasks {
		request.Ids = append(request.Ids, t.ID)
	}
	list, err := c.ListOverdrafts(ctx, &request)
	for _, overdraft := range list.GetOverdrafts() {
		a.note("Approving %s overdraws a budget: %s.", overdraft.Id, overdraft.Shortage)
	}
	return len(list.GetOverdrafts()) > 0, err
}

// approveInOrder approves one call after another, since the first gets what room a budget has. Then it waits for all.
func (a *approval) approveInOrder(ctx context.Context, c *client.Client, tasks []*task) error {
	oneByOne := *a.bulk
	oneByOne.parallel = 1
	err := oneByOne.each(ctx, "Working", tasks, decideOnce("approved", func(ctx context.Context, t *task) error {
		_, err := c.ApproveCall(ctx, &v1.ApproveCallRequest{Id: t.ID, Reason: a.reason})
		return err
	}))
	if a.wait == 0 {
		return err
	}
	return cmp.Or(err, a.awaitApproved(ctx, c, tasks))
}

// awaitApproved notes how each call that was just approved stands once it has ended, or when the wait is over.
func (a *approval) awaitApproved(ctx context.Context, c *client.Client, tasks []*task) error {
	deadline := time.Now().Add(a.wait)
	for _, t := range tasks {
		if t.Outcome != "approved" {
			continue
		}
		found, err := c.GetCall(ctx, &v1.GetCallRequest{Id: t.ID, Wait: durationpb.New(max(time.Until(deadline), 0))})
		if err != nil {
			return err
		}
		t.Note = standing(found.Call)
	}
	return nil
}

func (a *app) callsDenyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "deny [ID...]", Short: "Refuse calls that await approval",
		Long:    "Refuse calls that await approval. The model reads the reason, and for a day so does any equal call by that user.",
		Example: "  toolgate calls deny c_7f3k --reason 'refunds over 500 go through finance'",
	}
	b := a.newBulk(cmd, v1.Status_STATUS_PENDING)
	cmd.RunE = a.asOperator(func(ctx context.Context, c *client.Client, ids []string) error {
		tasks, err := b.chooseHeld(ctx, c, ids)
		if err != nil {
			return err
		}
		return b.run(ctx, tasks, previewDecision(c, "denied"), decideOnce("denied", func(ctx context.Context, t *task) error {
			_, err := c.DenyCall(ctx, &v1.DenyCallRequest{Id: t.ID, Reason: b.reason})
			return err
		}))
	})
	return cmd
}

func (a *app) callsLiftCommand() *cobra.Command {
	var request v1.LiftDenialRequest
	cmd := &cobra.Command{
		Use: "lift-denial ID", Short: "Take back a mistaken denial", Args: cobra.ExactArgs(1),
		Long:    "Take back a mistaken denial. The call does not run, but the agent can ask for approval again.",
		Example: "  toolgate calls lift-denial c_7f3k --reason 'denied the wrong one'",
		RunE: a.asOperator(func(ctx context.Context, c *client.Client, args []string) error {
			request.Id = args[0]
			lifted, err := c.LiftDenial(ctx, &request)
			if err != nil {
				return err
			}
			return a.show(lifted.Call, func() error { return a.say("Lifted the denial of %s.", lifted.Call.Id) })
		}),
	}
	reasonFlag(cmd, &request.Reason)
	return cmd
}

// chooseHeld is choose with a filter that selects among the calls that await approval.
func (b *bulk) chooseHeld(ctx context.Context, c *client.Client, ids []string) ([]*task, error) {
	b.filter.Code = string(errors.AwaitingApproval)
	return b.choose(ctx, c, ids)
}

func previewDecision(c *client.Client, outcome string) step {
	return func(ctx context.Context, t *task) error {
		if err := t.lookUp(ctx, c); err != nil {
			return err
		}
		return t.foresee(outcome)
	}
}

// decideOnce gives a held call an outcome, unless its preview has shown that it has one.
func decideOnce(outcome string, decide step) step {
	return func(ctx context.Context, t *task) error {
		if t.call.DecidedBy != "" {
			return t.foresee(outcome)
		}
		t.Outcome = outcome
		return decide(ctx, t)
	}
}

func (t *task) foresee(outcome string) error {
	earlier := "approved"
	if t.call.Code == string(errors.Denied) {
		earlier = "denied"
	}
	switch {
	case t.call.Code == string(errors.AwaitingApproval):
		t.Outcome, t.Note = "would be "+outcome, "asked by "+forUser(t.call.Agent, t.call.User)
	case t.call.DecidedBy == "":
		return fmt.Errorf("%s does not await approval: it is %s", t.ID, standing(t.call))
	case earlier != outcome:
		return fmt.Errorf("%s was already %s by %s, and is %s", t.ID, earlier, t.call.DecidedBy, standing(t.call))
	default:
		t.Outcome, t.Note = "already "+outcome, "by "+t.call.DecidedBy
	}
	return nil
}

func standing(call *client.Call) string {
	return strings.TrimSpace(restjson.Word(call.Status) + onlyIf(call.Code != "", " ("+call.Code+")"))
}
