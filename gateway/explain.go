package gateway

import (
	"time"

	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/tools"
)

// Explanation is how a call would end if the upstream gave one reply.
type Explanation struct {
	Answer
	// Rule names the signal, or the tool's own rule, that decided. It is empty for a plain success.
	Rule string
	// Retried means that the gateway would try again by itself before it gave this answer.
	Retried bool
}

// Explain puts a reply through the steps that follow a real attempt. It sends and records nothing.
func Explain(tool *tools.Tool, reply tools.Reply, secrets *redact.Secrets) Explanation {
	call := &idempotency.Call{ID: "c_example", Tool: tool.Name}
	call.Claim(idempotency.Claim{Effect: tool.Effect, KeyTTL: time.Duration(tool.KeyTTL)}, time.Now())
	out := classifyReply(idempotency.Outcome{Attempts: 1, Sent: true}, tool, reply, secrets)
	if out.Failure == nil {
		checkOutput(tool, &out)
	}
	explanation := Explanation{
		Answer: wholeAnswer(endedWith(call, out)), Retried: *tool.Retry.Retries > 0 && retriable(tool, out.Failure),
	}
	_, explanation.Rule = tool.RuleFor(reply)
	if out.Failure != nil {
		explanation.Rule = out.Failure.Rule
	}
	return explanation
}
