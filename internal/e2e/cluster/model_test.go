package cluster_test

import (
	"testing"

	"github.com/anishathalye/porcupine"
)

// event is one thing that happened under a key: an answer, or the effect at the upstream.
type event struct{ status, id, receipt string }

const effect = "effect"

type keyState struct {
	receipt   string // of the effect, once there is one
	holder    string // the call that made it, once an answer has named one
	succeeded bool
}

// oneKey is the promise about a key. It has at most one effect. From then on every answer names one
// call and none says that nothing happened. Once a success has been given, nothing else ever is.
var oneKey = porcupine.Model{
	Init: func() any { return keyState{} },
	Step: func(state, _, output any) (bool, any) {
		s, e := state.(keyState), output.(event)
		switch {
		case e.status == effect:
			return s.receipt == "", keyState{receipt: e.receipt}
		case s.receipt == "":
			return e.status != "succeeded", s
		case s.holder != "" && s.holder != e.id:
			return false, s
		}
		if s.holder = e.id; e.status == "succeeded" {
			s.succeeded = true
			return e.receipt == s.receipt, s
		}
		return !s.succeeded && (e.status == "pending" || e.status == "unknown"), s
	},
}

func TestTheModelRejectsBrokenPromises(t *testing.T) {
	made, success := event{effect, "", "r1"}, event{"succeeded", "a", "r1"}
	for name, events := range map[string][]event{
		"two effects":              {made, {effect, "", "r2"}},
		"a success with no effect": {success},
		"another's result":         {made, {"succeeded", "a", "r2"}},
		"a lost answer":            {made, success, {"unknown", "a", ""}},
		"a false failure":          {made, {"failed", "a", ""}},
		"a second holder":          {made, {"unknown", "a", ""}, {"pending", "b", ""}},
	} {
		var history []porcupine.Operation
		for i, e := range events {
			history = append(history, porcupine.Operation{Call: int64(2 * i), Return: int64(2*i + 1), Output: e})
		}
		if porcupine.CheckOperations(oneKey, history) || !porcupine.CheckOperations(oneKey, history[:len(history)-1]) {
			t.Errorf("%s: the last event, and no other, should be rejected", name)
		}
	}
}
