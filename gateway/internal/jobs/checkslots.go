package jobs

import (
	"slices"
	"sync"

	"github.com/toolgate/toolgate/idempotency"
)

// maxChecks is how many of one tool's calls a node checks at once, and also how many it polls.
const maxChecks = 16

// checkSlots bounds the checks and polls of each tool apart, so that an upstream which hangs holds up no other's.
type checkSlots struct {
	mu    sync.Mutex
	calls map[toolQueue][]string
}

type toolQueue struct {
	tool  string
	queue idempotency.Queue
}

// take reports false if the call's tool has no slot left, or the call has one already.
func (s *checkSlots) take(call *idempotency.Call) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := toolQueue{call.Tool, call.DueQueue()}
	if len(s.calls[key]) == maxChecks || slices.Contains(s.calls[key], call.ID) {
		return false
	}
	if s.calls == nil {
		s.calls = map[toolQueue][]string{}
	}
	s.calls[key] = append(s.calls[key], call.ID)
	return true
}

func (s *checkSlots) release(call *idempotency.Call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := toolQueue{call.Tool, call.DueQueue()}
	s.calls[key] = slices.DeleteFunc(s.calls[key], func(id string) bool { return id == call.ID })
}
