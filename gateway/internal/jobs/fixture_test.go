package jobs

import (
	"context"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/gateway/internal/waiters"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore"
	"github.com/toolgate/toolgate/ledger"
	"github.com/toolgate/toolgate/tools"
)

// node is a real store with no gateway around it, under a fake clock.
type node struct {
	idempotency.Store
	t       *testing.T
	path    string
	config  settings.Config
	records *txn.Runner
	log     strings.Builder

	notReady error
	// others are added to the store's departed nodes.
	others func() []idempotency.Departure
}

func onNode(t *testing.T, config settings.Config, test func(*node)) {
	path := filepath.Join(t.TempDir(), "store")
	synctest.Test(t, func(t *testing.T) {
		n := &node{t: t, path: path, config: config, others: func() []idempotency.Departure { return nil }}
		n.open()
		defer func() { n.check(n.Close()) }()
		test(n)
	})
}

func (n *node) open() {
	var err error
	n.Store, err = boltstore.Open(n.path)
	n.check(err)
	log := slog.New(slog.NewTextHandler(&n.log, nil))
	n.records = &txn.Runner{
		Store: n, Secrets: new(redact.Secrets), Log: log, Open: n.t.Context(), Waiters: new(waiters.Set),
		Settings: &settings.Live{Source: n, Registry: tools.NewRegistry(), Log: log},
		OnEvent:  func(txn.Event) {}, OnEnd: func(*idempotency.Call) {}, Due: txn.NewSignals(),
	}
	n.check(n.records.Settings.Configure(n.t.Context(), n.config))
}

// restart closes the store without saying which answers were delivered, as a crash does.
func (n *node) restart() {
	n.check(n.Close())
	n.open()
}

func (n *node) check(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatal(err)
	}
}

func (n *node) Ready(context.Context) error { return n.notReady }

func (n *node) Update(ctx context.Context, scope idempotency.Scope, decide idempotency.Decision) error {
	return n.Store.Update(ctx, scope, func(v idempotency.View) idempotency.Change { return decide(withOthers{v, n}) })
}

type withOthers struct {
	idempotency.View
	n *node
}

func (v withOthers) Departed() []idempotency.Departure {
	return append(v.n.others(), v.View.Departed()...)
}

// add stores a refund in the state that begin gives it.
func (n *node) add(begin func(call *idempotency.Call, now time.Time)) (call *idempotency.Call) {
	n.check(n.records.Decide(idempotency.Scope{}, func(tx *txn.Tx) {
		call = &idempotency.Call{
			ID: idempotency.NewID(tx.Now()), Created: tx.Now(), Agent: "support", Tool: "refund", Effect: errors.Write,
			Arguments: ledger.NewPayload(`{}`), Twins: idempotency.TwinKeys{Equal: []idempotency.IndexKey{{1}}},
		}
		begin(call, tx.Now())
		tx.Write(call, call.Entry(ledger.Claimed, call.Agent))
	}))
	return call
}

// running stores a call whose claim, by the named node, lasts a minute.
func (n *node) running(by string) *idempotency.Call {
	return n.add(func(call *idempotency.Call, now time.Time) {
		call.Claim(idempotency.Claim{Node: by, Effect: errors.Write, Until: now.Add(time.Minute)}, now)
	})
}

func (n *node) succeeded() *idempotency.Call {
	call, err := n.records.Revise(n.running(n.Node()), func(tx *txn.Tx, call *idempotency.Call) {
		call.End(idempotency.Outcome{Sent: true, Attempts: 1}, tx.Now())
		tx.Write(call, call.Entry(ledger.Ended, call.Agent))
	})
	n.check(err)
	return call
}

func (n *node) want(call *idempotency.Call, state idempotency.State, loss idempotency.Loss) {
	n.t.Helper()
	stored, err := n.Call(n.t.Context(), call.ID)
	n.check(err)
	if stored.State != state || stored.Loss != loss {
		n.t.Fatalf("the call is %v with the loss %v, want %v with %v", stored.State, stored.Loss, state, loss)
	}
}
