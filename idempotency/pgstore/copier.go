package pgstore

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

const copyPage = 1000

// copier writes what it reads from another store, a page at a time.
type copier struct {
	conn     *pgx.Conn
	source   Source
	copied   Copied
	progress func(Copied)
	// ranks orders the calls of each key that more than one has gained.
	ranks map[idempotency.IndexKey]map[string]int64

	chain       int32
	pruneMarker string
}

func (c *copier) copyAll(ctx context.Context, heads []ledger.Head) error {
	err := c.conn.QueryRow(ctx, `INSERT INTO toolgate_chains (name) VALUES ($1)
		ON CONFLICT (name) DO UPDATE SET seq = 0 RETURNING id`, c.source.Node()).Scan(&c.chain)
	if err != nil {
		return err
	}
	for _, read := range []pageReader{c.settings, c.calls, c.runs, c.entries} {
		if err := c.copyPages(ctx, read); err != nil {
			return err
		}
	}
	if err := c.copyTallies(ctx); err != nil {
		return err
	}
	var statements pgx.Batch
	for _, head := range heads {
		statements.Queue(`UPDATE toolgate_chains SET seq = $2, hash = $3, prune_marker = $4 WHERE name = $1`,
			head.Chain, head.Seq, head.Hash[:], c.pruneMarker)
	}
	if err := c.queueDeparture(ctx, &statements); err != nil {
		return err
	}
	statements.Queue(`ANALYZE toolgate_calls, toolgate_runs, toolgate_entries`)
	return c.conn.SendBatch(ctx, &statements).Close()
}

// queueDeparture leaves the source's node departed only if it stopped with answers that it had not delivered.
func (c *copier) queueDeparture(ctx context.Context, statements *pgx.Batch) error {
	var departed []idempotency.Departure
	err := c.source.Update(ctx, idempotency.Scope{}, func(v idempotency.View) idempotency.Change {
		departed = v.Departed()
		return idempotency.Change{}
	})
	for _, d := range departed {
		cleared := len(d.Except) == 0 && !d.LastEntry.After(d.Through)
		statements.Queue(`UPDATE toolgate_chains SET delivered_through = $2, undelivered = $3, last_entry = $4,
			cleared = $5 WHERE name = $1`, d.Node, timestamp(d.Through), d.Except, timestamp(d.LastEntry), cleared)
	}
	return err
}

// pageReader adds one page of the source to r, and returns the next page's token.
type pageReader func(ctx context.Context, r *rows, token string) (next string, err error)

func (c *copier) copyPages(ctx context.Context, read pageReader) (err error) {
	for token := ""; ; {
		var r rows
		token, err = read(ctx, &r, token)
		if err != nil {
			return err
		}
		var statements pgx.Batch
		r.queue(&statements)
		if err := c.conn.SendBatch(ctx, &statements).Close(); err != nil {
			return err
		}
		c.progress(c.copied)
		if token == "" {
			return nil
		}
	}
}

func (c *copier) settings(ctx context.Context, r *rows, _ string) (_ string, err error) {
	r.settings, _, err = c.source.Settings(ctx, 0)
	c.copied.Settings = len(r.settings)
	return "", err
}

func (c *copier) calls(ctx context.Context, r *rows, token string) (string, error) {
	page, err := c.source.Calls(ctx, idempotency.Filter{PageSize: copyPage, PageToken: token})
	if err != nil {
		return "", err
	}
	c.copied.Calls += len(page.Items)
	sealed, err := c.sealedOf(ctx, page.Items)
	if err != nil {
		return "", err
	}
	return page.Next, c.source.Update(ctx, idempotency.Scope{}, func(v idempotency.View) idempotency.Change {
		*r = rows{sealed: sealed}
		for _, call := range page.Items {
			indexKeys := c.rankedKeysOf(v, call)
			r.addCall(call, indexKeys, lastWritten(call), 0)
			r.indexKeys.add(callKey(call.ID), indexKeys)
		}
		return idempotency.Change{}
	})
}

func (c *copier) sealedOf(ctx context.Context, calls []*idempotency.Call) (r sealedRows, err error) {
	for _, call := range calls {
		if !call.Masked || call.Settled() {
			continue
		}
		sealed, err := c.source.Sealed(ctx, call.ID)
		if err != nil {
			return r, err
		}
		if sealed != nil {
			r.add(idempotency.Sealed{Call: call.ID, Arguments: sealed})
		}
	}
	return r, nil
}

// rankedKeysOf asks the source which keys a call has gained, since its last version may not have them all.
func (c *copier) rankedKeysOf(v idempotency.View, call *idempotency.Call) (indexKeys rankedKeys) {
	possible := call.PossibleIndexKeys()
	for i, key := range possible {
		if slices.Contains(possible[:i], key) {
			continue
		}
		ranks := c.ranks[key]
		if ranks == nil {
			ranks = map[string]int64{}
			for gainer := range v.Indexed(key) {
				ranks[gainer.ID] = -int64(len(ranks))
			}
			if len(ranks) > 1 {
				c.ranks[key] = ranks
			}
		}
		if rank, gained := ranks[call.ID]; gained {
			indexKeys = indexKeys.with(key, rank)
		}
	}
	return indexKeys
}

func (c *copier) runs(ctx context.Context, r *rows, token string) (string, error) {
	page, err := c.source.Runs(ctx, idempotency.RunFilter{PageSize: copyPage, PageToken: token})
	for _, run := range page.Items {
		if err := r.addRun(run, run.Updated.Time()); err != nil {
			return "", err
		}
	}
	c.copied.Runs += len(page.Items)
	return page.Next, err
}

func (c *copier) entries(ctx context.Context, r *rows, token string) (string, error) {
	page, err := c.source.Entries(ctx, ledger.Query{PageSize: copyPage, PageToken: token})
	for _, e := range page.Entries {
		r.addEntry(&e, c.chain, "")
		if e.Kind == ledger.Pruned {
			c.pruneMarker = e.Reason
		}
	}
	c.copied.Entries += len(page.Entries)
	return page.Next, err
}
