package mcpbridge

import (
	"context"
	"time"

	"github.com/toolgate/toolgate/internal/mcpwire"
)

// longestHold is how long the responses to a batch wait for each other. The gateway counts an answer
// as delivered once the bridge has it, and only for a few seconds can it be told otherwise.
const longestHold = time.Second

// beginBatch is begin for a batch. The rest writes the responses as one array.
// If some are slow, each of those follows in an array of its own.
func (b *bridge) beginBatch(ctx context.Context, messages []*mcpwire.Message) (finish func()) {
	responses := make(chan *mcpwire.Message, len(messages))
	for _, m := range messages {
		finishOne := b.begin(ctx, m)
		answer := func(*mcpwire.Message) *mcpwire.Message { return finishOne() }
		go func() { responses <- mcpwire.Guard(m, answer) }()
	}
	return func() {
		held := b.gather(ctx, responses, len(messages))
		b.writeArray(held)
		for range len(messages) - len(held) {
			b.writeArray([]*mcpwire.Message{<-responses})
		}
	}
}

// gather takes up to a number of responses, for no longer than longestHold.
// It reports those as unread that it holds when the client leaves. Later ones have been reported by relayCall.
func (b *bridge) gather(ctx context.Context, responses <-chan *mcpwire.Message, count int) (held []*mcpwire.Message) {
	if !b.calling.TryRLock() { // the bridge is ending
		return nil
	}
	defer b.calling.RUnlock()
	overdue := time.After(longestHold)
	for inputEnded := b.inputEnded.Done(); len(held) < count; {
		select {
		case response := <-responses:
			held = append(held, response)
		case <-inputEnded:
			inputEnded = nil
			b.sayAllUnread(ctx, held)
		case <-ctx.Done():
			b.sayAllUnread(ctx, held)
			return held
		case <-overdue:
			return held
		}
	}
	return held
}

func (b *bridge) sayAllUnread(ctx context.Context, responses []*mcpwire.Message) {
	for _, response := range responses {
		if response != nil {
			b.sayUnread(ctx, response.ID)
		}
	}
}

func (b *bridge) writeArray(responses []*mcpwire.Message) {
	if array := mcpwire.Array(responses); array != nil {
		b.writeLine(array)
	}
}
