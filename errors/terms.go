package errors

// Effect is what the operator says a tool does to the world.
type Effect string

// The effect classes.
const (
	Read       Effect = "read"       // changes nothing
	Idempotent Effect = "idempotent" // the same arguments twice equal once
	Keyed      Effect = "keyed"      // the upstream deduplicates on a key that we send
	Write      Effect = "write"      // anything else
)

// Guarded reports whether a second call could cause a second effect.
func (e Effect) Guarded() bool { return e == Write || e == Keyed }

// Status is where a call stands.
type Status string

// The statuses.
const (
	Pending   Status = "pending"   // running, or awaiting approval
	Succeeded Status = "succeeded" // the tool answered
	Refused   Status = "refused"   // the gateway sent nothing
	Failed    Status = "failed"    // never sent, rejected, or the tool's own report
	Unknown   Status = "unknown"   // a guarded call was sent and no clear answer came
)

// SideEffect is what a call did to the world.
type SideEffect string

// The side effects.
const (
	None     SideEffect = "none"
	Possible SideEffect = "possible"
	Done     SideEffect = "done"
)

// Verdict is what the model should do next.
type Verdict string

// The verdicts.
const (
	Continue Verdict = "continue"
	Retry    Verdict = "retry"
	Replan   Verdict = "replan"
	Wait     Verdict = "wait"
	Stop     Verdict = "stop"
	// Run is for a program, and never for a model: it may run its function now.
	Run Verdict = "run"
)
