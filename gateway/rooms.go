package gateway

import (
	"context"
	"slices"
	"sync"

	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/tools"
)

// rooms is where this node's callers wait, one room for each call.
type rooms struct {
	mu     sync.Mutex
	byCall map[string]*room
}

type room struct {
	seats   []*seat
	flights int                // of this node, that are running the call
	cancel  context.CancelFunc // ends the flight of a read
	told    bool               // a caller has had an answer, if only "pending"
	left    bool               // the request that made the call has risen
}

// part is what a waiter has to do with its call.
type part uint8

const (
	joiner part = iota // it found the call there, so its leaving alone abandons nothing
	maker              // it made the call, which is held
	owner              // the call's flight was started for it, so it will be told
)

// seat is one waiter's place.
type seat struct {
	call   string
	claims int // news of an earlier claim is stale
	// request is nil for an onlooker, whose leaving abandons nothing.
	request *Request
	part    part
	// news delivers the call once it has ended, or nil if the store should be asked.
	news chan *idempotency.Call
}

func (r *rooms) room(id string) *room {
	if r.byCall == nil {
		r.byCall = map[string]*room{}
	}
	found := r.byCall[id]
	if found == nil {
		found = new(room)
		r.byCall[id] = found
	}
	return found
}

func (r *rooms) tidy(id string, found *room) {
	if len(found.seats) == 0 && found.flights == 0 {
		delete(r.byCall, id)
	}
}

func (r *rooms) sit(call *idempotency.Call, request *Request, as part) *seat {
	s := &seat{call: call.ID, claims: call.Claims, request: request, part: as, news: make(chan *idempotency.Call, 1)}
	r.mu.Lock()
	defer r.mu.Unlock()
	found := r.room(call.ID)
	found.seats = append(found.seats, s)
	return s
}

// rise gives a seat up, and reports whether that leaves the call with no caller and none answered. A read is then cancelled.
func (r *rooms) rise(s *seat, answered bool) (deserted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	found := r.byCall[s.call]
	found.seats = slices.DeleteFunc(found.seats, func(other *seat) bool { return other == s })
	r.tidy(s.call, found)
	if s.request == nil {
		return false
	}
	found.told, found.left = found.told || answered, found.left || s.part != joiner
	deserted = found.left && !found.told && !slices.ContainsFunc(found.seats, func(other *seat) bool { return other.request != nil })
	if deserted && found.cancel != nil {
		found.cancel()
	}
	return deserted
}

func (r *rooms) host(id string, cancel context.CancelFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	found := r.room(id)
	found.flights, found.cancel, found.told = found.flights+1, cancel, false
}

// unhost ends a flight. Whoever still waits then asks the store.
func (r *rooms) unhost(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	found := r.byCall[id]
	found.flights--
	found.tell(nil)
	r.tidy(id, found)
}

func (r *rooms) hosts(id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	found := r.byCall[id]
	return found != nil && found.flights > 0
}

// tell passes on that a call has ended, or with nil that it may have changed.
func (r *rooms) tell(id string, call *idempotency.Call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if found := r.byCall[id]; found != nil {
		found.tell(call)
	}
}

func (found *room) tell(call *idempotency.Call) {
	for _, s := range found.seats {
		if call == nil || call.Claims >= s.claims {
			select {
			case s.news <- call:
			default:
			}
		}
	}
}

// progress runs under the lock, so that no caller hears any after it has risen.
func (r *rooms) progress(id string, progress tools.Progress) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if found := r.byCall[id]; found != nil {
		for _, s := range found.seats {
			if s.request != nil && s.request.OnProgress != nil {
				s.request.OnProgress(progress)
			}
		}
	}
}
