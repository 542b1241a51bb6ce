package console

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/admin"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/internal/panics"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/tools"
)

// decidedAtOnce is how many of a form's calls are dealt with side by side.
const decidedAtOnce = 16

// decision is one form's word on its calls.
type decision struct {
	*Console
	*visit
	button, reason string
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
	outcomes, err := decision{c, v, button, reason}.onAll([]string{id})
	if err != nil {
		return notice{}, err
	}
	outcome := outcomes[0]
	whole := outcome.notice
	if outcome.decided {
		whole.Decided = map[string]notice{id: outcome.notice}
	}
	return whole, outcome.err
}

// actOnCalls decides on each selected call as if by its own form. It fails only if all of them do.
func (c *Console) actOnCalls(v *visit, button, reason string) (notice, error) {
	ids := idempotency.OldestFirst(v.PostForm["id"])
	if len(ids) == 0 || len(ids) > inboxSize {
		return notice{}, fmt.Errorf("%w: select from 1 to %d calls", errors.ErrInvalid, inboxSize)
	}
	outcomes, err := decision{c, v, button, reason}.onAll(ids)
	if err != nil {
		return notice{}, err
	}
	whole := sumUp(ids, outcomes)
	if !slices.ContainsFunc(outcomes, func(o callOutcome) bool { return o.err == nil }) {
		return whole, outcomes[0].err
	}
	return whole, nil
}

// onAll returns an outcome for each call, or an error if it has acted on none.
func (d decision) onAll(ids []string) ([]callOutcome, error) {
	if d.button == "approve" {
		return d.approveAll(ids)
	}
	outcomes := make([]callOutcome, len(ids))
	var group errgroup.Group
	group.SetLimit(decidedAtOnce)
	for i, id := range ids {
		group.Go(func() error {
			err := panics.Guard(slog.Default(), "deciding on a call", func() { outcomes[i] = d.outcomeOf(d.apply(id)) })
			outcomes[i].err = cmp.Or(outcomes[i].err, err)
			return nil
		})
	}
	return outcomes, group.Wait()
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

func (d decision) outcomeOf(n notice, err error) callOutcome {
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
	case "deny":
		return d.deny(id)
	case "withdraw":
		call, err := d.Gateway.Withdraw(ctx, d.who, id, d.reason)
		return about(call, fine, "is withdrawn, and will not be sent"), err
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

// alreadyDecided is the news of a decision that changed nothing, because the same one had been made before.
func (d decision) alreadyDecided(call gateway.Answer, kind ledger.Kind) notice {
	earlier := string(kind)
	if first := d.Admin.LatestEntry(d.Context(), d.who, call.ID, kind); first != nil {
		earlier = admin.Decision(first)
	}
	return about(call, doubtful, "was already "+earlier+". Your decision was not recorded")
}

func (d decision) deny(id string) (notice, error) {
	call, changed, err := d.Admin.Deny(d.Context(), d.who, id, d.reason)
	if err == nil && !changed {
		return d.alreadyDecided(call, ledger.Denied), nil
	}
	return about(call, fine, "is denied by "+call.DecidedBy), err
}

func (d decision) resolve(id string) (notice, error) {
	resolution := admin.Resolution{ID: id, Applied: d.button == "applied", Result: asJSON(d.field("result")), Reason: d.reason}
	call, changed, err := d.Admin.Resolve(d.Context(), d.who, resolution)
	if err == nil && !changed {
		return d.alreadyDecided(call, ledger.Settled), nil
	}
	return about(call, fine, "is settled as "+strings.ReplaceAll(d.button, "-", " ")), err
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
		// A message that is not the stored one says why the call was not sent again.
		stored, err := d.Gateway.GetCall(ctx, d.who, gateway.Lookup{ID: id, OnlyViews: true})
		if err == nil && stored.Message != call.Message {
			finding += "; " + call.Message
		}
	}
	return about(call, doubtful, "is still unknown: "+finding), nil
}
