package opencalls

import "github.com/toolgate/toolgate/idempotency"

// maxYoung bounds the whole calls that the index keeps in memory.
const maxYoung = 1024

// young holds running calls until a search needs them in the trees. Most end before that, which saves sorting them.
type young struct {
	calls map[string]*idempotency.Call
	keys  map[idempotency.IndexKey]int // how many of the calls have each among their OpenKeys
}

func newYoung() young {
	return young{calls: map[string]*idempotency.Call{}, keys: map[idempotency.IndexKey]int{}}
}

func (y *young) add(c *idempotency.Call) {
	y.calls[c.ID] = c
	for _, key := range c.OpenKeys() {
		y.keys[key]++
	}
}

// remove reports whether it had the call.
func (y *young) remove(id string) bool {
	c := y.calls[id]
	if c == nil {
		return false
	}
	delete(y.calls, id)
	for _, key := range c.OpenKeys() {
		if others := y.keys[key] - 1; others > 0 {
			y.keys[key] = others
		} else {
			delete(y.keys, key)
		}
	}
	return true
}

// sortYoung moves the young calls into the trees and the counts.
func (x *Index) sortYoung() {
	for _, c := range x.young.calls {
		x.Add(rawID(c), Summarize(c))
	}
	clear(x.young.calls)
	clear(x.young.keys)
}

func rawID(c *idempotency.Call) idempotency.RawID {
	id, _ := idempotency.ParseID(c.ID)
	return id
}
