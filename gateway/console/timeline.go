package console

import (
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/ledger"
)

type timeline struct {
	Call    call
	Entries listing[ledger.Entry]
}

func (c *Console) call(v *visit) (page, error) {
	answer, err := c.Gateway.GetCall(v.Context(), v.who, gateway.Lookup{ID: v.PathValue("id"), OnlyViews: true})
	if err != nil {
		return page{}, err
	}
	entries, err := c.listEntries(v, ledger.Query{Call: answer.ID})
	// Several nodes may have written them.
	slices.SortStableFunc(entries.Items, func(a, b ledger.Entry) int { return a.Time.Compare(b.Time) })
	shown := c.withTool(v, answer)
	if slices.Contains(c.Admin.Contradicted(v.who), answer.ID) {
		shown.Contradiction = c.contradictionOf(v, answer.ID)
	}
	return page{"call", "calls", answer.ID, timeline{shown, entries}}, err
}

type step struct {
	ledger.Entry
	// Success means that the entry's result is what the model gets.
	Success bool
	// Late means that its caller may have gone by then, and so has the answer only if it asked again.
	Late bool
}

// StartsJob tells an attempt that the upstream accepted from one that failed, which always has a detail.
func (s step) StartsJob() bool {
	return s.Kind == ledger.Attempted && s.Detail.Text == "" && !s.Detail.Erased()
}

// Steps returns the entries, and marks the answers that came after the caller had stopped waiting.
func (t timeline) Steps() []step {
	steps, gone := make([]step, len(t.Entries.Items)), false
	for i, e := range t.Entries.Items {
		settled := e.Kind == ledger.Settled || e.Kind == ledger.Contradicted
		success := e.Status == string(errors.Succeeded) && (settled || e.Kind == ledger.Ended)
		late := gone || settled || e.Actor != e.Agent
		steps[i] = step{e, success, late && e.Kind != ledger.Replayed && (success || e.Message.Text != "")}
		gone = gone || e.Kind == ledger.Abandoned || e.Kind == ledger.Held
	}
	return steps
}

// wholePayload serves what a page cuts short, byte for byte.
func (c *Console) wholePayload(w http.ResponseWriter, v *visit) error {
	answer, err := c.Gateway.GetCall(v.Context(), v.who, gateway.Lookup{ID: v.PathValue("id"), OnlyViews: true})
	if err != nil {
		return err
	}
	text, ok := map[string]string{"arguments": answer.Arguments, "result": answer.Result}[v.PathValue("payload")]
	if !ok {
		return fmt.Errorf("%w: a call has its arguments and its result", errors.ErrNotFound)
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_, _ = io.WriteString(w, text) // the browser may have gone
	return nil
}
