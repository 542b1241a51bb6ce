package turns

import (
	"cmp"
	"context"
	"slices"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/transcript"
)

// maxSharingID is how many of the latest calls under one id of a model's are searched.
const maxSharingID = 1000

// history tells a transcript what became of its calls.
type history struct {
	t   *Turns
	ctx context.Context
	who *auth.Principal
	run string

	// byID holds, for each id that was asked about, its records under the keys of their tool and arguments as received.
	byID map[string]map[idempotency.IndexKey][]transcript.Record
	lost map[string]*idempotency.Call
	// err is the first failure to read, after which it knows of nothing.
	err error
}

func (t *Turns) historyOf(ctx context.Context, who *auth.Principal, run string) *history {
	return &history{
		t: t, ctx: ctx, who: who, run: run,
		byID: map[string]map[idempotency.IndexKey][]transcript.Record{}, lost: map[string]*idempotency.Call{},
	}
}

func (h *history) Reads(name string) bool {
	tool, err := h.t.gateway.Tool(h.who, name)
	return err == nil && tool.Effect == errors.Read
}

// Records finds nothing without a run: one token may serve many people, whose models give the same ids.
func (h *history) Records(call transcript.Call) []transcript.Record {
	if h.run == "" || h.err != nil {
		return nil
	}
	if h.byID[call.ID] == nil {
		h.byID[call.ID] = h.load(h.t.gateway.StorableID(call.ID))
	}
	if len(h.byID[call.ID]) == 0 {
		return nil
	}
	name := call.Tool
	if tool, err := h.t.gateway.Tool(h.who, name); err == nil {
		name = tool.Name
	}
	digest := h.t.parts.Memory.Digest(h.who.Name, call.Arguments)
	var records []transcript.Record
	for _, key := range h.t.parts.Records.Keys().All() {
		records = append(records, h.byID[call.ID][key.ByArguments(h.who.Name, "", name, digest)]...)
	}
	return records
}

func (h *history) load(id string) map[idempotency.IndexKey][]transcript.Record {
	type made struct{ call, answering *idempotency.Call }
	var latest []made
	h.err = h.ctx.Err()
	if h.err != nil {
		return nil
	}
	h.err = h.t.parts.Records.Decide(idempotency.Scope{}, func(tx *txn.Tx) {
		latest = nil
		for call := range tx.Indexed(idempotency.ByToolCall(h.who.Run(h.run), id)) {
			latest = append(latest, made{call, answering(tx, call)})
			if len(latest) == maxSharingID {
				break
			}
		}
	})
	records := map[idempotency.IndexKey][]transcript.Record{}
	view := h.t.parts.Records.Settings.Current().ViewOf(h.who)
	for _, m := range slices.Backward(latest) {
		if !view.Call(m.answering) {
			continue
		}
		record, received := h.recordOf(m.answering), cmp.Or(m.call.ReceivedKey, m.call.ArgsKey)
		record.Made = m.call.Created
		records[received] = append(records[received], record)
	}
	return records
}

// answering returns the call whose answer a call's caller was given.
func answering(view idempotency.View, call *idempotency.Call) *idempotency.Call {
	if call.Code == errors.Resumed {
		return cmp.Or(view.Call(call.Twin), call)
	}
	return call
}

var recordedEffects = map[errors.SideEffect]transcript.Effect{
	errors.Possible: transcript.PossibleEffect, errors.Done: transcript.DoneEffect,
}

func (h *history) recordOf(call *idempotency.Call) transcript.Record {
	if call.Result.Apart > 0 {
		room := h.t.parts.Memory.NewRoom(h.who.Name)
		defer room.Leave()
		if whole, err := room.Read(h.ctx, h.t.parts.Records.Store, call); err == nil { // else its answer says where that is
			call = whole
		}
	}
	record := transcript.Record{
		Handle: call.ID, Stored: call.Result.Size() > 0, Result: resultOf(h.t.gateway.AnswerOf(call)),
		Repeat: call.Status() == errors.Refused && call.Twin != "",
	}
	switch call.Status() {
	case errors.Refused: // its side effect is its twin's
	case errors.Pending:
		record.Effect = transcript.PossibleEffect // once it is approved, if not yet
	default:
		record.Effect = recordedEffects[call.SideEffect]
	}
	if call.AwaitsDelivery() {
		h.lost[call.ID] = call.Brief()
	}
	return record
}

// deliver notes that these calls' answers have reached their model after all.
func (h *history) deliver(ids []string) {
	for _, id := range ids {
		if call := h.lost[id]; call != nil {
			h.t.parts.Deliveries.Fetched(h.ctx, call, h.run)
		}
	}
}
