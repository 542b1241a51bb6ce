package errors

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/toolgate/toolgate/errors/internal/textutil"
)

// This file words what concerns the person at an editor: the questions that they are asked, and the commands
// that they can run in their place.

// MaxShownArguments is the most characters of a call's arguments that a question holds.
const MaxShownArguments = 4000

// SettleQuestion asks a person what became of their unknown call.
func SettleQuestion(tool, id, arguments string) string {
	return fmt.Sprintf("An earlier call to %s (%s) gave no clear answer, and may still be running. Its arguments were:\n\n%s\n\n"+
		"The agent wants to call it again. Check whether the earlier call took effect.", tool, id, shown(arguments))
}

// ApprovalQuestion asks a person to approve their own call. It is empty if the arguments can't be shown whole.
// The shortage is empty unless the call would overdraw a budget.
func ApprovalQuestion(tool, id, arguments, shortage string) string {
	if textutil.Length(arguments) > MaxShownArguments {
		return ""
	}
	question := fmt.Sprintf("The agent wants to call %s (%s) with these arguments:\n\n%s", tool, id, shown(arguments))
	if shortage != "" {
		question += "\n\nApproving it overdraws a budget: " + shortage + "."
	}
	return question
}

// shown escapes what a person could not see in JSON, such as a mark that turns the direction of the text.
func shown(arguments string) string {
	var out strings.Builder
	for _, r := range textutil.Clip(arguments, MaxShownArguments) {
		if strconv.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// SettleCommand tells a model how its user can settle an unknown call.
func SettleCommand(id string) string {
	return forTheUser("Once the user has checked, they can run `toolgate calls resolve " + id +
		"` with `--applied` or `--not-applied`.")
}

// ApprovalCommand tells a model how its user can approve a call.
func ApprovalCommand(id string) string {
	return forTheUser("The user can run `toolgate calls show " + id + "`, and then `toolgate calls approve " + id + "`.")
}

func forTheUser(how string) string {
	return how + " That is for them to decide: do not run it yourself."
}
