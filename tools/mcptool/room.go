package mcptool

import (
	"context"
	"io"
	"time"

	"github.com/toolgate/toolgate/tools"
)

// meteredBody makes room for a call's own response as it is read.
type meteredBody struct {
	io.ReadCloser
	call   *call
	length int64 // negative if it is not known
	read   int
}

func (b *meteredBody) Read(p []byte) (n int, err error) {
	c := b.call
	if b.length >= 0 && b.read > tools.SmallReply {
		err = c.attempt.MakeRoom(c.ctx, int(min(b.length, tools.MaxReply)))
	} else {
		err = c.attempt.MakeRoomToGrow(c.ctx, b.read)
	}
	if err != nil {
		return 0, err
	}
	n, err = b.ReadCloser.Read(p)
	b.read += n
	return n, err
}

// sharedStreamWait is how long a response holds up a stream that other callers' responses come on too.
const sharedStreamWait = time.Second

// awaitRoom slows a server that sends large responses faster than they are dealt with.
// The response has been read by now, so it goes on in any case.
func (c *call) awaitRoom(size int) {
	if size > tools.SmallReply {
		ctx, cancel := context.WithTimeout(c.ctx, sharedStreamWait)
		defer cancel()
		_ = c.attempt.MakeRoom(ctx, size)
	}
}
