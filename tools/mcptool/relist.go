package mcptool

import (
	"context"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/internal/sleep"
	"github.com/toolgate/toolgate/tools"
)

// usualTTL is how long a list of tools is believed if its server gives no ttlMs.
// It is also the least time between the listings that calls set off.
const usualTTL = time.Minute

// ListFor lists the tools in the caller's own session, as a direct connection would, and returns their names.
// It returns nil if that fails or takes long, and the last known catalogue must do.
func (s *Server) ListFor(ctx context.Context, attempt tools.Attempt) map[string]bool {
	ctx, cancel := context.WithTimeout(ctx, listingWait)
	defer cancel()
	began := time.Now()
	n, release, err := s.acquire(ctx, attempt)
	if err != nil {
		return nil
	}
	defer release()
	if listedAt, _ := n.freshness(); listedAt.Before(began) && s.relisting.Allow() {
		_ = s.await(ctx, n.list) // After a failure, the session's last list stands.
	}
	names := map[string]bool{}
	for name := range n.listed() {
		names[name] = true
	}
	return names
}

// Refresh lists a remote server's tools again if the last list has expired, or at once if it is in doubt.
// A program is not started for this: while it runs, it says when its tools change.
func (s *Server) Refresh(ctx context.Context, inDoubt bool) {
	s.AwaitTools(ctx)
	s.mu.Lock()
	due := s.endpoint != nil && !s.expires.IsZero() && (inDoubt || time.Now().After(s.expires)) && s.relisting.Allow()
	if due {
		s.expires = time.Now().Add(usualTTL) // A server that is down must not slow every list.
		for _, slot := range s.slots {
			signal(slot.session.stale)
		}
	}
	s.mu.Unlock()
	if due {
		ctx, cancel := context.WithTimeout(ctx, listingWait)
		defer cancel()
		_ = s.await(ctx, func() error { return s.discoverTools(s.ctx) }) // After a failure, the last list stands.
	}
}

// await runs work, which goes on in the background if ctx ends first.
func (s *Server) await(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	s.mu.Lock()
	if s.ctx.Err() == nil {
		s.running.Go(func() { done <- work() })
	} else {
		done <- context.Cause(s.ctx)
	}
	s.mu.Unlock()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (n *session) freshness() (listedAt time.Time, ttl time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.listedAt, n.ttl
}

// revive checks a remote session whose last request was refused, and returns the session to use.
// Servers answer a session that they have forgotten, or a revision that they have dropped, in every way there is.
// So the test is the same for all: the old session can't list the tools, and a new one can.
func (s *Server) revive(ctx context.Context, slot *slot, old *session) *session {
	err := s.await(ctx, old.list)
	if err == nil {
		old.suspect.Store(false)
	}
	refused := isStatusError(err)
	_, faulted := errors.AsType[mcpwire.Fault](err)
	s.mu.Lock()
	if !refused && !faulted && old.ctx.Err() == nil || s.ctx.Err() != nil {
		s.mu.Unlock()
		return old
	}
	fresh := s.open(old.caller, old.behalf, old.firstCaller, 0)
	s.mu.Unlock()
	if fresh.await(ctx) != nil { // The server is in trouble, and may yet remember the old session.
		fresh.end(errNotNeeded)
		return old
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if slot.session != old { // Another call has replaced it.
		fresh.end(errNotNeeded)
		return slot.session
	}
	slot.session = fresh
	go old.endWhenIdle()
	return fresh
}

// endWhenIdle lets the calls that are running get their answers.
func (n *session) endWhenIdle() {
	for n.hasRunningCall(nil) && n.ctx.Err() == nil {
		sleep.For(n.ctx, 100*time.Millisecond)
	}
	n.end(errNotNeeded)
}
