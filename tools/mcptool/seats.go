package mcptool

import (
	"context"
	"fmt"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/mcpwire"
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
	patience = 2 * time.Second
)

// seat is one caller's place at a server. Its session is replaced when it ends. Server.mu guards it.
type seat struct {
	session *session
	// strikes counts the sessions in a row that ended without having answered a call.
	strikes  int
	users    int
	lastUsed time.Time
	idle     *time.Timer
	leaving  bool
}

// acquire returns the caller's session, started if need be, and keeps it open until release.
func (s *Server) acquire(ctx context.Context, attempt tools.Attempt) (_ *session, release func(), _ error) {
	caller := attempt.Caller
	if s.Config.Shared {
		caller = tools.Caller{}
	}
	seat, session, err := s.sit(caller, attempt)
	if err != nil {
		return nil, nil, err
	}
	release = func() { s.release(caller, seat) }
	if err := session.await(ctx); err != nil {
		release()
		return nil, nil, err
	}
	return session, release, nil
}

func (s *Server) sit(caller tools.Caller, attempt tools.Attempt) (*seat, *session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return nil, nil, context.Cause(s.ctx)
	}
	seat, err := s.seatOf(caller)
	if err != nil {
		return nil, nil, err
	}
	if seat.session == nil || seat.session.ctx.Err() != nil {
		wait := seat.backoff()
		if wait > patience {
			failure := *s.failure(context.Cause(seat.session.ctx), false)
			failure.Wait = wait
			return nil, nil, &failure
		}
		seat.strikes = seat.nextStrikes()
		seat.session = s.open(caller.Folder, mcpwire.Decode[mcpwire.Continuation](attempt.Continuation), wait)
	}
	seat.users++
	seat.leaving = s.retired
	return seat, seat.session, nil
}

func (s *Server) seatOf(caller tools.Caller) (*seat, error) {
	if seat := s.seats[caller]; seat != nil {
		return seat, nil
	}
	limit := maxProcesses
	if s.endpoint != nil {
		limit = maxHTTPSessions
	}
	if len(s.seats) >= limit && !s.evict() {
		return nil, errors.Fail(errors.Busy, errors.Unsent, fmt.Sprintf("all %d sessions with its MCP server are in use", limit))
	}
	s.seats[caller] = &seat{idle: time.AfterFunc(idleLimit, func() { s.Leave(caller) })}
	return s.seats[caller], nil
}

func (s *Server) evict() bool {
	var oldest *seat
	var whose tools.Caller
	for caller, seat := range s.seats {
		if seat.users == 0 && (oldest == nil || seat.lastUsed.Before(oldest.lastUsed)) {
			oldest, whose = seat, caller
		}
	}
	if oldest != nil {
		s.dismiss(whose)
	}
	return oldest != nil
}

func (t *seat) nextStrikes() int {
	if t.session == nil || t.session.served.Load() {
		return 0
	}
	return t.strikes + 1
}

// backoff is how long is left before the session that ended may be replaced.
func (t *seat) backoff() time.Duration {
	strikes := t.nextStrikes()
	if strikes == 0 {
		return 0
	}
	return min(firstBackoff<<min(strikes-1, 10), maxBackoff) - time.Since(t.session.endedAt())
}

func (s *Server) release(caller tools.Caller, seat *seat) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if seat.users--; seat.users > 0 {
		return
	}
	seat.lastUsed = time.Now()
	seat.idle.Reset(idleLimit)
	if seat.leaving {
		s.dismiss(caller)
	}
}

// Leave closes the caller's session once its running calls have ended.
func (s *Server) Leave(caller tools.Caller) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dismiss(caller)
}

func (s *Server) dismiss(caller tools.Caller) {
	seat := s.seats[caller]
	if seat == nil {
		return
	}
	if seat.leaving = true; seat.users == 0 {
		delete(s.seats, caller)
		seat.idle.Stop()
		seat.session.end(errDismissed)
	}
}

var errDismissed = errors.New("the session was no longer needed")
