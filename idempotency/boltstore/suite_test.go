package boltstore_test

import (
	"path/filepath"
	"testing"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore"
	"github.com/toolgate/toolgate/idempotency/storetest"
)

func TestStore(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(t *testing.T) storetest.Opener {
		path := filepath.Join(t.TempDir(), "toolgate.db")
		return func() (idempotency.Store, error) { return boltstore.Open(path) }
	})
}
