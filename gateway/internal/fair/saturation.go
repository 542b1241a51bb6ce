package fair

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/toolgate/toolgate/errors"
)

// Resource is something of which each token has a share. Its value is a metric's label.
type Resource string

// The resources.
const (
	Calls         Resource = "calls_in_flight"
	OpenCalls     Resource = "open_calls"
	Requests      Resource = "request_bytes"
	Replies       Resource = "reply_bytes"
	UnreadAnswers Resource = "unread_answers"
	Pace          Resource = "large_payloads"
)

// Resources says what each resource is.
var Resources = map[Resource]string{
	Calls:         "the calls in flight",
	OpenCalls:     "the calls that are pending or unknown",
	Requests:      "the memory for large requests",
	Replies:       "the memory for large replies",
	UnreadAnswers: "the memory for answers that have yet to be read",
	Pace:          "the time for large requests",
}

// Saturation is a token that has used up its share of a resource.
type Saturation struct {
	Resource Resource
	Agent    string
	Tool     string // if the share is that of one tool
}

func (s Saturation) String() string {
	text := fmt.Sprintf("the token %q has used up its share of %s", s.Agent, Resources[s.Resource])
	if s.Tool != "" {
		text += " to " + s.Tool
	}
	return text
}

// shownFor is how long a saturation is reported, so that a look or a scrape does not miss it.
const shownFor = time.Minute

// Log remembers the recent saturations. The zero value is empty.
type Log struct {
	mu   sync.Mutex
	last map[Saturation]time.Time
}

// Note records a saturation.
func (l *Log) Note(s Saturation) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.last == nil {
		l.last = map[Saturation]time.Time{}
	}
	l.last[s] = time.Now()
}

// Refuse records a saturation, and returns what to tell its token.
func (l *Log) Refuse(s Saturation) error {
	l.Note(s)
	return fmt.Errorf("%w: %v", errors.ErrUnavailable, s)
}

// Recent returns the saturations of the last minute, in order.
func (l *Log) Recent() []Saturation {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.last, func(_ Saturation, at time.Time) bool { return time.Since(at) > shownFor })
	return slices.SortedFunc(maps.Keys(l.last), func(a, b Saturation) int {
		return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Agent, b.Agent), cmp.Compare(a.Tool, b.Tool))
	})
}
