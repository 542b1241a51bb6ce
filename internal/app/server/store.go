package server

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore"
	"github.com/toolgate/toolgate/idempotency/pgstore"
	"github.com/toolgate/toolgate/internal/files"
)

// openStore refuses to change a data folder's kind of store by accident: the other kind would not know its keys.
func (s *server) openStore(ctx context.Context) (idempotency.Store, error) {
	nodeFile := s.Data.File(pgstore.NodeFile)
	wasNode := files.Exists(nodeFile)
	switch {
	case s.Store == "" && wasNode:
		return nil, fmt.Errorf("this data folder's keys are in PostgreSQL: set --store, "+
			"or remove %s to go on without them", nodeFile)
	case s.Store == "":
		return boltstore.Open(s.Data.Store())
	}
	store, err := pgstore.Open(ctx, s.Store, string(s.Data))
	if err != nil || wasNode || !files.Exists(s.Data.Store()) {
		return store, err
	}
	err = s.checkMigrated(ctx, store)
	if err == nil { // the database has them now, and this copy would outlast their calls
		err = boltstore.RemoveSealed(s.Data.Store())
	}
	if err != nil {
		return nil, errors.Join(err, store.Close(), os.Remove(nodeFile))
	}
	return store, nil
}

func (s *server) checkMigrated(ctx context.Context, shared idempotency.LedgerReader) error {
	local, err := boltstore.Open(s.Data.Store())
	if err != nil {
		return err
	}
	own, ownErr := local.Heads(ctx)
	copied, err := shared.Heads(ctx)
	if err := errors.Join(ownErr, err, local.Close()); err != nil || len(own) == 0 || slices.Contains(copied, own[0]) {
		return err
	}
	return fmt.Errorf("the database lacks what %s holds: run `toolgate migrate` first, "+
		"or move that file away to go on without its keys", s.Data.Store())
}
