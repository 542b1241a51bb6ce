package e2e

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/datadir"
)

type process struct {
	*exec.Cmd
	exited chan struct{}
}

// Restart kills the server if it runs, and starts it on the same data.
func (g *Gateway) Restart() {
	g.t.Helper()
	g.Kill()
	Check(g.t, g.Launch())
}

// Launch starts the server, and returns once it serves, or an error if it exits first.
func (g *Gateway) Launch() error {
	g.t.Helper()
	log := Must(os.OpenFile(filepath.Join(g.Dir, "server.log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600))(g.t)
	defer log.Close()
	args := append([]string{"serve", "--data", g.Data, "--http", "127.0.0.1:0", "--grpc", "127.0.0.1:0"}, g.Flags...)
	argv := slices.Concat(g.Wrapper, []string{Binary(g.t)}, args)
	p := &process{exec.Command(argv[0], argv[1:]...), make(chan struct{})}
	p.Dir, p.Env, p.Stdout, p.Stderr = g.Dir, append(Environ(g.Dir), g.Env...), log, log
	Check(g.t, p.Start())
	g.process = p
	go func() {
		_ = p.Wait() // ProcessState has it
		close(p.exited)
	}()

	var server datadir.Server
	Eventually(g.t, "the server to start", func() bool {
		server, _ = datadir.Dir(g.Data).Server()
		return server.PID == p.Process.Pid || p.hasExited()
	})
	if server.PID != p.Process.Pid {
		return fmt.Errorf("the server did not start: %v", p.ProcessState)
	}
	g.URL, g.GRPC = server.URL, server.GRPC
	g.Agent, g.Other = g.REST(AgentToken), g.REST(OtherToken)
	g.Auditor, g.Operator = g.REST(AuditorToken), g.REST(OperatorToken)
	return nil
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// PID is the running server's process id.
func (g *Gateway) PID() int { return g.process.Process.Pid }

// Signal sends the server a signal.
func (g *Gateway) Signal(signal syscall.Signal) {
	g.t.Helper()
	Check(g.t, g.process.Process.Signal(signal))
}

// Freeze stops the server until it gets SIGCONT. It waits for the stop, since other threads run on for a while after the signal.
func (g *Gateway) Freeze() {
	g.t.Helper()
	g.Signal(syscall.SIGSTOP)
	Must(syscall.Wait4(g.PID(), nil, syscall.WUNTRACED, nil))(g.t)
}

// Exit waits for the server to end, and returns its exit status, which is -1 if it was killed.
func (g *Gateway) Exit() int {
	g.t.Helper()
	Eventually(g.t, "the server to exit", g.process.hasExited)
	return g.process.ProcessState.ExitCode()
}

// Kill is kill -9, and returns when the server is gone.
func (g *Gateway) Kill() {
	if g.process != nil {
		_ = g.process.Process.Kill() // it may have ended by itself
		<-g.process.exited
	}
}

// Command prepares a toolgate command that reaches the server with a token.
func (g *Gateway) Command(ctx context.Context, token string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, Binary(g.t), args...)
	cmd.Dir, cmd.WaitDelay = g.Dir, time.Second
	cmd.Env = append(Environ(g.Dir), "TOOLGATE_URL="+g.URL, "TOOLGATE_TOKEN="+token)
	return cmd
}

// CLI runs a toolgate command as the operator, requires the exit status, and returns what it printed.
func (g *Gateway) CLI(status int, args ...string) (stdout, stderr string) {
	g.t.Helper()
	Binary(g.t) // the build must not use up the command's time
	ctx, cancel := context.WithTimeout(g.t.Context(), Patience)
	defer cancel()
	var out, errOut bytes.Buffer
	cmd := g.Command(ctx, OperatorToken, args...)
	cmd.Stdout, cmd.Stderr = &out, &errOut
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		g.t.Fatalf("toolgate %q: %v, want exit status %d\n%.2000s%.2000s", args, err, status, &out, &errOut)
	}
	return out.String(), errOut.String()
}

// REST returns a client that speaks REST with a token.
func (g *Gateway) REST(token string) *client.Client {
	g.t.Helper()
	return Must(client.New(g.URL, token))(g.t)
}
