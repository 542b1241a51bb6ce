package mcptool

import (
	"context"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/tools/mcptool/login"
)

// Problem says why the latest session could not start, or nothing if it did.
func (s *Server) Problem() string {
	if cause := s.problem.Load(); cause != nil {
		return *cause
	}
	return ""
}

// fail ends a session that could not start.
func (n *session) fail(err error) {
	if login.IsWanted(err) {
		n.served.Store(true) // No backoff, so that the first call after a login works.
	}
	n.end(err)
	if cause := context.Cause(n.ctx); !errors.Is(cause, errNotNeeded) && !n.hasCredentials() {
		n.server.problem.Store(&n.server.failure(cause, false).Cause)
	}
}
