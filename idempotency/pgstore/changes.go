package pgstore

import (
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

// maxChangeBytes is far above the gateway's own limits, and well below PostgreSQL's gigabyte.
const maxChangeBytes = 256 << 20

// changes is what a batch's decisions have written so far.
type changes struct {
	changedCalls []*loadedCall
	changedRuns  []*loadedRun
	entries      []ledger.Entry
	settings     []idempotency.Setting
	firsts       []idempotency.Setting
	sealed       sealedRows
	erasedUsers  []string                       // whose turns are erased
	erasures     map[string]idempotency.Erasure // by call
	bytes        int

	ownDelivered    *idempotency.Delivered
	othersDelivered []*idempotency.Delivered
}

// check finds what is wrong with a change before any of it is applied.
func check(change *idempotency.Change) (size int, err error) {
	for _, c := range change.Calls {
		if _, ok := idempotency.ParseID(c.ID); !ok {
			return 0, fmt.Errorf("%.40q is not a call's id", c.ID)
		}
		payloads := c.Payloads()
		size += textSize(payloads[:])
	}
	for i := range change.Entries {
		payloads := change.Entries[i].Payloads()
		size += textSize(payloads[:])
	}
	for _, s := range change.Settings {
		size += len(s.Value)
	}
	if change.Sealed != nil {
		size += len(change.Sealed.Arguments)
	}
	if size > maxChangeBytes {
		return 0, fmt.Errorf("a change of %d MiB is over the store's limit of %d MiB", size>>20, maxChangeBytes>>20)
	}
	return size, nil
}

func (b *batch) apply(change *idempotency.Change) {
	for _, c := range change.Calls {
		b.putCall(c)
	}
	for _, id := range change.Erase {
		b.erase(id, idempotency.Erasure{Now: b.now})
	}
	if change.EraseTurnsOf != "" {
		b.eraseTurns(change.EraseTurnsOf)
	}
	if change.Sealed != nil {
		b.sealed.add(*change.Sealed)
	}
	if change.Run != nil {
		b.putRun(change)
	}
	if change.Delivered != nil {
		b.deliver(change.Delivered)
	}
	b.tallies.put(change.Tallies)
	b.settings = append(b.settings, change.Settings...)
	b.firsts = append(b.firsts, change.FirstSettings...)
	for _, e := range change.Entries {
		b.record(e)
		if slot := b.calls[e.Call]; slot != nil {
			slot.detailSize = max(slot.detailSize, len(e.Detail.Text))
		}
	}
}

// putCall assumes that a call which is not loaded is new, since a decision reads a call before it changes it.
func (b *batch) putCall(c *idempotency.Call) {
	slot := b.calls[c.ID]
	if slot == nil {
		slot = new(loadedCall)
		b.calls[c.ID] = slot
	}
	var gained [8]idempotency.IndexKey
	for _, key := range c.AppendIndexKeys(gained[:0], slot.call) {
		slot.gained = slot.gained.with(key, b.rank)
		b.gained[key] = append(b.gained[key], slot)
		b.rank++
	}
	for _, key := range c.OpenKeys() {
		if !slices.Contains(slot.storedKeys, key) && !slices.Contains(b.opened[key], slot) {
			b.opened[key] = append(b.opened[key], slot)
		}
	}
	if slot.written.IsZero() {
		b.changedCalls = append(b.changedCalls, slot)
	}
	slot.watched = slot.watched || c.Watched
	slot.call, slot.written = c, b.now
}

func (b *batch) putRun(change *idempotency.Change) {
	key := runKey(change.Run.ID())
	slot := b.runs[key]
	if slot == nil {
		slot = new(loadedRun)
		b.runs[key] = slot
	}
	if slot.written.IsZero() {
		b.changedRuns = append(b.changedRuns, slot)
	}
	slot.run, slot.written = change.Run, b.now
}

// queueChanges replaces each changed call's row, in whichever table it now belongs.
func (b *batch) queueChanges(statements *pgx.Batch) (*rows, error) {
	r := &rows{settings: b.settings, sealed: b.sealed}
	var replaced [closedTable + 1]blobs
	var replacedTwins twinRows
	var notices []string
	for _, slot := range b.changedCalls {
		id := callKey(slot.call.ID)
		push(&replaced[slot.table], id)
		replacedTwins.add(id, slot.storedKeys)
		r.addCall(slot.call, append(slot.indexKeys, slot.gained...), slot.written, slot.detailSize)
		r.indexKeys.add(id, slot.gained)
		if slot.call.DropsSealed() {
			push(&r.sealed.dropped, id)
		}
		if slot.watched {
			push(&notices, b.head.Chain+" "+slot.call.ID)
		}
	}
	for _, slot := range b.changedRuns {
		if err := r.addRun(slot.run, slot.written); err != nil {
			return nil, err
		}
	}
	for i := range b.entries {
		var callsKey string
		if slot := b.calls[b.entries[i].Call]; slot != nil && !slot.written.Before(b.entries[i].Time) {
			callsKey = slot.call.Key
		}
		r.addEntry(&b.entries[i], b.chain, callsKey)
	}

	if ids := replaced[openTable]; len(ids) > 0 {
		statements.Queue(`DELETE FROM toolgate_open_calls WHERE id = ANY($1)`, ids)
	}
	if ids := replaced[closedTable]; len(ids) > 0 {
		statements.Queue(`DELETE FROM toolgate_calls WHERE id = ANY($1)`, ids)
	}
	if t := &replacedTwins; len(t.twin) > 0 {
		statements.Queue(`DELETE FROM toolgate_more_twins USING unnest($1::bigint[], $2::bytea[]) gone (t, c)
			WHERE twin = t AND call = c`, t.twin, t.call)
	}
	r.queue(statements)
	queueFirstSettings(statements, b.firsts)
	if len(b.entries) > 0 {
		statements.Queue(`UPDATE toolgate_chains SET seq = $2, hash = $3, last_entry = $4, cleared = false WHERE id = $1`,
			b.chain, b.head.Seq, b.head.Hash[:], timestamp(b.entries[len(b.entries)-1].Time))
	}
	if len(notices) > 0 {
		statements.Queue(`SELECT pg_notify('`+channel+`', notice) FROM unnest($1::text[]) notice`, notices)
	}
	return r, nil
}
