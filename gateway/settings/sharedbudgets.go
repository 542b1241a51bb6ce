package settings

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/idempotency"
)

// A call's messages and entries are stored once, and read by principals with different tools.
// So they name each budget in full, and HideSharedBudgets rewords them for each reader.

// IsWithin reports whether all of the budget's tools are a principal's. If not, its sum would tell of other tools' calls.
func (b *Budget) IsWithin(who *auth.Principal) bool {
	return who.Includes(&auth.Principal{Tools: b.Tools})
}

// Shortage says that the budget has too little left for a call. It must match the pattern noRoom.
func (b *Budget) Shortage(left idempotency.Amount) string {
	if b.Sum == "" {
		return fmt.Sprintf("%q allows %v calls per %v, and none is left", b.Name, b.Limit, b.Per)
	}
	return fmt.Sprintf("%q allows %v per %v, and only %v is left", b.Name, b.Limit, b.Per, left)
}

const sharedHasNoRoom = "a shared budget has no room"

var (
	// noRoom matches a Shortage, or the refusal of an amount over max, even if it was cut short.
	noRoom = regexp.MustCompile(`(?m)"([\w.-]+)"(?:: it)? allows \d.*?(?:is left|is more|$)`)
	// unmeasured matches the name in the refusal of a call that a budget could not measure.
	unmeasured = regexp.MustCompile(`budget:? "([\w.-]+)":`)
	// repeatedNoRoom would tell how many budgets there are.
	repeatedNoRoom = regexp.MustCompile(sharedHasNoRoom + `(?:; ` + sharedHasNoRoom + `)+`)
)

// HideSharedBudgets returns a text without the names and amounts of the budgets that are not within a principal's tools.
// A budget that is gone may have been one of those. An agent reads only of its own calls, and must plan by what is left.
func (s *Snapshot) HideSharedBudgets(who *auth.Principal, text string) string {
	if !who.Bounded() || who.Role == auth.Agent {
		return text
	}
	hide := func(mention *regexp.Regexp, instead string) {
		text = mention.ReplaceAllStringFunc(text, func(found string) string {
			name := mention.FindStringSubmatch(found)[1]
			isSeen := func(b *Budget) bool { return b.Name == name && b.IsWithin(who) }
			if slices.ContainsFunc(s.Budgets, isSeen) {
				return found
			}
			return instead
		})
	}
	hide(noRoom, sharedHasNoRoom)
	hide(unmeasured, "budget that is shared:")
	return repeatedNoRoom.ReplaceAllString(text, sharedHasNoRoom)
}
