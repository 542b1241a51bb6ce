package errors

import (
	"net/http"
	"time"
)

// Response is an upstream's answer, in the terms that the classifier reads.
type Response struct {
	// Status is the HTTP status, or the nearest one for another protocol.
	Status int
	Header http.Header
	Body   []byte
	// Program means that the tool is a command. If it failed, Output is all that it wrote, and Body the lines that
	// name its faults.
	Program bool
	Output  string
	// Changes means that the call is not a read. A record that a read fetches may tell of any failure.
	Changes bool
	// GraphQL means that the request was a GraphQL one.
	GraphQL bool
	// Final means that the protocol is not HTTP, and has a flag of its own for a failure.
	Final bool
	// Reported means that the tool ran and reported its own failure: MCP's isError, an exit code.
	Reported bool
}

// Reach is how far a failed attempt got. The zero value errs towards "may have".
type Reach uint8

// The reaches.
const (
	// Unclear means that it was sent and nothing shows whether it took effect.
	Unclear Reach = iota
	// Unsent means that not a byte of it left the gateway.
	Unsent
	// Rejected means that the protocol proves that nothing happened.
	Rejected
	// Reported means that the tool ran, failed or declined, and may have done part.
	Reported
)

// Failure is a classified attempt that did not succeed.
type Failure struct {
	Code Code
	// Verdict is what may help if repeating is safe. Whether it is safe follows from Reach.
	Verdict Verdict
	Reach   Reach
	// Cause is one short, redacted line, with any upstream text in it already quoted.
	Cause string
	// Output, if set, is shown in place of Cause: a tool's own report as written, or a long list of faults.
	// It is redacted, and may have many lines.
	Output string
	// Hint is the operator's advice to the model.
	Hint string
	// Wait is the upstream's stated wait, or zero.
	Wait time.Duration
	// AnswerLost means that the tool's own report tells of a timeout or a broken connection, so it may not know what
	// it did.
	AnswerLost bool
	// Replayed means that the upstream sent its saved answer to an earlier try, so Reach holds for that try too.
	Replayed bool
	// OfUser means that the credential which is missing or refused is the user's own, so no operator can mend it.
	OfUser bool
	// Blame says how far a code that shows ill health does so this time.
	Blame Blame
	// Rule names the signal that decided.
	Rule string
	// Detail is the engineer's version: redacted, bounded, and never shown to a model.
	Detail string
}

// Blame is whose fault a failure may be.
type Blame uint8

// The blames.
const (
	BlameUpstream Blame = iota
	// BlameUnclear is for a plain 500, which one bad request can cause time after time.
	BlameUnclear
	// BlameGateway is for an attempt that the gateway itself held up.
	BlameGateway
)

// Fail returns a failure with its code's own verdict.
func Fail(code Code, reach Reach, cause string) *Failure {
	return &Failure{Code: code, Verdict: code.Policy().Verdict, Reach: reach, Cause: cause}
}

func (f *Failure) Error() string { return string(f.Code) + ": " + f.Cause }

// MaxOutput bounds Failure.Output, in characters.
const MaxOutput = 4000

// MaxWait bounds a stated wait, so that no sum with it overflows.
const MaxWait = 366 * 24 * time.Hour

// Report returns what a message needs to know of the failure.
func (f *Failure) Report() Report {
	return Report{
		Code: f.Code, Next: f.Verdict, Cause: f.Cause, Output: f.Output, Hint: f.Hint, Wait: f.Wait, OfUser: f.OfUser,
	}
}
