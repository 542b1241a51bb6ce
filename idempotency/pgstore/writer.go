package pgstore

import (
	"context"
	"math"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// maxBatch keeps a batch's locks within a small share of PostgreSQL's lock table.
	maxBatch = 128
	// heartbeat is how often an idle writer checks its connection, and so renews its hold on the node's name.
	heartbeat = time.Second
)

// serve commits what is queued, with no timer, until the queue is closed and empty.
func (w *writer) serve(q *queue) {
	idle := time.NewTimer(heartbeat)
	defer idle.Stop()
	for open := true; open; {
		idle.Reset(heartbeat)
		if w.clock != nil { // a simulated day must not take 86,400 round trips
			idle.Stop()
		}
		select {
		case <-q.wake:
			open = w.commitQueued(q)
		case <-idle.C:
			w.checkConnection(q)
		}
	}
}

// commitQueued empties the queue, and reports whether more may come. If not, it hangs up.
func (w *writer) commitQueued(q *queue) (open bool) {
	w.turn.Lock()
	defer w.turn.Unlock()
	updates, open := q.take(maxBatch)
	for len(updates) > 0 {
		w.commitBatch(q, updates)
		updates, open = q.take(maxBatch)
	}
	if !open {
		w.leave()
	}
	return open
}

func (w *writer) checkConnection(q *queue) {
	w.turn.Lock()
	defer w.turn.Unlock()
	w.commitBatch(q, nil)
}

// commitAlone commits a lone caller's update on its own goroutine, which saves two switches.
// It reports false, and does nothing, if the writer has other work.
func (w *writer) commitAlone(q *queue, u *update) bool {
	if !w.turn.TryLock() {
		return false
	}
	defer w.turn.Unlock()
	if w.busy || !q.isIdle() {
		return false
	}
	w.commitBatch(q, []*update{u})
	return true
}

func (w *writer) commitBatch(q *queue, updates []*update) {
	w.busy = len(updates) > 1
	err := w.commit(updates)
	if err != nil && w.conn == nil {
		// Fail those that queued meanwhile too, or each batch of them would wait for the same timeout.
		waiting, _ := q.take(math.MaxInt)
		_ = fail(waiting, err)
	}
}

// commit finishes every one of the updates. It returns an error if the database is at fault.
func (w *writer) commit(updates []*update) error {
	for retried := false; ; {
		if err := w.reconnect(); err != nil {
			return fail(updates, wrapError(err))
		}
		b := newBatch(&w.session, len(updates))
		err := b.run(updates)
		if err == nil {
			w.continuity.committed = w.head
			updates = b.finish()
			if len(updates) == 0 {
				return nil
			}
			continue
		}
		// Reconnecting rolls back, waits for a commit in doubt to end either way, and reloads the chain's head.
		w.disconnect()
		switch {
		case causedByData(err):
			return w.commitEach(updates, err)
		case b.committing || retried || pgconn.Timeout(err) || sqlState(err) == lockNotAvailable:
			return fail(updates, wrapError(err))
		}
		retried = true // The connection may have died while idle, and nothing was committed on it.
	}
}

// commitEach finds the update that the database refused, so that it fails alone.
func (w *writer) commitEach(updates []*update, refusal error) error {
	if len(updates) < 2 {
		_ = fail(updates, wrapError(refusal))
		return nil
	}
	for i := range updates {
		if err := w.commit(updates[i : i+1]); err != nil {
			return fail(updates[i+1:], err)
		}
	}
	return nil
}

func (w *writer) reconnect() error {
	if w.conn != nil {
		return nil
	}
	if time.Since(w.failedAt) >= retryPause {
		// Each host that is silent takes a whole ConnectTimeout, and the last must still get its turn.
		timeout := replyTimeout + time.Duration(len(w.config.Fallbacks))*w.config.ConnectTimeout
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		w.failure = w.connect(ctx, w.takeChain)
		if w.failure != nil {
			w.failedAt = time.Now()
		}
	}
	return w.failure
}

func fail(updates []*update, err error) error {
	for _, u := range updates {
		u.finish(err)
	}
	return err
}

const lockNotAvailable = "55P03"

// causedByData reports whether the transaction was rolled back for what it held: a bad value,
// a broken constraint, a deadlock or a limit.
func causedByData(err error) bool {
	state := sqlState(err)
	class := state[:min(len(state), 2)]
	return class == "22" || class == "23" || state == "40P01" || class == "54"
}
