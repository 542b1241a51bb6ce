// Package python_test runs the Python SDK's tests against the binary of this working tree.
package python_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/toolgate/toolgate/internal/e2e"
)

func TestThePythonSDK(t *testing.T) {
	pytest := exec.CommandContext(t.Context(), e2e.Program(t, e2e.PythonPath()), "-m", "pytest", "--quiet")
	pytest.Env = append(os.Environ(), "TEST_BINARY="+e2e.Binary(t))
	output, err := pytest.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	t.Logf("%s", output)
}
