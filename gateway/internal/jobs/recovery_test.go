package jobs

import (
	"testing"
	"time"

	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/idempotency"
)

func (n *node) recover() { n.check(NewRecovery(n.records).RunOnce(n.t.Context())) }

func TestRecoveryLosesOnlyTheAnswersThatWereNotDelivered(t *testing.T) {
	onNode(t, settings.Config{}, func(n *node) {
		n.recover()
		delivered, excepted := n.succeeded(), n.succeeded()
		n.check(n.records.Decide(idempotency.Scope{}, func(tx *txn.Tx) {
			tx.Change.Delivered = &idempotency.Delivered{Node: n.Node(), Through: tx.Now(), Except: []string{excepted.ID}}
		}))
		latest, cutOff := n.succeeded(), n.running(n.Node())

		n.restart()
		n.recover()
		n.want(delivered, idempotency.Succeeded, idempotency.NotLost)
		n.want(excepted, idempotency.Succeeded, idempotency.HungUp)
		n.want(latest, idempotency.Succeeded, idempotency.HungUp)
		n.want(cutOff, idempotency.Unknown, idempotency.ToldToWait)
	})
}

func TestRecoveryGivesASilentNodeTimeToReport(t *testing.T) {
	for silence, want := range map[time.Duration]idempotency.Loss{time.Second: idempotency.NotLost, time.Hour: idempotency.HungUp} {
		onNode(t, settings.Config{}, func(n *node) {
			n.recover()
			call, began := n.running("other"), time.Now()
			n.others = func() []idempotency.Departure {
				if time.Since(began) >= silence {
					return nil
				}
				return []idempotency.Departure{{Delivered: idempotency.Delivered{Node: "other"}, Silent: true}}
			}
			n.recover()
			n.want(call, idempotency.Running, want)
			if waited := time.Since(began); waited < time.Second || waited > 2*time.Second {
				n.t.Errorf("it waited for %v", waited)
			}
		})
	}
}
