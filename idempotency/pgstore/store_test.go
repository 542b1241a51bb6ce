package pgstore

import (
	"testing"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/storetest"
	"github.com/toolgate/toolgate/internal/pgtest"
)

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Opener {
		url, dataDir := pgtest.Database(t), t.TempDir()
		return func() (idempotency.Store, error) { return Open(t.Context(), url, dataDir) }
	})
}
