package server

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/toolgate/toolgate/gateway/grpcapi"
	"github.com/toolgate/toolgate/internal/datadir"
)

// listeners are the server's listeners. They open before any upstream is started, in case a port is taken.
type listeners struct {
	httpListener, grpcListener net.Listener
	tls                        *tls.Config
	http                       *http.Server
	grpc                       *grpc.Server
	// failed hears of a listener that has stopped.
	failed chan error
}

func (s *server) openListeners() (err error) {
	l := &listeners{failed: make(chan error, 2), http: newHTTPServer()}
	s.listeners = l
	if l.tls, err = s.tlsConfig(); err != nil {
		return err
	}
	if l.httpListener, err = listen("--http", s.HTTP); err != nil {
		return err
	}
	s.atExit(func() { _ = l.httpListener.Close() })
	if l.grpcListener, err = listen("--grpc", s.GRPC); err != nil {
		return err
	}
	s.atExit(func() { _ = l.grpcListener.Close() })
	if l.tls == nil && (!onLoopback(l.httpListener) || !onLoopback(l.grpcListener)) {
		slog.Warn("listening beyond loopback without TLS: unless a proxy adds it, tokens cross the network in clear")
	}
	return s.servePprof()
}

// newHTTPServer cuts no wait for an answer: reading stops at the end of a request's body, and only a write has a deadline.
// It outlasts the idle connections of clients and proxies, since closing one can race with a call.
func newHTTPServer() *http.Server {
	return &http.Server{
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 2 * time.Minute,
		IdleTimeout: 11 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
}

func (s *server) serveListeners(service *grpcapi.Service) error {
	l := s.listeners
	handler, err := s.handler(service)
	if err != nil {
		return err
	}
	l.http.Handler, l.http.TLSConfig = s.metered(handler), l.tls.Clone()
	l.grpc = grpcapi.NewServer(service, l.tls)
	if l.tls == nil {
		go func() { l.failed <- l.http.Serve(l.httpListener) }()
	} else {
		go func() { l.failed <- l.http.ServeTLS(l.httpListener, "", "") }()
	}
	go func() { l.failed <- l.grpc.Serve(l.grpcListener) }()
	s.atExit(l.close)
	return nil
}

func (l *listeners) address(certificate string) datadir.Server {
	at := datadir.Server{
		URL: "http://" + localAddress(l.httpListener), GRPC: localAddress(l.grpcListener), PID: os.Getpid(),
	}
	if l.tls != nil {
		at.URL = "https://" + localAddress(l.httpListener)
		at.Cert, _ = filepath.Abs(certificate) // it has just been read
	}
	return at
}

// finalAnswersTimeout is how long the answers that are already decided get to reach their callers.
const finalAnswersTimeout = 3 * time.Second

func (l *listeners) close() {
	ctx, cancel := context.WithTimeout(context.Background(), finalAnswersTimeout)
	defer cancel()
	context.AfterFunc(ctx, l.grpc.Stop)
	var wg sync.WaitGroup
	wg.Go(l.grpc.GracefulStop)
	if l.http.Shutdown(ctx) != nil {
		_ = l.http.Close()
	}
	wg.Wait()
}
