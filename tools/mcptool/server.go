// Package mcptool fronts an MCP server, on stdio or HTTP, and supervises it.
//
// It speaks JSON-RPC itself. The SDK's client would resend after input_required, drop what its
// types don't know, end at a stray line of output, and not say whether a request had left.
package mcptool

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/internal/sleep"
	"github.com/toolgate/toolgate/tools"
	"github.com/toolgate/toolgate/tools/mcptool/login"
)

// defaultStartTimeout leaves time for a launcher such as npx to download the server.
const defaultStartTimeout = time.Minute

// Options describe one server.
type Options struct {
	Name   string
	Config tools.MCPServer
	// Dir is what relative paths in Config start from, and where the server runs for a caller with no folder.
	Dir string
	// Cache is the folder that keeps the last known catalogue. Empty keeps none.
	Cache string
	// Logins is the folder of the logins to remote servers. Empty has none.
	Logins  string
	Secrets *redact.Secrets
	Log     *slog.Logger
	// OnChange, if set, is called after the server's Offers have changed.
	OnChange func()
	// Clients, if set, knows the MCP clients behind the callers.
	Clients *mcpwire.Clients
	// Doubted are values that may be secret, and are kept out of this server's results alone.
	Doubted []string
	// SecretsIn, if set, returns the parts of an editor's variable that must be kept out of all results, or of this server's.
	SecretsIn func(name, value string) (secret, doubted []string)
}

// Server is one configured MCP server, with a session for each of its callers.
type Server struct {
	Options
	endpoint *endpoint      // nil for stdio
	account  *login.Account // nil unless it may take a login
	needs    tools.Needs
	source   string // see catalogue.Source
	created  time.Time
	// writeStall is how long an otherwise idle server may take no byte of its stdin.
	writeStall time.Duration
	// pingTimeout is long, since a server with one thread may still be busy with a call that was given up.
	pingTimeout time.Duration

	ctx     context.Context
	stop    context.CancelCauseFunc
	running sync.WaitGroup
	ready   chan struct{}
	// publishing orders changes of the catalogue, its file and OnChange.
	publishing sync.Mutex
	// relisting bounds the listings that clients can set off.
	relisting *rate.Limiter
	problem   atomic.Pointer[string]

	mu        sync.Mutex
	catalogue catalogue
	slots     map[slotKey]*slot
	retired   bool
	// expires is when the catalogue goes out of date. It is zero until the server has been listed in this process.
	expires time.Time
}

// New checks the options and reads the last known catalogue. It starts nothing.
func New(options Options) (*Server, error) {
	s := &Server{Options: options, ready: make(chan struct{}), slots: map[slotKey]*slot{}}
	s.writeStall, s.pingTimeout = 10*time.Second, time.Minute
	s.relisting = rate.NewLimiter(5, 20)
	if s.Log == nil {
		s.Log = slog.New(slog.DiscardHandler)
	}
	s.Log = s.Log.With("mcp_server", s.Name)
	if s.Config.StartTimeout == 0 {
		s.Config.StartTimeout = tools.Duration(defaultStartTimeout)
	}
	var err error
	switch config := s.Config; {
	case (config.Command == "") == (config.URL == ""):
		err = errors.New("give either command or url")
	case config.URL != "":
		s.endpoint, err = newEndpoint(config, s.Secrets)
	case config.Headers != nil || config.Auth != nil || config.TLS != nil:
		err = errors.New("headers, auth and tls need a url; give a command its credentials in env")
	}
	if err == nil {
		s.account, err = login.Open(s.Logins, s.Name, s.Config, s.Secrets)
	}
	if err := cmp.Or(err, checkFromEditor(s.Config), s.findNeeds()); err != nil {
		return nil, err
	}
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	s.created, s.source, s.catalogue = time.Now(), s.digestSettings(), s.loadCatalogue()
	return s, nil
}

// Start learns the server's tools in the background, unless they are known. Call it once.
// A remote server is always asked, since it can be redeployed under the same settings.
func (s *Server) Start() {
	if s.known() && s.endpoint == nil {
		close(s.ready)
		return
	}
	s.running.Go(s.discoverUntilKnown)
}

// Tried is closed once the tools are known, or a first try to learn them has failed.
func (s *Server) Tried() <-chan struct{} { return s.ready }

// listingWait is how long a server may hold up a client's list of tools. Some clients give up after 5 s.
const listingWait = 4 * time.Second

// AwaitTools waits until the tools are known or a first try to learn them has failed, but only while the server is new.
func (s *Server) AwaitTools(ctx context.Context) {
	select {
	case <-s.ready:
	case <-ctx.Done():
	case <-time.After(listingWait - time.Since(s.created)):
	}
}

// discoverUntilKnown tries until the tools are known, since nobody can call a server that lists none.
func (s *Server) discoverUntilKnown() {
	tried := sync.OnceFunc(func() { close(s.ready) })
	defer tried()
	for wait := time.Second; s.needsListing(); wait = min(2*wait, 5*time.Minute) {
		err := s.discoverTools(s.ctx)
		tried()
		if err == nil || s.ctx.Err() != nil {
			return
		}
		s.Log.Warn("the MCP server could not be listed", "error", s.failure(err, false).Detail, "next_try", wait)
		s.sleepUntilLogin(wait)
	}
}

// sleepUntilLogin sleeps, but wakes as soon as someone has logged in, or the server is closed.
func (s *Server) sleepUntilLogin(wait time.Duration) {
	const step = 250 * time.Millisecond
	awaited := s.account != nil && !s.account.Exists()
	for ; wait > 0 && sleep.For(s.ctx, step); wait -= step {
		if awaited && s.account.Exists() {
			return
		}
	}
}

// Greet returns the server's last known Greeting. If its tools are not known yet, it
// first tries the caller's own session, which may start where the gateway's could not.
func (s *Server) Greet(ctx context.Context, attempt tools.Attempt) (mcpwire.Greeting, error) {
	if !s.known() {
		select {
		case <-s.ready:
		case <-ctx.Done():
			return mcpwire.Greeting{}, ctx.Err()
		}
	}
	var failure error
	if !s.known() {
		if _, release, err := s.acquire(ctx, attempt); err != nil {
			failure = s.failure(err, false)
		} else {
			release()
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.catalogue.Greeting, failure
}

// Forward sends a request that is not a tool call, such as resources/read, and returns the scrubbed response.
// name is the prompt or resource that it names, if any.
func (s *Server) Forward(
	ctx context.Context, attempt tools.Attempt, method, name string, params mcpwire.Object,
) (*mcpwire.Message, error) {
	session, release, err := s.acquire(ctx, attempt)
	if err != nil {
		return nil, s.failure(err, false)
	}
	defer release()
	if response := session.translate(method); response != nil {
		return response, nil
	}
	c := &call{method: method, name: name, params: params, attempt: attempt}
	response, err := session.do(ctx, c)
	if err != nil {
		return nil, s.failure(err, c.sent.Load())
	}
	result := session.scrubResult(response.Result, s.Config.Shared)
	return &mcpwire.Message{Result: result, Error: session.scrub(response.Error)}, nil
}

// RootsChanged tells the caller's session, if it has one, that the caller's roots have changed.
func (s *Server) RootsChanged(caller tools.Caller) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, slot := range s.slots {
		if key.caller != caller || slot.session.firstCaller.Capabilities.Roots == nil {
			continue
		}
		go func(n *session) {
			if n.await(n.ctx) == nil && !n.modern() {
				n.post(&mcpwire.Message{Method: "notifications/roots/list_changed"})
			}
		}(slot.session)
	}
}

// continuationOf returns what the server may know of an attempt's caller.
// An operator who gave the server a dir, or shared it, has not left its folders to a client's roots.
func (s *Server) continuationOf(attempt tools.Attempt) mcpwire.Continuation {
	c := mcpwire.Decode[mcpwire.Continuation](attempt.Continuation)
	if s.Config.Dir != "" || s.Config.Shared || attempt.Caller.Folder == "" {
		c.Capabilities.Roots = nil
	}
	return c
}

// Retire closes each session once its running calls have ended.
// A call that was admitted before still gets a session, for as long as it needs one.
func (s *Server) Retire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retired = true
	for key := range s.slots {
		s.closeSlot(key)
	}
}

func (s *Server) needsListing() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.retired && s.expires.IsZero() && s.ctx.Err() == nil
}

// Close ends every session now, and returns when their processes are gone.
func (s *Server) Close() {
	s.mu.Lock()
	s.stop(fmt.Errorf("the gateway is stopping: %w", context.Canceled))
	s.mu.Unlock()
	s.running.Wait()
}
