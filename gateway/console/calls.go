package console

import (
	"cmp"
	"fmt"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/tools"
)

// call is a call with its tool, which is nil if that is gone.
type call struct {
	gateway.Answer
	Definition *tools.Tool
	// Contradiction says how a late reply contradicts its settlement, until that is acknowledged.
	Contradiction string
	// HeldBecause names the condition or the budget that asks for its approval, where that has been looked up.
	HeldBecause string
}

func (c *Console) withTool(v *visit, answer gateway.Answer) call {
	tool, _ := c.Gateway.Tool(v.who, answer.Tool)
	return call{Answer: answer, Definition: tool}
}

func (c *Console) withTools(v *visit, answers []gateway.Answer) (calls []call) {
	for _, answer := range answers {
		calls = append(calls, c.withTool(v, answer))
	}
	return calls
}

// Awaiting reports whether the call waits for approval.
func (c call) Awaiting() bool { return c.Status == errors.Pending && c.Code == errors.AwaitingApproval }

// Version changes when a card for the call would offer something else.
func (c call) Version() string {
	return fmt.Sprint(c.Status, " ", c.Code, " ", c.Next, " ", c.Contradiction != "", " ", c.Warning != "")
}

// Fields lays the arguments out, or is nil.
func (c call) Fields() *fields { return fieldsOf(c.Arguments, c.Definition) }

// Summary is what the tool says that the call does, or empty.
func (c call) Summary() string {
	if c.Definition == nil {
		return ""
	}
	return c.Definition.Summarize(c.Arguments)
}

// ListensUntil is how long an unknown call's reply may still be heard, or zero if that time is past.
func (c call) ListensUntil() time.Time {
	if c.Definition == nil || c.Definition.Function != nil {
		return time.Time{}
	}
	if until := c.Ended.Add(time.Duration(c.Definition.Grace)); until.After(time.Now()) {
		return until
	}
	return time.Time{}
}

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
	size, text, began := cmp.Or(filter.PageSize, pageSize), v.field("text"), time.Now()
	found := listing[call]{Query: v.URL.Query()}
	filter.PageToken = v.field(parameter)
	if filter.PageToken != "" {
		found.First = v.addressWith(parameter, "")
	}
	for {
		filter.PageSize = size - len(found.Items)
		read, err := c.Admin.SearchCalls(v.Context(), v.who.For(v.field("user")), text, filter)
		found.Items = append(found.Items, c.withTools(v, read.Items)...)
		if err != nil || read.Next == "" {
			return found, err
		}
		filter.PageToken = read.Next
		// Without a text, a short page is one that the store cut to bound its bytes.
		enough := len(found.Items) == size || text == "" && len(found.Items) > 0
		if enough || time.Since(began) > c.searchTime {
			found.Next, found.SearchedTo = v.addressWith(parameter, read.Next), read.SearchedTo
			return found, nil
		}
	}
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
