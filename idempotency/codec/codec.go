// Package codec is the stored form of calls and ledger entries: protobuf's wire format, holding
// only the fields that differ from a base which the reader also has.
//
// The field numbers are part of every store's format. A new field takes the next number, and none
// is ever reused. Times are kept to the microsecond and come back in UTC.
package codec

import (
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

var noCall idempotency.Call

// AppendCall appends the fields in which c differs from base. With a nil base it appends the whole call.
func AppendCall(dst []byte, c, base *idempotency.Call) []byte {
	w := wire{data: dst}
	w.call(c, orNone(base), &format1{})
	return w.data
}

// DecodeCall reads what AppendCall wrote against the same base. The call shares no memory with data.
func DecodeCall(data []byte, base *idempotency.Call) (*idempotency.Call, error) {
	c, w := *orNone(base), reader(data)
	old := format1Of(&c)
	w.call(&c, &c, &old)
	if err := w.finish(); err != nil {
		return nil, err
	}
	old.upgrade(&c, base)
	if !c.State.Valid() {
		return nil, errMalformed
	}
	return &c, nil
}

// AppendEntry appends e, without the fields and payloads that it shares with the version of a call
// that it is about. With a nil call it appends the whole entry.
func AppendEntry(dst []byte, e *ledger.Entry, about *idempotency.Call) []byte {
	w, base := wire{data: dst}, impliedEntry(orNone(about))
	w.entry(e, &base)
	return w.data
}

// DecodeEntry reads what AppendEntry wrote against the same call. The entry shares no memory with data.
func DecodeEntry(data []byte, about *idempotency.Call) (ledger.Entry, error) {
	e, w := impliedEntry(orNone(about)), reader(data)
	w.entry(&e, &e)
	return e, w.finish()
}

func orNone(c *idempotency.Call) *idempotency.Call {
	if c == nil {
		return &noCall
	}
	return c
}

// impliedEntry is part of the format, so it must not follow Call.Entry as that changes.
func impliedEntry(c *idempotency.Call) ledger.Entry {
	return ledger.Entry{
		Chain: c.Node, Actor: c.Agent, Agent: c.Agent, User: c.User,
		Call: c.ID, Tool: c.Tool, Run: c.Run, Key: c.Key, ToolCallID: c.ToolCallID,
		Status: string(c.Status()), SideEffect: string(c.SideEffect), Next: string(c.Next), Code: string(c.Code),
		ServedBy: c.ServedBy, Attempts: c.Attempts,
		Arguments: c.Arguments, Result: c.Result, Message: c.Message,
	}
}

// call lists a call's fields. Those of old are only ever read, so each is its own base.
func (w *wire) call(c, base *idempotency.Call, old *format1) {
	text(w, 1, &c.ID, base.ID)
	text(w, 2, &c.Agent, base.Agent)
	text(w, 3, &c.Tool, base.Tool)
	text(w, 4, &c.Key, base.Key)
	text(w, 5, &c.Run, base.Run)
	w.time(6, &c.Created, base.Created)
	w.payload(argumentsField, &c.Arguments, &base.Arguments)
	w.fixed(8, c.ArgsKey[:], base.ArgsKey[:])
	text(w, 9, &old.status, old.status)
	text(w, 10, &c.SideEffect, base.SideEffect)
	text(w, 11, &c.Next, base.Next)
	w.payload(resultField, &c.Result, &base.Result)
	number(w, 13, &c.Attempts, base.Attempts)
	number(w, 14, &old.stage, old.stage)
	w.time(15, &c.Due, base.Due)
	w.flag(16, &c.Inferred, base.Inferred)
	text(w, 17, &c.ToolCallID, base.ToolCallID)
	text(w, 18, &c.Batch, base.Batch)
	text(w, 19, &c.RepeatOf, base.RepeatOf)
	w.flag(20, &c.Scrubbed, base.Scrubbed)
	w.fixed(21, c.ReceivedKey[:], base.ReceivedKey[:])
	w.fixed(22, old.identity[:], old.identity[:])
	w.flag(23, &old.twinless, old.twinless)
	text(w, 24, &c.Code, base.Code)
	w.flag(25, &c.IsMCPResult, base.IsMCPResult)
	w.payload(26, &c.Message, &base.Message)
	text(w, 27, &c.Warning, base.Warning)
	number(w, 28, &c.RetryAfter, base.RetryAfter)
	text(w, 29, &c.ServedBy, base.ServedBy)
	text(w, 30, &c.Twin, base.Twin)
	w.flag(31, &c.Bound, base.Bound)
	text(w, 32, &c.Effect, base.Effect)
	text(w, 33, &c.Node, base.Node)
	number(w, 34, &c.Claims, base.Claims)
	w.flag(35, &old.inDoubt, old.inDoubt)
	w.time(36, &c.Sent, base.Sent)
	w.time(37, &c.Ended, base.Ended)
	w.time(38, &c.ResumeUntil, base.ResumeUntil)
	w.time(39, &old.abandoned, old.abandoned)
	number(w, 40, &c.Checks, base.Checks)
	text(w, 41, &c.DecidedBy, base.DecidedBy)
	text(w, 42, &c.SettledBy, base.SettledBy)
	w.flag(43, &c.Watched, base.Watched)
	text(w, 44, &c.Held.Client, base.Held.Client)
	text(w, 45, &c.Held.Folder, base.Held.Folder)
	text(w, 46, &c.Held.Continuation, base.Held.Continuation)
	number(w, 47, &c.State, base.State)
	w.keys(48, &c.Twins.Equal, base.Twins.Equal)
	w.keys(49, &c.Twins.Identity, base.Twins.Identity)
	w.keys(50, &c.Twins.Reworded, base.Twins.Reworded)
	number(w, 51, &c.Window, base.Window)
	text(w, 52, &c.User, base.User)
	number(w, 53, &c.Loss, base.Loss)
	w.flag(54, &c.Warned, base.Warned)
	w.fixed(55, c.Destination[:], base.Destination[:])
	text(w, 56, &c.Held.Token, base.Held.Token)
	w.fixed(57, c.Held.Request[:], base.Held.Request[:])
	text(w, 58, &c.Headers, base.Headers)
	number(w, 70, &c.Lease.Timeout, base.Lease.Timeout)
	w.flag(71, &c.Lease.PausesFirst, base.Lease.PausesFirst)
	w.keys(72, &c.Lease.Holders, base.Lease.Holders)
	number(w, 73, &c.Lease.Finished, base.Lease.Finished)
	w.flag(74, &c.Lease.InDoubt, base.Lease.InDoubt)
	w.flag(75, &c.Lease.PartDone, base.Lease.PartDone)
	w.charges(76, &c.Charges, base.Charges)
	w.flag(77, &c.GivenBack, base.GivenBack)
	w.fixed(79, c.Lease.Process[:], base.Lease.Process[:])
	w.flag(80, &c.Masked, base.Masked)
	w.flag(81, &c.Held.NeedsCredential, base.Held.NeedsCredential)
	number(w, argumentsApartField, &c.Arguments.Apart, base.Arguments.Apart)
	number(w, resultApartField, &c.Result.Apart, base.Result.Apart)
	number(w, 92, &c.Message.Apart, base.Message.Apart)
	w.flag(100, &c.Gathered, base.Gathered)
	text(w, 101, &c.Quotes, base.Quotes)
	text(w, 102, &c.SentTo, base.SentTo)
	number(w, 110, &c.StopClaim, base.StopClaim)
	w.flag(111, &c.Held.Continues, base.Held.Continues)
	w.keys(112, &c.HeardElsewhere, base.HeardElsewhere)
	w.time(113, &c.Fetched, base.Fetched)
	w.fixed(114, c.BareKey[:], base.BareKey[:])
	w.keys(115, &c.Twins.Similar, base.Twins.Similar)
	w.keys(116, &c.ShownTallies, base.ShownTallies)
	w.fixed(117, c.SchemaKey[:], base.SchemaKey[:])
	w.fixed(118, c.ModelKey[:], base.ModelKey[:])
	w.flag(120, &c.Erased, base.Erased)
	text(w, 130, &c.Rule, base.Rule)
}

func (w *wire) entry(e, base *ledger.Entry) {
	text(w, 1, &e.Chain, base.Chain)
	number(w, 2, &e.Seq, base.Seq)
	w.time(3, &e.Time, base.Time)
	text(w, 4, &e.Kind, base.Kind)
	w.fixed(5, e.Prev[:], base.Prev[:])
	w.fixed(6, e.Hash[:], base.Hash[:])
	w.payload(7, &e.Arguments, &base.Arguments)
	w.payload(8, &e.Result, &base.Result)
	w.payload(9, &e.Message, &base.Message)
	w.payload(10, &e.Detail, &base.Detail)
	text(w, 11, &e.Actor, base.Actor)
	text(w, 12, &e.Agent, base.Agent)
	text(w, 13, &e.Call, base.Call)
	text(w, 14, &e.Tool, base.Tool)
	text(w, 15, &e.Run, base.Run)
	text(w, 16, &e.Key, base.Key)
	text(w, 17, &e.ToolCallID, base.ToolCallID)
	text(w, 18, &e.Status, base.Status)
	text(w, 19, &e.SideEffect, base.SideEffect)
	text(w, 20, &e.Next, base.Next)
	text(w, 21, &e.Code, base.Code)
	text(w, 22, &e.ServedBy, base.ServedBy)
	number(w, 23, &e.Attempts, base.Attempts)
	number(w, 24, &e.Count, base.Count)
	text(w, 25, &e.Action, base.Action)
	text(w, 26, &e.Reason, base.Reason)
	text(w, 27, &e.User, base.User)
	number(w, 50, &e.Arguments.Apart, base.Arguments.Apart)
	number(w, 51, &e.Result.Apart, base.Result.Apart)
	number(w, 52, &e.Message.Apart, base.Message.Apart)
	number(w, 53, &e.Detail.Apart, base.Detail.Apart)
}
