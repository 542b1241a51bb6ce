package tools

import (
	"context"
)

// SmallReply is the size up to which a reply needs no room.
const SmallReply = 16 << 10

// ReplySteps are the sizes in which a reply of unknown length asks for room.
var ReplySteps = [...]int{128 << 10, 2 << 20, MaxReply}

// Room is the gateway's memory for an attempt's reply.
type Room interface {
	// Fit returns once the reply may take so many bytes, or ctx is done.
	Fit(ctx context.Context, size int) error
	// StartParsing returns once so many bytes of JSON may be parsed.
	StartParsing(size int) (done func())
}

// startParsing comes before an executor makes a tree of JSON, which takes far more memory than its text.
func (a *Attempt) startParsing(size int) (done func()) {
	if a.Room == nil {
		return func() {}
	}
	return a.Room.StartParsing(size)
}

// MakeRoom comes before an executor holds a reply of some size. An error means that ctx is done.
func (a *Attempt) MakeRoom(ctx context.Context, size int) error {
	if a.Room == nil || size <= SmallReply {
		return nil
	}
	return a.Room.Fit(ctx, size)
}

// NextReplyStep is the room to ask for when a reply of unknown length has reached a size.
func NextReplyStep(size int) int {
	for _, step := range ReplySteps {
		if size <= step {
			return step
		}
	}
	return MaxReply
}

// MakeRoomToGrow is MakeRoom for a reply that has reached some size, and whose end is not known.
func (a *Attempt) MakeRoomToGrow(ctx context.Context, size int) error {
	if size <= SmallReply {
		return nil
	}
	return a.MakeRoom(ctx, NextReplyStep(size))
}
