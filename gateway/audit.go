package gateway

import (
	"context"
	"fmt"
	"io"
	"iter"

	"github.com/toolgate/toolgate/ledger"
)

// Entries queries the ledger.
func (g *Gateway) Entries(ctx context.Context, who *Principal, query ledger.Query) (page ledger.Page, err error) {
	if err = who.may(audit); err != nil {
		return page, err
	}
	if query.PageSize, err = pageSize(query.PageSize); err != nil {
		return page, err
	}
	page, err = g.store.Entries(ctx, query)
	return page, storeError(err)
}

// AllEntries yields every entry that a query selects, reading a page at a time. An error ends it.
func (g *Gateway) AllEntries(ctx context.Context, who *Principal, query ledger.Query) iter.Seq2[*ledger.Entry, error] {
	return func(yield func(*ledger.Entry, error) bool) {
		g.reading.RLock()
		defer g.reading.RUnlock()
		for query.PageSize = MaxPage; ; {
			page, err := g.Entries(ctx, who, query)
			if err == nil {
				err = ctx.Err()
			}
			if err != nil {
				yield(nil, err)
				return
			}
			for i := range page.Entries {
				if !yield(&page.Entries[i], nil) {
					return
				}
			}
			if query.PageToken = page.Next; page.Next == "" {
				return
			}
		}
	}
}

// Heads returns the head of every chain: a checkpoint.
func (g *Gateway) Heads(ctx context.Context, who *Principal) ([]ledger.Head, error) {
	if err := who.may(audit); err != nil {
		return nil, err
	}
	heads, err := g.store.Heads(ctx)
	return heads, storeError(err)
}

// Backup writes a consistent copy of the store, if it is of a kind that can make one.
func (g *Gateway) Backup(ctx context.Context, who *Principal, w io.Writer, reason string) error {
	reason, err := g.operate(who, reason)
	if err != nil {
		return err
	}
	store, ok := g.store.(interface {
		Backup(context.Context, io.Writer) error
	})
	if !ok {
		return fmt.Errorf("%w: this store is backed up with its database's own tools", ErrConflict)
	}
	if err := g.enterAlone(configured(who, "store.backup", reason)); err != nil {
		return err
	}
	return storeError(store.Backup(ctx, w))
}
