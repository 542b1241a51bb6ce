package boltstore

import (
	"context"
	"fmt"
	"slices"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/boltstore/internal/recordlog"
	"github.com/toolgate/toolgate/internal/panics"
	"github.com/toolgate/toolgate/ledger"
)

// Update implements idempotency.Store.
func (s *Store) Update(ctx context.Context, scope idempotency.Scope, decide idempotency.Decision) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	large, err := s.update(ctx, scope, decide, nil)
	if len(large) == 0 {
		return err
	}
	done := s.markStoring(large)
	defer done()
	for _, text := range large {
		if err := s.storeText(ctx, text); err != nil {
			return err
		}
	}
	_, err = s.update(ctx, scope, decide, large)
	return err
}

// update commits nothing if the change has large texts and none has been stored yet. It returns those instead.
func (s *Store) update(
	ctx context.Context, scope idempotency.Scope, decide idempotency.Decision, stored []idempotency.LargeText,
) (large []idempotency.LargeText, err error) {
	s.lockRecovered()
	var p preparedChange
	seen, err := s.withView(scope, func(v *view) { p.prepare(v, decide) })
	if stored == nil && err == nil && s.unwritable == nil {
		large = p.LargeTexts()
	}
	switch {
	case err == nil && (len(p.Erase) > 0 || p.EraseTurnsOf != ""):
		s.mu.Unlock()
		return nil, s.updateErasing(scope, decide)
	case err == nil && len(large) == 0 && p.writes():
		p.SetApart(stored)
		seen, err = s.enqueue(&p, seen)
	}
	if err != nil || len(large) > 0 {
		s.mu.Unlock()
		return large, err
	}
	awaited := s.commitInline(seen)
	s.mu.Unlock()
	err = s.await(ctx, awaited)
	if err == nil {
		s.dropSealed(p.Calls)
	}
	return nil, err
}

// preparedChange is a change with all that it needs from the file, so that adding it cannot fail halfway.
type preparedChange struct {
	idempotency.Change
	priors   []version // of Calls
	runPrior uint64
	runData  []byte
}

func (p *preparedChange) writes() bool {
	return len(p.Calls)+len(p.Settings)+len(p.Entries)+len(p.Erase)+len(p.Tallies) > 0 || p.Run != nil || p.Delivered != nil
}

func (p *preparedChange) prepare(v *view, decide idempotency.Decision) {
	if caught := panics.Catch(func() { p.Change = decide(v) }); caught != nil {
		v.Fail(fmt.Errorf("deciding a change: %w", caught))
	}
	for _, setting := range p.FirstSettings {
		v.see(v.m.settingsAt)
		if _, exists := slices.BinarySearchFunc(v.m.settings, setting, compareSettings); !exists {
			p.Settings = append(slices.Clip(p.Settings), setting)
		}
	}
	for _, c := range p.Calls {
		if _, ok := idempotency.ParseID(c.ID); !ok {
			v.Fail(fmt.Errorf("%q is not a call's id", c.ID))
		}
		p.priors = append(p.priors, v.current(c.ID))
	}
	if p.Run != nil {
		var err error
		p.runPrior = v.currentRun(p.Run.ID()).pos
		p.runData, err = p.Run.Encode()
		v.Fail(err)
	}
}

// enqueue adds a change to the next batch, and returns the position that its Update must wait for.
func (s *Store) enqueue(p *preparedChange, seen uint64) (uint64, error) {
	if s.unwritable != nil {
		return 0, s.unwritable
	}
	if p.Sealed != nil { // first, so that no crash leaves the call without it
		if err := s.sealed.write(*p.Sealed); err != nil {
			s.sealed.remove(p.Sealed.Call)
			return 0, err
		}
	}
	s.add(p)
	if !slices.ContainsFunc(p.Calls, mayBeLarge) {
		s.lastSmallChange = s.now()
	}
	if !p.Lazy || s.pendingWork > maxLazyWork {
		s.lastEager = s.Next - 1
		return s.lastEager, nil
	}
	if !s.queued.timed {
		s.queued.timed = true
		s.lazy.Reset(lazyDelay)
	}
	return min(seen, s.lastEager), nil
}

// mayBeLarge reports whether a call has a large text, or may yet get one as its result.
func mayBeLarge(c *idempotency.Call) bool { return c.Unread() > 0 || c.State.Pending() }

// add turns a change into records, at the time of the latest view.
func (s *Store) add(p *preparedChange) {
	first := len(s.tail)
	for i := range max(len(p.Calls), 1) {
		r := &recordlog.Record{Pos: s.Next, Micros: s.Clock}
		if i < len(p.Calls) {
			prior := p.priors[i]
			if again, ok := s.recent[p.Calls[i].ID]; i > 0 && ok && again.pos >= s.tail[first].Pos {
				prior = again // the change has the call twice
			}
			r.Call, r.Previous, r.Prior = p.Calls[i], prior.call, prior.pos
		}
		if i < len(p.Calls)-1 {
			s.encoder.Encode(r, nil)
			s.applyRecord(r, nil, nil)
			continue
		}
		var few [2]ledger.Entry
		entries := append(few[:0], p.Entries...)
		for i := range entries {
			s.Head.Seal(&entries[i], s.now())
		}
		r.RunPrior, r.RunData = p.runPrior, p.runData
		s.encoder.Encode(r, entries)
		s.applyRecord(r, entries, p.Run)
	}
	for _, t := range p.Tallies {
		s.applyTally(t)
	}
	s.queued.tallies = append(s.queued.tallies, p.Tallies...)
	if len(p.Settings) > 0 {
		s.applyExtras(extras{Settings: p.Settings, Revision: s.revision + 1})
		s.queued.Settings, s.queued.Revision = append(s.queued.Settings, p.Settings...), s.revision
	}
	if p.Delivered != nil {
		s.deliver(p.Delivered)
	}
}

// readView runs fn on a view and returns once what it saw is durable. fn may run twice.
func (s *Store) readView(ctx context.Context, fn func(*view)) error {
	return s.readDurably(ctx, func() (*batch, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		seen, err := s.withView(noScope, fn)
		return s.batchOf(seen), err
	})
}

// readDurably repeats a read if the batch that it saw fails, so that reads still work on a full disk.
func (s *Store) readDurably(ctx context.Context, read func() (*batch, error)) error {
	for ctx.Err() == nil {
		awaited, err := read()
		if err != nil || s.await(ctx, awaited) == nil {
			return err
		}
	}
	return ctx.Err()
}
