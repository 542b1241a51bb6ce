package server

import (
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/toolgate/toolgate/gateway/grpcapi"
)

const (
	// buffered is how much of an answer net/http takes without waiting for its reader.
	buffered = 2 << 10
	// answerPart is the most that a reader must take in one stall's time.
	answerPart = 64 << 10
)

// meteredAnswer cuts off a reader that stalls. No deadline runs between writes, since an answer may be long in coming.
type meteredAnswer struct {
	http.ResponseWriter
	client
	written int
}

// Unwrap is for http.ResponseController.
func (a *meteredAnswer) Unwrap() http.ResponseWriter { return a.ResponseWriter }

func (a *meteredAnswer) Write(data []byte) (written int, err error) {
	a.written += len(data)
	if a.written <= buffered {
		return a.ResponseWriter.Write(data)
	}
	cutter := &cutter{answer: a}
	defer cutter.disarm()
	patience, kept := grpcapi.Stall(a.request.URL.Path)
	transfer := a.gateway.Memory().StartTransfer(a.token(), len(data)+kept, patience, cutter.cut)
	defer transfer.Done()
	for part := range slices.Chunk(data, answerPart) {
		n, err := a.ResponseWriter.Write(part)
		written += n
		if err != nil {
			return written, err
		}
		transfer.Moved()
	}
	return written, nil
}

// Flush implements http.Flusher.
func (a *meteredAnswer) Flush() {
	a.setDeadline(time.Now().Add(grpcapi.AnswerStall))
	_ = http.NewResponseController(a.ResponseWriter).Flush() // a failure ends the request's context
	a.setDeadline(time.Time{})
}

// finish bounds the wait for the last of the answer, which net/http sends once the handler has returned.
func (a *meteredAnswer) finish() {
	patience, _ := grpcapi.Stall(a.request.URL.Path)
	a.setDeadline(time.Now().Add(patience))
}

func (a *meteredAnswer) setDeadline(at time.Time) {
	_ = http.NewResponseController(a.ResponseWriter).SetWriteDeadline(at) // it fails only once the client has gone
}

// cutter fails one write, and touches nothing once that has returned.
type cutter struct {
	mu     sync.Mutex
	answer *meteredAnswer
}

func (c *cutter) cut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.answer != nil {
		c.answer.setDeadline(time.Now())
	}
}

func (c *cutter) disarm() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answer = nil
}
