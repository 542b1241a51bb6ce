package gateway

import "sync/atomic"

// maxIdleHands bounds the goroutines that wait for a job.
const maxIdleHands = 256

// crew runs each job on a goroutine of its own, and reuses those that have finished one:
// growing a new goroutine's stack to a flight's depth costs a twentieth of the call.
type crew struct {
	jobs      chan func()
	idle      atomic.Int32
	dismissed <-chan struct{}
}

func (c *crew) run(job func()) {
	select {
	case c.jobs <- job:
	default:
		go c.work(job)
	}
}

func (c *crew) work(job func()) {
	for ; job != nil; job = c.next() {
		job()
	}
}

// next returns another job, or nil if the goroutine is not needed.
func (c *crew) next() func() {
	defer c.idle.Add(-1)
	if c.idle.Add(1) > maxIdleHands {
		return nil
	}
	select {
	case job := <-c.jobs:
		return job
	case <-c.dismissed:
		return nil
	}
}
