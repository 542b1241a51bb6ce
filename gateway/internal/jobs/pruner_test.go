package jobs

import (
	"context"
	"testing"
	"time"

	"github.com/toolgate/toolgate/gateway/settings"
)

func TestThePrunerWaitsForReadersAndForAnswersOnTheirWay(t *testing.T) {
	onNode(t, settings.Config{Retention: time.Hour}, func(n *node) {
		call := n.succeeded()
		keepFrom := call.Created
		pruner := &Pruner{Records: n.records, KeepFrom: func(context.Context) (time.Time, bool) { return keepFrom, false }}
		isKept := func() bool {
			for range 5 {
				pruner.RunOnce(n.t.Context())
			}
			_, err := n.Call(n.t.Context(), call.ID)
			return err == nil
		}
		time.Sleep(2 * time.Hour)
		if !isKept() {
			n.t.Fatal("it removed a call whose answer may be on its way")
		}
		keepFrom = time.Now()
		reader := pruner.NewReader()
		if !isKept() {
			n.t.Fatal("it removed a call while the ledger was being read")
		}
		reader.Close()
		if isKept() {
			n.t.Fatal("it kept a call past the retention")
		}
	})
}
