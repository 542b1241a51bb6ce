package txn

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/idempotency"
)

// keySetting is the kind of the one setting that holds a storedKey. As a setting, it goes wherever the store goes.
const keySetting = "store_key"

type storedKey struct {
	Key idempotency.StoreKey `json:"key"`
	// Since is when it was made, on the store's clock. Older calls were digested with none.
	Since time.Time `json:"since"`
}

// StoreKeys are the keys with which a store's calls are digested.
type StoreKeys struct {
	all []idempotency.StoreKey // oldest first
}

var noKeys = &StoreKeys{[]idempotency.StoreKey{idempotency.NoKey}}

// Own is the key for a new call.
func (k *StoreKeys) Own() idempotency.StoreKey { return k.all[len(k.all)-1] }

// Former has NoKey for as long as the store holds a call from before it had a key.
func (k *StoreKeys) Former() []idempotency.StoreKey { return k.all[:len(k.all)-1] }

// All are the keys to look for calls under, oldest first.
func (k *StoreKeys) All() []idempotency.StoreKey { return k.all }

// Keys returns what LoadKeys last found.
func (r *Runner) Keys() *StoreKeys {
	if keys := r.keys.Load(); keys != nil {
		return keys
	}
	return noKeys
}

// LoadKeys reads the store's key, after making one if there is none. The settings must be up to date.
func (r *Runner) LoadKeys(ctx context.Context) error {
	if r.storedKey() == "" {
		if err := errors.Join(r.Decide(idempotency.Scope{}, r.makeKey), r.Settings.Refresh(ctx)); err != nil {
			return err
		}
	}
	var stored storedKey
	if err := json.Unmarshal([]byte(r.storedKey()), &stored); err != nil {
		return fmt.Errorf("reading the store's key: %w", err)
	}
	older, err := r.Store.Calls(ctx, idempotency.Filter{Until: stored.Since, PageSize: 1, Brief: true})
	if err != nil {
		return idempotency.Unavailable(err)
	}
	keys := &StoreKeys{[]idempotency.StoreKey{stored.Key}}
	if len(older.Items) > 0 || older.Next != "" {
		keys.all = []idempotency.StoreKey{idempotency.NoKey, stored.Key}
	}
	r.keys.Store(keys)
	return nil
}

func (r *Runner) storedKey() string {
	for _, setting := range r.Settings.Current().Stored {
		if setting.Kind == keySetting {
			return setting.Value
		}
	}
	return ""
}

// makeKey keeps the node's key if it has one, since its running calls may yet be recorded in a store that was emptied.
func (r *Runner) makeKey(tx *Tx) {
	key := cmp.Or(r.Keys().Own(), idempotency.StoreKey(rand.Text()))
	value, _ := json.Marshal(storedKey{key, tx.Now()}) // any value of these types will do
	tx.Change.FirstSettings = []idempotency.Setting{{Kind: keySetting, Value: string(value)}}
}
