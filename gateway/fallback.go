package gateway

import (
	"slices"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/tools"
)

// serve tries a tool, and then its fallbacks for as long as nothing has happened and no request is at fault.
// If they all fail that way, the answer is the tool's own failure, since that is the tool to call again.
func (f *flight) serve(l leg) outcome {
	own := f.try(l)
	latest := own
	for _, target := range l.tool.Fallbacks() {
		if !f.mayFallBack(latest) {
			return latest
		}
		if next, ok := f.fallBack(l, target, latest.failure); ok {
			latest = f.serve(next)
		}
	}
	if !f.mayFallBack(latest) {
		return latest
	}
	own.attempts, own.sent = latest.attempts, latest.sent
	return own
}

func (f *flight) mayFallBack(out outcome) bool {
	return out.failure != nil && out.failure.Code.Policy().Fallback && !f.toldUnknown &&
		(f.call.Effect == errors.Read || !out.inDoubt && !mayHaveApplied(out.failure))
}

// fallBack claims the call for a fallback, if the token could call that tool with these arguments right now.
func (f *flight) fallBack(from leg, target *tools.Mapping, why *errors.Failure) (leg, bool) {
	tool := f.g.toolFor(f.who, target.Tool)
	if tool == nil || tool.Name == f.call.Tool || slices.Contains(f.fallbacks, tool.Name) || f.g.paused(tool) {
		return leg{}, false
	}
	f.fallbacks = append(f.fallbacks, tool.Name)
	next, same, err := f.prepareFallback(from, target, tool)
	if err != nil {
		f.g.log.Warn("a fallback was passed over", "call", f.call.ID, "fallback", tool.Name, "error", err)
		return leg{}, false
	}
	f.enterAttempt(why, "falling back to "+tool.Name)
	if next.permit.take() != nil || !f.claimFor(tool, same) {
		next.permit.release()
		return leg{}, false
	}
	f.inDoubt = false // a read's doubts are nobody else's
	return next, true
}

func (f *flight) prepareFallback(from leg, target *tools.Mapping, tool *tools.Tool) (leg, idempotency.Mark, error) {
	next := leg{tool: tool, permit: &permit{gate: f.g.gateOf(tool)}, notAfter: time.Now().Add(sendingTime(tool))}
	mapped, err := target.Apply(from.arguments)
	if err != nil {
		return next, idempotency.Mark{}, err
	}
	arguments, err := checked(tool, string(mapped))
	if err != nil {
		return next, idempotency.Mark{}, err
	}
	if needed, _ := tool.NeedsApproval(arguments.Text); needed {
		return next, idempotency.Mark{}, errors.New("it would need approval")
	}
	next.arguments = arguments.Text
	next.request, err = tool.Executor.Prepare(arguments.Text)
	return next, idempotency.ArgumentsMark(f.call.Agent, tool.Name, arguments.Digest), err
}

// checked reads and checks arguments that did not come straight from a caller.
func checked(tool *tools.Tool, text string) (tools.Arguments, error) {
	arguments, err := tools.ReadArguments(text)
	if err != nil {
		return arguments, err
	}
	return tool.Check(arguments)
}

// claimFor renews the claim in a fallback's name, unless the same call to that tool is itself unsettled.
func (f *flight) claimFor(tool *tools.Tool, same idempotency.Mark) bool {
	if tool.Effect.Guarded() && f.g.hasUnsettledTwin(same) {
		return false
	}
	var claimed *idempotency.Call
	err := f.g.decide(f.call.Scope(), func(d *decision) {
		claimed = nil
		if call := f.current(d); call.Stage == idempotency.Claimed && call.Claims == f.call.Claims {
			call.ServedBy, claimed = tool.Name, call
			d.claim(call, tool, call.Agent, "")
		}
	})
	if err != nil || claimed == nil {
		return false
	}
	f.call = claimed
	return true
}

func (g *Gateway) hasUnsettledTwin(same idempotency.Mark) (found bool) {
	err := g.decide(idempotency.Scope{Same: same}, func(d *decision) { found = d.unknownTwin("") != nil })
	return found || err != nil
}

// unknownTwin returns a call of the scope, other than the one named, that may have taken effect.
func (d *decision) unknownTwin(except string) *idempotency.Call {
	for twin := range d.Open() {
		if twin.InDoubt && twin.ID != except {
			return twin
		}
	}
	return nil
}
