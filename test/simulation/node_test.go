package simulation

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/admin"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/internal/sleep"
	"github.com/toolgate/toolgate/runs"
	"github.com/toolgate/toolgate/tools"
)

var (
	support = &auth.Principal{Name: "support", Role: auth.Agent}
	billing = &auth.Principal{Name: "billing", Role: auth.Agent}
	oncall  = &auth.Principal{Name: "oncall", Role: auth.Operator}
)

// node is one life of one of the gateway's nodes. It stands between the gateway and the real store, which is where faults strike.
type node struct {
	idempotency.Store
	w         *world
	place     int // among the world's nodes
	gateway   *gateway.Gateway
	functions *gateway.Functions
	admin     *admin.Admin
	registry  *tools.Registry

	alive        context.Context // done once it has crashed: nothing that it does then reaches anybody
	kill         context.CancelFunc
	stalledUntil time.Time
	storeIsAway  bool
	wakeOrder    dice
}

func (w *world) config() settings.Config {
	const never = 1000 // a run's limits would stop the callers, who try again without end
	config := settings.Config{Retention: w.retention, Budgets: w.budgets, Limits: runs.Limits{
		SameReplans: never, ToolRetries: never, ToolReplans: never, Failures: never,
		CycleRounds: never, RepeatedReads: never,
	}}
	for _, who := range []*auth.Principal{support, billing, oncall} {
		config.Tokens = append(config.Tokens, auth.Token{Principal: *who, Secret: who.Name + "-0123456789abcdef"})
	}
	return config
}

// startNodes starts those that are down.
func (w *world) startNodes() {
	for place, n := range w.nodes {
		if n == nil {
			w.startNode(place)
		}
	}
}

func (w *world) stopNodes() {
	for _, n := range w.nodes {
		if n != nil {
			n.stop()
		}
	}
}

func (n *node) String() string { return fmt.Sprint("node ", n.place+1) }

func (w *world) startNode(place int) {
	n := &node{w: w, place: place, registry: tools.NewRegistry(), wakeOrder: w.dice("wake order")}
	n.alive, n.kill = context.WithCancel(context.Background())
	n.registry.Replace(n.compileTools())
	options := gateway.Options{Config: w.config(), Store: n, Registry: n.registry, Secrets: new(redact.Secrets)}
	var err error
	w.unlocked(func() {
		n.Store, err = w.open(place)
		if err == nil {
			n.gateway, err = gateway.New(n.alive, options)
		}
	})
	if err != nil {
		w.fail("the gateway did not start: %v", err)
		return
	}
	n.admin, n.functions, w.nodes[place] = admin.New(n.gateway), gateway.NewFunctions(n.gateway), n
	w.tell(n.String(), "starts")
	w.changed.Broadcast()
}

func (n *node) compileTools() map[string][]*tools.Tool {
	var compiled []*tools.Tool
	for name, def := range n.w.definitions() {
		tool, err := tools.Compile(name, def, &endpoint{node: n, name: name, def: def})
		if err != nil {
			panic(err)
		}
		compiled = append(compiled, tool)
	}
	return map[string][]*tools.Tool{tools.FileSource: compiled}
}

// stop stops it cleanly, unless it has crashed.
func (n *node) stop() {
	w := n.w
	w.nodes[n.place] = nil
	var err error
	w.unlocked(func() {
		if n.alive.Err() == nil {
			ctx, cancel := context.WithTimeout(n.alive, forEver)
			defer cancel()
			err = n.gateway.Drain(ctx)
		}
		n.gateway.Close()
		err = errors.Join(err, n.Close())
	})
	if err != nil {
		w.fail("the gateway did not stop: %v", err)
	}
}

// runningNode picks one of the nodes that are up, as soon as there is one. It returns nil after a breach.
func (w *world) runningNode(d dice) *node {
	isDown := func(n *node) bool { return n == nil || n.alive.Err() != nil }
	var up []*node
	w.waitUntil(func() bool {
		up = slices.DeleteFunc(slices.Clone(w.nodes), isDown)
		return w.breach != "" || len(up) > 0
	})
	if w.breach != "" {
		return nil
	}
	return pick(d, up...)
}

var errNoStore = errors.New("the store can't be reached")

// Update can stall or fail on either side of its commit.
func (n *node) Update(ctx context.Context, scope idempotency.Scope, decide idempotency.Decision) error {
	aboutACall := scope.Call != "" || len(scope.Twins) > 0 || !scope.Key.IsZero()
	if !n.passCommit(aboutACall) {
		return errNoStore
	}
	err := n.Store.Update(ctx, scope, func(view idempotency.View) idempotency.Change {
		change := decide(view)
		n.w.learnWhoMade(change.Calls)
		return change
	})
	if !n.passCommit(aboutACall) {
		return errNoStore
	}
	return err
}

// Report stalls and fails as a commit does.
func (n *node) Report(ctx context.Context, standing idempotency.Standing) error {
	if !n.passCommit(false) {
		return errNoStore
	}
	return n.Store.Report(ctx, standing)
}

func (n *node) passCommit(isStep bool) bool {
	n.w.mu.Lock()
	defer n.w.mu.Unlock()
	if isStep && n.alive.Err() == nil {
		n.w.step()
	}
	n.hold(0)
	return n.alive.Err() == nil && !n.storeIsAway
}

// hold waits for a stall to end, and a little longer, so that what was held up goes on in any order.
//
// The fake clock stands still while a goroutine waits for a mutex, and an attempt that times out commits under one.
// So the upstream's replies are held for longer than commits are, and no grace ends within a stall.
func (n *node) hold(longer time.Duration) {
	left := time.Until(n.stalledUntil) + longer
	if left > 0 {
		left += time.Duration(n.wakeOrder.Int64N(int64(time.Millisecond)))
		n.w.unlocked(func() { sleep.For(n.alive, left) })
	}
}

// learnWhoMade ties calls to the tries that made them. That, and the times of claims,
// is all that the simulation takes from the store's records.
func (w *world) learnWhoMade(calls []*idempotency.Call) {
	if len(calls) == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.noteClaims(calls)
	for _, call := range calls {
		if made := w.tries[call.ToolCallID]; made != nil {
			w.madeBy[call.ID] = made
		}
	}
}
