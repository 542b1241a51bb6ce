package jobs

import (
	"testing"
	"time"

	"github.com/toolgate/toolgate/gateway/settings"
)

func TestThePrunerWaitsForReadersAndForAnswersOnTheirWay(t *testing.T) {
	onNode(t, settings.Config{Retention: time.Hour}, func(n *node) {
		call := n.succeeded()
		keepFrom := call.Created
		pruner := &Pruner{Records: n.records, KeepFrom: func() time.Time { return keepFrom }}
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
		resume := pruner.Pause()
		if !isKept() {
			n.t.Fatal("it removed a call while it was paused")
		}
		resume()
		if isKept() {
			n.t.Fatal("it kept a call past the retention")
		}
	})
}
