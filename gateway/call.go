package gateway

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/delivery"
	"github.com/toolgate/toolgate/gateway/internal/inflight"
	"github.com/toolgate/toolgate/gateway/internal/waiters"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/internal/panics"
)

// Call runs one call. Whatever a model should read is in the Answer. An error means that
// this request sent nothing, unless it is ctx's own: a caller who leaves cancels only a read.
func (g *Gateway) Call(ctx context.Context, who *auth.Principal, request Request) (Answer, error) {
	if err := request.check(who, g.records.Secrets); err != nil {
		return Answer{}, err
	}
	ticket, err := g.enter(who, request.Tool)
	switch {
	case err == nil:
		request.ticket = ticket
		defer ticket.Leave()
		if err := g.memory.AwaitPace(ctx, who.Name, request.Arguments); err != nil {
			return Answer{}, err
		}
	case errors.Is(err, inflight.ErrDraining) && (request.Key != "" || request.hasLease()):
		request.onlyReplays = true
	default:
		return Answer{}, err
	}
	reply := g.deliveries.NewReply(ctx, request.Listening)
	defer reply.Close()
	answer, err := g.tracedCall(ctx, who, &request, reply)
	if err == nil && request.AwaitSending != nil {
		request.AwaitSending(answer)
	}
	return answer, err
}

// enter counts in a request with calls to some tools, unless its token has too much in flight. The caller must leave.
func (g *Gateway) enter(who *auth.Principal, toolNames ...string) (*inflight.Ticket, error) {
	if err := g.memory.CheckReplies(who.Name); err != nil {
		return nil, err
	}
	for i, name := range toolNames {
		toolNames[i] = "" // a name that was made up gets no share of its own
		if tool := g.toolFor(who, name); tool != nil {
			toolNames[i] = tool.Name
		}
	}
	return g.inFlight.Enter(who.Name, g.records.Settings.Current().MaxInFlight, toolNames...)
}

// tracedCall answers one request, as part of a reply, and tells the observer.
func (g *Gateway) tracedCall(
	ctx context.Context, who *auth.Principal, request *Request, reply *delivery.Reply,
) (answer Answer, err error) {
	answered := g.observer.Calling(ctx, who, request)
	defer func() { answered(answer, err) }()

	request.room = g.memory.NewRoom(who.Name)
	defer request.room.Leave()
	a := prepareNew(g, who, request)
	a.listAgainIfInDoubt(ctx)
	a.caller = reply.Add(a.twins.Keys.All())
	call, err := a.runCall(ctx)
	if err == nil && call.HeldBy(request.lease()) {
		call, err = a.renewIfStale(call)
	}
	if err != nil {
		return Answer{}, err
	}
	call = a.withTexts(ctx, call)
	if call.HeldBy(request.lease()) && call.Unread() > 0 { // the same begin can be sent again
		return Answer{}, fmt.Errorf("%w: the call's arguments can't be read just now", errors.ErrUnavailable)
	}
	a.caller.Answer(call.Brief(), request.Run)
	if request.OverMCP {
		answer = g.answerOverMCP(call)
	} else {
		answer = g.AnswerOf(call)
	}
	answer.Replayed, answer.ToolCallID = a.replayed && !request.Returns, a.toolCallID(call)
	if paged := a.pagedCall(call); paged != nil && paged.AwaitsDelivery() {
		reply.Fetch(ctx, paged, request.Run)
		answer.Delivers = paged.ID
	}
	if call.HeldBy(request.lease()) {
		if err := a.tellToRun(ctx, &answer, call); err != nil {
			return Answer{}, err
		}
	}
	inOwnRun := call.Run == request.Run // a twin that was resent for the request may be from another
	if call.Next == errors.Stop && inOwnRun && !a.replayed && !a.refusedBefore {
		answer.Handover = g.handoverNote(ctx, who, call)
	}
	return answer, nil
}

// withTexts reads the large texts of the call that answers the request. If it can't, the answer says where they are.
func (a *admission) withTexts(ctx context.Context, call *idempotency.Call) *idempotency.Call {
	call = call.WithTextsOf(&a.draft)
	whole, err := a.request.room.Read(ctx, a.g.records.Store, call)
	if err != nil {
		a.g.records.LogError("reading a large result", err)
		return call
	}
	return whole
}

// runCall is the life of a new call. It returns the record that answers the request.
// All waiting happens here, outside any decision, and admission then starts again.
func (a *admission) runCall(ctx context.Context) (*idempotency.Call, error) {
	defer func() { a.permit.Release() }()
	deadline := deadlineAfter(a.request.Wait)
	deadline.lease = a.request.lease()
	a.budgetWait = newBudgetWait(deadline)
	defer a.budgetWait.leaveLine()
	for ctx.Err() == nil {
		decided, err := a.admitSparingStack(ctx)
		if err != nil {
			return nil, err
		}
		switch call := decided.call; decided.next {
		case answerNow:
			return call, nil
		case sendCall:
			return a.startAndWait(ctx, call, deadline)
		case joinCall:
			ended, err := a.join(ctx, call, deadline)
			if err == nil && a.mayTake(ended) {
				return a.take(ctx, ended, deadline)
			}
			// A read's own node cancels it without knowing of callers elsewhere, who then make it again.
			// A call that was withdrawn is refused, and is not made again.
			if err != nil || !a.replayed || ended.Code != errors.Cancelled || ended.State == idempotency.Refused {
				return ended, err
			}
		case turnAway:
			return nil, inflight.ErrDraining
		case resendCall:
			return a.resend(ctx, call, deadline)
		case askAfter:
			a.askedAfter = true
			a.g.background.verifier.AskWith(ctx, call, a.request.credentials)
		case renewLease:
			return renew(a.g.records, call, a.request.lease(), false)
		case waitForTwin, waitForHolder:
			if err := a.waitForTwin(ctx, decided, deadline); err != nil {
				return nil, err
			}
		case waitForBudget:
			a.waitForBudget(ctx)
		case waitForSlot:
			a.slotWaited = true
			a.permit.AwaitSlot(ctx, deadline.within(time.Duration(a.tool.Timeout)).left())
		}
		a.prepareAgainIfChanged()
	}
	return nil, ctx.Err()
}

// admitSparingStack admits one of many slow calls on a goroutine that then ends. A decision doubles its goroutine's
// stack, which would be a third of the memory that the call takes while its caller waits.
func (a *admission) admitSparingStack(ctx context.Context) (decision, error) {
	if !a.request.ticket.IsOneOfMany() {
		return a.admit(ctx)
	}
	var decided decision
	var err, panicked error
	var admitting sync.WaitGroup
	admitting.Go(func() {
		panicked = panics.Guard(a.g.records.Log, "admitting a call", func() { decided, err = a.admit(ctx) })
	})
	admitting.Wait()
	return decided, cmp.Or(panicked, err)
}

// startAndWait sends a claimed call, and waits for its answer.
func (a *admission) startAndWait(
	ctx context.Context, call *idempotency.Call, deadline waitDeadline,
) (*idempotency.Call, error) {
	if call.IsFunction() {
		return a.handOver(ctx, call), nil
	}
	role := waiters.Onlooker
	if a.caller != nil {
		role = waiters.Sender
		a.caller.Attach(call, call.Guarded() || len(a.tool.Fallbacks()) > 0)
	}
	waiter := a.g.records.Waiters.Add(call, role, a.request.OnProgress)
	if a.origin == queuedCall { // an approved call puts its questions to whoever waits for it
		a.g.records.Waiters.TakeQuestions(waiter, a.request.Ask)
	}
	a.start(call)
	defer a.followJob(ctx, call)()
	return a.g.await(ctx, waiter, call, deadline)
}

// join waits, as one of its callers, for a pending call that this request is not sending.
func (a *admission) join(ctx context.Context, call *idempotency.Call, deadline waitDeadline) (*idempotency.Call, error) {
	role := waiters.Maker
	if a.replayed && !a.request.Returns {
		role = waiters.Joiner
	}
	a.caller.Attach(call, role == waiters.Maker)
	defer a.followJob(ctx, call)()
	waiter := a.g.records.Waiters.Add(call, role, a.request.OnProgress)
	a.g.records.Waiters.TakeQuestions(waiter, a.request.Ask)
	call, err := a.g.await(ctx, waiter, call, deadline)
	if err == nil && call.HeldBy(a.request.lease()) { // an earlier copy of this begin has claimed it meanwhile
		return renew(a.g.records, call, a.request.lease(), false)
	}
	return call, err
}

// waitForTwin waits for another call to end, for no longer than a call to the tool can take.
func (a *admission) waitForTwin(ctx context.Context, decided decision, deadline waitDeadline) error {
	deadline = deadline.within(a.tool.SendingTime() + 2*claimMargin)
	waiter := a.g.records.Waiters.Add(decided.call, waiters.Onlooker, nil)
	if decided.call.SameCaller(&a.draft) && !a.draft.Anonymous() {
		a.g.records.Waiters.TakeQuestions(waiter, a.request.Ask)
	}
	twin, err := a.g.await(ctx, waiter, decided.call, deadline)
	if err != nil {
		return err
	}
	if decided.next == waitForTwin {
		a.twins.WaitedFor = append(a.twins.WaitedFor, twin.ID)
	}
	a.waitIsOver = twin.State.Pending()
	return nil
}
