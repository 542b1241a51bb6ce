package ledger

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
)

// Fault is the first place at which a ledger is not what was written.
type Fault struct {
	Line   int    // in an export, or 0
	Chain  string // with Seq, the entry; Seq is 0 if a line could not be read
	Seq    uint64
	Reason string
}

func (f *Fault) Error() string {
	switch {
	case f.Seq == 0:
		return fmt.Sprintf("line %d is not an entry: %s", f.Line, f.Reason)
	case f.Line == 0:
		return fmt.Sprintf("entry %d of chain %.60q %s", f.Seq, f.Chain, f.Reason)
	}
	return fmt.Sprintf("line %d: entry %d of chain %.60q %s", f.Line, f.Seq, f.Chain, f.Reason)
}

// Summary describes an intact ledger.
type Summary struct {
	Entries int
	Erased  int    // payloads of which only the digest is left
	Pruned  uint64 // entries that retention removed
	Heads   []Head // by chain
	// Outdated are the checkpoint's heads that retention has removed, so that they proved nothing.
	Outdated []Head
}

// Verifier checks entries as they come, in memory that grows only with the number of chains.
// Chains may be interleaved, but each must come in its own order.
type Verifier struct {
	chains  map[string]*chainCheck
	summary Summary
}

type chainCheck struct {
	begun bool
	// start is the head before the first entry seen, and head the last entry seen.
	start, head Head
	startLine   int
	// prunedThrough is from the Pruned entry that matches start. Until start is known, it is from the furthest one.
	prunedThrough Head
	expected      []Head // by the checkpoint and not yet reached, in order
}

// NewVerifier returns a verifier that also requires the ledger to hold the checkpoint's heads.
func NewVerifier(checkpoint []Head) *Verifier {
	v := &Verifier{chains: map[string]*chainCheck{}}
	bySeq := func(a, b Head) int { return cmp.Compare(a.Seq, b.Seq) }
	for _, h := range slices.SortedFunc(slices.Values(checkpoint), bySeq) {
		c := v.chain(h.Chain)
		if h.Seq > 0 {
			c.expected = append(c.expected, h)
		}
	}
	return v
}

func (v *Verifier) chain(name string) *chainCheck {
	if v.chains[name] == nil {
		v.chains[name] = new(chainCheck)
	}
	return v.chains[name]
}

// Add checks the next entry. Its error is a *Fault.
func (v *Verifier) Add(e *Entry) error { return v.add(e, 0) }

func (v *Verifier) add(e *Entry, line int) error {
	c := v.chain(e.Chain)
	reason := v.checkContent(e)
	if reason == "" && !c.begun {
		c.begun, c.startLine = true, line
		c.start = Head{Chain: e.Chain, Seq: e.Seq - 1, Hash: e.Prev}
		c.head = c.start
		if fault := v.reach(c); fault != nil {
			return fault
		}
	}
	reason = cmp.Or(reason, c.checkLink(e))
	if reason != "" {
		return &Fault{Line: line, Chain: e.Chain, Seq: e.Seq, Reason: reason}
	}
	c.head = e.Head()
	if fault := v.reach(c); fault != nil {
		fault.Line = line
		return fault
	}
	if e.Kind == Pruned {
		v.notePruned(e)
	}
	v.summary.Entries++
	return nil
}

func (v *Verifier) checkContent(e *Entry) (reason string) {
	if e.Seq == 0 {
		return "it has no number"
	}
	if e.sum() != e.Hash {
		return "was changed: it does not match its hash"
	}
	for i, p := range e.Payloads() {
		if !p.matchesDigest() {
			return "was changed: the text of " + payloadNames[i] + " does not match its digest"
		}
		if p.Erased() {
			v.summary.Erased++
		}
	}
	return ""
}

func (c *chainCheck) checkLink(e *Entry) (reason string) {
	switch {
	case e.Seq <= c.head.Seq:
		return fmt.Sprintf("is repeated or out of order: it comes after entry %d", c.head.Seq)
	case e.Seq > c.head.Seq+1:
		return fmt.Sprintf("comes after entry %d: what was between them was removed or moved", c.head.Seq)
	case e.Prev != c.head.Hash || e.Seq == 1 && e.Prev != Digest{}:
		return "does not link to the entry before it: one of the two was replaced"
	}
	return ""
}

// reach compares the chain's head with the checkpoint.
func (v *Verifier) reach(c *chainCheck) *Fault {
	for ; len(c.expected) > 0 && c.expected[0].Seq <= c.head.Seq; c.expected = c.expected[1:] {
		if want := c.expected[0]; want.Seq < c.head.Seq {
			v.summary.Outdated = append(v.summary.Outdated, want)
		} else if want != c.head {
			const reason = "differs from the checkpoint: the chain was rewritten at or before it"
			return &Fault{Chain: want.Chain, Seq: want.Seq, Reason: reason}
		}
	}
	return nil
}

func (v *Verifier) notePruned(e *Entry) {
	last, err := parseHead(e.Reason)
	if err != nil {
		return // it vouches for nothing
	}
	c := v.chain(last.Chain)
	if c.begun && last == c.start || !c.begun && last.Seq > c.prunedThrough.Seq {
		c.prunedThrough = last
	}
}

// Finish checks both ends of every chain. Its error is a *Fault.
func (v *Verifier) Finish() (Summary, error) {
	for _, name := range slices.Sorted(maps.Keys(v.chains)) {
		c := v.chains[name]
		if !c.begun { // retention may have removed all of it
			c.start, c.head = c.prunedThrough, c.prunedThrough
		}
		if c.start.Seq > 0 && c.start != c.prunedThrough {
			return Summary{}, &Fault{
				Line: c.startLine, Chain: name, Seq: c.start.Seq + 1,
				Reason: "is the first, but no pruned entry vouches for those before it: " +
					"they were removed, or the export was filtered",
			}
		}
		if fault := v.reach(c); fault != nil {
			return Summary{}, fault
		}
		if len(c.expected) > 0 {
			return Summary{}, &Fault{
				Chain: name, Seq: c.head.Seq + 1,
				Reason: fmt.Sprintf("is missing: the checkpoint goes on to entry %d", c.expected[len(c.expected)-1].Seq),
			}
		}
		if c.head.Seq > 0 {
			v.summary.Pruned += c.start.Seq
			v.summary.Heads = append(v.summary.Heads, c.head)
		}
	}
	return v.summary, nil
}

// maxLine is well above the largest request and result, with every byte escaped.
const maxLine = 1 << 30

// VerifyExport checks an export in JSON Lines. If the ledger is not intact, the error is a *Fault.
func VerifyExport(r io.Reader, checkpoint []Head) (Summary, error) {
	v, p, e := NewVerifier(checkpoint), new(parser), new(Entry)
	lines := bufio.NewScanner(decodeText(r))
	lines.Buffer(make([]byte, 64<<10), maxLine)
	n := 1
	for ; lines.Scan() && lines.Err() == nil; n++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		if err := p.parse(e, lines.Bytes()); err != nil {
			return Summary{}, &Fault{Line: n, Reason: err.Error()}
		}
		if err := v.add(e, n); err != nil {
			return Summary{}, err
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return Summary{}, &Fault{Line: n, Reason: "it is longer than 1 GiB"}
	case err != nil:
		return Summary{}, fmt.Errorf("reading the export: %w", err)
	}
	return v.Finish()
}
