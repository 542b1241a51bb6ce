package admin

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/inflight"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

// Entries queries the ledger.
func (a *Admin) Entries(ctx context.Context, who *auth.Principal, query ledger.Query) (page ledger.Page, err error) {
	if err = who.MayAudit(); err != nil {
		return page, err
	}
	query.PageSize, err = pageSize(query.PageSize)
	if err != nil {
		return page, err
	}
	done, err := a.parts.Memory.StartListing(ctx, who.Name)
	if err != nil {
		return page, err
	}
	defer done()
	read := func(token string, size int) (idempotency.Page[ledger.Entry], error) {
		query.PageToken, query.PageSize = token, size
		stored, err := a.parts.Records.Store.Entries(ctx, query)
		page.Tail = stored.Tail
		return idempotency.Page[ledger.Entry]{Items: stored.Entries, Next: stored.Next}, err
	}
	view := a.viewOf(who)
	seen, err := seenPage(query.PageToken, query.PageSize, func(e ledger.Entry) bool { return view.Entry(&e) }, read)
	page.Entries, page.Next = seen.Items, seen.Next
	for i := range page.Entries {
		a.hideSharedBudgets(who, &page.Entries[i].Message)
		a.hideSharedBudgets(who, &page.Entries[i].Detail)
	}
	if page.Next != "" && !query.NewestFirst { // the last read may have gone further than the page does
		page.Tail = page.Next
	}
	return page, err
}

// hideSharedBudgets drops the salt of a payload that it rewords, since with that the digest would confirm a guess.
func (a *Admin) hideSharedBudgets(who *auth.Principal, payload *ledger.Payload) {
	text := a.parts.Records.Settings.Current().HideSharedBudgets(who, payload.Text)
	if text != payload.Text {
		*payload = ledger.Payload{Text: text, Digest: payload.Digest}
	}
}

// AllEntries yields every entry that a query selects, reading a page at a time. An error ends it.
func (a *Admin) AllEntries(ctx context.Context, who *auth.Principal, query ledger.Query) iter.Seq2[*ledger.Entry, error] {
	return func(yield func(*ledger.Entry, error) bool) {
		reader := a.parts.Pruner.NewReader()
		defer reader.Close()
		query.PageSize = cmp.Or(query.PageSize, MaxPage)
		for {
			page, err := a.Entries(ctx, who, query)
			if err := cmp.Or(err, ctx.Err(), reader.Fetched(timeOfLast(page.Entries))); err != nil {
				yield(nil, err)
				return
			}
			for i := range page.Entries {
				if !yield(&page.Entries[i], nil) {
					return
				}
				reader.Moved()
			}
			if page.Next == "" {
				return
			}
			query.PageToken = page.Next
		}
	}
}

func timeOfLast(entries []ledger.Entry) time.Time {
	if len(entries) == 0 {
		return time.Time{}
	}
	return entries[len(entries)-1].Time
}

// Heads returns the head of every chain: a checkpoint.
func (a *Admin) Heads(ctx context.Context, who *auth.Principal) ([]ledger.Head, error) {
	if err := who.MayAuditAll(); err != nil {
		return nil, err
	}
	heads, err := a.parts.Records.Store.Heads(ctx)
	return heads, idempotency.Unavailable(err)
}

// Backup writes a consistent copy of the store, if it is of a kind that can make one.
func (a *Admin) Backup(ctx context.Context, who *auth.Principal, w io.Writer, reason string) error {
	reason, err := a.begin(who.MayAdminister(), reason)
	if err != nil {
		return err
	}
	store, ok := a.parts.Records.Store.(interface {
		Backup(context.Context, io.Writer) error
	})
	if !ok {
		return fmt.Errorf("%w: this store is backed up with its database's own tools", errors.ErrConflict)
	}
	a.enterBackup(who, reason)
	return idempotency.Unavailable(store.Backup(ctx, w))
}

// enterBackup never stops a backup, which is a way out of a full disk. An entry that the store can't take now is
// logged, and written once the store can.
func (a *Admin) enterBackup(who *auth.Principal, reason string) {
	records := a.parts.Records
	enter := func() error {
		if err := a.parts.Ready(records.Open); err != nil && !errors.Is(err, inflight.ErrDraining) {
			return err
		}
		return records.Enter(configured(who, "store.backup", reason))
	}
	if err := enter(); err != nil {
		records.Log.Warn("a backup is not yet in the ledger", "actor", who.Actor(), "reason", reason, "error", err)
		records.RetryAsync(enter)
	}
}
