package simulation

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/sleep"
	"github.com/toolgate/toolgate/tools"
)

// effect is one time that the upstream did a job.
type effect struct {
	call        string
	try         *try
	tool        string
	claimed     claims
	at, replied time.Time
	// These are of the tool as it was then configured.
	byFallback, hadIdentity bool
}

// behaviour is what the upstream does with one request.
type behaviour struct {
	name    string
	applies bool
	takes   time.Duration    // at most
	reply   *errors.Response // nil breaks the connection
}

var (
	success = &errors.Response{Status: 200}
	prompt  = behaviour{"answers", true, time.Second, success}

	unreachable = behaviour{name: "can't be reached"}
	behaviours  = []behaviour{
		unreachable,
		{"answers slowly", true, 3 * timeout, success},
		{"answers slowly", true, 3 * timeout, success},
		{"never answers", true, time.Hour, nil},
		{"drops its reply", true, time.Second, nil},
		{"drops the request", false, time.Second, nil},
		{"fails after acting", true, time.Second, &errors.Response{Status: 500}},
		{"is overloaded", false, time.Second, &errors.Response{Status: 429}},
		{"declines", false, time.Second, &errors.Response{Reported: true, Body: []byte("The card was declined.")}},
		{"reports a timeout", true, time.Second, &errors.Response{Reported: true, Body: []byte("The request timed out.")}},
	}
)

// endpoint is the executor of one tool, on one node.
type endpoint struct {
	node *node
	name string
	def  tools.Definition
}

func (e *endpoint) Prepare(arguments jsontext.Value) (tools.Request, error) {
	return upstreamRequest{e, string(arguments)}, nil
}

type upstreamRequest struct {
	*endpoint
	body string
}

func (r upstreamRequest) String() string { return r.body }

func (r upstreamRequest) Send(ctx context.Context, attempt tools.Attempt) (tools.Reply, error) {
	n, w := r.node, r.node.w
	w.mu.Lock()
	defer w.mu.Unlock()
	if r.name == checkTool {
		return r.answerCheck()
	}
	sender := w.madeBy[attempt.Call]
	does := sender.job.nextBehaviour(r.name)
	w.step()
	n.hold(time.Millisecond)
	if n.alive.Err() != nil || does == unreachable {
		return tools.Reply{}, errors.New("connection refused")
	}
	if err := attempt.Monitor.Sending(); err != nil {
		return tools.Reply{}, err
	}
	w.tell("upstream", fmt.Sprintf("gets %s on %s, and %s", sender.id, r.name, does.name))
	applied := new(effect)
	if does.applies {
		applied = r.apply(attempt, sender)
	}
	w.step()

	takes, waited := sender.job.luck.upTo(does.takes), false
	w.unlocked(func() { waited = sleep.For(ctx, takes) })
	n.hold(time.Millisecond)
	applied.replied = time.Now()
	if !waited || does.reply == nil {
		return tools.Reply{}, io.ErrUnexpectedEOF
	}
	reply := tools.Reply{Response: *does.reply}
	if does.reply == success {
		reply.Body = fmt.Appendf(nil, `{"receipt":%q}`, attempt.Call)
	}
	return reply, nil
}

// nextBehaviour is kind to a job after its first few requests, so that it can end.
func (j *job) nextBehaviour(endpoint string) behaviour {
	j.sends++
	switch {
	case j.sends > 3:
	case j.tool.fallback != "" && endpoint != j.tool.fallback && j.luck.chance(40):
		return unreachable
	case j.luck.chance(45):
		return pick(j.luck, behaviours...)
	}
	return prompt
}

func (r upstreamRequest) apply(attempt tools.Attempt, sender *try) *effect {
	w, j := r.node.w, sender.job
	if r.def.Effect == errors.Keyed && w.wasApplied(attempt.Call) {
		w.note("upstream", "knows the key", "of", sender.id)
		return new(effect)
	}
	applied := &effect{
		call: attempt.Call, try: sender, tool: r.name, claimed: w.claimedAt[attempt.Call], at: time.Now(),
		byFallback: r.name == j.tool.fallback, hadIdentity: r.def.Identity != nil,
	}
	j.effects = append(j.effects, applied)
	w.note("upstream", "applies "+j.tool.name, "for", sender.id)
	if applied.byFallback && sender.Tool != r.name {
		w.counts["serves a fallback"]++
	}
	w.checkSender(attempt, sender)
	return applied
}

func (r upstreamRequest) answerCheck() (tools.Reply, error) {
	var asked struct {
		Call string `json:"call"`
	}
	err := json.Unmarshal([]byte(r.body), &asked)
	w := r.node.w
	w.note("upstream", "answers a check", "of", w.nameOf(asked.Call))
	body := fmt.Appendf(nil, `{"applied":%t}`, w.wasApplied(asked.Call))
	return tools.Reply{Response: errors.Response{Status: 200, Body: body}}, err
}

func (w *world) wasApplied(call string) bool { return w.effectOf(call) != nil }

func (w *world) effectOf(call string) *effect {
	effects := w.madeBy[call].job.effects
	i := slices.IndexFunc(effects, func(e *effect) bool { return e.call == call })
	if i < 0 {
		return nil
	}
	return effects[i]
}
