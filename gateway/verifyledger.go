package gateway

import (
	"context"

	"github.com/toolgate/toolgate/ledger"
)

// VerifyLedger checks every chain, against the store's own heads and those of an earlier checkpoint.
// If the ledger was altered, the error is a *ledger.Fault.
func (g *Gateway) VerifyLedger(ctx context.Context, who *Principal, checkpoint []ledger.Head) (ledger.Summary, error) {
	heads, err := g.Heads(ctx, who)
	if err != nil {
		return ledger.Summary{}, err
	}
	verifier := ledger.NewVerifier(append(heads, checkpoint...))
	for entry, err := range g.AllEntries(ctx, who, ledger.Query{}) {
		if err == nil {
			err = verifier.Add(entry)
		}
		if err != nil {
			return ledger.Summary{}, err
		}
	}
	return verifier.Finish()
}
