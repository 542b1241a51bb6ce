package idempotency

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestAmountsAreExact(t *testing.T) {
	for number, want := range map[float64]string{
		0: "0", 100: "100", 0.1 * 3: "0.3", 19.99: "19.99", 1234567.89: "1234567.89", 1e-9: "0.000001", MaxAmount: "1000000000000",
	} {
		if got := AmountOf(number).String(); got != want {
			t.Errorf("%v is %s, want %s", number, got, want)
		}
	}
	tally, now := NewTally(IndexKey{}, time.Now()), time.Now()
	for range 200 {
		tally, _ = tally.Add(AmountOf(MaxAmount), time.Hour, now)
	}
	if used := tally.Used(time.Hour, now); used < AmountOf(MaxAmount) {
		t.Errorf("a great sum wrapped round to %v", used)
	}
}

// The model is the list of every charge. A tally may count more than it only by the charges of one more slice.
func TestATallyAgainstEveryCharge(t *testing.T) {
	const window, slice = time.Hour, time.Hour / slicesInAWindow
	rapid.Check(t, func(t *rapid.T) {
		now := time.Unix(1_800_000_000, 0)
		tally, everMerged := NewTally(IndexKey{}, now), false
		var charges []Charge
		sumOver := func(window time.Duration) (sum Amount) {
			for _, c := range charges {
				if c.Window = window; c.Counts(now) {
					sum += c.Amount
				}
			}
			return sum
		}
		pace := rapid.SampledFrom([]time.Duration{time.Second, time.Minute, time.Hour}).Draw(t, "pace")
		for range rapid.IntRange(1, 400).Draw(t, "steps") {
			now = now.Add(time.Microsecond + time.Duration(rapid.Int64Range(0, int64(pace)).Draw(t, "pause")))
			if i := rapid.IntRange(0, 4*len(charges)).Draw(t, "given back"); i < len(charges) && i%2 == 1 {
				tally, charges = tally.GiveBack(charges[i]), slices.Delete(charges, i, i+1)
			} else {
				everMerged = everMerged || len(tally.partsInWindow(window, now)) == maxParts
				next, charge := tally.Add(Amount(rapid.IntRange(1, 9).Draw(t, "amount")), window, now)
				tally, charges = next, append(charges, charge)
			}

			used := tally.Used(window, now)
			if used < sumOver(window) || used > sumOver(window+slice) || !everMerged && used != sumOver(window) {
				t.Fatalf("it has used %d, and the charges come to %d", used, sumOver(window))
			}
			if len(tally.Parts) > maxParts || tally.Used(window, time.UnixMicro(tally.Until)) > 0 {
				t.Fatalf("it has %d parts, or counts after its end", len(tally.Parts))
			}
			if wait := tally.WaitUntilUsed(used/2, window, now); used > 0 {
				if tally.Used(window, now.Add(wait)) > used/2 || tally.Used(window, now.Add(wait-time.Microsecond)) <= used/2 {
					t.Fatalf("%v is not the wait until half is used", wait)
				}
			}
		}
	})
}
