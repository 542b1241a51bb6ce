package gateway

import (
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/internal/jobs"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
)

// queuedPause is the least that a queued call waits before it tries again to get past a twin, a pause,
// a breaker or a full tool.
const queuedPause = 2 * time.Second

// starter starts the calls that no request is sending: those that were approved, and escalations.
type starter struct {
	g         *Gateway
	escalator *jobs.Escalator
}

func newStarter(g *Gateway) *starter {
	return &starter{g, &jobs.Escalator{Records: g.records}}
}

// start admits a queued call whose time has come, and sends it. The claim makes sure that one node does.
func (s *starter) start(ctx context.Context, queued *idempotency.Call) error {
	if queued.IsGathered() {
		return s.escalator.Gather(ctx, queued)
	}
	release, err := s.g.memory.Reserve(queued.Agent, queued.Arguments.Size())
	if err != nil {
		return s.putOff(queued)
	}
	defer release()
	a := prepareQueued(s.g, queued)
	decided, err := a.admit(ctx)
	if decided.next == sendCall {
		a.start(decided.call)
	}
	return err
}

// putOff has a call wait until its token's other large calls have left room for it.
func (s *starter) putOff(queued *idempotency.Call) error {
	_, err := s.g.records.Revise(queued, func(tx *txn.Tx, call *idempotency.Call) {
		if call.State == idempotency.Queued && !call.Due.After(tx.Now()) {
			call.PutOff(tx.Now().Add(queuedPause))
			tx.Write(call)
		}
	})
	return err
}

// prepareQueued rebuilds a call's request from exactly what was recorded.
func prepareQueued(g *Gateway, call *idempotency.Call) *admission {
	current := g.records.Settings.Current()
	who := current.Access.Find(call.Agent, call.Held.Token)
	return prepareStored(g, queuedCall, call, who, heldRequest(call.Held), current.ToolOfCall(call))
}

func heldRequest(held idempotency.Held) *Request {
	return &Request{
		Client: held.Client, Folder: held.Folder, Continuation: jsontext.Value(held.Continuation), Continues: held.Continues,
	}
}

// fingerprint stands for the request and for where it goes, which is what an approver agrees to.
func (a *admission) fingerprint(key idempotency.StoreKey) idempotency.IndexKey {
	if a.tool.Function != nil { // it stays in its caller's program, whatever it is called
		return key.Fingerprint(idempotency.IndexKey{}, a.prepared.String())
	}
	return key.Fingerprint(a.tool.DestinationDigest, a.prepared.String())
}

// isAsApproved reports whether a queued call would send what its approver saw.
// A call from format 1 has no fingerprint until its tool has first been there.
func (a *admission) isAsApproved() bool {
	approved := a.draft.Held.Request
	matches := func(key idempotency.StoreKey) bool { return a.fingerprint(key) == approved }
	return approved.IsZero() || slices.ContainsFunc(a.storeKeys.All(), matches)
}

// bindHeld ties a held call to its token and its request as they are now. It reports false if it can't be prepared.
func (g *Gateway) bindHeld(call *idempotency.Call) bool {
	a := prepareQueued(g, call)
	if a.fault != nil || a.unread != nil {
		return false
	}
	call.Held.Token, call.Held.Request = a.who.TokenID, a.fingerprint(a.storeKeys.Own())
	return true
}

// stopQueued refuses a queued call, or puts it off if what stops it may pass. It returns the call as it is told.
func (a *admission) stopQueued(tx *txn.Tx, call *idempotency.Call, blocked *obstacle) *idempotency.Call {
	waited := tx.Now().Sub(call.Created)
	putOff := func(pause time.Duration) {
		call.PutOff(tx.Now().Add(pause))
		tx.Write(call)
	}
	switch {
	case blocked.needsHolder && call.NeedsCaller() && waited < time.Duration(a.tool.ApprovalTTL):
		putOff(time.Duration(a.tool.ApprovalTTL) - waited)
	case blocked.needsHolder:
		tx.RefuseHeld(call, errors.Report{Code: errors.ApprovalExpired, Cause: errors.NeverBegun})
	case blocked.twin != nil && blocked.twin.Twin.State.Pending():
		putOff(queuedPause)
	case blocked.twin != nil:
		if blocked.twin.Action == idempotency.ResendTwin { // only a caller or an operator has a call resent
			blocked.twin.Action = idempotency.RefuseUnknown
		}
		tx.RefuseHeld(call, a.twinRefusal(tx, call, *blocked.twin))
	case blocked.later == nil:
		tx.RefuseHeld(call, *blocked.refusal)
	case waited > time.Duration(a.tool.ApprovalTTL):
		tx.RefuseHeld(call, blocked.later.Report())
	default:
		putOff(max(blocked.later.Wait, queuedPause, min(waited/10, time.Minute)))
	}
	if call.AwaitsCaller() && blocked.later != nil {
		return notYet(call, blocked.later)
	}
	return call
}

// notYet returns an approved call as it is told to a caller who can't run it now. That is not stored.
func notYet(approved *idempotency.Call, why *errors.Failure) *idempotency.Call {
	told := *approved
	told.Refuse(why.Report(), time.Time{})
	told.Message = told.Word(why.Report())
	return &told
}
