// Package typescript_test runs the TypeScript SDK's tests against the binary of this working tree.
package typescript_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/toolgate/toolgate/internal/e2e"
)

func TestTheTypeScriptSDK(t *testing.T) {
	e2e.Program(t, e2e.TypeScriptCompiler())
	files := e2e.Must(filepath.Glob("test/*.test.js"))(t)
	// The tests mostly wait, so they need not have a core each.
	node := exec.CommandContext(t.Context(), "node", append([]string{"--test", "--test-concurrency=3"}, files...)...)
	node.Env = append(os.Environ(), "TEST_BINARY="+e2e.Binary(t))
	output, err := node.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
