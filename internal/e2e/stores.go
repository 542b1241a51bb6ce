package e2e

import (
	"testing"

	"github.com/toolgate/toolgate/internal/pgtest"
)

// EachStore runs a test on bbolt and, where there is one, on PostgreSQL. The test passes the flags to Start or New.
func EachStore(t *testing.T, test func(t *testing.T, flags ...string)) {
	t.Run("bbolt", func(t *testing.T) {
		t.Parallel()
		test(t)
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		t.Parallel()
		test(t, "--store", pgtest.Database(t))
	})
}
