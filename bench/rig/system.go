package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"syscall"

	"github.com/go-json-experiment/json"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/toolgate/toolgate/bench/load"
	"github.com/toolgate/toolgate/bench/relay"
)

// System is one of the things compared, with a folder and a store of its own.
type System struct {
	*Lab
	Dir    string
	Client *http.Client
	// URL is where HTTP is served. Profiles is set for toolgate alone.
	URL, Profiles string
	// Conn is the connection that GRPC uses.
	Conn *grpc.ClientConn
	// REST, GRPC and MCP work where the system has them.
	REST, GRPC, MCP load.Transport
	// DatabaseURL is set by the recipe Database, and for toolgate on PostgreSQL.
	DatabaseURL string

	processes []*process
	database  int // the process id of its PostgreSQL server, or 0
	closers   []func() error
}

// Recipe lays out a system's files and processes.
type Recipe func(context.Context, *System) error

// With runs a new system for as long as use takes.
func (l *Lab) With(ctx context.Context, recipe Recipe, use func(*System) error) (err error) {
	s := &System{Lab: l, Client: relay.Client(load.Patience)}
	if s.Dir, err = os.MkdirTemp(l.dir, ""); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	l.Upstream.Follow(l.Upstream.Succeed)
	if err := recipe(ctx, s); err != nil {
		return err
	}
	if err := s.Start(ctx); err != nil {
		return err
	}
	return use(s)
}

// Start starts the system's processes on its data, and returns when they serve.
func (s *System) Start(ctx context.Context) error {
	for _, p := range s.processes {
		if err := p.start(ctx, s.Dir); err != nil {
			return err
		}
	}
	return nil
}

// Kill is kill -9 for the system's processes. Its database stays up.
func (s *System) Kill() {
	for _, p := range slices.Backward(s.processes) {
		p.kill()
	}
	s.Client.CloseIdleConnections()
}

// Stall stops the system's processes where they are, as a pause of the machine would, until resume is called.
func (s *System) Stall() (resume func()) {
	signalAll := func(signal syscall.Signal) {
		for _, p := range s.processes {
			_ = p.cmd.Process.Signal(signal) // it may have ended already
		}
	}
	signalAll(syscall.SIGSTOP)
	return func() { signalAll(syscall.SIGCONT) }
}

func (s *System) atClose(closer func() error) { s.closers = append(s.closers, closer) }

func (s *System) close() (err error) {
	s.Kill()
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer())
	}
	return errors.Join(err, os.RemoveAll(s.Dir))
}

func (s *System) connectTransports(httpAddress, grpcAddress string) error {
	conn, err := grpc.NewClient("passthrough:///"+grpcAddress,
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return err
	}
	s.atClose(conn.Close)
	s.URL, s.Conn = "http://"+httpAddress, conn
	s.REST, s.GRPC, s.MCP = load.REST(s.Client, s.URL+"/v1/calls"), load.GRPC(conn), load.MCP(s.Client, s.URL+"/mcp")
	return nil
}

// Fetch makes a request with no body as toolgate's operator, and copies a reply of 200 to w.
func (s *System) Fetch(ctx context.Context, method, url string, w io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+OperatorToken)
	client := *s.Client
	client.Timeout = 0 // an export takes as long as the store is large
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s %s: %s %.300s", method, url, response.Status, text)
	}
	_, err = io.Copy(w, response.Body)
	return err
}

func (s *System) answers(url string) func(context.Context) error {
	return func(ctx context.Context) error { return s.Fetch(ctx, http.MethodGet, url, io.Discard) }
}

// Server is a system of one process, which reads relay.Settings.
type Server struct {
	Name, Variant string
	// Program has the server. Empty means this one.
	Program string
	// Route is the upstream's path. Empty means /refund.
	Route    string
	Postgres bool
}

// Lay is the server's Recipe.
func (v Server) Lay(ctx context.Context, s *System) error {
	addresses, err := freeAddresses(1)
	if err != nil {
		return err
	}
	settings := relay.Settings{
		Listen: addresses[0], Upstream: s.Upstream.URL + cmp.Or(v.Route, "/refund"),
		TimeoutSeconds: s.TimeoutSeconds, Variant: v.Variant,
	}
	if v.Postgres {
		if settings.Database, err = s.giveDatabase(ctx); err != nil {
			return err
		}
	}
	if v.Program == "" {
		if v.Program, err = os.Executable(); err != nil {
			return err
		}
	}
	text, err := json.Marshal(settings)
	s.processes = append(s.processes, &process{
		argv: []string{v.Program, "serve", v.Name, string(text)}, ready: listening(settings.Listen),
	})
	return errors.Join(err, s.connectTransports(settings.Listen, settings.Listen))
}
