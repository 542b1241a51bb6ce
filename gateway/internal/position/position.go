// Package position is how far a node has seen its store get. It is kept outside the store, so that it can show
// that the store has gone back.
package position

import (
	"fmt"
	"slices"
	"time"

	"github.com/toolgate/toolgate/ledger"
)

// Position is what a store held at one moment. A store that loses nothing holds all of it ever after.
type Position struct {
	Heads []ledger.Head
	// Branches has an id for each time that the store went back. They tell apart two copies that have both grown since.
	Branches []string
}

// MissingFrom says what a later position lacks of p, or returns "" if it lacks nothing.
func (p Position) MissingFrom(later Position) string {
	heads := make(map[string]ledger.Head, len(later.Heads))
	for _, head := range later.Heads {
		heads[head.Chain] = head
	}
	for _, seen := range p.Heads {
		switch head := heads[seen.Chain]; {
		case head.Seq < seen.Seq:
			return fmt.Sprintf("it has %d ledger entries of node %s, and had %d", head.Seq, seen.Chain, seen.Seq)
		case head.Seq == seen.Seq && head.Hash != seen.Hash:
			return fmt.Sprintf("its ledger entry %d of node %s is not the one that it had", seen.Seq, seen.Chain)
		}
	}
	for _, branch := range p.Branches {
		if !slices.Contains(later.Branches, branch) {
			return "it is not the copy that was in use since it last went back"
		}
	}
	return ""
}

// Equal reports whether two positions are the same.
func (p Position) Equal(other Position) bool {
	return slices.Equal(p.Heads, other.Heads) && slices.Equal(p.Branches, other.Branches)
}

// Claim is the latest claim that a node made for a guarded call. The zero Claim is none.
type Claim struct {
	Node string
	// At is the time of its ledger entry, on the store's clock.
	At time.Time
}

// MissingFrom is Position.MissingFrom for a claim. The store has the last entry of the claim's node at lastEntry, or later.
func (c Claim) MissingFrom(later Position, lastEntry time.Time) string {
	hasChain := slices.ContainsFunc(later.Heads, func(head ledger.Head) bool { return head.Chain == c.Node })
	if hasChain && !lastEntry.Before(c.At) {
		return ""
	}
	return fmt.Sprintf("it lacks the call that node %s sent at %s", c.Node, c.At.UTC().Format(time.RFC3339))
}
