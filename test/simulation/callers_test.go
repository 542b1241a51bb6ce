package simulation

import (
	"context"
	"slices"
	"time"

	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/auth"
)

// caller is an agent in one conversation. It does one job at a time, or two in a batch, and follows every verdict.
type caller struct {
	w    *world
	dice dice
	name string
	who  *auth.Principal
	run  string
	// folder is set for an editor, whose run is its stdio process.
	folder  string
	overMCP bool
	// namesProcess is false for a program that calls function tools without an SDK.
	namesProcess bool
}

// chooseCallers gives some of them the same user, and some the same run's name.
func chooseCallers(w *world, d dice) []*caller {
	all := []*caller{
		{name: "ann-1", who: support.For("ann"), run: "chat"},
		{name: "ann-2", who: support.For("ann"), run: "task"},
		{name: "ann-3", who: support.For("ann")},
		{name: "bob-1", who: support.For("bob"), run: "chat"},
		{name: "bob-2", who: support.For("bob")},
		{name: "billing", who: billing.For("ann"), run: "chat"},
		{name: "userless", who: support, run: "chat"},
		{name: "editor", who: support, run: gateway.ProcessRun + "1", folder: "/project", overMCP: true},
		{name: "anon-rest", who: support},
		{name: "anon-mcp", who: support, overMCP: true},
	}
	d.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	for _, c := range all {
		c.w, c.dice = w, w.dice(c.name)
		c.namesProcess = w.dice(c.name + "'s program").chance(70)
	}
	return all[:2+d.IntN(3)]
}

func (c *caller) work() {
	for range 2 + c.dice.IntN(3) {
		c.w.sleep(c.dice.upTo(2 * time.Second))
		jobs := []*job{c.newJob()}
		if c.folder == "" && c.dice.chance(20) {
			jobs = append(jobs, c.newJob())
		}
		if slices.ContainsFunc(jobs, func(j *job) bool { return j.tool.function }) { // no batch can hold it
			for _, j := range jobs[1:] {
				c.finish([]*job{j}, true)
			}
			jobs = jobs[:1]
		}
		c.finish(jobs, true)
		if c.dice.chance(20) {
			c.snoop()
		}
	}
}

// finish sends jobs until they are done.
func (c *caller) finish(jobs []*job, mayTurnAside bool) {
	for {
		n := c.w.runningNode(c.dice)
		if n == nil {
			return
		}
		for i, answer := range c.ask(n, jobs) {
			jobs[i].follow(answer)
		}
		jobs = slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool { return j.done })
		if len(jobs) == 0 {
			return
		}
		c.w.checkProgress(jobs[0])
		c.pause(jobs[0])
		if mayTurnAside && c.dice.chance(8) {
			mayTurnAside = false
			c.w.note(c.name, "does another job first")
			c.finish([]*job{c.newJob()}, false)
		}
		if c.run != "" && c.dice.chance(12) {
			c.run += "'"
			c.w.note(c.name, "moves to a new run")
		}
		for _, j := range jobs {
			j.vary()
		}
	}
}

func (c *caller) pause(j *job) {
	switch {
	case j.requests > 5:
		c.w.sleep(time.Second + c.dice.upTo(time.Second))
	case c.dice.chance(4):
		c.w.sleep(repeatWindow + c.dice.upTo(4*time.Second))
	case c.dice.chance(20): // at once, while the gateway may still be dealing with its last request
		c.w.sleep(50*time.Microsecond + c.dice.upTo(time.Millisecond)/100)
	default:
		c.w.sleep(c.dice.upTo(2 * time.Second))
	}
}

// ask sends one request about some jobs, and returns an answer for each, or nil.
func (c *caller) ask(n *node, jobs []*job) []gateway.Answer {
	r := &request{jobs: jobs}
	for _, j := range jobs {
		j.requests++
	}
	if len(jobs) == 1 && jobs[0].toFetch != "" && c.dice.chance(50) {
		return c.fetch(n, r)
	}
	var wait *time.Duration
	if c.dice.chance(20) {
		wait = new(c.dice.upTo(timeout))
	}
	var calls []gateway.Request
	for _, j := range jobs {
		t := j.newTry(r, wait)
		r.tries, calls = append(r.tries, t), append(calls, t.Request)
		c.w.tell(c.name, "sends "+t.String()+" to "+n.String())
	}
	if jobs[0].tool.function {
		return c.invoke(n, r)
	}
	if len(calls) == 1 {
		return c.call(n, r, calls[0])
	}
	c.w.note(c.name, "sends a batch", "of those")
	batch := gateway.Batch{Calls: calls, Run: c.run, Wait: wait}
	return c.send(n, r, func(ctx context.Context, g *gateway.Gateway) ([]gateway.Answer, error) {
		answer, err := g.Batch(ctx, c.who, batch)
		return answer.Calls, err
	})
}

func (c *caller) call(n *node, r *request, call gateway.Request) []gateway.Answer {
	return c.send(n, r, func(ctx context.Context, g *gateway.Gateway) ([]gateway.Answer, error) {
		if c.folder != "" { // the stdio bridge goes on waiting after its editor has left
			bridge, cancel := context.WithTimeout(n.alive, forEver)
			defer cancel()
			call.Listening, ctx = ctx, bridge
		}
		answer, err := g.Call(ctx, c.who, call)
		return []gateway.Answer{answer}, err
	})
}

func (c *caller) fetch(n *node, r *request) []gateway.Answer {
	id, wait := r.jobs[0].toFetch, c.dice.upTo(timeout)
	c.w.note(c.name, "fetches", c.w.nameOf(id))
	return c.send(n, r, func(ctx context.Context, g *gateway.Gateway) ([]gateway.Answer, error) {
		answer, err := g.GetCall(ctx, c.who, gateway.Lookup{ID: id, Run: c.run, Wait: wait})
		return []gateway.Answer{answer}, err
	})
}

// snoop asks for a call that another user made.
func (c *caller) snoop() {
	w := c.w
	other := pick(c.dice, w.jobs...)
	n := w.runningNode(c.dice)
	if n == nil || c.sameUser(other.caller) || len(other.effects) == 0 {
		return
	}
	id := other.effects[0].call
	w.note(c.name, "looks up another user's call", w.nameOf(id))
	var err error
	w.unlocked(func() { _, err = n.gateway.GetCall(n.alive, c.who, gateway.Lookup{ID: id}) })
	if err == nil {
		w.fail("crossed users: %s was shown %s", c.name, w.nameOf(id))
	}
}

func (c *caller) sameUser(other *caller) bool {
	return c.who.Name == other.who.Name && c.who.User == other.who.User
}
