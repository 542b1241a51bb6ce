package mcpapi

import "sync"

type waitKey struct{ agent, session, id string }

// waiting holds what one request has left for another to find. The zero value is empty.
type waiting[T any] struct {
	mu    sync.Mutex
	items map[waitKey]T
}

// maxWaiting is above the gateway's default limit on calls in flight.
const maxWaiting = 1 << 16

// put reports false if the key is taken, or there is no room.
func (w *waiting[T]) put(key waitKey, item T) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, taken := w.items[key]; taken || len(w.items) >= maxWaiting {
		return false
	}
	if w.items == nil {
		w.items = map[waitKey]T{}
	}
	w.items[key] = item
	return true
}

func (w *waiting[T]) take(key waitKey) (item T, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	item, ok = w.items[key]
	delete(w.items, key)
	return item, ok
}
