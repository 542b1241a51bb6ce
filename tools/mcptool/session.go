package mcptool

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/internal/sleep"
	"github.com/toolgate/toolgate/tools"
)

// link carries one session's messages. What it reads goes to session.receive.
type link interface {
	// request sends c's message once. Its response reaches c during the call or after it.
	request(ctx context.Context, c *call, m *mcpwire.Message) error
	// post sends a notification or a response.
	post(ctx context.Context, m *mcpwire.Message) error
	// listen opens whatever a legacy server needs to speak unasked.
	listen()
	close()
}

// session is one run of a stdio server, or one session with an HTTP server.
type session struct {
	server *Server
	// caller is whose session it is. It is zero if the session is shared, or only lists the tools.
	caller tools.Caller
	// behalf fills the placeholders in the server's settings. It is nil if the session only lists the tools.
	behalf *tools.Behalf
	// secrets has those of the session's latest calls too, which the server may echo at any time.
	secrets *redact.Secrets
	// doubted are among those, and are not among the gateway's, so its calls' replies must be scrubbed of them here.
	doubted redact.Secrets
	// firstCaller is the caller whose capabilities a legacy server was told.
	firstCaller mcpwire.Continuation
	link        link

	// ctx lasts as long as the session, and its cause says why it ended.
	ctx    context.Context
	cancel context.CancelCauseFunc
	opened chan struct{}
	stale  chan struct{} // the server says that its tools have changed
	// resubscribe says that the clients' subscriptions have changed.
	resubscribe chan struct{}
	served      atomic.Bool
	// suspect means that a remote server has refused a request, and may have forgotten the session.
	suspect atomic.Bool
	// listing keeps a slow list from replacing a newer one.
	listing sync.Mutex
	// pinging means that the server is being asked whether it has hung.
	pinging atomic.Bool
	// questions counts the server's requests that are being answered.
	questions     atomic.Int32
	askedForRoots atomic.Bool

	mu       sync.Mutex
	version  string
	greeting mcpwire.Greeting
	tools    map[string]listing
	listedAt time.Time
	ttl      time.Duration
	calls    map[string]*call
	lastID   int64
	ended    time.Time
}

// open starts a session after a delay. It goes on starting even if the call that wanted it gives up.
func (s *Server) open(
	caller tools.Caller, behalf *tools.Behalf, firstCaller mcpwire.Continuation, delay time.Duration,
) *session {
	n := &session{
		server: s, caller: caller, behalf: behalf, secrets: s.Secrets.NewLayer(),
		firstCaller: firstCaller, calls: map[string]*call{},
		opened: make(chan struct{}), stale: make(chan struct{}, 1), resubscribe: make(chan struct{}, 1),
	}
	if behalf != nil {
		n.secrets.AddPrivate(behalf.Credentials.Private()...)
	}
	n.doubt(s.Doubted)
	n.ctx, n.cancel = context.WithCancelCause(s.ctx)
	s.running.Go(func() {
		if sleep.For(n.ctx, delay) {
			n.run()
		}
	})
	return n
}

func (n *session) doubt(values []string) {
	n.doubted.Add(values...)
	for _, value := range values {
		if len(value) >= redact.MinSecret {
			n.secrets.AddPrivate(redact.Private{Value: value, IsCredential: true})
		}
	}
}

func (n *session) run() {
	if err := n.connect(); err != nil {
		n.fail(err)
		return
	}
	defer n.link.close()
	deadline := time.AfterFunc(time.Duration(n.server.Config.StartTimeout), func() {
		n.end(n.serverFault("did not start within " + time.Duration(n.server.Config.StartTimeout).String()))
	})
	err := n.handshake()
	if err == nil {
		n.subscribe()
		err = n.list()
	}
	if err == nil && n.awaitRoots() {
		err = n.list()
	}
	deadline.Stop()
	if err != nil {
		n.fail(err)
		return
	}
	n.server.problem.Store(nil)
	close(n.opened)
	n.followChanges()
}

func (n *session) connect() error {
	settings, err := n.settings()
	if err != nil {
		return err
	}
	if n.server.endpoint != nil {
		header, err := headerOf(settings.Headers)
		n.link = &httpLink{endpoint: n.server.endpoint, session: n, header: header}
		return err
	}
	pipes := newStdioLink(n)
	n.link = pipes
	return pipes.start(programOf(settings, n.server.Dir, n.caller.Folder))
}

// followChanges lists the tools again whenever they change, at a bounded rate, until the session ends.
func (n *session) followChanges() {
	for {
		select {
		case <-n.ctx.Done():
			return
		case <-n.stale:
		}
		if err := n.list(); err != nil && n.ctx.Err() == nil {
			n.server.Log.Warn("the MCP server's changed tools could not be listed",
				"error", n.server.failure(err, false).Detail)
		}
		sleep.For(n.ctx, 100*time.Millisecond)
	}
}

func (n *session) await(ctx context.Context) error {
	select {
	case <-n.opened:
	case <-n.ctx.Done():
	case <-ctx.Done():
		return &serverFault{what: "was still starting", cause: ctx.Err()}
	}
	return context.Cause(n.ctx)
}

// end ends the session, for the first reason given.
func (n *session) end(cause error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.ended.IsZero() {
		n.ended = time.Now()
	}
	n.cancel(cause)
}

// scrubResult leaves the values of the session's calls in a result that others may get.
// A caller chooses those values, and could otherwise garble another's resources, or the schemas of everyone's tools.
func (n *session) scrubResult(value jsontext.Value, isShared bool) jsontext.Value {
	secrets := n.secrets
	if isShared {
		secrets = n.server.Secrets
	}
	if clean, changed := secrets.ScrubResult(string(value)); changed {
		return jsontext.Value(clean)
	}
	return value
}

func (n *session) scrub(value jsontext.Value) jsontext.Value { return n.secrets.Scrub(value) }

func (n *session) endedAt() time.Time {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.ended
}

func (n *session) revision() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.version
}

func (n *session) modern() bool { return n.revision() >= mcpwire.Modern }
