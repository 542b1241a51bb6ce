package idempotency

import (
	"slices"
	"time"

	"github.com/toolgate/toolgate/errors"
)

// Lease is the claim on a call to a function tool. The caller that runs the function holds it, and no node does,
// so it outlives a restart. It is zero for any other call.
type Lease struct {
	// Timeout is how far each renewal moves the call's Due.
	Timeout time.Duration
	// PausesFirst means that the function does nothing before its framework pauses it.
	PausesFirst bool
	// Holders has a key from ByLease for each claim, oldest first.
	Holders []IndexKey
	// Process is from ByProcess, if the latest holder named its process.
	Process IndexKey
	// Finished counts the attempts that the latest holder has reported.
	Finished int
	// InDoubt and PartDone mean that one of those attempts had no clear answer, or reported its own failure.
	// InDoubt is also set from the start of a resend.
	InDoubt, PartDone bool
}

// ByLease finds the calls that an agent has claimed under a lease. The lease itself is never stored.
func ByLease(agent, lease string) IndexKey { return newKey('l', IndexKey{}, agent, lease) }

// ByProcess stands for the name that a program gives to its process. It is zero for none.
func ByProcess(name string) IndexKey {
	if name == "" {
		return IndexKey{}
	}
	return newKey('p', IndexKey{}, name)
}

// AsWritten keeps the digest of what a model wrote apart from those of real arguments, which a schema may have converted.
// Any further digest must be equal too.
func AsWritten(digest [16]byte, further ...string) [16]byte { return newKey('m', digest, further...) }

// IsFunction reports whether the call is to a function tool.
func (c *Call) IsFunction() bool { return c.Lease.Timeout != 0 }

// HeldBy reports whether the call is running under a lease.
func (c *Call) HeldBy(lease IndexKey) bool {
	return c.IsFunction() && c.State.Claimed() && c.ClaimUnder(lease) == c.Claims
}

// ClaimUnder returns the number of the claim that was made under a lease, or 0 if none was.
func (c *Call) ClaimUnder(lease IndexKey) int {
	for i, holder := range slices.Backward(c.Lease.Holders) {
		if holder == lease {
			return c.Claims - (len(c.Lease.Holders) - 1 - i)
		}
	}
	return 0
}

// Leased returns the call that the candidate's own request has claimed already, or nil.
func (c *Candidate) Leased(view View, lease IndexKey) *Call {
	return latest(view, lease, func(call *Call) bool {
		return c.Matches(call) || call.DecidedBy != "" && call.SameCaller(c.Call) && c.isEqualTo(call)
	})
}

// takesForHeard reports whether a running call still has a caller, as far as the candidate can tell.
// Another process may have died and been replaced by the candidate's, unless it has claimed or extended since that came.
func (c *Candidate) takesForHeard(other *Call) bool {
	if other.State != Running || other.Loss == HungUp {
		return false
	}
	renewed := other.Due.Add(-other.Lease.Timeout)
	return c.Process.IsZero() || c.Process == other.Lease.Process || renewed.After(c.Call.Created)
}

// Covering returns the outcome of the latest attempt as that of all the attempts under the lease.
func (l *Lease) Covering(out Outcome) Outcome {
	out.InDoubt = l.InDoubt
	if out.Failure != nil && out.Failure.Reach == errors.Rejected && l.PartDone {
		failure := *out.Failure
		failure.Reach = errors.Reported
		out.Failure = &failure
	}
	return out
}
