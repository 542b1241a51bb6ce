package simulation

import (
	"context"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/tools"
)

const longestStall = 7500 * time.Millisecond // long enough for a claim to run out

// causeFaults does a few things to the gateway, one after another, while the callers work.
func (w *world) causeFaults() {
	d := w.dice("faults")
	for range d.IntN(8) {
		w.sleep(d.upTo(4 * time.Second))
		if w.working == 0 || w.breach != "" {
			return
		}
		pick(d, w.stall, w.stall, w.stall, w.loseStore, w.crash, w.crash, w.restart, w.renameTool, w.changeIdentity)(d)
	}
}

// strike waits for any instant, and does something in it.
func (w *world) strike(d dice, do func()) {
	struck := false
	w.atAnyInstant(d, 2*time.Second, func() {
		do()
		struck = true
		w.changed.Broadcast()
	})
	w.waitUntil(func() bool { return struck })
}

func (w *world) stall(d dice) {
	n, length := pick(d, w.nodes...), d.upTo(longestStall)
	stalled := []*node{n}
	if d.chance(30) { // as when the database stalls
		stalled = w.nodes
	}
	w.strike(d, func() {
		for _, n := range stalled {
			n.stalledUntil = time.Now().Add(length)
			w.note(n.String(), "stalls", "for", length.String())
		}
	})
	if d.chance(20) {
		w.sleep(d.upTo(length))
		n.crash()
		w.comeBack(d, n)
		return
	}
	w.sleep(length + 2*time.Millisecond)
}

// loseStore fails commits for a while. If it begins just after one, that one is in the store all the same.
func (w *world) loseStore(d dice) {
	n := pick(d, w.nodes...)
	w.strike(d, func() {
		n.storeIsAway = true
		w.note(n.String(), "loses its store")
	})
	w.sleep(d.upTo(4 * time.Second))
	if d.chance(20) {
		n.crash()
		w.comeBack(d, n)
		return
	}
	n.storeIsAway = false
	w.tell(n.String(), "has its store again")
}

func (w *world) crash(d dice) {
	n := pick(d, w.nodes...)
	w.strike(d, n.crash)
	w.comeBack(d, n)
}

func (n *node) crash() {
	n.kill()
	n.w.note(n.String(), "crashes")
}

func (w *world) restart(d dice) {
	n := pick(d, w.nodes...)
	w.note(n.String(), "stops cleanly")
	w.comeBack(d, n)
}

// comeBack stops a node and starts it again. Time is free while every node is down, so this is how hours pass.
// They never add up to the day for which a lost answer, an identity or an upstream's key lasts.
func (w *world) comeBack(d dice, n *node) {
	n.stop()
	if d.chance(20) {
		w.stopNodes()
		w.note("gateway", "stays down for long")
		w.sleep(pick(d, 6*time.Minute, 2*time.Hour))
	}
	w.sleep(d.upTo(2 * time.Second))
	w.startNodes()
}

// renameTool adds the setting "was" only if the gateway asks for it.
func (w *world) renameTool(d dice) {
	t := pick(d, w.tools...)
	before := t.calledAs
	t.calledAs, t.was = before+"_x", ""
	if t.function { // nothing but the operator's word shows that it is the same function
		t.was = before
	}
	w.note("gateway", "renames a tool", before, "to", t.calledAs)
	if w.reload() != nil {
		w.note("gateway", "refuses a reload")
		t.was = before
		w.mustReload()
	}
}

func (w *world) changeIdentity(d dice) {
	t := pick(d, w.tools...)
	if t.effect != errors.Write || t.allowTwin || t.noWindow {
		return
	}
	t.identity = pick(d, nil, byOrder, []string{"order", "amount"})
	w.note("gateway", "changes an identity", append([]string{"of", t.name, "to"}, t.identity...)...)
	w.mustReload()
}

func (w *world) mustReload() {
	if err := w.reload(); err != nil {
		w.fail("a reload was refused: %v", err)
	}
}

// reload goes from node to node, and stops at one that refuses.
func (w *world) reload() error {
	for _, n := range w.nodes {
		if err := n.reload(); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) reload() (err error) {
	w := n.w
	compiled, config := n.compileTools(), w.config()
	next := tools.NewRegistry()
	next.Replace(compiled)
	w.unlocked(func() {
		err = n.admin.CheckReload(context.Background(), next)
		if err == nil {
			n.registry.Replace(compiled)
			err = n.gateway.Reload(context.Background(), config)
		}
	})
	return err
}
