package idempotency

// Queue is a kind of background work. Each kind is found and done apart, so that none waits behind another.
type Queue uint8

// The queues. Their numbers are stored.
const (
	// Deadlines has claims, approvals, denials and lost answers, which all run out.
	Deadlines Queue = iota
	// Starts has the calls that are approved, and escalations.
	Starts
	// Checks has the unknown calls.
	Checks
	// Polls has the calls whose jobs are followed.
	Polls
	// Queues is their number.
	Queues
)

// DueQueue is the queue in which the call waits until it is Due.
func (c *Call) DueQueue() Queue {
	switch c.State {
	case Queued:
		return Starts
	case Unknown:
		return Checks
	case Following:
		return Polls
	}
	return Deadlines
}
