package jobs

import (
	"context"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/settings"
)

func TestHealthLogsEachChangeOnceAndSkipsItsTasksMeanwhile(t *testing.T) {
	onNode(t, settings.Config{}, func(n *node) {
		done := 0
		count := func(context.Context) error {
			done++
			return nil
		}
		health := &Health{Records: n.records, Tasks: []Task{{Do: count}}}
		away := errors.New("away")
		for _, n.notReady = range []error{nil, away, away, nil, nil} {
			health.RunOnce(n.t.Context())
			if n.records.Failing.Load() != (n.notReady != nil) {
				n.t.Errorf("with the error %v, Failing is %v", n.notReady, n.records.Failing.Load())
			}
		}
		if log := n.log.String(); done != 3 || strings.Count(log, "is failing") != 1 || strings.Count(log, "is back") != 1 {
			n.t.Errorf("the task was done %d times, and the log is:\n%s", done, log)
		}
	})
}
