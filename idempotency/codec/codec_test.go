package codec_test

import (
	"encoding/hex"
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/codec"
	"github.com/toolgate/toolgate/ledger"
)

// fill draws every field by reflection, so a field that the codec lacks fails the round trip.
// Values come from small sets, so that they often equal the base's.
func fill(t *rapid.T, v reflect.Value) {
	n := rapid.SampledFrom([]int64{0, 1, -1, 1 << 50}).Draw(t, "n")
	switch {
	case n == 0:
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.UnixMicro(n - 1).UTC()))
	case v.Type() == reflect.TypeFor[idempotency.State]():
		v.SetUint(rapid.Uint64Range(1, uint64(idempotency.Denied)).Draw(t, "state"))
	case v.Kind() == reflect.Slice:
		for range rapid.IntRange(1, 2).Draw(t, "length") {
			v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
			fill(t, v.Index(v.Len()-1))
		}
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fill(t, field)
		}
	case v.Kind() == reflect.Array:
		v.Index(v.Len() - 1).SetUint(uint64(n))
	case v.Kind() == reflect.String:
		v.SetString(rapid.SampledFrom([]string{"a", "\xff\x00", "a longer text"}).Draw(t, "text"))
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanUint():
		v.SetUint(uint64(n))
	default:
		v.SetInt(n)
	}
}

func draw[T any](t *rapid.T) *T {
	v := new(T)
	for _, field := range reflect.ValueOf(v).Elem().Fields() {
		fill(t, field)
	}
	return v
}

func TestEveryFieldRoundTrips(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		call, entry := draw[idempotency.Call](t), draw[ledger.Entry](t)
		for _, base := range []*idempotency.Call{nil, call, draw[idempotency.Call](t)} {
			gotCall, err := codec.DecodeCall(codec.AppendCall(nil, call, base), base)
			if diff := cmp.Diff(call, gotCall); err != nil || diff != "" {
				t.Fatal(err, diff)
			}
			gotEntry, err := codec.DecodeEntry(codec.AppendEntry(nil, entry, base), base)
			if diff := cmp.Diff(*entry, gotEntry); err != nil || diff != "" {
				t.Fatal(err, diff)
			}
		}
	})
}

func TestStoredBytesKeepTheirMeaning(t *testing.T) {
	// The last field, number 1000, stands for one that a later release added.
	data, _ := hex.DecodeString("0a03635f31" + "3005" + "6802" + "800101" + "f80203" + "c23e0178")
	want := &idempotency.Call{ID: "c_1", Created: time.UnixMicro(5), State: idempotency.Running, Attempts: 2, Inferred: true}
	got, err := codec.DecodeCall(data, nil)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Fatal(err, diff)
	}
}

func TestCutRecordIsRefused(t *testing.T) {
	data := codec.AppendCall(nil, &idempotency.Call{Arguments: ledger.NewPayload("{}")}, nil)
	for n := 1; n < len(data); n++ {
		if _, err := codec.DecodeCall(data[:n], nil); err == nil {
			t.Errorf("the first %d of %d bytes were accepted", n, len(data))
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(codec.AppendCall(nil, &idempotency.Call{ID: "c_1", Due: time.Unix(1, 0), Result: ledger.NewPayload("1")}, nil))
	f.Add(codec.AppendEntry(nil, &ledger.Entry{Seq: 1, Hash: ledger.Digest{1}, Reason: "why"}, nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := codec.DecodeCall(data, nil); err == nil {
			if again, err := codec.DecodeCall(codec.AppendCall(nil, c, nil), nil); err != nil || !cmp.Equal(again, c) {
				t.Fatalf("%+v came back as %+v, %v", c, again, err)
			}
		}
		if e, err := codec.DecodeEntry(data, nil); err == nil {
			if again, err := codec.DecodeEntry(codec.AppendEntry(nil, &e, nil), nil); err != nil || again != e {
				t.Fatalf("%+v came back as %+v, %v", e, again, err)
			}
		}
	})
}
