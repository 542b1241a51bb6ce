package errors

import "time"

// Report holds the facts that one message to a model is made from.
type Report struct {
	Tool       string
	Call       string // the call's id
	Status     Status
	SideEffect SideEffect
	// Next is the answer's verdict. It is Stop for any code when Limit is set.
	Next Verdict
	Code Code
	// Cause is a clause with no full stop, such as "the connection broke after it was sent".
	// It may be empty where the code says it all.
	Cause string
	// Output, if set, follows the message in place of Cause, with a mark before each of its lines.
	Output string
	Hint   string
	Wait   time.Duration
	OfUser bool // see Failure
	// Twin is the id of the earlier call for whose sake this one was refused.
	Twin string
	// TwinStatus is how that call ended, and TwinAge how long ago. The status is empty if the call is another caller's.
	TwinStatus Status
	TwinAge    time.Duration
	// ByIdentity means that the twin has the same identity, and other arguments.
	ByIdentity bool
	// OnlySimilar means that it has other arguments, and that nothing shows whether it was the same job.
	OnlySimilar bool
	// Unchecked means that the request was turned away before the gateway could look for an earlier try.
	Unchecked bool
	// Retold is the message of the denial that this answer repeats. It is used as it is.
	Retold string
	// Rejoins means that an equal call would report on this one, and not be a second.
	Rejoins bool
	// Limit is a clause that names the run's limit which this answer passed.
	Limit string
	// Extra gets the message's larger allowance. For InvalidArguments it is the faults and the
	// shape of a valid call; for Duplicate and CheckFirst the twin's answer; for UnknownTool the nearest names;
	// for a Reported failure how to read the whole output.
	Extra string
}

// TurnedAway is the report of a request that the gateway could not take, as when it drains or its store is away.
// Unless the tool only reads, it never says that nothing was changed, since the request may be a resend.
func TurnedAway(tool string, isRead bool, code Code, cause string) Report {
	report := Report{Tool: tool, Status: Refused, SideEffect: Possible, Next: Retry, Code: code, Cause: cause, Unchecked: true}
	if isRead {
		report.SideEffect = None
	}
	return report
}
