package codec

import (
	"encoding/binary"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/toolgate/toolgate/idempotency"
)

// Tallies and charges are written with every call under a budget, so each is only a key and a row of varints.

// AppendTally appends a tally. Each of its times is stored as its distance from the one before.
func AppendTally(dst []byte, t *idempotency.Tally) []byte {
	dst = appendNumbers(append(dst, t.Key[:]...), t.Since, t.Until-t.Since)
	before := t.Since
	for _, part := range t.Parts {
		dst = appendNumbers(dst, part.At-before, int64(part.Amount))
		before = part.At
	}
	return dst
}

// DecodeTally reads what AppendTally wrote. The tally shares no memory with data.
func DecodeTally(data []byte) (*idempotency.Tally, error) {
	r := row{data: data}
	t := &idempotency.Tally{Key: r.key(), Since: r.number()}
	t.Until = t.Since + r.number()
	for at := t.Since; len(r.data) > 0; {
		at += r.number()
		t.Parts = append(t.Parts, idempotency.TallyPart{At: at, Amount: idempotency.Amount(r.number())})
	}
	if r.bad {
		return nil, errMalformed
	}
	return t, nil
}

func (w *wire) charges(field protowire.Number, v *[]idempotency.Charge, base []idempotency.Charge) {
	switch {
	case w.next == field:
		r := row{data: []byte(w.readText())}
		*v = nil
		for len(r.data) > 0 {
			*v = append(*v, idempotency.Charge{
				Tally: r.key(), Amount: idempotency.Amount(r.number()), At: r.number(), Window: time.Duration(r.number()),
			})
		}
		w.bad = w.bad || r.bad
	case !w.reading && !slices.Equal(*v, base):
		data := make([]byte, 0, 128)
		for _, c := range *v {
			data = appendNumbers(append(data, c.Tally[:]...), int64(c.Amount), c.At, int64(c.Window))
		}
		w.writeLength(field, len(data))
		w.data = append(w.data, data...)
	}
}

func appendNumbers(dst []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	return dst
}

// row reads keys and numbers. After a fault it is empty.
type row struct {
	data []byte
	bad  bool
}

func (r *row) key() (key idempotency.IndexKey) {
	n := copy(key[:], r.data)
	r.data, r.bad = r.data[n:], r.bad || n < len(key)
	return key
}

func (r *row) number() int64 {
	number, n := binary.Uvarint(r.data)
	if n <= 0 {
		r.data, r.bad = nil, true
		return 0
	}
	r.data = r.data[n:]
	return int64(number)
}
