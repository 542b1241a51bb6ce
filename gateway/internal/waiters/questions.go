package waiters

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/sleep"
	"github.com/toolgate/toolgate/tools"
)

// An approved call runs with no request of its own. So its questions go to a request that comes to wait for it.

var errNobodyToAsk = errors.New("the call was approved after its caller had left, and that caller has not come back")

// TakeQuestions lets a waiter be asked its call's questions. ask is nil if its request has no way to answer.
func (s *Set) TakeQuestions(w *Waiter, ask tools.Ask) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.ask = ask
}

// Asker returns the way to ask a call's waiters. Each question waits a while for there to be one.
func (s *Set) Asker(id string, wait time.Duration) tools.Ask {
	return func(ctx context.Context, method string, params jsontext.Value) (jsontext.Value, error) {
		const lookEvery = 50 * time.Millisecond
		for began := time.Now(); ; {
			ask := s.askerOf(id)
			if ask != nil {
				return ask(ctx, method, params)
			}
			if time.Since(began) > wait || !sleep.For(ctx, lookEvery) {
				return nil, errNobodyToAsk
			}
		}
	}
}

// askerOf picks the latest waiter, since an earlier one may have given up in silence.
func (s *Set) askerOf(id string) (ask tools.Ask) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if g := s.byCall[id]; g != nil {
		for _, w := range g.waiters {
			if w.ask != nil {
				ask = w.ask
			}
		}
	}
	return ask
}
