package process

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// stubborn starts a grandchild that ignores TERM and holds stdout, so the end of stdout proves it dead.
const stubborn = `(trap '' TERM; echo ready; exec sleep 600) & `

func TestMain(m *testing.M) {
	if os.Getenv("PLAY_PARENT") != "" {
		playParent()
	}
	os.Exit(m.Run())
}

func playParent() {
	for _, script := range []string{"sleep 600", "true", stubborn + "wait"} {
		p, err := Start(Program{Argv: []string{"sh", "-c", script}, Stdout: os.Stdout})
		if err != nil {
			panic(err)
		}
		if script == "true" {
			p.Wait()
		}
	}
	os.Stdout.WriteString("ready\n")
	time.Sleep(time.Hour)
}

func start(t *testing.T, program Program) *Process {
	t.Helper()
	p, err := Start(program)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Terminate(0) })
	return p
}

// held passes a pipe to begin, waits for that many lines, calls end, and requires every holder of the pipe to go.
func held(t *testing.T, lines int, begin func(stdout *os.File) (end func())) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	end := begin(w)
	w.Close()
	_ = r.SetReadDeadline(time.Now().Add(time.Minute))
	out := bufio.NewReader(r)
	for range lines {
		if _, err := out.ReadString('\n'); err != nil {
			t.Fatal(err)
		}
	}
	end()
	if _, err := io.ReadAll(out); err != nil {
		t.Fatalf("part of the group is still alive: %v", err)
	}
}

func TestGroupEnds(t *testing.T) {
	for name, leader := range map[string]string{
		"at the end of stdin": "cat",
		"on TERM":             "wait",
		"on KILL":             "trap '' TERM; wait",
	} {
		t.Run(name, func(t *testing.T) {
			held(t, 1, func(stdout *os.File) func() {
				p := start(t, Program{Argv: []string{"sh", "-c", stubborn + leader}, Stdout: stdout})
				return func() { p.Stop(50 * time.Millisecond) }
			})
		})
	}
}

func TestGroupEndsWithAKilledParent(t *testing.T) {
	held(t, 2, func(stdout *os.File) func() {
		parent := exec.Command(os.Args[0])
		parent.Env, parent.Stdout = append(os.Environ(), "PLAY_PARENT=1"), stdout
		if err := parent.Start(); err != nil {
			t.Fatal(err)
		}
		return func() {
			_ = parent.Process.Kill()
			_ = parent.Wait()
		}
	})
}

func TestEnvironmentAndExit(t *testing.T) {
	t.Setenv("GATEWAY_SECRET", "leaked")
	t.Setenv("TZ", "UTC")
	dir := t.TempDir()
	script := "#!/bin/sh\necho \"$GIVEN,$GATEWAY_SECRET,$TZ\"; exit 3\n"
	if err := os.WriteFile(filepath.Join(dir, "only-here"), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	p := start(t, Program{Argv: []string{"only-here"}, Env: map[string]string{"GIVEN": "yes", "PATH": dir}, Stdout: &out})
	if code := p.Wait().ExitCode(); code != 3 || out.String() != "yes,,UTC\n" {
		t.Fatalf("exit %d, output %q", code, out.String())
	}
	if _, err := Start(Program{Argv: []string{"only-here"}}); err == nil {
		t.Fatal("a program that is not on the PATH started")
	}
}

func TestTailKeepsTheEnd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tail, all := Tail{Size: rapid.IntRange(1, 20).Draw(t, "size")}, ""
		for _, part := range rapid.SliceOf(rapid.StringMatching(`[a-z]{0,50}`)).Draw(t, "parts") {
			_, _ = tail.Write([]byte(part))
			all += part
		}
		if want := all[max(0, len(all)-tail.Size):]; tail.String() != want {
			t.Fatalf("got %q, want %q", tail.String(), want)
		}
	})
}
