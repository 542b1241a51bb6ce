package frameworks

import (
	"context"
	"testing"
	"time"

	"github.com/toolgate/toolgate/bench/rig"
	"github.com/toolgate/toolgate/internal/e2e"
)

// withToolgate runs a test for each program, beside a toolgate of its own.
func withToolgate(t *testing.T, programs []Program, test func(context.Context, *testing.T, *rig.System, Program)) {
	for _, program := range programs {
		t.Run(program.Name, func(t *testing.T) {
			t.Parallel()
			e2e.Program(t, program.Needs)
			lab := e2e.Must(rig.Open(e2e.Binary(t)))(t)
			t.Cleanup(func() { e2e.Check(t, lab.Close()) })
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
			defer cancel()
			e2e.Check(t, lab.With(ctx, rig.Toolgate{Config: Config}.Lay, func(system *rig.System) error {
				test(ctx, t, system, program)
				return nil
			}))
		})
	}
}

func TestAGuardedAgentMakesOnlyTheIntendedRefunds(t *testing.T) {
	withToolgate(t, Agents(), func(ctx context.Context, t *testing.T, system *rig.System, agent Program) {
		for i, outcome := range e2e.Must(Play(ctx, system, agent, true))(t) {
			if err := Scenarios[i].Check(outcome); err != nil {
				t.Error(err)
			}
		}
	})
}

func TestEachLoopRunsItsFunctionOnceACall(t *testing.T) {
	withToolgate(t, Loops(), func(ctx context.Context, t *testing.T, system *rig.System, loop Program) {
		_, _, err := Time(ctx, system, loop, 4, 100*time.Millisecond)
		e2e.Check(t, err)
	})
}
