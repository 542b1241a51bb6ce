// Package mcpbridge relays one stdio client to a gateway's /mcp.
//
// The gateway keeps no session, so the bridge outlasts its restarts with nothing to restore.
// A message is sent again only if no connection was made for it.
package mcpbridge

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"golang.org/x/sys/unix"

	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/internal/sleep"
)

// finalAnswersTimeout is how long running requests may take once stdin has ended.
const finalAnswersTimeout = 3 * time.Second

// noticeTimeout is how long the input may wait while the gateway is told that the client has left a call.
const noticeTimeout = 2 * time.Second

// Target is a gateway and how to talk to it.
type Target struct {
	URL, Token string
	TLS        *tls.Config
	// Local means that it is the gateway on the user's data folder. No other is sent the Variables.
	Local bool
	// Config names the file that a local gateway uses.
	Config string
}

// Options describe a bridge.
type Options struct {
	// Find says where the gateway is now. With start set, it may start one.
	Find func(ctx context.Context, start bool) (Target, error)
	// Server, if set, is the one upstream that the client sees.
	Server string
	// Folder is the client's working folder.
	Folder string
	// Variables are those that the editor means for its server.
	Variables map[string]string
	// Out gets protocol and nothing else; Log gets the rest.
	Out, Log io.Writer
}

type bridge struct {
	Options
	client   string
	local    *http.Transport // see transportTo
	requests sync.WaitGroup
	// calling is read-locked by each tool call, so that the bridge can wait for them to be reported as unread.
	calling sync.RWMutex
	// reached wakes the watch when a request has found the gateway.
	reached chan struct{}
	// inputEnded is done once the client has closed stdin.
	inputEnded context.Context

	writing      sync.Mutex
	initializing sync.Mutex

	mu               sync.Mutex
	version, session string // from initialize
	running          map[string]context.CancelFunc
	standing         map[string]*mcpwire.Message // subscriptions by their URI, and the log level under ""
	aborted          map[string]bool             // the ids of running requests that a person has stopped
	reads            map[string]bool             // the tools that are listed as read-only
}

// Run relays until in or ctx ends.
func Run(ctx context.Context, in io.Reader, options Options) {
	b := &bridge{
		Options: options, client: rand.Text()[:16], local: newTransport(), reached: make(chan struct{}, 1),
		running: map[string]context.CancelFunc{}, standing: map[string]*mcpwire.Message{},
		aborted: map[string]bool{}, reads: map[string]bool{},
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	inputEnded, endInput := context.WithCancel(context.Background())
	b.inputEnded = inputEnded
	go b.watch(ctx)
	go func() {
		for line := range mcpwire.Lines(in, gateway.MaxRequest) {
			b.handleLine(ctx, line)
		}
		endInput()
		go func() {
			for began := time.Now(); time.Since(began) < finalAnswersTimeout && ctx.Err() == nil && !readerGone(b.Out); {
				time.Sleep(5 * time.Millisecond)
			}
			stop()
		}()
		b.requests.Wait()
		stop()
	}()
	<-ctx.Done()
	b.calling.Lock()
	defer b.calling.Unlock()
}

// readerGone reports whether nobody is left to read out.
// The gateway would count an answer that the bridge then took as heard.
func readerGone(out io.Writer) bool {
	file, ok := out.(*os.File)
	if !ok {
		return false
	}
	polled := []unix.PollFd{{Fd: int32(file.Fd()), Events: unix.POLLOUT}}
	_, err := unix.Poll(polled, 0)
	return err == nil && polled[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
}

func (b *bridge) handleLine(ctx context.Context, line mcpwire.Line) {
	if line.Cut {
		b.refuse(line, jsonrpc.CodeInvalidRequest,
			fmt.Sprintf("the request is over the limit of %d MiB, and was not sent", gateway.MaxRequest>>20))
		return
	}
	if len(bytes.TrimSpace(line.Text)) == 0 {
		return
	}
	messages, batch, err := mcpwire.ParseAll(line.Text)
	switch {
	case err != nil:
		b.refuse(line, jsonrpc.CodeParseError, err.Error())
	case batch:
		finish := b.beginBatch(ctx, messages)
		b.requests.Go(finish)
	case messages[0].Method == "initialize": // What follows needs its answer.
		b.initializing.Lock()
		defer b.initializing.Unlock()
		b.write(b.begin(ctx, messages[0])())
	default:
		finish := b.begin(ctx, messages[0])
		b.requests.Go(func() { b.write(finish()) })
	}
}

func (b *bridge) refuse(line mcpwire.Line, code int64, text string) {
	id := line.ID()
	if id == nil {
		id = jsontext.Value("null")
	}
	b.write(mcpwire.Fail(id, code, text))
}

// begin does what must happen in the order of the input, and returns the rest, which gives the response or nil.
func (b *bridge) begin(ctx context.Context, m *mcpwire.Message) (finish func() *mcpwire.Message) {
	var response *mcpwire.Message
	switch m.Method {
	case "ping": // A keep-alive must not start a gateway that was stopped.
		response = &mcpwire.Message{ID: m.ID, Result: jsontext.Value("{}")}
	case "notifications/cancelled":
		cancellation := mcpwire.Decode[mcpwire.Cancellation](m.Params)
		if cancellation.IsAbort() {
			b.sayAborted(ctx, m, cancellation.RequestID)
		}
		b.cancel(cancellation.RequestID)
		if !cancellation.IsAbort() { // Some clients send an abort for each request of a turn, answered or not.
			b.sayUnread(ctx, cancellation.RequestID)
		}
	case "subscriptions/listen": // It lasts for ever, so the end of the input does not wait for it.
		ctx, done := b.track(ctx, m.ID)
		go func() {
			defer done()
			b.write(b.listen(ctx, m))
		}()
	default:
		if m.IsRequest() {
			ctx, done := b.track(ctx, m.ID)
			return func() *mcpwire.Message {
				defer done()
				if m.Method == "tools/call" {
					return b.unlessAborted(m.ID, b.relayCall(ctx, m))
				}
				return b.unlessAborted(m.ID, b.relay(ctx, m))
			}
		}
		if m.IsResponse() || m.Method == "notifications/roots/list_changed" {
			return func() *mcpwire.Message { return b.relay(ctx, m) }
		}
	}
	return func() *mcpwire.Message { return response }
}

// sayAborted passes on that a person has pressed stop, which hanging up would not tell from a timeout.
func (b *bridge) sayAborted(ctx context.Context, notice *mcpwire.Message, id jsontext.Value) {
	ctx, cancel := context.WithTimeout(ctx, noticeTimeout)
	defer cancel()
	b.mu.Lock()
	hangUp, running := b.running[string(id)]
	if running { // The gateway ends the request with no response, and the client must not be sent one.
		b.aborted[string(id)] = true
		b.running[string(id)] = func() { hangUp(); cancel() }
	}
	b.mu.Unlock()
	if running {
		b.notifyOfCall(ctx, notice)
	}
}

// relayCall is relay for a tool's call, whose answer counts as lost if the input ends before it is written.
func (b *bridge) relayCall(ctx context.Context, m *mcpwire.Message) *mcpwire.Message {
	if !b.calling.TryRLock() { // the bridge is ending
		return nil
	}
	defer b.calling.RUnlock()
	stop := context.AfterFunc(b.inputEnded, func() { b.notifyOfCall(ctx, stoppedListening(m.ID)) })
	defer stop()
	response := b.relay(ctx, m)
	if b.inputEnded.Err() != nil || ctx.Err() != nil {
		b.sayUnread(ctx, m.ID)
	}
	return response
}

// sayUnread covers an answer that the gateway sent just before it could learn that the client had left.
func (b *bridge) sayUnread(ctx context.Context, id jsontext.Value) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), noticeTimeout)
	defer cancel()
	b.notifyOnce(ctx, stoppedListening(id))
}

func stoppedListening(id jsontext.Value) *mcpwire.Message {
	params := mcpwire.Encode(mcpwire.Cancellation{RequestID: id})
	return &mcpwire.Message{Method: mcpwire.StoppedListening, Params: params}
}

// notifyOfCall sends a notice about a call until the gateway has found the call, or ctx ends.
func (b *bridge) notifyOfCall(ctx context.Context, notice *mcpwire.Message) {
	for found := b.notifyOnce(ctx, notice); !found && sleep.For(ctx, 10*time.Millisecond); {
		found = b.notifyOnce(ctx, notice)
	}
}

// notifyOnce reports whether the gateway found the call.
func (b *bridge) notifyOnce(ctx context.Context, notice *mcpwire.Message) bool {
	reply, err := b.send(ctx, http.MethodPost, mcpwire.Header("", "", notice.Method, ""), notice.Append(nil), false)
	if err != nil {
		return false
	}
	_ = reply.Body.Close()
	return reply.StatusCode != http.StatusNotFound
}

func (b *bridge) unlessAborted(id jsontext.Value, response *mcpwire.Message) *mcpwire.Message {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.aborted[string(id)] {
		delete(b.aborted, string(id))
		return nil
	}
	return response
}

func (b *bridge) track(ctx context.Context, id jsontext.Value) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancel(ctx)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.running[string(id)] = cancel
	return ctx, func() { b.cancel(id) }
}

// cancel hangs up, which is how the gateway learns that nobody will hear the answer.
func (b *bridge) cancel(id jsontext.Value) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if cancel := b.running[string(id)]; cancel != nil {
		cancel()
	}
	delete(b.running, string(id))
}

func (b *bridge) write(m *mcpwire.Message) {
	if m != nil {
		b.writeLine(m.Append(nil))
	}
}

func (b *bridge) writeLine(line []byte) {
	b.writing.Lock()
	defer b.writing.Unlock()
	_, _ = b.Out.Write(append(line, '\n')) // A client that is gone has closed stdin too.
}
