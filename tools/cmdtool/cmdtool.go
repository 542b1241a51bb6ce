// Package cmdtool runs a local program as a tool: an argv with no shell, and the arguments as JSON on stdin.
package cmdtool

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/tools"
	"github.com/toolgate/toolgate/tools/process"
)

const (
	// killAfter is how long a program has to end after TERM.
	killAfter = time.Second
	// faultChars bounds the lines of a failure's output that go to the classifier.
	faultChars = 700
)

type executor struct {
	command tools.Command
	words   []word
	secrets *redact.Secrets
	needs   tools.Needs
}

// Needs implements tools.Personal.
func (e *executor) Needs() tools.Needs { return e.needs }

// New returns the executor of a command. The secrets are taken out of a failure's output before it is cut.
func New(command tools.Command, secrets *redact.Secrets) (tools.Executor, error) {
	words, err := parseArgv(command.Argv)
	if err := cmp.Or(err, tools.NeedsOf(command.Argv...).Misplaced("env")); err != nil {
		return nil, tools.Under(err, "argv")
	}
	return &executor{command, words, secrets, tools.NeedsIn(command.Env)}, nil
}

func (e *executor) Prepare(arguments jsontext.Value) (tools.Request, error) {
	var named map[string]jsontext.Value
	if err := json.Unmarshal(arguments, &named); err != nil {
		return nil, err
	}
	argv, err := fill(e.words, named)
	if err != nil {
		return nil, err
	}
	return &request{e, argv, arguments}, nil
}

type request struct {
	*executor
	argv  []string
	stdin []byte
}

func (r *request) String() string { return r.secrets.ScrubString(fmt.Sprintf("%q", r.argv)) }

func (r *request) Send(ctx context.Context, attempt tools.Attempt) (tools.Reply, error) {
	if err := ctx.Err(); err != nil {
		return tools.Reply{}, err
	}
	if err := attempt.Monitor.Sending(); err != nil {
		return tools.Reply{}, err
	}
	stdout, stderr := newOutput(tools.MaxReply, attempt.Monitor), newOutput(tools.MaxReply/4, attempt.Monitor)
	running, exited := context.WithCancel(ctx)
	defer exited()
	stdout.makeRoom = func(size int) { _ = attempt.MakeRoomToGrow(running, size) } // its last output must be read in any case
	stderr.makeRoom = stdout.makeRoom
	program, err := process.Start(process.Program{
		Argv: r.argv, Dir: r.command.Dir, Env: r.environment(attempt), Stdout: stdout, Stderr: stderr,
	})
	if err != nil {
		return tools.Reply{}, notStarted(err)
	}
	go func() {
		// A program need not read its input: the pipe is closed when it ends.
		_, _ = program.Stdin.Write(r.stdin)
		program.Stdin.Close()
	}()
	for look := time.Tick(100 * time.Millisecond); ; {
		select {
		case <-look:
			if program.Exited() {
				exited()
			}
		case <-program.Done():
			return reply(program.Wait(), stdout, stderr, cmp.Or(attempt.Secrets, r.secrets))
		case <-ctx.Done():
			program.Terminate(killAfter) // however it exits now, that is no report on its work
			return tools.Reply{}, context.Cause(ctx)
		}
	}
}

func (r *request) environment(attempt tools.Attempt) map[string]string {
	env := map[string]string{"TOOLGATE_CALL_ID": attempt.Call}
	if attempt.TraceParent != "" {
		env["TRACEPARENT"] = attempt.TraceParent
	}
	for name, value := range r.command.Env {
		env[name] = attempt.Behalf.Fill(value)
	}
	return env
}

func notStarted(err error) *errors.Failure {
	failure := errors.Fail(errors.Unreachable, errors.Unsent, "its program could not be started")
	failure.Detail = err.Error()
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		failure.Verdict, failure.Cause = errors.Stop, "its program or folder is missing, or may not be used"
	}
	return failure
}

func reply(state *os.ProcessState, stdout, stderr *output, secrets *redact.Secrets) (tools.Reply, error) {
	reply := tools.Reply{Response: errors.Response{
		Status: http.StatusOK, Final: true, Program: true, Header: http.Header{"Exit-Code": {strconv.Itoa(state.ExitCode())}},
	}}
	if state.Success() {
		if len(stdout.head) == 0 {
			stdout = stderr // where programs such as git say what they did
		}
		reply.Body, reply.Cut = stdout.head, stdout.dropped > 0
		return reply, nil
	}
	whole := joinLines(stdout.text(secrets), stderr.text(secrets))
	whole = secrets.ScrubString(strings.ToValidUTF8(whole, "\uFFFD"))
	faults := joinLines(redact.ErrorLines(whole, faultChars), state.String())
	if !state.Exited() {
		failure := errors.Fail(errors.UpstreamError, errors.Unclear, "its program was ended by a "+state.String())
		failure.Detail = faults
		return tools.Reply{}, failure
	}
	reply.Reported, reply.Body, reply.Output = true, []byte(faults), joinLines(whole, state.String())
	reply.Result, _ = jsontext.AppendQuote(nil, whole) // valid UTF-8 cannot fail
	return reply, nil
}

func joinLines(a, b string) string {
	if a == "" || b == "" || strings.HasSuffix(a, "\n") {
		return a + b
	}
	return a + "\n" + b
}
