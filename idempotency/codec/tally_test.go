package codec_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/idempotency/codec"
)

func FuzzDecodeTally(f *testing.F) {
	tally := &idempotency.Tally{Key: idempotency.IndexKey{1}, Since: 5, Until: 1 << 50, Parts: []idempotency.TallyPart{{At: 7, Amount: 3}}}
	stored := codec.AppendTally(nil, tally)
	if got, err := codec.DecodeTally(stored); err != nil || !cmp.Equal(got, tally) {
		f.Fatalf("got %+v, %v", got, err)
	}
	for end := range stored {
		f.Add(stored[:end+1])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if read, err := codec.DecodeTally(data); err == nil {
			if again, err := codec.DecodeTally(codec.AppendTally(nil, read)); err != nil || !cmp.Equal(again, read) {
				t.Fatalf("%+v came back as %+v, %v", read, again, err)
			}
		}
	})
}
