package gateway

import (
	"context"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

// quickToWord is how many bytes of payloads a decision may parse. All other decisions wait for it meanwhile.
const quickToWord = 16 << 10

// wordings are the parts of a refusal that come from the large payloads of other calls.
// A decision that lacks one is dropped, and made again once that has been worded outside it.
type wordings struct {
	done    map[string]ledger.Payload // by the id of the other call
	missing *idempotency.Call
	word    func(*idempotency.Call) string
}

// of returns what word makes of another call, for which it reads size bytes. If that is still missing, it is empty.
func (w *wordings) of(other *idempotency.Call, size int, word func(*idempotency.Call) string) ledger.Payload {
	if size <= quickToWord {
		return ledger.NewPayload(word(other))
	}
	text, isDone := w.done[other.ID]
	if !isDone {
		w.missing, w.word = other, word
	}
	return text
}

// wordMissing works out the wording that the last decision lacked.
func (a *admission) wordMissing(ctx context.Context) error {
	w := &a.wordings
	room := a.g.memory.NewRoom(a.draft.Agent)
	defer room.Leave()
	other, err := room.Read(ctx, a.g.records.Store, w.missing)
	if err != nil {
		return err
	}
	if w.done == nil {
		w.done = map[string]ledger.Payload{}
	}
	defer a.g.memory.StartParsing(a.draft.Agent, other.Arguments.Size()+other.Result.Size())()
	w.done[other.ID] = ledger.NewPayload(w.word(other))
	return nil
}
