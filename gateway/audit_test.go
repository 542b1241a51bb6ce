package gateway_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/admin"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

func TestPruningWaitsForAnExportUnlessItStalls(t *testing.T) {
	with(t, shop, func(r *rig) {
		const calls = admin.MaxPage/2 + 1 // so that the export has a second page
		for n := range calls {
			r.call(req("refund", fmt.Sprintf(`{"n":%d}`, n)), done)
		}
		read := 0
		for _, err := range r.AllEntries(r.t.Context(), operator, ledger.Query{}) {
			r.fails(err, nil)
			read++
			if read < 20 {
				time.Sleep(5 * time.Second)
			}
		}
		if read != 2*calls {
			r.t.Errorf("read %d entries of %d", read, 2*calls)
		}

		var last error
		for entry, err := range r.AllEntries(r.t.Context(), operator, ledger.Query{}) {
			if last = err; err == nil && entry.Seq == 1 {
				time.Sleep(2 * time.Minute)
				r.hides(r.entries(ledger.Query{Kind: ledger.Ended}), "refund")
			}
		}
		r.fails(last, errors.ErrConflict)
	}, func(c *settings.Config) { c.Retention = time.Minute })
}

// gappy leaves out of each reading the entry at the next of its gaps.
type gappy struct {
	idempotency.Store
	gaps []int
}

func (s *gappy) Entries(ctx context.Context, q ledger.Query) (ledger.Page, error) {
	page, err := s.Store.Entries(ctx, q)
	if len(s.gaps) > 0 {
		page.Entries, s.gaps = slices.Delete(page.Entries, s.gaps[0], s.gaps[0]+1), s.gaps[1:]
	}
	return page, err
}

func TestOnlyAGapThatStaysIsAFault(t *testing.T) {
	with(t, shop, func(r *rig) {
		for n := range 4 {
			r.call(req("refund", fmt.Sprintf(`{"n":%d}`, n)), done)
		}
		r.Close()
		store := &gappy{Store: r.store}
		r.Gateway = must(gateway.New(r.t.Context(), gateway.Options{Config: r.config, Store: store, Registry: r.registry}))(r.t)
		r.Admin = admin.New(r.Gateway)
		verify := func(gaps ...int) error {
			store.gaps = gaps
			return errorOf(r.VerifyLedger(r.t.Context(), operator, nil))
		}
		r.fails(verify(1), nil)
		r.fails(verify(1, 2, 3, 4), errors.ErrUnavailable)
		if fault, _ := errors.AsType[*ledger.Fault](verify(2, 2)); fault == nil || fault.Seq != 4 {
			r.t.Errorf("got %v, want a fault at entry 4", fault)
		}
	})
}
