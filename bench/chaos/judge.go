package chaos

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/toolgate/toolgate/bench/load"
)

func (s *storm) judge(w *write, answer load.Answer) error {
	return agrees(answer, s.Upstream.Effects(w.order))
}

// agrees holds a write's latest answer against its effects so far.
func agrees(answer load.Answer, effects int) error {
	switch {
	case effects > 1:
		return ErrSecondEffect
	case answer.SideEffect == "none" && effects > 0:
		return ErrFalseNothing
	case (answer.SideEffect == "done" || answer.Status == load.Succeeded) && effects == 0:
		return ErrFalseDone
	case answer.SideEffect == "":
		return fmt.Errorf("an answer with no side_effect: %s %s", answer.Status, answer.Message)
	}
	return nil
}

// askAgain comes after the last crash. It looks for effects that came late, and has each key that is bound replay.
func (s *storm) askAgain(ctx context.Context, w *write) error {
	if err := s.judge(w, w.heard[len(w.heard)-1].Answer); err != nil {
		return err
	}
	for _, before := range w.heard {
		if before.Status != load.Succeeded && before.Status != "unknown" {
			continue
		}
		now, err := s.ask(ctx, w.call(before.key))
		if err != nil {
			return err
		}
		w.heard = append(w.heard, heard{before.key, now})
		s.count("answers replayed after the last kill")
		if err := cmp.Or(s.judge(w, now), kept(before.Answer, now)); err != nil {
			return err
		}
	}
	return nil
}

// kept requires a replay to repeat an answer. Only an unknown call may have changed, by its late reply.
func kept(before, now load.Answer) error {
	settled := before.Status == "unknown" && now.Status == load.Succeeded
	if same := now.Status == before.Status && bytes.Equal(now.Result, before.Result); !now.Replayed || !same && !settled {
		return ErrLostAnswer
	}
	return nil
}
