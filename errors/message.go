package errors

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/toolgate/toolgate/errors/internal/textutil"
	"github.com/toolgate/toolgate/errors/redact"
)

// The limits of a message and its parts, in characters.
const (
	maxMessage = 1200
	maxHint    = 400
	maxExtra   = 800
	maxName    = 64
	maxID      = 40
	maxLimit   = 100
)

// Message returns what the model reads. A plain success has none. Only an Output makes it longer than one line.
func (r Report) Message() string {
	if r.Output == "" {
		return r.firstLine()
	}
	r.Cause = ""
	// The mark keeps any line of the upstream's from passing for one of ours.
	return r.firstLine() + " It said:" + strings.ReplaceAll("\n"+r.Output, "\n", "\n> ")
}

// firstLine has the verdict, the tool, the cause, whether anything took effect, and the one next action.
func (r Report) firstLine() string {
	if r.Status == Succeeded && r.Limit == "" {
		return ""
	}
	if r.Retold != "" && r.Limit == "" {
		return r.Retold
	}
	r.Next = cmp.Or(r.Next, r.Code.Policy().Verdict, Stop)
	if r.Limit != "" {
		r.Next = Stop
	}
	r.Call, r.Twin = textutil.OneLine(r.Call, maxID), textutil.OneLine(r.Twin, maxID)
	opening := strings.ToUpper(string(r.Next)) + ": " + r.lead()
	effect, limit, action := r.effect(), sentence(textutil.OneLine(r.Limit, maxLimit)), r.action()

	// Only the cause and the hint are cut to fit, and each may keep half of the room.
	extra := r.extra()
	room := maxMessage - textutil.Length(textutil.Join(opening+": "+r.reference()+".", effect, extra, limit, action))
	cause, hint := strings.TrimSuffix(textutil.OneLine(r.Cause, maxMessage), "."), sentence(textutil.OneLine(r.Hint, maxHint))
	if hint != "" {
		hint = textutil.Clip(hint, max(room/2, room-textutil.Length(cause))-1)
		room -= textutil.Length(hint) + 1
	}
	cause = textutil.ClipQuoted(cause, room)
	if cause != "" {
		opening += ": " + cause
	} else if r.Code == InvalidArguments && extra != "" {
		return textutil.Join(opening+": "+extra, limit, hint, action)
	}
	return textutil.Join(opening+r.reference()+".", effect, extra, limit, hint, action)
}

var plainName = regexp.MustCompile(`^[\w.-]+$`)

// name is the tool's name, quoted unless it is a plain one that the gateway knows.
func (r Report) name() string {
	if r.Code != UnknownTool && plainName.MatchString(r.Tool) {
		return textutil.Clip(r.Tool, maxName)
	}
	return redact.QuoteUntrusted(r.Tool, maxName)
}

// lead says what became of the call.
func (r Report) lead() string {
	switch {
	case r.Status == Succeeded:
		return r.name() + " succeeded"
	case r.Unchecked:
		return r.name() + " was not run"
	case r.Status == Unknown:
		return r.name() + " may have gone through"
	case r.Code == OutcomeUnknown && r.Status == Refused:
		return r.name() + " was not run, because an earlier call" + inParentheses(r.Twin) + " may have gone through"
	case r.Code == ApprovalExpired && (r.Cause == RequestChanged || r.Cause == NeverBegun):
		return r.name() + " was not run"
	case r.Code == Duplicate || r.Code == CheckFirst:
		return r.name() + " " + r.twinLead()
	}
	lead := phrases[r.Code].lead
	if r.Status == Refused {
		lead = cmp.Or(lead, "was not run")
	}
	return r.name() + " " + cmp.Or(lead, "failed")
}

// reference names the call where somebody will have to look it up.
func (r Report) reference() string {
	if r.Call == "" || r.Status != Unknown && r.Status != Pending {
		return ""
	}
	return inParentheses("call " + r.Call)
}

func inParentheses(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}

// effect says whether anything took effect, unless the lead did.
func (r Report) effect() string {
	switch {
	case r.Unchecked && r.SideEffect == Possible:
		return "This request was not sent, but an earlier try may have gone through."
	case r.Status == Refused && r.Code == Internal:
		return "Nothing was sent."
	case r.Status != Failed || r.Code == NotApplied:
		return ""
	case r.SideEffect == None:
		return "Nothing was changed."
	case r.Next == Retry:
		return "It may have taken effect, but is safe to repeat."
	}
	return "It may have done part of its work."
}

func (r Report) action() string {
	switch {
	case r.Next == Stop && (r.Status == Unknown || r.Code == OutcomeUnknown):
		return "Do not call it again or do the same by another tool. Tell the user that it needs checking."
	case r.Limit != "":
		return "Stop here, and tell the user what was done and what failed."
	case r.Next == Retry && r.Status == Unknown:
		return r.again() + " with exactly the same arguments: that cannot apply it twice. Do not use another tool for it."
	case r.Next == Retry:
		return r.again() + " with the same arguments."
	}
	return r.actionForCode()
}

// actionForCode is for a verdict that the code may have more to say about.
func (r Report) actionForCode() string {
	own := phrases[r.Code]
	switch {
	case r.Next == Replan && (r.Code == Duplicate || r.Code == CheckFirst):
		return r.twinAction()
	case r.Code == OverBudget:
		return r.budgetAction()
	case r.Code == AwaitingApproval && r.Next == Wait:
		return r.approvalAction()
	case r.OfUser && r.Next == Stop:
		return "Do not call it again yet. Tell the user that they must sign in to that service first."
	case r.Code == Skipped && r.Next == Replan:
		return "Follow the answer to that call first."
	case r.Next == Replan && r.SideEffect == Possible:
		return "Check what it did before you repeat it or try another way."
	case own.action != "" && r.Next == r.Code.Policy().Verdict:
		return own.action
	}
	return plainActions[r.Next]
}

func (r Report) budgetAction() string {
	const action = "Do not call it again, split it or do the same by another tool. Tell the user."
	if r.Wait == 0 {
		return action
	}
	return "There is room for it in " + formatWait(r.Wait) + ". " + action
}

func (r Report) again() string {
	switch {
	case r.Wait > 0:
		return "Wait " + formatWait(r.Wait) + ", then call it again"
	case r.Code.Policy().Counter == Uncounted: // nothing is wrong with the tool
		return "Call it again"
	}
	return "Wait a moment, then call it again"
}

// formatWait writes a wait as "45s", "1m30s" or "2h", rounded up so that the model never comes back early.
func formatWait(wait time.Duration) string {
	wait = (min(wait, MaxWait) + time.Second - 1).Truncate(time.Second)
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(wait.String())
}

// extra is the part with the larger allowance.
func (r Report) extra() string {
	const room = maxExtra - len(" Did you mean ?")
	text := textutil.OneLine(r.Extra, 2*maxExtra)
	switch {
	case text == "":
		return ""
	case r.Code == UnknownTool:
		return "Did you mean " + textutil.ClipQuoted(text, room) + "?"
	case r.Code == Duplicate || r.Code == CheckFirst:
		return r.twinAnswer(text, room)
	}
	return withFullStop(textutil.ClipQuoted(text, room))
}

// sentence turns a clause into a sentence. A first word that may be a name keeps its case.
func sentence(clause string) string {
	if first, _, _ := strings.Cut(clause, " "); first != "" && textutil.IsLower(first[0]) && !strings.ContainsAny(first, "_.-") {
		clause = strings.ToUpper(clause[:1]) + clause[1:]
	}
	return withFullStop(clause)
}

func withFullStop(text string) string {
	if text == "" || strings.ContainsAny(text[len(text)-1:], ".?!") || strings.HasSuffix(text, textutil.Ellipsis) {
		return text
	}
	return text + "."
}
