package e2e

import (
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"time"
)

// Patience bounds every wait. It is long, so that only a hang passes it.
const Patience = time.Minute

// T is a test, or one run of a property test.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Eventually waits until the condition holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Check fails the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must turns a value and an error into a function that returns the value, or fails the test.
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		Check(t, err)
		return value
	}
}

// Contains requires the text to hold every part.
func Contains(t T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("want %q in %.3000s", part, text)
		}
	}
}

// Lacks requires the text to hold no part.
func Lacks(t T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Fatalf("want no %q in %.3000s", part, text)
		}
	}
}

// Equal requires two values to be deeply equal.
func Equal[V any](t T, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("\n got %+v\nwant %+v", got, want)
	}
}

// Fails requires an error whose text holds the part.
func Fails(t T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got the error %v, want one with %q", err, part)
	}
}

// Program returns the path of a program. Without it the test skips, but fails under `make test`, which installs them all.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("TOOLGATE_TEST_ALL") == "" {
		t.Skipf("%v; `make test` installs it", err)
	}
	Check(t, err)
	return path
}
