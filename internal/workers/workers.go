// Package workers reuses goroutines. Growing a new one's stack to the depth of a call costs a twentieth of that call.
package workers

import "sync/atomic"

// maxIdle bounds the goroutines that wait for a job.
const maxIdle = 256

// Pool runs each job on a goroutine of its own.
type Pool struct {
	jobs chan func()
	idle atomic.Int32
	stop <-chan struct{}
}

// NewPool returns a pool whose idle goroutines end when stop is closed.
func NewPool(stop <-chan struct{}) *Pool { return &Pool{jobs: make(chan func()), stop: stop} }

// Go starts a job at once, and does not wait for it.
func (p *Pool) Go(job func()) {
	select {
	case p.jobs <- job:
	default:
		go p.work(job)
	}
}

func (p *Pool) work(job func()) {
	for ; job != nil; job = p.next() {
		job()
	}
}

// next returns another job, or nil if the goroutine is not needed.
func (p *Pool) next() func() {
	defer p.idle.Add(-1)
	if p.idle.Add(1) > maxIdle {
		return nil
	}
	select {
	case job := <-p.jobs:
		return job
	case <-p.stop:
		return nil
	}
}
