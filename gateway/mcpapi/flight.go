package mcpapi

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/tools"
)

const (
	// ownState opens the requestState that stands for a parked flight.
	ownState = "toolgate:"
	// parkingTime is how long a modern client has to come back with its answer.
	parkingTime = 15 * time.Minute
	// maxRounds bounds how often a legacy client's request is continued for it.
	maxRounds = 10
)

// flight is a request on its way to an upstream. It may outlast the HTTP request that began it,
// since a modern client is asked a question by ending one request and awaiting another.
type flight struct {
	cancel    context.CancelFunc
	abandoned <-chan struct{}
	progress  chan tools.Progress
	questions chan *question
	landed    chan *mcpwire.Message
}

type question struct {
	mcpwire.Question
	flight *flight
	answer chan *mcpwire.Message
}

// leg sends a request once, with that input. If the upstream wants more, it also returns what.
type leg func(ctx context.Context, x *exchange, f *flight, input mcpwire.Input) (*mcpwire.Message, *mcpwire.InputRequired)

// fly starts the request, or takes up the flight that it continues, and follows it.
func (h *Handler) fly(ctx context.Context, x *exchange, send leg) *mcpwire.Message {
	if x.State != nil && strings.HasPrefix(*x.State, ownState) {
		return h.resume(ctx, x)
	}
	f := &flight{questions: make(chan *question), landed: make(chan *mcpwire.Message, 1)}
	if x.Meta.ProgressToken != nil {
		f.progress = make(chan tools.Progress, 256)
	}
	own, cancel := context.WithCancel(context.WithoutCancel(ctx))
	f.cancel, f.abandoned = cancel, own.Done()
	go func() {
		defer cancel()
		f.landed <- f.run(own, x, send)
	}()
	return h.follow(ctx, x, f)
}

// run answers a modern upstream's input_required for a legacy client, which doesn't know that result.
func (f *flight) run(ctx context.Context, x *exchange, send leg) *mcpwire.Message {
	input := x.Input
	for round := 1; ; round++ {
		response, wanted := send(ctx, x, f, input)
		if wanted == nil || x.modern || round == maxRounds {
			return response
		}
		answers := mcpwire.Object{}
		for name, q := range wanted.Requests {
			if !x.Capabilities.Answers(q.Method) {
				return response
			}
			var err error
			if answers[name], err = f.ask(ctx, q.Method, q.Params); err != nil {
				return response
			}
		}
		input = mcpwire.Input{Responses: mcpwire.Encode(answers), State: wanted.State}
	}
}

// ask is a tools.Ask.
func (f *flight) ask(ctx context.Context, method string, params jsontext.Value) (jsontext.Value, error) {
	q := &question{mcpwire.Question{Method: method, Params: params}, f, make(chan *mcpwire.Message, 1)}
	for questions := f.questions; ; questions = nil {
		select {
		case questions <- q:
		case response := <-q.answer:
			return response.Result, response.Fault()
		case <-f.abandoned:
			return nil, errors.New("the client has gone")
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// onProgress drops what a slow client has no room for.
func (f *flight) onProgress(p tools.Progress) {
	select {
	case f.progress <- p:
	default:
	}
}

// follow writes what happens to a flight, until it lands, parks or is abandoned.
func (h *Handler) follow(ctx context.Context, x *exchange, f *flight) *mcpwire.Message {
	quiet := time.NewTicker(keepAlive)
	defer quiet.Stop()
	for {
		select {
		case response := <-f.landed:
			for len(f.progress) > 0 {
				x.notify(<-f.progress)
			}
			response.ID = x.ID
			return response
		case p := <-f.progress:
			x.notify(p)
		case q := <-f.questions:
			id := ownState + rand.Text()
			if x.modern {
				return h.park(x, q, id)
			}
			if h.questions.put(x.key(id), q.answer) {
				defer h.questions.take(x.key(id))
			}
			x.out.send(&mcpwire.Message{ID: mcpwire.Encode(id), Method: q.Method, Params: q.Params})
		case <-quiet.C:
			x.out.comment()
		case <-ctx.Done():
			f.cancel()
			return nil
		}
	}
}

func (x *exchange) notify(p tools.Progress) {
	if x.Meta.ProgressToken != nil {
		progress := mcpwire.Progress{Token: x.Meta.ProgressToken, Progress: p.Done, Total: p.Total, Message: p.Message}
		x.out.send(&mcpwire.Message{Method: "notifications/progress", Params: mcpwire.Encode(progress)})
	}
}

const questionName = "question"

// park puts a legacy upstream's question to a modern client. The call goes on running meanwhile.
func (h *Handler) park(x *exchange, q *question, id string) *mcpwire.Message {
	key := x.key(id)
	h.parked.put(key, q)
	time.AfterFunc(parkingTime, func() {
		if q, forgotten := h.parked.take(key); forgotten {
			q.flight.cancel()
		}
	})
	asking := mcpwire.InputRequired{ResultType: "input_required", Requests: map[string]mcpwire.Question{questionName: q.Question}, State: &id}
	return &mcpwire.Message{ID: x.ID, Result: mcpwire.Encode(asking)}
}

func (h *Handler) resume(ctx context.Context, x *exchange) *mcpwire.Message {
	q, ok := h.parked.take(x.key(*x.State))
	if !ok {
		const cause = "its question has expired or was answered already"
		if x.Method != "tools/call" {
			return x.fail(jsonrpc.CodeInvalidParams, cause)
		}
		lost := errors.Report{Tool: x.Name, Status: errors.Failed, SideEffect: errors.Possible, Next: errors.Replan, Code: errors.ToolError, Cause: cause}
		return x.respond(mcpwire.Failed(lost.Message()))
	}
	if result := mcpwire.Decode[mcpwire.Object](x.Responses)[questionName]; result != nil {
		q.answer <- &mcpwire.Message{Result: result}
	} else {
		q.answer <- mcpwire.Fail(nil, jsonrpc.CodeInternalError, "the client gave no answer")
	}
	return h.follow(ctx, x, q.flight)
}
