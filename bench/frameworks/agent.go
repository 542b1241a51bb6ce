package frameworks

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"slices"

	"github.com/go-json-experiment/json"
)

// The ways in which a conversation ends. An agent reports all but the last.
const (
	finished = "finished"
	paused   = "paused"
	stopped  = "stopped"
	killed   = "killed"
)

// End is an agent's answer to a command.
type End struct {
	Kind  string `json:"end"`
	Error string `json:"error"`
}

func (e End) String() string {
	if e.Error != "" {
		return e.Kind + ": " + e.Error
	}
	return e.Kind
}

// play is one agent's way through the scenarios.
type play struct {
	world    *world
	outcomes []Outcome
}

// inNewProcess starts the agent, and gives it the command for each scenario that has not finished.
func (p *play) inNewProcess(cmd *exec.Cmd, command string) error {
	a, err := startAgent(cmd)
	if err != nil {
		return err
	}
	defer a.kill()
	for i, scenario := range Scenarios {
		outcome := &p.outcomes[i]
		if slices.Contains(outcome.Ends, End{Kind: finished}) {
			continue
		}
		end, err := a.do(command, runName(i), p.world.kill)
		if err != nil {
			return fmt.Errorf("%s: %w", scenario.Name, err)
		}
		outcome.Ends = append(outcome.Ends, end)
		outcome.Refunds = p.world.refunds(runName(i))
		if end.Kind == paused && outcome.Refunds > 0 {
			return fmt.Errorf("%s: the refund was made before its approval", scenario.Name)
		}
	}
	return nil
}

// agent is a running Program.
type agent struct {
	cmd    *exec.Cmd
	stdin  io.Writer
	stdout *bufio.Reader
	stderr bytes.Buffer
}

func startAgent(cmd *exec.Cmd) (*agent, error) {
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	a := &agent{cmd: cmd, stdin: stdin, stdout: bufio.NewReader(stdout)}
	cmd.Stderr = &a.stderr
	return a, cmd.Start()
}

// do sends a command and waits for its answer, unless a signal on kill comes first.
func (a *agent) do(command, run string, kill <-chan struct{}) (end End, err error) {
	answer := make(chan []byte, 1)
	go func() {
		// If the agent has died, the answer is empty.
		_, _ = fmt.Fprintf(a.stdin, `{"do": %q, "run": %q}`+"\n", command, run)
		line, _ := a.stdout.ReadBytes('\n')
		answer <- line
	}()
	select {
	case <-kill:
		a.kill()
		return End{Kind: killed}, nil
	case line := <-answer:
		if json.Unmarshal(line, &end) != nil {
			a.kill()
			return end, fmt.Errorf("the agent answered %q, and logged:\n%s", line, &a.stderr)
		}
		return end, nil
	}
}

// kill is kill -9, and returns when the agent is gone.
func (a *agent) kill() {
	_ = a.cmd.Process.Kill() // it may have ended already
	_ = a.cmd.Wait()
}
