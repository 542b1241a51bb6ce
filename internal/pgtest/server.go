package pgtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/checkout"
)

// Server is a PostgreSQL of the test's own, which it may crash and start again.
type Server struct {
	URL string
	t   testing.TB
	dir string
}

// NewServer starts a server on a free loopback port, and removes it when the test ends.
func NewServer(t testing.TB) *Server {
	t.Helper()
	s := newStopped(t)
	s.URL = s.control("start", s.dir)
	return s
}

// NewReplica is NewServer for a streaming replica of the server at url.
func NewReplica(t testing.TB, url string) *Server {
	t.Helper()
	s := newStopped(t)
	s.control("copy", s.dir, url)
	s.URL = s.control("start", s.dir)
	return s
}

func newStopped(t testing.TB) *Server {
	t.Helper()
	shared(t)
	// Under root the server runs as another user, who cannot enter t.TempDir.
	dir, err := os.MkdirTemp("/tmp", "toolgate-postgres.")
	must(t, err)
	s := &Server{t: t, dir: dir}
	t.Cleanup(func() {
		s.Crash()
		must(t, os.RemoveAll(dir))
	})
	return s
}

// CatchUp waits until a replica has all that its primary has committed.
func (s *Server) CatchUp(primary *Server) {
	s.t.Helper()
	Exec(s.t, primary.URL, `CREATE TABLE caught_up ()`)
	Exec(s.t, s.URL, `SET statement_timeout = '1min'; DO $$ BEGIN
		WHILE NOT EXISTS (SELECT FROM pg_class WHERE relname = 'caught_up') LOOP PERFORM pg_sleep(0.01); END LOOP;
	END $$`)
}

// Promote returns once a replica takes writes.
func (s *Server) Promote() { Exec(s.t, s.URL, `SELECT pg_promote()`) }

// Crash stops the server at once, with no checkpoint.
func (s *Server) Crash() { s.control("stop", s.dir) }

// Start returns once a crashed server has recovered, on its old port.
func (s *Server) Start() { s.control("start", s.dir, parse(s.t, s.URL).Port()) }

func (s *Server) control(arguments ...string) string {
	s.t.Helper()
	command := exec.Command(script("postgres"), arguments...)
	command.Stderr = os.Stderr
	output, err := command.Output()
	must(s.t, err)
	return strings.TrimSpace(string(output))
}

// script returns the path of a script in dev.
func script(name string) string {
	return filepath.Join(checkout.Root(), "dev", name)
}
