package idempotency

import (
	"encoding/hex"
	"strings"
	"time"

	"github.com/toolgate/toolgate/errors"
)

// recentTwin returns the twin that took effect so recently that the call is taken for its duplicate, or nil.
func recentTwin(view View, call *Call, window time.Duration) *Call {
	// A twin that the call waited for is recent, whatever else has happened meanwhile.
	overlapped := func(twin *Call) bool { return twin.Ended.After(call.Created) }

	if !call.Identity.IsZero() {
		twin := Latest(view, call.successMark(), (*Call).TookEffect)
		if twin != nil && (overlapped(twin) || view.Now().Sub(twin.Ended) < window) {
			return twin
		}
	}
	if call.Key != "" {
		return nil
	}
	twin := Latest(view, call.effectMark(), (*Call).TookEffect)
	if twin == nil || overlapped(twin) {
		return twin
	}
	ended := endOf(view, twin, call)
	if view.Now().Sub(ended) >= window || wroteSince(view, ended, twin, call) {
		return nil
	}
	return twin
}

// endOf is when a twin ended or, for a call outside the twin's batch, when that batch did.
func endOf(view View, twin, call *Call) time.Time {
	if twin.Batch == "" || twin.Batch == call.Batch {
		return twin.Ended
	}
	last := Latest(view, twin.batchMark(), func(*Call) bool { return true })
	switch {
	case last != nil && last.Status == errors.Pending:
		return view.Now()
	case last != nil && last.Ended.After(twin.Ended):
		return last.Ended
	}
	return twin.Ended
}

// wroteSince reports whether the run has sent anything but reads since a time.
func wroteSince(view View, since time.Time, twin, call *Call) bool {
	// When a batch is sent again, those of its calls that had failed run. That must not free the rest to run twice.
	resent := twin.Batch != call.Batch && sameCalls(twin.Batch, call.Batch)
	for other := range view.Marked(call.sentMark()) {
		switch {
		case other.ID == call.ID: // it is falling back
		case other.Sent.IsZero(): // it was claimed, but never left
			if other.Ended.Before(since) {
				return false
			}
		case !other.Sent.After(since):
			return false
		case !resent || !sameCalls(other.Batch, call.Batch):
			return true
		}
	}
	return false
}

// NewBatchID returns a unique id that also shows which batches hold the same calls.
func NewBatchID(now time.Time, calls ...string) string {
	content := newMark('c', Mark{}, calls...)
	return hex.EncodeToString(content[:8]) + "." + strings.TrimPrefix(NewID(now), idPrefix)
}

func sameCalls(batch, other string) bool {
	content, _, ok := strings.Cut(batch, ".")
	return ok && strings.HasPrefix(other, content)
}
