package simulation

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/tools"
)

// invocation is a caller's side of one try at a function tool. It does no more than an SDK has to.
type invocation struct {
	*try
	w    *world
	dice dice
	// listening is done once the function's own caller has left. The function goes on.
	listening context.Context
	at        *node
}

var errDied = errors.New("its program died")

func (c *caller) invoke(n *node, r *request) []gateway.Answer {
	return c.send(n, r, func(ctx context.Context, _ *gateway.Gateway) ([]gateway.Answer, error) {
		c.w.mu.Lock()
		defer c.w.mu.Unlock()
		v := &invocation{try: r.tries[0], w: c.w, dice: c.w.dice(r.tries[0].id), listening: ctx, at: n}
		answer, err := v.begin()
		if err == nil && answer.Next == errors.Run {
			answer, err = v.run(answer)
		}
		r.node, r.answeredElsewhere = v.at, v.at != n && ctx.Err() == nil
		return []gateway.Answer{answer}, err
	})
}

func (v *invocation) begin() (gateway.Answer, error) {
	who := v.job.caller.who
	begin := gateway.Begin{Request: v.Request, Lease: v.id, Definition: pick(v.dice, "", "{}")}
	begin.Process = v.job.caller.process()
	send := func(n *node) (gateway.Answer, error) { return n.functions.Begin(v.listening, who, begin) }
	answer, err := v.ask(send)
	if err != nil && v.listening.Err() == nil || answer.Next == errors.Run && v.dice.chance(15) {
		v.w.note(v.id, "begins again under its lease")
		v.turnToAnyNode()
		return v.ask(send)
	}
	return answer, err
}

// process is the name that an SDK would send. It changes whenever the caller has left a request, or its program has died.
func (c *caller) process() string {
	if !c.namesProcess {
		return ""
	}
	left := 0
	for _, r := range c.w.requests {
		if r.caller == c && (!r.hungUp.IsZero() || r.leftFunction && !r.returned.IsZero()) {
			left++
		}
	}
	return fmt.Sprint(c.name, "-", left)
}

// ask sends a request to a node, which gives no answer if it crashes meanwhile.
func (v *invocation) ask(send func(*node) (gateway.Answer, error)) (answer gateway.Answer, err error) {
	n := v.at
	if v.w.nodes[n.place] != n {
		return answer, errNoStore
	}
	v.w.unlocked(func() { answer, err = send(n) })
	if n.alive.Err() != nil {
		return gateway.Answer{}, errNoStore
	}
	return answer, err
}

func (v *invocation) turnToAnyNode() {
	isDown := func(n *node) bool { return n == nil || n.alive.Err() != nil }
	if up := slices.DeleteFunc(slices.Clone(v.w.nodes), isDown); len(up) > 0 {
		v.at = pick(v.dice, up...)
	}
}

func (v *invocation) run(granted gateway.Answer) (gateway.Answer, error) {
	w, sender := v.w, v.w.madeBy[granted.ID]
	does := sender.job.nextBehaviour(v.Tool)
	w.tell(v.id, fmt.Sprintf("runs the function of %s, which %s", sender.id, does.name))
	applied := new(effect)
	if does.applies {
		program := upstreamRequest{endpoint: &endpoint{node: v.at, name: v.Tool, def: v.job.tool.definition("")}}
		caller := tools.Caller{Agent: granted.Agent, User: granted.User}
		applied = program.apply(tools.Attempt{Call: granted.ID, Caller: caller}, sender)
		applied.hadIdentity = v.hadIdentity && applied.hadIdentity
	}
	v.request.leftFunction = true
	if does.takes >= time.Hour {
		w.note(v.id, "dies in its function")
		return gateway.Answer{}, errDied
	}
	v.work(granted.ID, v.dice.upTo(max(does.takes, time.Second)))
	applied.replied = time.Now()
	answer, err := v.finish(granted, does)
	v.request.leftFunction = err != nil || v.listening.Err() != nil
	return answer, err
}

// work lets time pass, and as a rule extends the lease meanwhile.
func (v *invocation) work(id string, takes time.Duration) {
	extends := v.dice.chance(70)
	for ; extends && takes > timeout/3; takes -= timeout / 3 {
		v.w.sleep(timeout / 3)
		v.w.counts["extends a lease"]++
		_, _ = v.ask(func(n *node) (gateway.Answer, error) {
			return n.functions.Extend(n.alive, v.job.caller.who, id, v.id, v.listening.Err() != nil)
		})
	}
	v.w.sleep(takes)
}

func (v *invocation) finish(granted gateway.Answer, does behaviour) (answer gateway.Answer, err error) {
	finish := gateway.Finish{ID: granted.ID, Lease: v.id, Attempt: granted.Attempt}
	switch {
	case does == unreachable:
		finish.Error = &gateway.FunctionError{Message: "It could not connect.", NotApplied: true}
	case does.reply == nil:
		finish.Error = &gateway.FunctionError{Kind: gateway.ConnectionBroke}
	case does.reply == success:
		finish.Result = fmt.Sprintf(`{"receipt":%q}`, granted.ID)
	default:
		finish.Error = &gateway.FunctionError{Message: cmp.Or(string(does.reply.Body), "It failed."), Status: does.reply.Status}
	}
	for range 20 {
		granting := v.at
		v.turnToAnyNode()
		finish.CallerLeft = v.listening.Err() != nil
		answer, err = v.ask(func(n *node) (gateway.Answer, error) {
			return n.functions.Finish(v.listening, v.job.caller.who, finish)
		})
		if err == nil {
			v.w.counts["finishes a function"]++
			if v.at != granting {
				v.w.counts["finishes on another node, or after a restart"]++
			}
			break
		}
		v.w.sleep(500 * time.Millisecond)
	}
	return answer, err
}
