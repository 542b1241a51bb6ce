// Package storetest is the suite that every idempotency.Store passes.
package storetest

import (
	"testing"

	"github.com/toolgate/toolgate/idempotency"
)

// Opener opens one store: empty the first time, and as it was closed after that.
type Opener func() (idempotency.Store, error)

// Run checks the contract of idempotency.Store. It calls fresh once for each case.
func Run(t *testing.T, fresh func(t *testing.T) Opener) {
	for _, c := range []struct {
		name string
		run  func(*fixture)
	}{
		{"EmptyStore", emptyStore},
		{"EveryFieldSurvives", everyFieldSurvives},
		{"AnyTextSurvives", anyTextSurvives},
		{"ZeroChangeWritesNothing", zeroChangeWritesNothing},
		{"PanicFailsOneUpdate", panicFailsOneUpdate},
		{"ChangeIsWhole", changeIsWhole},
		{"DecideNeverOutlivesUpdate", decideNeverOutlivesUpdate},
		{"ClockAdvances", clockAdvances},
		{"LazyChange", lazyChange},
		{"OneClaimPerKey", oneClaimPerKey},
		{"OneClaimAmongTwins", oneClaimAmongTwins},
		{"NoLostRunUpdate", noLostRunUpdate},
		{"NoLostCharge", noLostCharge},
		{"PruneTallies", pruneTallies},
		{"NoLostCallUpdate", noLostCallUpdate},
		{"KeysInOrderGained", keysInOrderGained},
		{"LongKeyHistory", longKeyHistory},
		{"EveryKeyIsFound", everyKeyIsFound},
		{"OpenTwins", openTwins},
		{"OpenKeysChange", openKeysChange},
		{"ExpectedKeys", expectedKeys},
		{"UsersHaveTheirOwnRuns", usersHaveTheirOwnRuns},
		{"OwnDeparture", ownDeparture},
		{"Due", due},
		{"Backlog", backlog},
		{"Crowded", crowded},
		{"LargeTexts", largeTexts},
		{"LargeTextsGoWithTheirCall", largeTextsGoWithTheirCall},
		{"PruneLargeWrites", pruneLargeWrites},
		{"CallFilters", callFilters},
		{"RunListing", runListing},
		{"ForeignPageTokens", foreignPageTokens},
		{"Settings", settings},
		{"FirstSettings", firstSettings},
		{"SealedUntilSettled", sealedUntilSettled},
		{"Chain", chain},
		{"LedgerQueries", ledgerQueries},
		{"Tail", tail},
		{"Sieve", sieve},
		{"Erase", erase},
		{"EraseManyAndTurns", eraseManyAndTurns},
		{"ErasureIsNoWrite", erasureIsNoWrite},
		{"ErasureKeepsAChargeThatMayComeBack", erasureKeepsAChargeThatMayComeBack},
		{"Prune", prune},
		{"PruneKeepsAWindow", pruneKeepsAWindow},
		{"PruneKeepsAWindowThatGrew", pruneKeepsAWindowThatGrew},
		{"PruneKeepsABatchTogether", pruneKeepsABatchTogether},
		{"PruneEverything", pruneEverything},
		{"PruneLargeReads", pruneLargeReads},
		{"PruneLargeDetails", pruneLargeDetails},
		{"Reopen", reopen},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := &fixture{T: t, open: fresh(t)}
			f.start()
			t.Cleanup(func() { f.ok(f.store.Close()) })
			c.run(f)
		})
	}
}
