package errors

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors/internal/textutil"
)

// This file words the answers that are about an earlier call.
// They say what is known of it, and never that its result still holds.

func (r Report) twinLead() string {
	if r.TwinStatus == "" {
		return "was not run, because the same job has already been run for someone else"
	}
	if r.TwinStatus == Pending {
		return fmt.Sprintf("was not run yet, because you may have missed that an earlier call to it (%s) will run if it is approved",
			r.Twin)
	}
	ago, same := formatAge(r.TwinAge)+" ago", "the same call"
	if r.OnlySimilar {
		same = "a call with other arguments, which may or may not be the same job,"
	} else if r.ByIdentity {
		same = "a call for the same job, with other arguments,"
	}
	if r.Code == Duplicate && r.TwinStatus == Failed {
		return "was not run again, because " + same + " already ran " + ago + ", failed, and may have taken effect"
	}
	if r.Code == Duplicate {
		return "was not run again, because " + same + " already ran " + ago
	}
	ending := map[Status]string{Succeeded: "succeeded", Failed: "failed and may have taken effect"}[r.TwinStatus]
	if ending == "" {
		ending = "may have gone through"
	}
	return fmt.Sprintf("was not run yet, because you may have missed the answer to an earlier call to it (%s), which %s %s",
		r.Twin, ending, ago)
}

func (r Report) twinAnswer(text string, room int) string {
	if jsontext.Value(r.Extra).IsValid() {
		return "It answered then: " + textutil.ClipQuoted(text, room) + "."
	}
	return "It answered then: " + textutil.Enquote(text, room) + "."
}

func (r Report) twinAction() string {
	repeat := fmt.Sprintf(`call it again with "repeat_of": "%s".`, r.Twin)
	switch {
	case r.TwinStatus == "":
		return "Do not repeat it. Tell the user that it was done before."
	case r.Code == CheckFirst:
		return "If this is the same job, do not send it again. If it is another job, call it again as it is."
	case r.TwinStatus == Failed:
		return "Check what it did, or if it should run once more, " + repeat
	case r.Extra == "": // no answer is shown
		return "Take it as done, or if it must happen a second time, " + repeat
	}
	return "Use that answer, or if it must happen a second time, " + repeat
}

func (r Report) approvalAction() string {
	how := fmt.Sprintf(`call read_result with {"handle":"%s"}.`, r.Call)
	if r.Rejoins {
		how = "call it again with the same arguments, which can't run it twice, or " + how
	}
	return "Do not do the same by another tool. Tell the user. To learn the decision, " + how
}

// formatAge is in whole seconds up to two minutes, and then in minutes.
func formatAge(age time.Duration) string {
	if age > 2*time.Minute {
		age = age.Truncate(time.Minute)
	}
	return formatWait(max(age, time.Second))
}

// RequestChanged is the cause of an ApprovalExpired whose call was approved,
// but would no longer send what its approver saw.
const RequestChanged = "its tool has changed since it was held, so the approval is for another request"

// NeverBegun is the cause of an ApprovalExpired whose function was approved, and which no caller came to run.
const NeverBegun = "it was approved, but its program did not run it in time"
