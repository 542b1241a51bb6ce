package watchdog_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolgate/toolgate/gateway/internal/watchdog"
	"github.com/toolgate/toolgate/internal/sleep"
	"github.com/toolgate/toolgate/tools"
)

// quietBuild reports progress once, and then works for four minutes in silence.
type quietBuild struct{}

func (quietBuild) String() string { return "build" }

func (quietBuild) Send(ctx context.Context, attempt tools.Attempt) (tools.Reply, error) {
	if err := attempt.Monitor.Sending(); err != nil {
		return tools.Reply{}, err
	}
	attempt.Monitor.Alive(&tools.Progress{})
	sleep.For(ctx, 4*time.Minute)
	return tools.Reply{}, ctx.Err()
}

func TestProgressShortensAnMCPCallOnlyUnderAnIdleTimeout(t *testing.T) {
	for idle, fails := range map[time.Duration]bool{0: false, time.Minute: true} {
		synctest.Test(t, func(t *testing.T) {
			offer := tools.Offer{Name: "build", Definition: tools.Definition{IdleTimeout: tools.Duration(idle)}}
			compiled, _ := tools.Selection{}.Compile(tools.MCPKind+"ci", []tools.Offer{offer})
			w := &watchdog.Watchdog{Tool: compiled[0], NotAfter: time.Now().Add(time.Hour), OnProgress: func(tools.Progress) {}}
			if _, failure := w.Run(t.Context(), quietBuild{}, tools.Attempt{}); (failure != nil) != fails {
				t.Errorf("with an idle_timeout of %v, got %v", idle, failure)
			}
		})
	}
}
