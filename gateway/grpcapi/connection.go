package grpcapi

import (
	"context"
	"maps"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"

	"github.com/toolgate/toolgate/gateway"
)

// gRPC shows no message until it has come whole, and takes an answer whether or not its client reads it.
// So what it holds for a client is counted on that client's connection.

// metering makes each connection a *connection, which a request finds through its peer's AuthInfo.
type metering struct {
	credentials.TransportCredentials
	service *Service
}

type connectionInfo struct {
	credentials.AuthInfo
	*connection
}

func (m metering) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	secured, info, err := m.TransportCredentials.ServerHandshake(raw)
	if err != nil {
		return nil, nil, err
	}
	c := &connection{
		Conn: secured, raw: raw, memory: m.service.gateway.Memory(),
		uploads: map[*upload]bool{}, transfers: map[*gateway.Transfer]bool{}, nextCount: countStep,
	}
	return c, connectionInfo{info, c}, nil
}

func connectionOf(ctx context.Context) *connection {
	client, _ := peer.FromContext(ctx) // gRPC gives every request one
	return client.AuthInfo.(connectionInfo).connection
}

// Uploads are counted after each countStep bytes, and every countEvery for as long as they hold room.
const (
	countStep  = 1 << 20
	countEvery = 250 * time.Millisecond
)

type connection struct {
	net.Conn
	raw    net.Conn
	memory *gateway.Memory

	mu        sync.Mutex
	closed    bool
	transfers map[*gateway.Transfer]bool
	uploads   map[*upload]bool
	// surplus is the bytes read, less those of the messages that have come whole.
	surplus, nextCount int
	release            func() // gives back the room that the uploads hold, if they hold any
	recount            *time.Timer
}

// upload is a request whose message has yet to come whole.
type upload struct {
	connection *connection
	agent      string
	ctx        context.Context
	cancel     context.CancelFunc
	surplus    int // the connection's, when it began
}

func (c *connection) beginUpload(ctx context.Context, agent string) (context.Context, *upload) {
	ctx, cancel := context.WithCancel(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	u := &upload{connection: c, agent: agent, ctx: ctx, cancel: cancel, surplus: c.surplus}
	c.uploads[u] = true
	return ctx, u
}

// arrived ends an upload, whose message had a size.
func (u *upload) arrived(size int) {
	c := u.connection
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.uploads, u)
	c.surplus -= size
	c.nextCount = min(c.nextCount, c.surplus+countStep)
	if c.release != nil {
		c.countUploads()
	}
}

func (c *connection) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.surplus += n
	if c.surplus >= c.nextCount {
		c.countUploads()
	}
	return n, err
}

// countUploads reserves room for what has been read since the oldest upload began. With none to be had, it cancels them.
func (c *connection) countUploads() {
	c.nextCount = c.surplus + countStep
	if c.release != nil {
		c.release()
		c.recount.Stop()
		c.release = nil
	}
	maps.DeleteFunc(c.uploads, func(u *upload, _ bool) bool { return u.ctx.Err() != nil })
	held, agent := 0, ""
	for u := range c.uploads {
		if c.surplus-u.surplus > held {
			held, agent = c.surplus-u.surplus, u.agent
		}
	}
	if held < countStep/2 || c.closed {
		return
	}
	release, err := c.memory.Reserve(agent, held)
	if err != nil {
		for u := range c.uploads {
			u.cancel()
		}
		return
	}
	c.release, c.recount = release, time.AfterFunc(countEvery, c.countAgain)
}

func (c *connection) countAgain() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.countUploads()
}

// startTransfer counts an answer until done is called. gRPC can't end one answer alone, so a stall ends the connection.
func (c *connection) startTransfer(agent string, size int, patience time.Duration) (_ *gateway.Transfer, done func()) {
	t := c.memory.StartTransfer(agent, size, patience, func() { _ = c.raw.Close() })
	c.mu.Lock()
	defer c.mu.Unlock()
	c.transfers[t] = true
	if c.closed {
		t.Done()
	}
	return t, func() {
		t.Done()
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.transfers, t)
	}
}

func (c *connection) Close() error {
	c.mu.Lock()
	c.closed = true
	c.countUploads()
	for t := range c.transfers {
		t.Done()
	}
	c.mu.Unlock()
	return c.Conn.Close()
}
