package cli

import (
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/proto/restjson"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

var verdictStatus = map[v1.Verdict]int{client.Retry: 10, client.Replan: 11, client.Waiting: 12, client.Stop: 13}

func (a *app) callCommand() *cobra.Command {
	var (
		key, user, run, repeatOf string
		wait                     time.Duration
		dryRun                   bool
		credentials              map[string]string
	)
	cmd := &cobra.Command{
		Use:   "call TOOL [ARGUMENTS]",
		Short: "Call a tool",
		Long: `Call a tool. ARGUMENTS is a JSON object, @FILE, or - for stdin.

The result goes to stdout, and what a model would be told to stderr. The exit status
follows the verdict: 0 continue, 10 retry, 11 replan, 12 wait, 13 stop.`,
		Example: `  toolgate call refund '{"order_id": "o_1", "amount": 500}' --key return-8841`,
		Args:    cobra.RangeArgs(1, 2), ValidArgsFunction: a.completeTool,
	}
	flags := cmd.Flags()
	flags.StringVar(&key, "key", "", "the idempotency `key`, which makes the command safe to run again")
	flags.StringVar(&user, "user", "", "the `id` of the person or tenant for whom it is called")
	flags.StringToStringVar(&credentials, "credential", nil,
		"a credential of that user's, as `NAME=VARIABLE`, whose value is read from the environment")
	flags.StringVar(&run, "run", "", "the `name` of the run whose limits apply")
	flags.StringVar(&repeatOf, "repeat-of", "", "the `id` of a call to repeat on purpose")
	flags.DurationVar(&wait, "wait", 0, "how long to wait for the answer (default: until it ends or needs approval)")
	flags.BoolVar(&dryRun, "dry-run", false, "show the request, and send nothing")

	cmd.RunE = a.as(auth.Agent, func(ctx context.Context, c *client.Client, args []string) error {
		arguments, err := a.textOrFile(append(args, "{}")[1])
		if err != nil {
			return err
		}
		if dryRun {
			return a.preview(ctx, c, &v1.PreviewCallRequest{Tool: args[0], Arguments: arguments, User: user, Run: run})
		}
		options := []client.Option{client.User(user), client.Run(run), client.RepeatOf(repeatOf)}
		for name, variable := range credentials {
			value := os.Getenv(variable)
			if value == "" { // the message leaves the variable out, in case it is the secret itself
				return usageError("--credential %s must name a variable that is set", name)
			}
			options = append(options, client.Credential(name, value))
		}
		if flags.Changed("key") {
			options = append(options, client.Key(key))
		}
		if flags.Changed("wait") {
			options = append(options, client.Wait(wait))
		}
		return a.call(ctx, c, args[0], arguments, options)
	})
	return cmd
}

func (a *app) call(ctx context.Context, c *client.Client, tool, arguments string, options []client.Option) error {
	call, err := c.Call(ctx, tool, arguments, options...)
	if err != nil {
		return err
	}
	if err := a.show(call, func() error { return a.printAnswer(call) }); err != nil {
		return err
	}
	return verdictExit(call)
}

func (a *app) printAnswer(call *client.Call) error {
	outcome := restjson.Word(call.Status) + ", side effect " + restjson.Word(call.SideEffect)
	if call.Status == v1.Status_STATUS_REFUSED { // Its side effect may be a twin's, which would read as its own.
		outcome = "refused as " + call.Code
	}
	a.note("%s %s%s", call.Id, outcome, onlyIf(call.Replayed, ", replayed"))
	whole := onlyIf(call.Truncated, "The whole result: toolgate calls show "+call.Id)
	for _, text := range []string{call.Message, call.Warning, call.Handover, whole} {
		if text != "" {
			a.note("%s", text)
		}
	}
	if call.Result == "" {
		return nil
	}
	return a.say("%s", indented(call.Result))
}

func verdictExit(call *client.Call) error {
	if status := verdictStatus[call.GetNext()]; status != 0 {
		return &exit{status: status}
	}
	return nil
}

func (a *app) preview(ctx context.Context, c *client.Client, request *v1.PreviewCallRequest) error {
	preview, err := c.PreviewCall(ctx, request)
	if err != nil {
		return err
	}
	if err := a.show(preview, func() error { return a.printPreview(preview) }); err != nil {
		return err
	}
	return verdictExit(preview.Refusal)
}

func (a *app) printPreview(preview *v1.PreviewCallResponse) error {
	if preview.Refusal != nil {
		a.note("%s", preview.Refusal.Message)
		return nil
	}
	for _, repair := range preview.Repairs {
		a.note("Repaired: %s", repair)
	}
	a.note("Nothing was sent.%s", onlyIf(preview.NeedsApproval, " This call would wait for approval."))
	return a.say("%s", preview.Request)
}
