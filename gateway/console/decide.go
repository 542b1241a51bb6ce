package console

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/admin"
	"github.com/toolgate/toolgate/internal/panics"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/tools"
)

const (
	// approvedWait is how long the answer to a form waits to say how its approved calls ended.
	approvedWait = 3 * time.Second
	// decidedAtOnce is how many of a form's calls are dealt with side by side.
	decidedAtOnce = 16
)

// decision is one form's word on its calls.
type decision struct {
	*Console
	*visit
	button, reason string
	// waitUntil ends the wait for approved calls.
	waitUntil time.Time
}

// callOutcome is what came of a decision on one call.
type callOutcome struct {
	notice
	// decided means that the call's card has nothing left to offer.
	decided bool
	err     error
}

func (c *Console) actOnCall(v *visit, button, reason string) (notice, error) {
	id := v.PathValue("id")
	outcome := decision{c, v, button, reason, time.Now().Add(approvedWait)}.on(id)
	whole := outcome.notice
	if outcome.decided {
		whole.Decided = map[string]notice{id: outcome.notice}
	}
	return whole, outcome.err
}

// actOnCalls decides on each selected call as if by its own form. It fails only if all of them do.
func (c *Console) actOnCalls(v *visit, button, reason string) (notice, error) {
	ids := v.PostForm["id"]
	if len(ids) == 0 || len(ids) > inboxSize {
		return notice{}, fmt.Errorf("%w: select from 1 to %d calls", errors.ErrInvalid, inboxSize)
	}
	d, outcomes := decision{c, v, button, reason, time.Now().Add(approvedWait)}, make([]callOutcome, len(ids))
	var group errgroup.Group
	group.SetLimit(decidedAtOnce)
	for i, id := range ids {
		group.Go(func() error {
			err := panics.Guard(slog.Default(), "deciding on a call", func() { outcomes[i] = d.on(id) })
			outcomes[i].err = cmp.Or(outcomes[i].err, err)
			return outcomes[i].err
		})
	}
	firstErr := group.Wait()
	whole := sumUp(ids, outcomes)
	if !slices.ContainsFunc(outcomes, func(o callOutcome) bool { return o.err == nil }) {
		return whole, firstErr
	}
	return whole, nil
}

func sumUp(ids []string, outcomes []callOutcome) notice {
	decided := map[string]notice{}
	var others []notice
	for i, outcome := range outcomes {
		if outcome.decided {
			decided[ids[i]] = outcome.notice
		}
		if outcome.Tone != fine {
			others = append(others, outcome.notice)
		}
	}
	whole := noticef(fine, "%d of %d went as you meant.", len(ids)-len(others), len(ids))
	if len(others) > 0 {
		whole.Tone, whole.Text = doubtful, whole.Text+" The first of the others: "+others[0].Text
	}
	whole.Decided = decided
	return whole
}

func (d decision) on(id string) callOutcome {
	n, err := d.apply(id)
	if err != nil {
		_, text := d.Explain(err)
		return callOutcome{noticef(bad, "%s", visible(text)), errors.Is(err, errors.ErrConflict), err}
	}
	n.Text = visible(n.Text)
	stillOpen := d.button == "reconcile" && n.Tone != fine
	return callOutcome{n, !stillOpen, nil}
}

func (d decision) apply(id string) (notice, error) {
	ctx := d.Context()
	switch d.button {
	case "applied", "not-applied":
		return d.resolve(id)
	case "reconcile":
		return d.reconcile(id)
	case "approve":
		return d.approve(id)
	case "deny":
		call, err := d.Admin.Deny(ctx, d.who, id, d.reason)
		if err != nil {
			return notice{}, err
		}
		return d.unlessSecond(call, ledger.Denied, about(call, fine, "is denied by "+call.DecidedBy)), nil
	case "lift":
		call, err := d.Admin.LiftDenial(ctx, d.who, id, d.reason)
		return about(call, fine, "no longer stops an equal call from asking for approval"), err
	case "acknowledge":
		return noticef(fine, "The late reply to call %s is acknowledged.", id), d.Admin.Acknowledge(ctx, d.who, id, d.reason)
	}
	return notice{}, errNoButton
}

func about(call gateway.Answer, t tone, news string) notice {
	return noticef(t, "Call %s to %s %s.", call.ID, call.Tool, strings.TrimSuffix(news, "."))
}

// unlessSecond returns the news of a decision, unless someone else had already decided the same way.
func (d decision) unlessSecond(call gateway.Answer, kind ledger.Kind, news notice) notice {
	first := d.Admin.LatestEntry(d.Context(), d.who, call.ID, kind)
	if first == nil || first.Actor == d.who.Actor() && first.Reason == d.reason {
		return news
	}
	return about(call, doubtful, "was already "+admin.Decision(first)+". Your decision was not recorded")
}

func (d decision) resolve(id string) (notice, error) {
	resolution := admin.Resolution{ID: id, Applied: d.button == "applied", Result: asJSON(d.field("result")), Reason: d.reason}
	call, changed, err := d.Admin.Resolve(d.Context(), d.who, resolution)
	news := about(call, fine, "is settled as "+strings.ReplaceAll(d.button, "-", " "))
	if err == nil && !changed {
		news = d.unlessSecond(call, ledger.Settled, news)
	}
	return news, err
}

// asJSON takes a result such as r_17 for a string. One that starts like JSON is left to fail if it is not.
func asJSON(result string) string {
	if result == "" || strings.ContainsAny(result[:1], `{["`) || jsontext.Value(result).IsValid() {
		return result
	}
	return tools.JSONString(result)
}

func (d decision) reconcile(id string) (notice, error) {
	ctx := d.Context()
	before := d.Admin.LatestEntry(ctx, d.who, id, ledger.Checked)
	call, err := d.Admin.Reconcile(ctx, d.who, id, d.reason)
	switch {
	case err != nil:
		return notice{}, err
	case call.Status == errors.Pending:
		return about(call, waiting, "has been sent again, and has not ended yet"), nil
	case call.Status == errors.Succeeded:
		return about(call, fine, "took effect, as settled by "+call.SettledBy), nil
	case call.Status != errors.Unknown:
		return about(call, fine, "is settled by "+call.SettledBy+": "+call.Message), nil
	}
	finding := call.Message
	if check := d.Admin.LatestEntry(ctx, d.who, id, ledger.Checked); check != nil && (before == nil || check.Hash != before.Hash) {
		finding = check.Detail.Text
	}
	return about(call, doubtful, "is still unknown: "+finding), nil
}

func (d decision) approve(id string) (notice, error) {
	call, err := d.Admin.Approve(d.Context(), d.who, id, d.reason)
	if err != nil {
		return notice{}, err
	}
	lookup := gateway.Lookup{ID: id, Wait: time.Until(d.waitUntil), OnlyViews: true}
	if ended, err := d.Gateway.GetCall(d.Context(), d.who, lookup); err == nil {
		call = ended
	}
	approved := "is approved by " + call.DecidedBy
	var news notice
	switch call.Status {
	case errors.Succeeded:
		news = about(call, fine, approved+", and has succeeded")
	case errors.Pending:
		news = about(call, waiting, approved+", and has not ended yet")
	case errors.Unknown:
		news = about(call, doubtful, approved+", and got no clear answer. It is now among the unknown outcomes")
	default:
		news = about(call, bad, approved+", but did not succeed: "+call.Message)
	}
	return d.unlessSecond(call, ledger.Approved, news), nil
}
