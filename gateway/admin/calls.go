package admin

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

// CallPage is a page of calls, with large results as previews.
type CallPage struct {
	idempotency.Page[gateway.Answer]
	// SearchedTo is how far back in time a search by text has come, if there are more pages.
	SearchedTo time.Time
}

// ListCalls lists calls, newest first. The filter's user is the principal's.
func (a *Admin) ListCalls(ctx context.Context, who *auth.Principal, filter idempotency.Filter) (CallPage, error) {
	return a.SearchCalls(ctx, who, "", filter)
}

// SearchCalls is ListCalls for the calls that have a text in their arguments or their result.
func (a *Admin) SearchCalls(
	ctx context.Context, who *auth.Principal, text string, filter idempotency.Filter,
) (page CallPage, err error) {
	filter.Agent, filter.User, err = who.Narrow(filter.Agent)
	if err != nil {
		return page, err
	}
	size, sizeErr := pageSize(filter.PageSize)
	wanted, textErr := wantText(text)
	if err := cmp.Or(sizeErr, textErr); err != nil {
		return page, err
	}
	done, err := a.parts.Memory.StartListing(ctx, who.Name)
	if err != nil {
		return page, err
	}
	defer done()
	view := a.viewOf(who)
	// What a sieve lets through moves the end of a page, which would tell of the words in calls that the reader can't see.
	if who.MayAudit() == nil && !who.Bounded() {
		filter.Sieve = idempotency.NewSieve(string(wanted))
	}
	var reached time.Time
	fits := func(call *idempotency.Call) bool {
		reached = call.Created
		return view.Call(call) && wanted.isInCall(call)
	}
	pace := pacer{records: a.parts.Records}
	read := func(token string, size int) (idempotency.Page[*idempotency.Call], error) {
		pace.step(ctx)
		filter.PageToken, filter.PageSize = token, size
		return a.parts.Records.Store.Calls(ctx, filter)
	}
	calls, err := seenPage(filter.PageToken, size, fits, read)
	page.Next = calls.Next
	if wanted != "" && page.Next != "" {
		page.SearchedTo = cmp.Or(calls.Reached, reached)
		pace.step(ctx) // the next page may be asked for at once
	}
	for _, call := range calls.Items {
		page.Items = append(page.Items, a.gateway.ShortRecordFor(who, call))
	}
	return page, err
}

// Resolution is an operator's word on an unknown call.
type Resolution struct {
	ID      string
	Applied bool
	// Result is the JSON that the key replays from now on, if the call was applied. It may be empty.
	Result string
	Reason string
	// DryRun answers as if it were done, and changes nothing.
	DryRun bool
}

// Resolve settles an unknown call. It sends nothing. Changed is false if the call was already settled that way.
func (a *Admin) Resolve(
	ctx context.Context, who *auth.Principal, r Resolution,
) (_ gateway.Answer, changed bool, err error) {
	call, reason, err := a.operateOn(ctx, who, r.ID, r.Reason)
	if err != nil {
		return gateway.Answer{}, false, err
	}
	r.Reason = reason
	return a.resolve(ctx, who, call, r)
}

func (a *Admin) resolve(
	ctx context.Context, who *auth.Principal, call *idempotency.Call, r Resolution,
) (_ gateway.Answer, changed bool, err error) {
	out, err := a.outcomeOf(ctx, call, r)
	if err != nil {
		return gateway.Answer{}, false, err
	}
	call, err = a.parts.Records.Revise(call, func(tx *txn.Tx, call *idempotency.Call) {
		changed = call.State == idempotency.Unknown
		if changed {
			tx.Settle(call, out, who.Actor(), r.Reason)
		}
		if r.DryRun {
			tx.Change = idempotency.Change{}
		}
	})
	if err != nil {
		return gateway.Answer{}, false, err
	}
	if call.SettledBy == "" || call.State.Pending() || (call.State == idempotency.Succeeded) != r.Applied {
		state := fmt.Sprintf("is not unknown: its status is %s, with the side effect %s", call.Status(), call.SideEffect)
		return gateway.Answer{}, false, a.tooLate(ctx, who, call.ID, state, ledger.Settled, ledger.Contradicted)
	}
	return a.gateway.RecordFor(who, call), changed, nil
}

func (a *Admin) outcomeOf(ctx context.Context, call *idempotency.Call, r Resolution) (idempotency.Outcome, error) {
	result := jsontext.Value(r.Result)
	switch {
	case !r.Applied && r.Result != "" && r.Result != "null":
		return idempotency.Outcome{}, fmt.Errorf("%w: a call that was not applied has no result", errors.ErrInvalid)
	case !r.Applied:
		return txn.NotApplied(), nil
	case r.Result == "":
		result = jsontext.Value(`{"applied":true}`)
	}
	if err := result.Compact(); err != nil || !result.IsValid() {
		return idempotency.Outcome{}, fmt.Errorf("%w: result is not valid JSON", errors.ErrInvalid)
	}
	text := a.parts.Records.Secrets.ScrubString(string(result))
	if r.DryRun { // it leaves no trace, so it must confirm no guess at a sensitive value
		return idempotency.Outcome{Result: ledger.NewPayload(text)}, nil
	}
	secrets, err := a.parts.Records.SecretsOf(ctx, call)
	text, _ = secrets.ScrubResult(text)
	return idempotency.Outcome{Result: ledger.NewPayload(text)}, err
}

// Reconcile runs an unknown call's verify check now, and if that does not settle it, its keyed resend.
// A call that is not unknown is returned as it is.
func (a *Admin) Reconcile(ctx context.Context, who *auth.Principal, id, reason string) (gateway.Answer, error) {
	call, reason, err := a.operateOn(ctx, who, id, reason)
	if err != nil {
		return gateway.Answer{}, err
	}
	call, err = a.gateway.CheckAndResend(ctx, call, who.Actor(), reason)
	if err != nil {
		return gateway.Answer{}, err
	}
	return a.gateway.RecordFor(who, call), nil
}
