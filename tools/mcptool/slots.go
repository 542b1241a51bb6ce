package mcptool

import (
	"context"
	"fmt"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/tools"
)

const (
	// The most sessions with one server. Past it, the one that has been idle longest is closed.
	maxProcesses    = 64
	maxHTTPSessions = 1024

	idleLimit = 4 * time.Hour

	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 30 * time.Second
	// A call waits out a backoff up to this long, and else is told when to come back.
	maxBackoffWait = 2 * time.Second
)

// slotKey says whose a slot is.
type slotKey struct {
	caller tools.Caller
	// filled has the values of the server's placeholders, since a session keeps those that it began with.
	filled string
}

// slot holds one caller's session with a server. Its session is replaced when it ends. Server.mu guards it.
type slot struct {
	session *session
	// failedStarts counts the sessions in a row that ended without having answered a call.
	failedStarts int
	users        int
	lastUsed     time.Time
	idle         *time.Timer
	leaving      bool
}

// acquire returns the caller's session, started if need be, and keeps it open until release.
func (s *Server) acquire(ctx context.Context, attempt tools.Attempt) (_ *session, release func(), _ error) {
	if lacking := attempt.Behalf.Lacks(s.needs); lacking != nil {
		return nil, nil, lacking
	}
	key := s.keyOf(attempt)
	slot, session, err := s.reserveSlot(key, attempt)
	if err != nil {
		return nil, nil, err
	}
	release = func() { s.release(key, slot) }
	if err := session.await(ctx); err != nil {
		release()
		return nil, nil, err
	}
	if session.suspect.Load() {
		session = s.revive(ctx, slot, session)
	} else if listedAt, ttl := session.freshness(); s.endpoint != nil && time.Since(listedAt) > max(ttl, usualTTL) {
		signal(session.stale)
	}
	session.secrets.AddPrivate(attempt.Secrets.Private()...)
	return session, release, nil
}

func (s *Server) reserveSlot(key slotKey, attempt tools.Attempt) (*slot, *session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return nil, nil, context.Cause(s.ctx)
	}
	slot, err := s.slotFor(key)
	if err != nil {
		return nil, nil, err
	}
	if slot.session == nil || slot.session.ctx.Err() != nil {
		wait := slot.backoff()
		if wait > maxBackoffWait {
			failure := *s.failure(context.Cause(slot.session.ctx), false)
			failure.Wait = wait
			return nil, nil, &failure
		}
		slot.failedStarts = slot.failedStartsNow()
		slot.session = s.open(key.caller, s.keptBehalf(attempt), s.continuationOf(attempt), wait)
	}
	slot.users++
	slot.leaving = s.retired
	return slot, slot.session, nil
}

func (s *Server) slotFor(key slotKey) (*slot, error) {
	if slot := s.slots[key]; slot != nil {
		return slot, nil
	}
	if s.needs.Credentials() {
		s.closeSlotsOf(key.caller) // they hold credentials that the user has replaced
	}
	limit := maxProcesses
	if s.endpoint != nil {
		limit = maxHTTPSessions
	}
	if len(s.slots) >= limit && !s.evict() {
		return nil, errors.Fail(errors.Busy, errors.Unsent,
			fmt.Sprintf("all %d sessions with its MCP server are in use", limit))
	}
	s.slots[key] = &slot{idle: time.AfterFunc(idleLimit, func() { s.Leave(key.caller) })}
	return s.slots[key], nil
}

func (s *Server) evict() bool {
	var oldest *slot
	var whose slotKey
	for key, slot := range s.slots {
		if slot.users == 0 && (oldest == nil || slot.lastUsed.Before(oldest.lastUsed)) {
			oldest, whose = slot, key
		}
	}
	if oldest != nil {
		s.closeSlot(whose)
	}
	return oldest != nil
}

func (t *slot) failedStartsNow() int {
	if t.session == nil || t.session.served.Load() {
		return 0
	}
	return t.failedStarts + 1
}

// backoff is how long is left before the session that ended may be replaced.
func (t *slot) backoff() time.Duration {
	failedStarts := t.failedStartsNow()
	if failedStarts == 0 {
		return 0
	}
	return min(firstBackoff<<min(failedStarts-1, 10), maxBackoff) - time.Since(t.session.endedAt())
}

func (s *Server) release(key slotKey, slot *slot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	slot.users--
	if slot.users > 0 {
		return
	}
	slot.lastUsed = time.Now()
	slot.idle.Reset(idleLimit)
	if slot.leaving {
		s.closeSlot(key)
	}
}

// Leave closes the caller's session once its running calls have ended.
func (s *Server) Leave(caller tools.Caller) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closeSlotsOf(caller)
}

func (s *Server) closeSlotsOf(caller tools.Caller) {
	for key := range s.slots {
		if key.caller == caller {
			s.closeSlot(key)
		}
	}
}

func (s *Server) closeSlot(key slotKey) {
	slot := s.slots[key]
	if slot == nil {
		return
	}
	slot.leaving = true
	if slot.users == 0 {
		delete(s.slots, key)
		slot.idle.Stop()
		slot.session.end(errNotNeeded)
	}
}

var errNotNeeded = errors.New("the session was no longer needed")
