package simulation

import (
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/tools"
)

// The oracle judges by what callers sent and heard, and by what the upstream did. It never reads the gateway's records.

// Past these, something is taken to wait for ever.
const (
	forEver      = 2 * time.Minute // for one request
	mostRequests = 150             // for one job
	mostRounds   = 60              // of the operator, once the callers have finished
)

// checkEffects requires that every job took effect, and only once unless a stated limit applies.
func (w *world) checkEffects() {
	for _, j := range w.jobs {
		if len(j.effects) == 0 {
			w.fail("did not get through: %s never took effect", j.id)
		}
		if !j.tool.effect.Guarded() { // it is safe to repeat
			continue
		}
		for i, second := range j.effects {
			for _, first := range j.effects[:i] {
				limit := w.statedLimit(first, second)
				if limit == "" {
					w.fail("doubled: %s took effect, and so did its retry %s", first.try.id, second.try.id)
				}
				w.counts["doubles within a limit: "+limit]++
			}
		}
	}
}

// statedLimit names the limit in docs/guarantee.md under which one job may have these two effects, or returns "".
func (w *world) statedLimit(first, second *effect) string {
	a, b := first.try, second.try
	j, apart := a.job, second.at.Sub(first.at)
	sameKey := a.Key != "" && a.Key == b.Key
	keyForgotten := w.retention > 0 && apart >= w.retention
	identityHolds := first.hadIdentity && (second.hadIdentity || b.request.sent.After(first.at))
	throughBothTools := first.byFallback != second.byFallback && (a.Tool == j.tool.fallback || b.Tool == j.tool.fallback)
	switch {
	case throughBothTools:
		return "the same job through another tool"
	case a == b, sameKey && !keyForgotten, identityHolds:
		return ""
	case j.tool.allowTwin:
		return "the tool allows twins"
	case a.wording != b.wording:
		return w.limitOfRewording(first, second)
	case !w.lostUnseen(second):
		return ""
	case a.Run != b.Run:
		return "a reply lost unseen, and a retry in another run"
	case j.tool.noWindow || apart >= repeatWindow:
		return "a reply lost unseen, and a retry outside the window"
	case w.wroteBetween(first, second):
		return "a reply lost unseen, and then another write"
	}
	return ""
}

func (w *world) limitOfRewording(first, second *effect) string {
	a, b := first.try, second.try
	c := a.job.caller
	switch {
	case c.who.User == "" && a.Run == "":
		return "reworded, with neither a run nor a user"
	case a.Run != b.Run && c.folder == "":
		return "reworded in another run"
	case w.lostUnseen(second):
		return "reworded after a reply was lost unseen"
	case !c.namesProcess && w.leftFunctionBefore(second):
		return "reworded after leaving a function that was running, with no process named"
	case a.approved && b.approved:
		return "reworded, and a person approved both"
	case w.warnedBetween(first, second):
		return "reworded after a check_first"
	}
	return ""
}

// otherNodesLag is how long after a hang-up another node may still take the caller to be waiting.
const otherNodesLag = time.Second + 10*time.Millisecond

// lostUnseen reports whether the node that admitted a retry could believe that its caller had an answer that it had not.
func (w *world) lostUnseen(retry *effect) bool {
	asked := retry.try.request
	return slices.ContainsFunc(w.requests, func(r *request) bool {
		justLeftAnother := r.node.place != asked.node.place && asked.sent.Sub(r.hungUp) <= otherNodesLag
		return (r.unseen || justLeftAnother) && r.sent.Before(retry.at) && slices.Contains(r.jobs, retry.try.job)
	})
}

// leftFunctionBefore reports whether a retry was sent before the gateway could know that a function's caller had left.
func (w *world) leftFunctionBefore(retry *effect) bool {
	return slices.ContainsFunc(w.requests, func(r *request) bool {
		sweptBy := r.returned.Add(timeout + time.Second)
		if w.counts["stalls"]+w.counts["loses its store"] > 0 {
			sweptBy = sweptBy.Add(2 * longestStall)
		}
		return r.leftFunction && r.jobs[0] == retry.try.job && retry.try.request.sent.Before(sweptBy)
	})
}

// wroteBetween reports whether the run, or with no run the user, had another write under way between two effects.
func (w *world) wroteBetween(first, second *effect) bool {
	retry := second.try.request
	if retry.run == "" && retry.caller.who.User == "" {
		return false
	}
	writes := func(t *try) bool { return t.job.tool.effect != errors.Read }
	return slices.ContainsFunc(w.requests, func(r *request) bool {
		sameSender := r.caller.sameUser(retry.caller) && (retry.run == "" || r.run == retry.run)
		isAnother := r != first.try.request && r.content() != retry.content()
		isHeld := slices.ContainsFunc(r.tries, func(t *try) bool { return t.approved })
		inTime := !r.sent.After(second.at) && (r.returned.After(first.at) || isHeld)
		return sameSender && isAnother && inTime && slices.ContainsFunc(r.tries, writes)
	})
}

// warnedBetween reports whether the caller was sent a check_first for the tool, between a try and its retry's effect.
func (w *world) warnedBetween(first, second *effect) bool {
	if second.try.request.sent.Before(first.try.request.sent) { // it was overtaken while it awaited approval
		first, second = second, first
	}
	j := first.try.job
	for _, r := range w.requests {
		if r.caller != j.caller || r.returned.Before(first.try.request.sent) || r.sent.After(second.at) {
			continue
		}
		for i, answer := range r.answers {
			if answer.Code == errors.CheckFirst && r.jobs[i].tool == j.tool {
				return true
			}
		}
	}
	return false
}

// checkSender judges a request that the upstream has acted on.
func (w *world) checkSender(attempt tools.Attempt, sender *try) {
	who := sender.job.caller.who
	if attempt.Caller.Agent != who.Name || attempt.Caller.User != who.User {
		w.fail("crossed users: %s was sent for %+v", sender.id, attempt.Caller)
	}
	if sender.job.tool.approval && !sender.approved {
		w.fail("unapproved: %s took effect", sender.id)
	}
}

// checkAnswer requires that an answer is true of its job, and has nothing to do with another user.
func (w *world) checkAnswer(r *request, j *job, a gateway.Answer) {
	shown := strings.Join([]string{a.ID, a.Twin, a.Result, a.Message, a.Handover}, " ")
	for id, made := range w.madeBy {
		if !r.caller.sameUser(made.job.caller) && strings.Contains(shown, id) {
			w.fail("crossed users: the answer for %s shows %s", j.id, made.id)
		}
	}
	forATwin := a.Code == errors.Duplicate || a.Code == errors.CheckFirst || a.Code == errors.OutcomeUnknown
	switch {
	case a.Status == errors.Refused && forATwin && a.Twin == "":
		w.fail("crossed users: %s was refused for a call that is not its user's", j.id)
	case a.Status == errors.Refused && r.run == "" && r.caller.who.User == "" && a.Result != "":
		w.fail("crossed users: a refusal of %s shows a result to a caller who may be anybody", j.id)
	case a.Status == errors.Succeeded && len(j.effects) == 0:
		w.fail("did not get through: %s was told of a success, and never took effect", j.id)
	case a.Code == errors.Duplicate && a.SideEffect == errors.Done && !w.wasApplied(a.Twin):
		w.fail("untrue: %s was told that %s took effect", j.id, w.nameOf(a.Twin))
	case a.Status == errors.Failed && a.SideEffect == errors.None && j.tool.effect.Guarded() && w.wasApplied(a.ID):
		w.fail("untrue: %s took effect, and is said to have had none", w.nameOf(a.ID))
	}
}

// checkReturn requires that a request ended in time, and with no error but those that faults cause.
func (w *world) checkReturn(r *request, err error) {
	switch {
	case r.returned.Sub(r.sent) >= forEver:
		w.fail("waits for ever: a request for %s had no answer", r.jobs[0].id)
	case errors.Is(err, errors.ErrInvalid):
		w.fail("a request for %s was invalid: %v", r.jobs[0].id, err)
	}
}

func (w *world) checkProgress(j *job) {
	if j.requests >= mostRequests {
		w.fail("did not get through: %s follows every verdict, and is not done after %d requests", j.id, j.requests)
	}
}

// countVerdict keeps the evidence that each rule had its say.
func (w *world) countVerdict(r *request, a gateway.Answer) {
	refusedAsUnknown := a.Status == errors.Refused && a.Code == errors.OutcomeUnknown
	switch {
	case refusedAsUnknown && a.SideEffect == errors.Possible:
		w.counts["rule 1 refuses"]++
	case refusedAsUnknown:
		w.counts["rule 4 holds the tool"]++
	case a.Code == errors.CheckFirst:
		w.counts["rule 4 says check_first"]++
	case a.Code == errors.Duplicate && w.wasRunningAt(a.Twin, r.sent):
		w.counts["rule 2 waits"]++
	case a.Code == errors.Duplicate:
		w.counts["rule 3 finds a duplicate"]++
	case a.Code != "":
		w.counts["is told "+string(a.Code)]++
	}
}

func (w *world) wasRunningAt(call string, at time.Time) bool {
	return call != "" && w.wasApplied(call) && w.effectOf(call).replied.After(at)
}
