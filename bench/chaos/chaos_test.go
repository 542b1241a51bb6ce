package chaos

import (
	"context"
	"errors"
	"flag"
	"os"
	"testing"

	"github.com/toolgate/toolgate/bench/load"
	"github.com/toolgate/toolgate/bench/rig"
	"github.com/toolgate/toolgate/internal/e2e"
)

var seed = flag.Uint64("seed", 1, "chooses the kills, the faults and what callers do")

func withToolgate(t *testing.T, use func(*rig.System) error) error {
	lab := e2e.Must(rig.Open(e2e.Binary(t)))(t)
	defer func() { e2e.Check(t, lab.Close()) }()
	return lab.With(t.Context(), rig.Toolgate{Config: Config}.Lay, use)
}

func TestTheGuaranteeHolds(t *testing.T) {
	t.Parallel()
	e2e.Check(t, withToolgate(t, func(s *rig.System) error {
		tally, err := Run(t.Context(), s, Plan{Seed: *seed, Writes: 4000, Kills: 8, Callers: 32})
		if err == nil && (tally["kills"] != 8 || tally["upstream applies, and hangs up"] == 0 || tally["answers replayed after the last kill"] < 2000) {
			t.Errorf("too little happened: %v", tally)
		}
		return err
	}))
}

func TestAGatewayThatForgetsIsCaught(t *testing.T) {
	t.Parallel()
	err := withToolgate(t, func(s *rig.System) error {
		storm := newStorm(s, Plan{Seed: *seed, Writes: 50, Callers: 4})
		e2e.Check(t, storm.each(t.Context(), storm.play))
		s.Kill()
		e2e.Check(t, os.RemoveAll(string(s.Data())))
		e2e.Check(t, s.Start(t.Context()))
		return storm.each(t.Context(), func(ctx context.Context, w *write) error {
			if w.fault.name != healthy.name {
				return nil
			}
			return storm.askAgain(ctx, w)
		})
	})
	if !errors.Is(err, ErrSecondEffect) {
		t.Fatalf("got %v, want a second effect", err)
	}
}

func TestBreachesAreNamed(t *testing.T) {
	success := load.Answer{Status: load.Succeeded, SideEffect: "done", Result: []byte(`1`), Replayed: true}
	unknown := load.Answer{Status: "unknown", SideEffect: "possible", Replayed: true}
	other, rerun := success, success
	other.Result, rerun.Replayed = []byte(`2`), false
	for name, c := range map[string]struct{ got, want error }{
		"two effects":                {agrees(unknown, 2), ErrSecondEffect},
		"none, with an effect":       {agrees(load.Answer{SideEffect: "none"}, 1), ErrFalseNothing},
		"done, without an effect":    {agrees(success, 0), ErrFalseDone},
		"unknown, without an effect": {agrees(unknown, 0), nil},
		"a success becomes unknown":  {kept(success, unknown), ErrLostAnswer},
		"a result changes":           {kept(success, other), ErrLostAnswer},
		"an unknown call runs again": {kept(unknown, rerun), ErrLostAnswer},
		"a late reply settles":       {kept(unknown, success), nil},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("%s: got %v, want %v", name, c.got, c.want)
		}
	}
}
