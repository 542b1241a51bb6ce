// Package process runs a local program so that nothing of it outlives its use, or the gateway.
package process

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// lingering is how long output is still read from what a program left running when it exited.
const lingering = 2 * time.Second

// Program says what to run.
type Program struct {
	Argv []string
	Dir  string
	// Env is its whole environment, apart from the basics such as PATH and HOME.
	Env map[string]string
	// Stdout and Stderr are written until the process is Done. Nil discards.
	Stdout, Stderr io.Writer
}

// Process is a started program, which leads a process group of its own.
type Process struct {
	// Stdin takes write deadlines.
	Stdin *os.File

	cmd  *exec.Cmd
	done chan struct{}
}

// Start starts the program, with no shell. After an error nothing has run.
func Start(program Program) (*Process, error) {
	path, err := program.path()
	if err != nil {
		return nil, err
	}
	stdin, feed, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("making a pipe: %w", err)
	}
	defer stdin.Close()
	p := &Process{Stdin: feed, done: make(chan struct{}), cmd: &exec.Cmd{
		Path: path, Args: program.Argv, Dir: program.Dir, Env: program.environment(),
		Stdin: stdin, Stdout: program.Stdout, Stderr: program.Stderr,
		SysProcAttr: ownGroup(), WaitDelay: lingering,
	}}
	if err := watcher.start(p.cmd); err != nil {
		feed.Close()
		return nil, err
	}
	go p.reap()
	return p, nil
}

func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func (p *Process) reap() {
	_ = p.cmd.Wait() // ProcessState has all that a caller needs.
	p.signal(syscall.SIGKILL)
	watcher.forget(p.cmd.Process.Pid)
	p.Stdin.Close()
	close(p.done)
}

// signal signals the whole group, which may be gone already.
func (p *Process) signal(signal syscall.Signal) { _ = syscall.Kill(-p.cmd.Process.Pid, signal) }

// Done is closed once the program has exited, its output is written and the rest of its group is killed.
func (p *Process) Done() <-chan struct{} { return p.done }

// Exited reports whether the program has exited. What it wrote is then read only for a short while.
func (p *Process) Exited() bool {
	return errors.Is(p.cmd.Process.Signal(syscall.Signal(0)), os.ErrProcessDone)
}

// Wait waits for Done and says how the program ended.
func (p *Process) Wait() *os.ProcessState {
	<-p.done
	return p.cmd.ProcessState
}

// Stop closes stdin, which asks a server to exit, and after grace goes on to Terminate.
func (p *Process) Stop(grace time.Duration) {
	p.Stdin.Close()
	if !p.endsWithin(grace) {
		p.Terminate(grace)
	}
}

// Terminate sends the group TERM, and KILL after grace. It returns once the process is Done.
func (p *Process) Terminate(grace time.Duration) {
	select {
	case <-p.done:
		return // Its id may be another's by now.
	default:
	}
	p.signal(syscall.SIGTERM)
	if !p.endsWithin(grace) {
		p.signal(syscall.SIGKILL)
		<-p.done
	}
}

func (p *Process) endsWithin(d time.Duration) bool {
	select {
	case <-p.done:
		return true
	case <-time.After(d):
		return false
	}
}

// path finds the program on the PATH that it will have.
func (p Program) path() (string, error) {
	name := p.Argv[0]
	if strings.Contains(name, "/") {
		return name, nil
	}
	dirs, own := p.Env["PATH"]
	if !own {
		return exec.LookPath(name)
	}
	for dir := range strings.SplitSeq(dirs, ":") {
		if path, err := exec.LookPath(dir + "/" + name); err == nil && strings.HasPrefix(dir, "/") {
			return path, nil
		}
	}
	return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
}

// basics are the variables that a program inherits. None of them holds a credential.
var basics = []string{"PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TMPDIR", "TZ", "LANG", "LC_ALL", "LC_CTYPE"}

func (p Program) environment() []string {
	env := []string{} // Nil would inherit everything.
	for _, name := range basics {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	for name, value := range p.Env {
		env = append(env, name+"="+value) // exec keeps the last of a name.
	}
	return env
}
