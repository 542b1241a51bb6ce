package rig

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/bench/load"
	"github.com/toolgate/toolgate/internal/e2e"
)

// process is a program that can be killed and started again.
type process struct {
	argv, env []string
	// ready returns nil once the program serves.
	ready func(context.Context) error

	cmd    *exec.Cmd
	exited chan struct{}
}

func (p *process) start(ctx context.Context, dir string) error {
	log, err := os.Create(filepath.Join(dir, filepath.Base(p.argv[0])+".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd, exited := exec.Command(p.argv[0], p.argv[1:]...), make(chan struct{})
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, append(environ(dir), p.env...), log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	p.cmd, p.exited = cmd, exited
	ctx, gone := context.WithCancelCause(ctx)
	defer gone(nil)
	go func() {
		gone(fmt.Errorf("it ended: %w", cmd.Wait()))
		close(exited)
	}()
	if err := Await(ctx, 2*time.Millisecond, p.ready); err != nil {
		text, _ := os.ReadFile(log.Name())
		return fmt.Errorf("%s did not start: %w\n%s", p.argv[0], err, text[max(0, len(text)-2000):])
	}
	return nil
}

// Program prepares a command that runs in the system's folder, with more variables in its environment.
func (s *System) Program(ctx context.Context, argv, env []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = s.Dir, append(environ(s.Dir), env...)
	return cmd
}

// environ leaves out the developer's own settings for any system, which would override those given here.
func environ(home string) []string {
	return slices.DeleteFunc(e2e.Environ(home), func(pair string) bool {
		return strings.HasPrefix(pair, "RESTATE_") || strings.HasPrefix(pair, "DBOS_")
	})
}

func (p *process) kill() {
	if p.cmd != nil {
		_ = p.cmd.Process.Kill() // it may have ended already
		<-p.exited
	}
}

// Await tries something until it succeeds, or patience runs out.
func Await(ctx context.Context, every time.Duration, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, load.Patience)
	defer cancel()
	for {
		err := try(ctx)
		if err == nil {
			return nil
		}
		if Sleep(ctx, every) != nil {
			return fmt.Errorf("%w (%w)", context.Cause(ctx), err)
		}
	}
}

// Sleep waits for a time, unless ctx ends first.
func Sleep(ctx context.Context, span time.Duration) error {
	select {
	case <-time.After(span):
	case <-ctx.Done():
	}
	return ctx.Err()
}

func listening(address string) func(context.Context) error {
	return func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

// freeAddresses takes ports below the range that the system hands out, so that no connection gets
// one while its owner restarts.
func freeAddresses(n int) (addresses []string, err error) {
	for tries := 0; len(addresses) < n && tries < 100; tries++ {
		var listener net.Listener
		listener, err = net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", 10_000+rand.N(10_000)))
		if err == nil {
			defer listener.Close()
			addresses = append(addresses, listener.Addr().String())
		}
	}
	return addresses, err
}
