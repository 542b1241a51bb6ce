package gateway

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/jobs"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/tools"
)

// checking is what a verify check, or the poll of a job, adds to its request. It is zero in any other.
type checking struct {
	// agent and secrets are those of the call that it is about.
	agent   string
	secrets *redact.Secrets
	// ofJob means that a reply which tells of a failure is the report that was asked for, and no failure of this call.
	ofJob bool
	// unmasked gets a verify check's result with its sensitive values.
	// A rule that looked for one in the recorded result would find a mask, and take the call for absent.
	unmasked *atomic.Pointer[string]
}

func (c *checking) isCheck() bool { return c.agent != "" }

// readForCheck is the verifier's way to call a read. The read has the user of the call that it is about.
func (g *Gateway) readForCheck(ctx context.Context, q jobs.Question) (string, jsontext.Value, error) {
	who := *auth.Self
	who.User, who.Credentials = q.About.User, q.Credentials
	checking := checking{agent: q.About.Agent, secrets: q.Secrets, ofJob: q.OfJob, unmasked: new(atomic.Pointer[string])}
	a := prepareNew(g, &who, &Request{Tool: q.Tool, Arguments: string(q.Arguments), checking: checking})
	if a.tool != nil && a.tool.Effect != errors.Read {
		return "", nil, fmt.Errorf("%s is not a read", a.tool.Name)
	}
	reply := g.deliveries.NewReply(ctx, nil)
	defer reply.Close()
	a.caller = reply.Add(nil)
	read, err := a.runCall(ctx)
	if err == nil {
		read, err = g.records.Whole(ctx, read)
	}
	if err != nil {
		return "", nil, err
	}
	answer := wholeAnswer(read)
	if unmasked := checking.unmasked.Load(); unmasked != nil {
		answer.Result = *unmasked
	}
	if read.Code == errors.NotFound {
		return read.ID, jsontext.Value(answer.Result), jobs.FoundNothing(answer.Message)
	}
	if read.State != idempotency.Succeeded {
		return read.ID, nil, errors.New(answer.Message)
	}
	return read.ID, jsontext.Value(answer.Result), nil
}

// judge classifies the reply to a check. The outcome is free of all the call's secrets, and shared are the gateway's.
func (c *checking) judge(
	out idempotency.Outcome, tool *tools.Tool, reply tools.Reply, all, shared *redact.Secrets,
) idempotency.Outcome {
	reply.Final = reply.Final || c.ofJob
	if !c.ofJob && all != shared {
		unmasked := classifyCheck(out, tool, reply, shared)
		c.unmasked.Store(new(plainResult(unmasked.Result.Text, unmasked.IsMCPResult)))
	}
	return classifyCheck(out, tool, reply, all)
}

func classifyCheck(out idempotency.Outcome, tool *tools.Tool, reply tools.Reply, secrets *redact.Secrets) idempotency.Outcome {
	out = classifyReply(out, tool, reply, secrets)
	notFound := out.Failure != nil && out.Failure.Code == errors.NotFound
	// Some upstreams say "not found" to whoever may not look, and a tool's own rule may call anything a success.
	wasTurnedAway := reply.Status == http.StatusUnauthorized || reply.Status == http.StatusForbidden
	switch {
	case wasTurnedAway && (out.Failure == nil || notFound):
		cause := fmt.Sprintf("its upstream answered HTTP %d, which proves nothing", reply.Status)
		out.Failure, out.Result = errors.Fail(errors.Forbidden, errors.Rejected, cause), ledger.Payload{}
	case notFound && out.Result.Text == "": // the check's rule may read the body of a 404
		out.Result = ledger.NewPayload(secrets.ScrubString(reply.JSON()))
	}
	return out
}
