// Package e2e runs the real binary for tests, in front of a scripted upstream that counts what reaches it.
package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/toolgate/toolgate/internal/checkout"
)

// Binary returns the path of toolgate, built from the working tree with its crash points.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// The path is fixed, so that only the first package to ask has to link.
var build = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(checkout.Root(), "bin", "e2e")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	path := filepath.Join(dir, "toolgate")
	cmd := exec.Command("go", "build", "-tags=crashpoints",
		"-buildvcs=false", "-ldflags=-w", "-o", path, "./cmd/toolgate")
	cmd.Dir = checkout.Root()
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building toolgate: %w\n%s", err, output)
	}
	return path, watchSources()
})

// watchSources lists every folder, because go test reruns a cached test only if something that it opened has changed.
func watchSources() error {
	return filepath.WalkDir(checkout.Root(), func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name := entry.Name()
		if entry.IsDir() && (name == "bin" || name == "dist" || name == "node_modules" || strings.HasPrefix(name, ".")) {
			return fs.SkipDir
		}
		return nil
	})
}

// PythonPath is the interpreter that has the Python SDK and the frameworks, once `make test` has run.
func PythonPath() string { return filepath.Join(checkout.Root(), ".venv", "bin", "python") }

// TypeScriptCompiler is a program that is there once `make test` has set up the TypeScript SDK and the frameworks.
func TypeScriptCompiler() string {
	return filepath.Join(checkout.Root(), "sdk", "typescript", "node_modules", ".bin", "tsc")
}

// Environ is this process's environment with home as its home folder, and without the developer's
// own settings and proxies.
func Environ(home string) (env []string) {
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(strings.ToUpper(pair), "=")
		if !strings.HasPrefix(name, "TOOLGATE_") && !strings.HasPrefix(name, "XDG_") &&
			!strings.HasPrefix(name, "OTEL_") && !strings.HasSuffix(name, "_PROXY") {
			env = append(env, pair)
		}
	}
	return append(env, "HOME="+home)
}
