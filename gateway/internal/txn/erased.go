package txn

import "github.com/toolgate/toolgate/idempotency"

// keepErased takes out of the change whatever it would store anew of an erased call, such as a late reply.
func (tx *Tx) keepErased() {
	erasure := idempotency.Erasure{Now: tx.now}
	for _, call := range tx.Change.Calls {
		if call.Erased {
			*call = *erasure.Call(call)
		}
	}
	for _, call := range tx.originals {
		if call.Erased {
			tx.eraseEntriesOf(call.ID)
		}
	}
}

func (tx *Tx) eraseEntriesOf(id string) {
	for i := range tx.Change.Entries {
		if entry := &tx.Change.Entries[i]; entry.Call == id {
			idempotency.Erasure{}.Entry(entry)
		}
	}
}
