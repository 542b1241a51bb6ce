package admin

import (
	"context"
	"fmt"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/internal/sleep"
)

// Limits on a listing's page, in items.
const (
	defaultPage = 100
	MaxPage     = 1000
)

// maxReads bounds the store's pages that are read for one page of what a principal sees.
const maxReads = 20

func pageSize(asked int) (int, error) {
	switch {
	case asked < 0:
		return 0, fmt.Errorf("%w: page_size is negative", errors.ErrInvalid)
	case asked == 0:
		return defaultPage, nil
	}
	return min(asked, MaxPage), nil
}

// seenPage returns a page of the items that a principal sees. It reads on past those that it does not,
// so that a team's few calls are not spread over many empty pages.
func seenPage[T any](
	token string, size int, sees func(T) bool, read func(token string, size int) (idempotency.Page[T], error),
) (idempotency.Page[T], error) {
	page, step := idempotency.Page[T]{Next: token}, size
	for range maxReads {
		stored, err := read(page.Next, step)
		if err != nil {
			return idempotency.Page[T]{}, idempotency.Unavailable(err)
		}
		seen, fitting := takeSeen(stored.Items, size-len(page.Items), sees)
		if fitting < len(stored.Items) { // only the store can make the token that follows the last one that fits
			step = fitting
			continue
		}
		page.Items, page.Next, page.Reached = append(page.Items, seen...), stored.Next, stored.Reached
		cutShort := len(stored.Items) < step // by the store, to bound a page's time and bytes
		isStillSifting := !page.Reached.IsZero() && len(page.Items) == 0
		if page.Next == "" || len(page.Items) == size || cutShort && !isStillSifting {
			break
		}
		step = min(4*step, MaxPage)
	}
	return page, nil
}

// takeSeen returns up to room of the items that are seen, and how many items come before the first with no room.
func takeSeen[T any](items []T, room int, sees func(T) bool) (seen []T, fitting int) {
	for i, item := range items {
		switch {
		case !sees(item):
		case len(seen) == room:
			return seen, i
		default:
			seen = append(seen, item)
		}
	}
	return seen, len(items)
}

// pacer keeps a long reading from slowing calls down.
type pacer struct {
	records *txn.Runner
	// These are from the start of the latest step.
	began, lastEntry time.Time
}

// step begins one. If the node was writing during the last, it first rests several times as long as that took.
func (p *pacer) step(ctx context.Context) {
	const factor, longest = 9, 200 * time.Millisecond
	if !p.began.IsZero() && p.records.LastEntry().After(p.lastEntry) {
		sleep.For(ctx, min(factor*time.Since(p.began), longest))
	}
	p.began, p.lastEntry = time.Now(), p.records.LastEntry()
}
