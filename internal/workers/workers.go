// Package workers reuses goroutines. Growing a new one's stack to the depth of a call costs a twentieth of that call.
package workers

import "sync"

// maxIdle bounds the goroutines that wait for a job.
const maxIdle = 256

// Pool runs each job on a goroutine of its own. The zero Pool is ready.
type Pool struct {
	mu       sync.Mutex
	idle     []chan func() // the latest to have finished is last, and its stack is likeliest to be in a cache
	isClosed bool
}

// Go starts a job at once, and does not wait for it.
func (p *Pool) Go(job func()) {
	if worker := p.takeIdle(); worker != nil {
		worker <- job
	} else {
		go p.work(job)
	}
}

// Close ends the idle goroutines. Later jobs still run, each on a new one.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, worker := range p.idle {
		close(worker)
	}
	p.idle, p.isClosed = nil, true
}

func (p *Pool) takeIdle() (worker chan func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		worker, p.idle = p.idle[last], p.idle[:last]
	}
	return worker
}

func (p *Pool) work(job func()) {
	jobs := make(chan func(), 1)
	for ; job != nil; job = <-jobs {
		job()
		if !p.addIdle(jobs) {
			return
		}
	}
}

// addIdle reports whether the goroutine is needed.
func (p *Pool) addIdle(worker chan func()) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isClosed || len(p.idle) == maxIdle {
		return false
	}
	p.idle = append(p.idle, worker)
	return true
}
