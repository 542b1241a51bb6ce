package mcpapi

import (
	"context"
	"net/http"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/internal/mcpwire"
)

const lastBatching = "2025-03-26"

// batchPlace is one message's place in a batch, whose responses are sent together.
type batchPlace struct {
	setReady func()
	allReady <-chan struct{}
}

// answerBatch answers the messages side by side, and returns the array of responses, or nil if there are none.
func (h *Handler) answerBatch(r *http.Request, c *client, messages []*mcpwire.Message) []byte {
	responses, allReady := make([]*mcpwire.Message, len(messages)), make(chan struct{})
	var unready, answering sync.WaitGroup
	unready.Add(len(messages))
	for i, m := range messages {
		place := &batchPlace{sync.OnceFunc(unready.Done), allReady}
		answer := func(m *mcpwire.Message) *mcpwire.Message { return h.answerInBatch(r, *c, m, place) }
		answering.Go(func() {
			defer place.setReady()
			responses[i] = mcpwire.Guard(m, answer)
		})
	}
	unready.Wait()
	if r.Context().Err() == nil { // otherwise each call waits on until it learns that its client has left
		close(allReady)
	}
	answering.Wait()
	return mcpwire.Array(responses)
}

func (h *Handler) answerInBatch(r *http.Request, c client, m *mcpwire.Message, place *batchPlace) *mcpwire.Message {
	if !m.IsRequest() {
		h.receive(&c, m)
		return nil
	}
	if m.Method == "ping" {
		return &mcpwire.Message{ID: m.ID, Result: jsontext.Value("{}")}
	}
	c.Capabilities = mcpwire.Capabilities{} // A batch has no stream to ask on.
	x := h.newExchange(r, &c, m, nil)
	if x == nil {
		return mcpwire.Fail(m.ID, jsonrpc.CodeInvalidRequest, "this request can't be part of a batch")
	}
	x.place = place
	return h.answer(r.Context(), x)
}

// awaitOthers keeps a call's answer from counting as delivered while the rest of its batch still runs.
func (p *batchPlace) awaitOthers(ctx context.Context, answer gateway.Answer) {
	if answer.Code == errors.InvalidArguments { // the call may yet be made again, under a new schema
		return
	}
	p.setReady()
	select {
	case <-p.allReady:
	case <-ctx.Done():
	}
}
