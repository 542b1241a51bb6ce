package upstream

import (
	"bytes"
	"fmt"
	"strconv"
	"sync"
)

// Order is what one call is about. Its arguments name it, and its effects are counted under it.
type Order int

const (
	orderPrefix = "ord_"
	orderDigits = 9
)

func (o Order) String() string { return fmt.Sprintf("%s%0*d", orderPrefix, orderDigits, int(o)) }

// OrderIn returns the first order that the text names.
func OrderIn(text []byte) (Order, error) {
	_, rest, _ := bytes.Cut(text, []byte(orderPrefix))
	n, err := strconv.ParseUint(string(rest[:min(len(rest), orderDigits)]), 10, 32)
	return Order(n), err
}

// Receipt is the upstream's answer for the order's nth effect.
func (o Order) Receipt(nth int) []byte {
	return fmt.Appendf(nil, `{"refunded":"%s","effect":%d}`, o, nth)
}

// Book hands out orders, and counts the effects of each.
type Book struct {
	mu      sync.Mutex
	lines   []line
	audited int
}

type line struct{ wanted, effects int32 }

// Open returns a new order, which should come to have that many effects.
func (b *Book) Open(effects int) Order {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lines = append(b.lines, line{wanted: int32(effects)})
	return Order(len(b.lines) - 1)
}

func (b *Book) find(text []byte) (Order, error) {
	order, err := OrderIn(text)
	b.mu.Lock()
	defer b.mu.Unlock()
	if err != nil || int(order) >= len(b.lines) {
		return 0, fmt.Errorf("no known order in %.200q", text)
	}
	return order, nil
}

// Apply counts an effect, and returns its receipt.
func (b *Book) Apply(o Order) []byte {
	b.mu.Lock()
	b.lines[o].effects++
	nth := b.lines[o].effects
	b.mu.Unlock()
	return o.Receipt(int(nth))
}

// Effects is how often an order took effect.
func (b *Book) Effects(o Order) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return int(b.lines[o].effects)
}

// Audit requires every order since the last audit to have had the effects that it should.
func (b *Book) Audit() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for ; b.audited < len(b.lines); b.audited++ {
		if l := b.lines[b.audited]; l.effects != l.wanted {
			return fmt.Errorf("%s had %d effects, want %d", Order(b.audited), l.effects, l.wanted)
		}
	}
	return nil
}
