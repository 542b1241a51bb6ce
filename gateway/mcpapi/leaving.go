package mcpapi

import (
	"context"
	"net/http"
	"time"

	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/internal/mcpwire"
)

// crossingTime is how long after an answer the client may still say that it left without it.
const crossingTime = 3 * time.Second

// sentAnswer is an answer that is on its way to a client.
type sentAnswer struct {
	who  *auth.Principal
	call string
}

// ownsItsIDs reports whether a request's id names one client's request. Otherwise it may be any client's of the token.
func (c *client) ownsItsIDs() bool { return c.session != "" || c.caller.Client != "" }

// watchClient returns a context that is done once the client has left a call, or nil if it has no way to say so.
func (h *Handler) watchClient(ctx context.Context, x *exchange) (listening context.Context, done func()) {
	if !x.ownsItsIDs() {
		return nil, func() {}
	}
	listening, stop := context.WithCancel(ctx)
	key := x.key(string(x.ID))
	if !h.listeners.put(key, stop) {
		return listening, stop
	}
	return listening, func() {
		h.listeners.take(key)
		stop()
	}
}

// followAnswer keeps a call's id for a while, since its answer and the client's leaving may cross.
func (h *Handler) followAnswer(listening context.Context, x *exchange, answer *gateway.Answer) {
	call := answer.IfLost()
	if listening == nil || call == "" {
		return
	}
	key := x.key(string(x.ID))
	if h.answers.put(key, sentAnswer{x.who, call}) {
		time.AfterFunc(crossingTime, func() { h.answers.take(key) })
	}
	if listening.Err() != nil { // it may have left after the gateway last looked
		h.leave(key)
	}
}

// leave notes that a client will not read a call's answer. It reports whether that call is known here.
func (h *Handler) leave(key tableKey) bool {
	stop, running := h.listeners.take(key)
	if running {
		stop()
	}
	answer, answered := h.answers.take(key)
	if answered {
		h.gateway.LoseAnswer(context.Background(), answer.who, answer.call)
	}
	return running || answered
}

// stopListening takes a bridge's word that its client has left, though the bridge may still want the answer.
// The call may not have arrived yet, or may be on another node, so the bridge tries again after a 404.
func (h *Handler) stopListening(w http.ResponseWriter, c *client, m *mcpwire.Message) {
	id := mcpwire.Decode[mcpwire.Cancellation](m.Params).RequestID
	if !h.leave(c.key(string(id))) {
		http.Error(w, "no such call is running here", http.StatusNotFound)
		return
	}
	w.WriteHeader(http.StatusAccepted)
}

// cancelForBridge answers 404 if the request is not running here. It may be on its way, so the bridge tries again.
func (h *Handler) cancelForBridge(w http.ResponseWriter, c *client, m *mcpwire.Message) {
	status := http.StatusNotFound
	if h.cancel(c, m) {
		status = http.StatusAccepted
	}
	w.WriteHeader(status)
}

// cancel reports whether the request that a cancellation names was running here.
func (h *Handler) cancel(c *client, m *mcpwire.Message) bool {
	cancellation := mcpwire.Decode[mcpwire.Cancellation](m.Params)
	key := c.key(string(cancellation.RequestID))
	var cause error
	if cancellation.IsAbort() {
		cause = gateway.ErrAborted
	} else { // some clients send an abort for each request of a turn, answered or not
		h.leave(key)
	}
	cancel, running := h.requests.take(key)
	if running {
		cancel(cause)
	}
	return running
}
