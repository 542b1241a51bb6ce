package mcptool

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/internal/sleep"
	"github.com/toolgate/toolgate/tools"
	"github.com/toolgate/toolgate/tools/process"
)

const (
	// More of a server's stderr is kept than is shown, since scrubbing drops the start of it.
	stderrKept, stderrShown = 64 << 10, 4096
	// stopGrace is how long a server has to exit at the end of its stdin, and again after TERM.
	stopGrace = time.Second
	// maxStrayLogs is how many of a process's stray lines are logged.
	maxStrayLogs = 20
)

type stdioLink struct {
	session   *session
	process   *process.Process
	stderr    process.Tail
	stdinLock chan struct{} // held while a message is being written
}

func newStdioLink(n *session) *stdioLink {
	return &stdioLink{session: n, stderr: process.Tail{Size: stderrKept}, stdinLock: make(chan struct{}, 1)}
}

func (l *stdioLink) start(program process.Program) (err error) {
	stdout, feed := io.Pipe()
	program.Stdout, program.Stderr = feed, &l.stderr
	if l.process, err = process.Start(program); err != nil {
		failed := l.session.faultFrom("could not be started", err)
		failed.lasting = true
		return failed
	}
	go func() {
		l.process.Wait()
		feed.Close()
	}()
	go l.read(stdout)
	return nil
}

// read ends the session only after the last of the output, so a reply is never lost to the exit that follows it.
func (l *stdioLink) read(stdout io.Reader) {
	n, strays := l.session, 0
	for line := range mcpwire.Lines(stdout, tools.MaxReply) {
		if l.deliver(line) || len(line.Text) == 0 {
			continue
		}
		strays++
		if strays <= maxStrayLogs {
			n.server.Log.Warn("skipped a line of the MCP server's stdout", "line", l.quote(line))
		}
	}
	ended := n.serverFault("ended with " + l.process.Wait().String())
	ended.exit = l.process.Wait().String()
	if n.ctx.Err() == nil {
		n.server.Log.Warn("the MCP server ended", "status", ended.exit, "stderr", ended.stderr)
	}
	n.end(ended)
}

// quote shows nothing of a line of which only the ends were kept, since either may hold half of a secret.
func (l *stdioLink) quote(line mcpwire.Line) string {
	if line.Cut {
		return fmt.Sprintf("(over %d MiB)", tools.MaxReply>>20)
	}
	return l.session.secrets.Quote(string(line.Text), 200)
}

func (l *stdioLink) deliver(line mcpwire.Line) bool {
	err := mcpwire.ErrTooLarge
	if !line.Cut {
		var m *mcpwire.Message
		m, err = mcpwire.Parse(line.Text)
		if err == nil {
			l.session.receive(m, nil)
			return true
		}
	}
	c := l.session.call(line.ID())
	if c != nil {
		c.finish(outcome{err: unreadable(err)})
	}
	return c != nil
}

func (l *stdioLink) request(ctx context.Context, c *call, m *mcpwire.Message) error {
	if err := l.lockStdin(ctx); err != nil {
		return err
	}
	if err := c.sending(); err != nil {
		<-l.stdinLock
		return err
	}
	// The write outlives ctx, because half a message would spoil the stream for every other call.
	go func() {
		if unwritten, err := l.write(m); err != nil {
			// A server can't act on part of a message, but may on a last line that lacks only its ending.
			c.sent.Store(unwritten == 1)
			l.fail(err)
		}
	}()
	return nil
}

func (l *stdioLink) post(ctx context.Context, m *mcpwire.Message) error {
	if err := l.lockStdin(ctx); err != nil {
		return err
	}
	if _, err := l.write(m); err != nil {
		l.fail(err)
		return context.Cause(l.session.ctx)
	}
	return nil
}

func (l *stdioLink) lockStdin(ctx context.Context) error {
	select {
	case l.stdinLock <- struct{}{}:
		return nil
	case <-l.session.ctx.Done():
		return context.Cause(l.session.ctx)
	case <-ctx.Done():
		return &serverFault{what: "was not reading its input", cause: ctx.Err()}
	}
}

// write releases stdinLock once the message is out. After an error it keeps the lock: nothing may follow half a message.
func (l *stdioLink) write(m *mcpwire.Message) (unwritten int, _ error) {
	rest := append(m.Append(nil), '\n')
	for {
		_ = l.process.Stdin.SetWriteDeadline(time.Now().Add(l.session.server.writeStall))
		n, err := l.process.Stdin.Write(rest)
		rest = rest[n:]
		if err == nil {
			<-l.stdinLock
			return 0, nil
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) || n == 0 && !l.session.hasRunningCall(m.ID) {
			return len(rest), err
		}
	}
}

// fail ends the session after a write's error.
func (l *stdioLink) fail(err error) {
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		sleep.For(l.session.ctx, 3*time.Second) // It is exiting, and its status says more than a broken pipe.
	}
	l.session.end(l.session.serverFault("stopped reading its input"))
}

func (l *stdioLink) listen() {}

func (l *stdioLink) close() { l.process.Stop(stopGrace) }

// tail returns the end of the server's stderr, scrubbed.
func (l *stdioLink) tail() string {
	text := redact.Text(l.stderr.Scrubbed(l.session.secrets))
	return strings.TrimSpace(strings.ToValidUTF8(text[max(0, len(text)-stderrShown):], ""))
}

// programOf never takes the command itself from a caller's folder, unless the operator left it to PATH.
func programOf(config *tools.MCPServer, configDir, callerFolder string) process.Program {
	home := config.Dir
	if !filepath.IsAbs(home) {
		home, _ = filepath.Abs(filepath.Join(configDir, home))
	}
	command := config.Command
	if strings.Contains(command, "/") && !filepath.IsAbs(command) {
		command = filepath.Join(home, command)
	}
	if config.Dir == "" {
		home = cmp.Or(callerFolder, home)
	}
	return process.Program{Argv: append([]string{command}, config.Args...), Dir: home, Env: config.Env}
}
