package console

import (
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/runs"
	"github.com/toolgate/toolgate/tools"
)

// call is a call with its tool, which is nil if that is gone.
type call struct {
	gateway.Answer
	Definition *tools.Tool
}

func (c *Console) withTool(v *visit, answer gateway.Answer) call {
	tool, _ := c.Gateway.Tool(v.who, answer.Tool)
	return call{answer, tool}
}

// Awaiting reports whether the call waits for approval.
func (c call) Awaiting() bool { return c.Status == errors.Pending && c.Code == errors.AwaitingApproval }

// Reconcile is the label of the button that asks the upstream about an unknown call, or empty if there is no way to.
func (c call) Reconcile() string {
	switch {
	case c.Definition == nil:
		return ""
	case c.Definition.Effect == errors.Keyed && c.Next == errors.Retry:
		return "Resend under its key"
	case c.Definition.Verify != nil:
		return "Check now"
	}
	return ""
}

func (c *Console) listCalls(v *visit, parameter string, filter idempotency.Filter) (listing[call], error) {
	return list(v, parameter, func(size int, token string) (calls []call, next string, err error) {
		filter.PageSize, filter.PageToken = size, token
		found, err := c.Gateway.ListCalls(v.Context(), v.who, filter)
		for _, answer := range found.Items {
			calls = append(calls, c.withTool(v, answer))
		}
		return calls, found.Next, err
	})
}

type inbox struct {
	Unknown, Awaiting listing[call]
	// Stopped has those of the latest runs that are stopped.
	Stopped  []*runs.Run
	Troubled []toolRow
	Problems []string
	Totals   Summary
}

func (c *Console) inbox(v *visit) (page, error) {
	status, err := c.Gateway.Status(v.Context(), v.who)
	if err != nil {
		return page{}, err
	}
	in := inbox{Problems: slices.Concat(status.Problems, c.Problems()), Troubled: c.rowsOf(status.Troubled), Totals: c.Activity.history("").Summary()}
	if in.Unknown, err = c.listCalls(v, "unknown", idempotency.Filter{Status: errors.Unknown}); err != nil {
		return page{}, err
	}
	if in.Awaiting, err = c.listCalls(v, "awaiting", idempotency.Filter{Status: errors.Pending, Code: errors.AwaitingApproval}); err != nil {
		return page{}, err
	}
	latest, err := c.Gateway.ListRuns(v.Context(), v.who, idempotency.RunFilter{})
	in.Stopped = slices.DeleteFunc(latest.Items, func(run *runs.Run) bool { return len(run.Stops) == 0 })
	return page{"inbox", "inbox", "Inbox", in}, err
}

func (c *Console) calls(v *visit) (page, error) {
	if id := v.field("id"); id != "" {
		v.SetPathValue("id", id)
		return c.call(v)
	}
	since, until, err := v.period()
	if err != nil {
		return page{}, err
	}
	found, err := c.listCalls(v, "page", idempotency.Filter{
		Agent: v.field("agent"), Tool: v.field("tool"), Run: v.field("run"), Key: v.field("key"),
		Status: errors.Status(v.field("status")), Code: errors.Code(v.field("code")), Since: since, Until: until,
	})
	return page{"calls", "calls", "Calls", found}, err
}

type timeline struct {
	Call    call
	Entries listing[ledger.Entry]
}

func (c *Console) call(v *visit) (page, error) {
	answer, err := c.Gateway.GetCall(v.Context(), v.who, v.PathValue("id"), 0)
	if err != nil {
		return page{}, err
	}
	entries, err := c.listEntries(v, ledger.Query{Call: answer.ID})
	return page{"call", "calls", answer.ID, timeline{c.withTool(v, answer), entries}}, err
}

// wholePayload serves what a page cuts short, byte for byte.
func (c *Console) wholePayload(w http.ResponseWriter, v *visit) error {
	answer, err := c.Gateway.GetCall(v.Context(), v.who, v.PathValue("id"), 0)
	if err != nil {
		return err
	}
	text, ok := map[string]string{"arguments": answer.Arguments, "result": answer.Result}[v.PathValue("payload")]
	if !ok {
		return fmt.Errorf("%w: a call has its arguments and its result", gateway.ErrNotFound)
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_, _ = io.WriteString(w, text) // the browser may have gone
	return nil
}

func (c *Console) listEntries(v *visit, query ledger.Query) (listing[ledger.Entry], error) {
	return list(v, "page", func(size int, token string) ([]ledger.Entry, string, error) {
		query.PageSize, query.PageToken = size, token
		found, err := c.Gateway.Entries(v.Context(), v.who, query)
		return found.Entries, found.Next, err
	})
}

func (c *Console) ledger(v *visit) (page, error) {
	since, until, err := v.period()
	if err != nil {
		return page{}, err
	}
	found, err := c.listEntries(v, ledger.Query{
		Kind: ledger.Kind(v.field("kind")), Actor: v.field("actor"), Agent: v.field("agent"), Call: v.field("call"),
		Tool: v.field("tool"), Run: v.field("run"), Key: v.field("key"), Status: v.field("status"), Code: v.field("code"),
		Since: since, Until: until, NewestFirst: true,
	})
	return page{"ledger", "ledger", "Ledger", found}, err
}
