package mcptool

import (
	"context"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/tools"
	"github.com/toolgate/toolgate/tools/mcptool/login"
)

// Report is what Probe found.
type Report struct {
	// Took is the time until the tools were listed, or the server failed.
	Took time.Duration
	// Offers have the effects that the server hints at, whether or not they are trusted. They can't be called.
	Offers []tools.Offer
	// Failure is nil if the server started. An HTTP server that wants a login gives errors.BadCredentials.
	Failure *errors.Failure
	// Exit is how a program ended, such as "exit status 1", and Stderr the scrubbed end of what it wrote there.
	Exit, Stderr string
	// WantsLogin means that nobody is logged in, and the server has refused to start or says where to log in.
	WantsLogin bool
}

// Probe starts a server, lists its tools and stops it. It ignores any Cache. An error is a fault in the options.
func Probe(ctx context.Context, options Options) (Report, error) {
	options.Cache, options.OnChange, options.Config.TrustHints = "", nil, true
	s, err := New(options)
	if err != nil {
		return Report{}, err
	}
	defer s.Close()
	began := time.Now()
	err = s.open(tools.Caller{}, nil, mcpwire.Continuation{}, 0).await(ctx)
	report := Report{Took: time.Since(began), Offers: s.Offers()}
	if err != nil {
		report.Failure = s.failure(err, false)
	}
	if b, ok := errors.AsType[*serverFault](err); ok {
		report.Exit, report.Stderr = b.exit, b.stderr
	}
	if s.account != nil {
		unasked := err == nil && len(s.Config.Headers) == 0 && !s.account.Exists()
		report.WantsLogin = login.IsWanted(err) || unasked && s.account.Offered(ctx)
	}
	return report, nil
}

// discoverTools learns the catalogue in a session that serves no caller.
// That makes it the place to try server/discover, which crashes some legacy servers.
func (s *Server) discoverTools(ctx context.Context) error {
	n := s.open(tools.Caller{}, nil, mcpwire.Continuation{}, 0)
	defer n.end(errNotNeeded)
	if err := n.await(ctx); err != nil {
		return err
	}
	if s.endpoint == nil {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		modern := n.modern() || n.offersModern(ctx)
		s.updateCatalogue(func(c *catalogue) { c.Modern = modern })
	}
	return nil
}
