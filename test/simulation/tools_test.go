package simulation

import (
	"slices"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/tools"
)

// The tools' times are short, since the gateway's background work costs something for each second that passes.
const (
	timeout      = 2 * time.Second
	grace        = 8 * time.Second // longer than any stall: see node.hold
	repeatWindow = 10 * time.Second
	approvalTTL  = 6 * time.Second
)

// kind is one way to set a tool up.
type kind struct {
	name     string
	effect   errors.Effect
	identity []string
	// fallback names a second tool, which does the same job and is set up alike.
	fallback                                        string
	approval, verify, noWindow, allowTwin, function bool
}

var byOrder = []string{"order"}

var kinds = []kind{
	{name: "look", effect: errors.Read},
	{name: "rename", effect: errors.Idempotent},
	{name: "charge", effect: errors.Keyed},
	{name: "subscribe", effect: errors.Keyed, identity: byOrder},
	{name: "refund", effect: errors.Write},
	{name: "ship", effect: errors.Write, identity: byOrder},
	{name: "book", effect: errors.Write, verify: true},
	{name: "email", effect: errors.Write, fallback: "email_b"},
	{name: "pay", effect: errors.Write, identity: byOrder, fallback: "pay_b"},
	{name: "wire", effect: errors.Write, approval: true},
	{name: "deploy", effect: errors.Write, identity: byOrder, approval: true},
	{name: "click", effect: errors.Write, noWindow: true},
	{name: "log", effect: errors.Write, allowTwin: true},
	{name: "notify", effect: errors.Write, function: true},
	{name: "debit", effect: errors.Keyed, function: true},
	{name: "transfer", effect: errors.Write, identity: byOrder, approval: true, function: true},
}

// checkTool is the read that says whether a call was applied.
const checkTool = "was_applied"

// tool is a kind as it is now configured. A reload can change its name and its identity.
type tool struct {
	kind
	calledAs, was string
}

// chooseTools picks few, so that the callers get in each other's way.
func chooseTools(d dice) (chosen []*tool) {
	for _, i := range d.Perm(len(kinds))[:2+d.IntN(2)] {
		chosen = append(chosen, &tool{kind: kinds[i], calledAs: kinds[i].name})
	}
	return chosen
}

// definitions returns the configuration of the world's tools, by name.
func (w *world) definitions() map[string]tools.Definition {
	all := map[string]tools.Definition{checkTool: kind{effect: errors.Read}.definition(checkTool)}
	for _, t := range w.tools {
		def := t.definition(t.name)
		def.Was = t.was
		if t.fallback != "" {
			all[t.fallback] = t.definition(t.fallback)
			def.Fallback = []tools.Target{{Tool: t.fallback}}
		}
		all[t.calledAs] = def
	}
	return all
}

func (k kind) definition(path string) tools.Definition {
	def := tools.Definition{
		Effect: k.effect, Identity: slices.Clone(k.identity), HTTP: &tools.HTTP{URL: "http://upstream.invalid/" + path},
		ApprovalTTL: tools.Duration(approvalTTL),
		Timeout:     tools.Duration(timeout), Breaker: tools.Breaker{OpenFor: tools.Duration(time.Second)},
	}
	if k.effect != errors.Write {
		def.Retry.Retries = new(0) // the jitter of a backoff has no seed
	}
	if k.effect == errors.Keyed {
		def.HTTP.KeyHeader = "Idempotency-Key"
	}
	if k.effect.Guarded() {
		def.Grace = tools.Duration(grace)
	}
	if k.function {
		def.HTTP, def.Function = nil, &tools.Function{}
	}
	if k.approval {
		def.Approval = "true"
	}
	if k.verify {
		def.Verify = &tools.Verify{Tool: checkTool, Arguments: `{"call": call_id}`, Applied: "result.applied"}
	}
	switch {
	case k.allowTwin:
		def.Twins = "allow"
	case k.noWindow:
		def.RepeatWindow = tools.Instant
	case k.effect.Guarded() && k.identity == nil:
		def.RepeatWindow = tools.Duration(repeatWindow)
	}
	return def
}
