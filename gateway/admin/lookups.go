package admin

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/idempotency"
)

// A tally outlives the erasure of the calls that it counts. So whoever may look one up by an argument's value
// can confirm a guess at that value, and such lookups are guarded.

// One actor may look up maxLookups values of one budget in each lookupWindow, on each node.
const (
	maxLookups   = 20
	lookupWindow = time.Hour
)

// admitLookup returns why a principal may not see one tally of a budget, or "" if it may.
func (a *Admin) admitLookup(who *auth.Principal, budget *settings.Budget, tally idempotency.IndexKey) (string, error) {
	records := a.parts.Records
	switch {
	case !budget.IsByArgument():
		return "", nil
	case records.Settings.Current().IsBySensitive(budget):
		return "it is kept by a sensitive argument, which can't be looked up", nil
	case who.MayOperate() != nil:
		return "it is kept by an argument, which only an operator may look up", nil
	}
	entry := configured(who, "budget.lookup", budget.Name) // without the value, which could not be erased from it
	admitted, err := a.lookups.admit(looker{who.Actor(), budget.Name}, tally, func() error { return records.Enter(entry) })
	if err != nil || admitted {
		return "", err
	}
	return fmt.Sprintf("you have looked up %d of its values in the last hour", maxLookups), nil
}

// lookups remembers the recent ones. The zero value is ready.
type lookups struct {
	mu     sync.Mutex
	recent map[looker][]lookup
}

type looker struct{ actor, budget string }

type lookup struct {
	tally idempotency.IndexKey
	at    time.Time
}

// admit counts and records a lookup, unless it is past the limit. A repeat is free, since an open page refreshes.
func (l *lookups) admit(who looker, tally idempotency.IndexKey, record func() error) (bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.forgetOld()
	switch recent := l.recent[who]; {
	case slices.ContainsFunc(recent, func(earlier lookup) bool { return earlier.tally == tally }):
		return true, nil
	case len(recent) >= maxLookups:
		return false, nil
	}
	if err := record(); err != nil {
		return false, err
	}
	l.recent[who] = append(l.recent[who], lookup{tally, time.Now()})
	return true, nil
}

func (l *lookups) forgetOld() {
	kept := map[looker][]lookup{}
	for who, recent := range l.recent {
		recent = slices.DeleteFunc(recent, func(earlier lookup) bool { return time.Since(earlier.at) >= lookupWindow })
		if len(recent) > 0 {
			kept[who] = recent
		}
	}
	l.recent = kept
}
