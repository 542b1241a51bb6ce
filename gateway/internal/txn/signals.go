package txn

import "github.com/toolgate/toolgate/idempotency"

// Signals wake whoever works off each queue.
type Signals [idempotency.Queues]chan struct{}

// NewSignals returns signals that each keep one wake-up for a worker who is busy.
func NewSignals() (s Signals) {
	for queue := range s {
		s[queue] = make(chan struct{}, 1)
	}
	return s
}

// Send never blocks.
func (s *Signals) Send(queue idempotency.Queue) {
	select {
	case s[queue] <- struct{}{}:
	default:
	}
}
