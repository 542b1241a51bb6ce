package codec

import (
	"bytes"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

var errMalformed = errors.New("a stored record is malformed")

// wire either writes fields or reads them, so that one list of fields serves both ways.
// Fields come in the order of their numbers.
type wire struct {
	data    []byte // what has been written, or is still to be read
	reading bool
	source  string // a copy of all the input, which the strings that are read share
	next    protowire.Number
	kind    protowire.Type
	bad     bool
}

func reader(data []byte) wire {
	w := wire{data: data, reading: true, source: string(data)}
	w.advance(0)
	return w
}

// advance drops n bytes and reads the tag after them. A negative n is protowire's failure.
func (w *wire) advance(n int) {
	last := w.next
	w.next = 0
	if n < 0 {
		w.bad = true
		return
	}
	w.data = w.data[n:]
	if len(w.data) == 0 {
		return
	}
	next, kind, n := protowire.ConsumeTag(w.data)
	if n < 0 || next <= last {
		w.bad = true
		return
	}
	w.next, w.kind, w.data = next, kind, w.data[n:]
}

// finish skips the fields that a later release added.
func (w *wire) finish() error {
	for w.next != 0 {
		w.advance(protowire.ConsumeFieldValue(w.next, w.kind, w.data))
	}
	if w.bad {
		return errMalformed
	}
	return nil
}

func (w *wire) readNumber() uint64 {
	v, n := protowire.ConsumeVarint(w.data)
	w.bad = w.bad || w.kind != protowire.VarintType
	w.advance(n)
	return v
}

func (w *wire) readText() (s string) {
	v, n := protowire.ConsumeBytes(w.data)
	if n >= 0 {
		end := len(w.source) - len(w.data) + n
		s = w.source[end-len(v) : end]
	}
	w.bad = w.bad || w.kind != protowire.BytesType
	w.advance(n)
	return s
}

func (w *wire) writeNumber(field protowire.Number, v uint64) {
	w.data = protowire.AppendVarint(protowire.AppendTag(w.data, field, protowire.VarintType), v)
}

func (w *wire) writeLength(field protowire.Number, n int) {
	w.data = protowire.AppendVarint(protowire.AppendTag(w.data, field, protowire.BytesType), uint64(n))
}

func text[T ~string](w *wire, field protowire.Number, v *T, base T) {
	switch {
	case w.next == field:
		*v = T(w.readText())
	case !w.reading && *v != base:
		w.writeLength(field, len(*v))
		w.data = append(w.data, *v...)
	}
}

func number[T ~int | ~int64 | ~uint8 | ~uint64](w *wire, field protowire.Number, v *T, base T) {
	switch {
	case w.next == field:
		*v = T(w.readNumber())
	case !w.reading && *v != base:
		w.writeNumber(field, uint64(*v))
	}
}

func (w *wire) flag(field protowire.Number, v *bool, base bool) {
	switch {
	case w.next == field:
		*v = w.readNumber() != 0
	case !w.reading && *v != base:
		w.writeNumber(field, protowire.EncodeBool(*v))
	}
}

var zeroMicros = time.Time{}.UnixMicro()

func (w *wire) time(field protowire.Number, v *time.Time, base time.Time) {
	switch {
	case w.next == field:
		*v = time.UnixMicro(w.readMicros()).UTC()
	case !w.reading && !v.Equal(base):
		w.writeNumber(field, uint64(swapZero(v.UnixMicro())))
	}
}

func (w *wire) readMicros() int64 { return swapZero(int64(w.readNumber())) }

// swapZero exchanges the epoch and the zero time, so that the zero time is stored in one byte.
func swapZero(micros int64) int64 {
	if micros == 0 || micros == zeroMicros {
		return micros ^ zeroMicros
	}
	return micros
}

func (w *wire) fixed(field protowire.Number, v, base []byte) {
	switch {
	case w.next == field:
		s := w.readText()
		w.bad = w.bad || len(s) != len(v)
		copy(v, s)
	case !w.reading && !bytes.Equal(v, base):
		w.writeLength(field, len(v))
		w.data = append(w.data, v...)
	}
}

// keys are stored one after another.
func (w *wire) keys(field protowire.Number, v *[]idempotency.IndexKey, base []idempotency.IndexKey) {
	const size = len(idempotency.IndexKey{})
	switch {
	case w.next == field:
		s := w.readText()
		w.bad = w.bad || len(s)%size != 0
		*v = nil
		for ; len(s) >= size; s = s[size:] {
			*v = append(*v, idempotency.IndexKey([]byte(s[:size])))
		}
	case !w.reading && !slices.Equal(*v, base):
		w.writeLength(field, size*len(*v))
		for _, key := range *v {
			w.data = append(w.data, key[:]...)
		}
	}
}

// payload is stored as its digest, then ledger.SaltMark and its salt if it has one, and then its text.
// An absent one is stored as nothing.
func (w *wire) payload(field protowire.Number, v, base *ledger.Payload) {
	switch {
	case w.next == field:
		apart := v.Apart // it has a field of its own
		*v = w.readPayload()
		v.Apart = apart
	case w.reading || *v == *base:
	case *v == ledger.Payload{}:
		w.writeLength(field, 0)
	case v.Salted():
		w.writeLength(field, len(v.Digest)+1+len(v.Salt)+len(v.Text))
		w.data = append(append(w.data, v.Digest[:]...), ledger.SaltMark)
		w.data = append(append(w.data, v.Salt[:]...), v.Text...)
	default:
		w.writeLength(field, len(v.Digest)+len(v.Text))
		w.data = append(append(w.data, v.Digest[:]...), v.Text...)
	}
}

func (w *wire) readPayload() (p ledger.Payload) {
	stored := w.readText()
	w.bad = w.bad || stored != "" && len(stored) < len(p.Digest)
	p.Text = stored[copy(p.Digest[:], stored):]
	if len(p.Text) > len(p.Salt) && p.Text[0] == ledger.SaltMark {
		copy(p.Salt[:], p.Text[1:])
		p.Text = p.Text[1+len(p.Salt):]
	}
	return p
}
