package settings

import (
	"crypto/rand"
	"slices"

	"github.com/toolgate/toolgate/idempotency"
)

// A branch setting marks one time that the store went back. It has a random name and one of these values, and stays for good.
const (
	branchSetting = "branch"
	unseen        = "unseen" // no operator has resumed the guarded tools since
	accepted      = "accepted"
)

const historyLostProblem = "history_lost: the store has gone back in time, so a resent call could run again. " +
	"Check with the upstreams, and then: toolgate tools resume --guarded"

// NewBranch returns the setting that marks a store as having gone back.
func NewBranch(unplanned bool) idempotency.Setting {
	branch := idempotency.Setting{Kind: branchSetting, Name: rand.Text(), Value: accepted}
	if unplanned {
		branch.Value = unseen
	}
	return branch
}

func isUnseenBranch(s idempotency.Setting) bool { return s.Kind == branchSetting && s.Value == unseen }

// HistoryLost reports whether the store was found to have gone back, and no operator has resumed the guarded tools since.
func HistoryLost(stored []idempotency.Setting) bool {
	return slices.ContainsFunc(stored, isUnseenBranch)
}

// Branches returns the names of a store's branches, sorted.
func Branches(stored []idempotency.Setting) (names []string) {
	for _, setting := range stored {
		if setting.Kind == branchSetting {
			names = append(names, setting.Name)
		}
	}
	slices.Sort(names)
	return names
}
