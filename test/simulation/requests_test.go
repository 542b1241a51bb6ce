package simulation

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/toolgate/toolgate/gateway"
)

// request is one exchange between a caller and the gateway: a call, a batch or a fetch.
type request struct {
	caller *caller
	node   *node
	run    string
	jobs   []*job
	tries  []*try // none for a fetch

	sent, returned time.Time
	hungUp         time.Time
	// answers are those that the gateway sent to a caller who, as far as it could tell, was still there.
	answers []gateway.Answer
	// unseen means that the caller never had the answers, and that nothing told the gateway so.
	unseen bool
	// leftFunction means that the caller left while its function ran, which the gateway hears of only at the finish.
	// answeredElsewhere means that the function's answer came from another node than the one that it began on.
	leftFunction, answeredElsewhere bool
}

// try is one call in a request.
type try struct {
	gateway.Request
	id      string // like "j3.2", the second try at the third job
	job     *job
	request *request
	wording int
	// approved means that the operator approved the call that it made.
	approved bool
	// hadIdentity is of its tool when it was sent.
	hadIdentity bool
}

// content is the same for a batch and its copies.
func (r *request) content() (text string) {
	for _, t := range r.tries {
		text += t.Tool + t.Arguments
	}
	return text
}

// exchange is what a request does at the gateway.
type exchange func(context.Context, *gateway.Gateway) ([]gateway.Answer, error)

// send returns a request's answers, or nil if the caller does not get them.
func (c *caller) send(n *node, r *request, do exchange) (heard []gateway.Answer) {
	w := c.w
	r.caller, r.node, r.run, r.sent = c, n, c.run, time.Now()
	w.requests = append(w.requests, r)
	ctx, hangUp := context.WithCancel(n.alive)
	waiting := true
	leave := func(how string, seen bool) {
		if !waiting || !r.returned.IsZero() {
			return
		}
		w.note(c.name, how)
		if seen {
			r.hungUp = time.Now()
			hangUp()
		}
		waiting, r.unseen = false, !seen
		w.changed.Broadcast()
	}

	dropReply, transit := false, c.dice.upTo(100*time.Millisecond)
	switch mishap := c.dice.IntN(100); {
	case r.jobs[0].requests > 3: // it is left in peace, so that it can end
	case mishap < 30:
		w.atAnyInstant(c.dice, timeout, func() { leave("hangs up", true) })
	case mishap < 38:
		w.after(c.dice.upTo(timeout), func() { leave("gives up in silence", false) })
	case mishap < 45:
		dropReply = true
	}

	w.act(func() {
		defer hangUp()
		w.serve(ctx, n, r, do)
		w.sleep(transit)
		switch {
		case !waiting:
			return
		case n.alive.Err() != nil:
			r.answers, r.unseen = nil, r.answeredElsewhere
			w.note(c.name, "loses the answer in a crash")
		case dropReply:
			r.unseen = true
			w.note(c.name, "never gets the reply")
		default:
			heard = r.answers
		}
		waiting = false
	})
	w.waitUntil(func() bool { return !waiting })
	return heard
}

// serve is the gateway's side of a request.
func (w *world) serve(ctx context.Context, n *node, r *request, do exchange) {
	limited, cancel := context.WithTimeout(ctx, forEver)
	defer cancel()
	var answers []gateway.Answer
	var err error
	w.unlocked(func() { answers, err = do(limited, n.gateway) })
	r.returned = time.Now()
	w.checkReturn(r, err)
	switch {
	case ctx.Err() != nil:
	case err != nil:
		w.tell(n.String(), fmt.Sprintf("tells %s: %v", r.caller.name, err))
	default:
		r.answers = answers
		for i, answer := range answers {
			w.tell(n.String(), fmt.Sprintf("tells %s of %s: %s", r.caller.name, r.jobs[i].id, w.describe(answer)))
			w.checkAnswer(r, r.jobs[i], answer)
			w.countVerdict(r, answer)
		}
	}
}

func (w *world) describe(a gateway.Answer) string {
	text := fmt.Sprintf("%s is %s %s %s", w.nameOf(a.ID), a.Status, a.SideEffect, a.Code)
	if a.Twin != "" {
		text += ", twin " + w.nameOf(a.Twin)
	}
	return text
}

// nameOf names a call after the try that made it, since its own id differs from one replay to the next.
func (w *world) nameOf(call string) string {
	if made := w.madeBy[call]; made != nil {
		return made.id
	}
	return "no call"
}

var callID = regexp.MustCompile(`\bc_\w+`)

func (t *try) String() string {
	parts := []string{t.id, t.Tool, t.Arguments}
	if t.Key != "" {
		parts = append(parts, "key="+t.Key)
	}
	if t.Run != "" {
		parts = append(parts, "run="+t.Run)
	}
	if t.RepeatOf != "" {
		parts = append(parts, "repeat_of="+t.RepeatOf)
	}
	if t.Wait != nil {
		parts = append(parts, "wait="+t.Wait.String())
	}
	return callID.ReplaceAllStringFunc(strings.Join(parts, " "), t.job.caller.w.nameOf)
}
