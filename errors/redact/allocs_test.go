//go:build !race

// The race detector empties pools at random, so this holds only without it.

package redact

import "testing"

func TestCleanDataCostsNoAllocation(t *testing.T) {
	data, secrets := []byte(cleanReply), secretsOf("secret-one")
	if n := testing.AllocsPerRun(10, func() { secrets.Scrub(data) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
