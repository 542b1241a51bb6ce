package process

import (
	"strings"
	"sync"
)

// Tail is a writer that keeps the last Size bytes. It is safe for concurrent use.
type Tail struct {
	Size int

	mu   sync.Mutex
	kept []byte
}

func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, t.end(p)...)
	if len(t.kept) > 2*t.Size {
		t.kept = append(t.kept[:0], t.end(t.kept)...)
	}
	return len(p), nil
}

// String returns what is kept, as valid UTF-8.
func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.ToValidUTF8(string(t.end(t.kept)), "")
}

func (t *Tail) end(p []byte) []byte { return p[max(0, len(p)-t.Size):] }
