package admin

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

// LatestEntry returns a call's newest entry of one of some kinds. It is nil if there is none, or the ledger can't be read.
func (a *Admin) LatestEntry(ctx context.Context, who *auth.Principal, id string, kinds ...ledger.Kind) *ledger.Entry {
	var latest *ledger.Entry
	for _, kind := range kinds {
		page, _ := a.Entries(ctx, who, ledger.Query{Call: id, Kind: kind, NewestFirst: true, PageSize: 1})
		if len(page.Entries) > 0 && (latest == nil || page.Entries[0].Time.After(latest.Time)) {
			latest = &page.Entries[0]
		}
	}
	return latest
}

// Decision says who approved, denied or settled a call, when and why.
func Decision(entry *ledger.Entry) string {
	how := string(entry.Kind)
	switch {
	case entry.Kind == ledger.Approved || entry.Kind == ledger.Denied:
	case entry.Status == string(errors.Succeeded):
		how = "settled as applied"
	default:
		how = "settled as not applied"
	}
	text := fmt.Sprintf("%s by %s at %s UTC", how, entry.Actor, entry.Time.UTC().Format(time.DateTime))
	if entry.Reason != "" {
		text += fmt.Sprintf(", with the reason %q", entry.Reason)
	}
	return text
}

// tooLate is the error for a decision on a call that is past needing it. It names whoever decided first, if anyone did.
func (a *Admin) tooLate(ctx context.Context, who *auth.Principal, id, state string, kinds ...ledger.Kind) error {
	if first := a.LatestEntry(ctx, who, id, kinds...); first != nil {
		state += ". It was already " + Decision(first)
	}
	return fmt.Errorf("%w: call %s %s. Your decision was not recorded", errors.ErrConflict, id, state)
}

// contradictions lists those that the principal sees.
func (a *Admin) contradictions(who *auth.Principal) []settings.Contradicted {
	view := a.viewOf(who)
	return slices.DeleteFunc(a.parts.Records.Settings.Current().Contradictions(), func(c settings.Contradicted) bool {
		return !view.Entry(&ledger.Entry{Call: c.ID, Tool: c.Tool, Agent: c.Agent})
	})
}

// Contradicted returns the ids of the calls that wait for Acknowledge, among those that the principal may audit.
func (a *Admin) Contradicted(who *auth.Principal) (ids []string) {
	if who.MayAudit() != nil {
		return nil
	}
	for _, call := range a.contradictions(who) {
		ids = append(ids, call.ID)
	}
	return ids
}

// Acknowledge records that an operator has dealt with a late reply which contradicts how a call was settled.
// It works even if the call itself has since been removed.
func (a *Admin) Acknowledge(ctx context.Context, who *auth.Principal, id, reason string) error {
	reason, err := a.beginOnSettings(ctx, who.MayOperate(), reason)
	if err != nil {
		return err
	}
	for _, open := range a.contradictions(who) {
		if open.ID == id {
			entry := configured(who, "contradiction.acknowledge", reason)
			entry.Call, entry.Tool, entry.Agent = open.ID, open.Tool, open.Agent
			return a.parts.Records.Set(ctx, []idempotency.Setting{open.Acknowledged()}, entry)
		}
	}
	return fmt.Errorf("%w: no late reply to that call waits to be acknowledged", errors.ErrNotFound)
}
