package admin

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/ledger"
)

// MergedEntries yields, once each and by time, the entries that any of the queries selects. They must agree on the order.
func (a *Admin) MergedEntries(ctx context.Context, who *auth.Principal, queries []ledger.Query) iter.Seq2[*ledger.Entry, error] {
	merged := a.AllEntries(ctx, who, queries[0])
	for i, query := range queries[1:] {
		fresh := without(a.AllEntries(ctx, who, query), queries[:i+1])
		merged = merge(merged, fresh, query.NewestFirst)
	}
	return merged
}

type entries = iter.Seq2[*ledger.Entry, error]

// without leaves out the entries that other queries select.
func without(all entries, others []ledger.Query) entries {
	return func(yield func(*ledger.Entry, error) bool) {
		for entry, err := range all {
			taken := err == nil && slices.ContainsFunc(others, func(q ledger.Query) bool { return q.Matches(entry) })
			if !taken && !yield(entry, err) {
				return
			}
		}
	}
}

func merge(first, second entries, newestFirst bool) entries {
	precedes := func(a, b *ledger.Entry) bool {
		return (cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Seq, b.Seq)) > 0) == newestFirst
	}
	return func(yield func(*ledger.Entry, error) bool) {
		next, stop := iter.Pull2(second)
		defer stop()
		other, otherErr, more := next()
		// catchUp yields the second's entries up to one of the first, or to their end if that is nil.
		catchUp := func(entry *ledger.Entry) bool {
			for ; more && (entry == nil || otherErr != nil || precedes(other, entry)); other, otherErr, more = next() {
				if !yield(other, otherErr) {
					return false
				}
			}
			return true
		}
		for entry, err := range first {
			if err == nil && !catchUp(entry) || !yield(entry, err) {
				return
			}
		}
		catchUp(nil)
	}
}
