package mcpapi

import (
	"context"
	"crypto/rand"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/tools"
)

const (
	// ownStatePrefix starts a requestState that names a suspended request.
	ownStatePrefix = "toolgate:"
	// suspendTimeout is how long a modern client has to come back with its answer.
	suspendTimeout = 15 * time.Minute
)

// pendingRequest is a request on its way to an upstream. It may outlast the HTTP request that began it,
// since a modern client is asked a question by ending one request and awaiting another.
type pendingRequest struct {
	cancel    context.CancelCauseFunc
	abandoned <-chan struct{}
	// notices holds the progress and log messages that the client has yet to be sent.
	notices   chan *mcpwire.Message
	questions chan *question
	done      chan *mcpwire.Message
	// suspended is true while the client has been sent a question, and has no request open to take the answer.
	suspended atomic.Bool
}

type question struct {
	mcpwire.Question
	request *pendingRequest
	answer  chan *mcpwire.Message
}

// sendFunc sends a request once, with the client's answers to the upstream's earlier questions.
type sendFunc func(ctx context.Context, x *exchange, pending *pendingRequest, input mcpwire.Input) outcome

// outcome is the response to one send. If wanted is set, the upstream asks for input that a legacy client
// must be asked for separately, and the response is what that client gets if it gives none.
type outcome struct {
	response *mcpwire.Message
	wanted   *mcpwire.InputRequired
}

// startOrResume sends the request, or resumes the suspended one that it continues, and returns the response.
func (h *Handler) startOrResume(ctx context.Context, x *exchange, send sendFunc) *mcpwire.Message {
	if x.State != nil && strings.HasPrefix(*x.State, ownStatePrefix) {
		return h.resume(ctx, x)
	}
	pending := &pendingRequest{questions: make(chan *question), done: make(chan *mcpwire.Message, 1)}
	if x.Meta.ProgressToken != nil || x.upstream != nil {
		pending.notices = make(chan *mcpwire.Message, maxQueued)
	}
	own, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	pending.cancel, pending.abandoned = cancel, own.Done()
	h.workers.Go(func() {
		defer cancel(nil)
		run := func(*mcpwire.Message) *mcpwire.Message { return pending.run(own, x, send) }
		pending.done <- mcpwire.Guard(x.Message, run)
	})
	return h.relayEvents(ctx, x, pending)
}

// run sends the request. A legacy client doesn't know input_required, so run asks it each question and sends again.
func (pending *pendingRequest) run(ctx context.Context, x *exchange, send sendFunc) *mcpwire.Message {
	input := x.Input
	for round := 1; ; round++ {
		sent := send(ctx, x, pending, input)
		response, wanted := sent.response, sent.wanted
		if wanted == nil || round == mcpwire.MaxRounds {
			return response
		}
		answers := mcpwire.Object{}
		for name, q := range wanted.Requests {
			if !x.Capabilities.Answers(q.Method) {
				return response
			}
			var err error
			if answers[name], err = pending.ask(ctx, q.Method, q.WithElicitationID()); err != nil {
				return response
			}
		}
		input = mcpwire.Input{Responses: mcpwire.Encode(answers), State: wanted.State}
	}
}

var errClientGone = errors.New("the client has gone")

// ask puts an upstream's question to the client, and waits for the answer. A notification gets none.
func (pending *pendingRequest) ask(ctx context.Context, method string, params jsontext.Value) (jsontext.Value, error) {
	if strings.HasPrefix(method, "notifications/") {
		offer(pending.notices, &mcpwire.Message{Method: method, Params: params})
		return nil, nil
	}
	q := &question{mcpwire.Question{Method: method, Params: params}, pending, make(chan *mcpwire.Message, 1)}
	for questions := pending.questions; ; questions = nil { // A nil channel keeps it from being asked twice.
		select {
		case questions <- q:
		case response := <-q.answer:
			return response.Result, response.Fault()
		case <-pending.abandoned:
			return nil, errClientGone
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// onProgress drops what a slow client has no room for.
func (pending *pendingRequest) onProgress(progress tools.Progress) {
	params := mcpwire.Progress{Progress: progress.Done, Total: progress.Total, Message: progress.Message}
	offer(pending.notices, &mcpwire.Message{Method: progressMethod, Params: mcpwire.Encode(params)})
}

// relayEvents sends the client a request's progress and questions, until it ends, is suspended or is cancelled.
func (h *Handler) relayEvents(ctx context.Context, x *exchange, pending *pendingRequest) *mcpwire.Message {
	quiet := time.NewTicker(keepAlive)
	defer quiet.Stop()
	for {
		select {
		case response := <-pending.done:
			for len(pending.notices) > 0 {
				h.notify(x, <-pending.notices)
			}
			response.ID = x.ID
			return response
		case notice := <-pending.notices:
			h.notify(x, notice)
		case q := <-pending.questions:
			id := ownStatePrefix + rand.Text()
			if x.modern {
				return h.suspend(x, q, id)
			}
			if h.questions.put(x.key(id), q.answer) {
				defer h.questions.take(x.key(id))
			}
			x.out.send(&mcpwire.Message{ID: mcpwire.Encode(id), Method: q.Method, Params: q.Params})
		case <-quiet.C:
			x.out.comment()
		case <-ctx.Done():
			pending.cancel(context.Cause(ctx))
			return nil
		}
	}
}

const progressMethod = "notifications/progress"

// notify sends a notice, if the request that is open now has asked for its kind.
func (h *Handler) notify(x *exchange, notice *mcpwire.Message) {
	wanted := !x.modern
	switch notice.Method {
	case progressMethod:
		progress := mcpwire.Decode[mcpwire.Progress](notice.Params)
		progress.Token = x.Meta.ProgressToken
		notice.Params, wanted = mcpwire.Encode(progress), progress.Token != nil
	case mcpwire.LogMessage:
		wanted = x.upstream != nil && x.wantsLog(x.logLevel, notice.Params) && h.mayUseWholeServer(x.client)
	}
	if wanted {
		x.out.send(notice)
	}
}

const questionName = "question"

// suspend puts a legacy upstream's question to a modern client. The call goes on running meanwhile.
func (h *Handler) suspend(x *exchange, q *question, id string) *mcpwire.Message {
	key := x.suspendedKey(id)
	q.request.suspended.Store(true)
	h.suspended.put(key, q)
	time.AfterFunc(suspendTimeout, func() {
		if q, forgotten := h.suspended.take(key); forgotten {
			q.request.cancel(nil)
		}
	})
	requests := map[string]mcpwire.Question{questionName: q.Question}
	asking := mcpwire.InputRequired{ResultType: "input_required", Requests: requests, State: &id}
	return &mcpwire.Message{ID: x.ID, Result: mcpwire.Encode(asking)}
}

// suspendedKey has the user too, since whoever resumes a call gets its result.
func (x *exchange) suspendedKey(id string) tableKey { return x.key(strconv.Quote(x.who.User) + id) }

func (h *Handler) resume(ctx context.Context, x *exchange) *mcpwire.Message {
	q, ok := h.suspended.take(x.suspendedKey(*x.State))
	if !ok {
		const cause = "its question has expired or was answered already"
		if x.Method != "tools/call" {
			return x.fail(jsonrpc.CodeInvalidParams, cause)
		}
		lost := errors.Report{
			Tool: x.Name, Status: errors.Failed, SideEffect: errors.Possible,
			Next: errors.Replan, Code: errors.ToolError, Cause: cause,
		}
		return x.respond(mcpwire.Failed(lost.Message()))
	}
	q.request.suspended.Store(false)
	if result := mcpwire.Decode[mcpwire.Object](x.Responses)[questionName]; result != nil {
		q.answer <- &mcpwire.Message{Result: result}
	} else {
		q.answer <- mcpwire.Fail(nil, jsonrpc.CodeInternalError, "the client gave no answer")
	}
	return h.relayEvents(ctx, x, q.request)
}
