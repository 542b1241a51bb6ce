package redact

import (
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/toolgate/toolgate/errors/internal/textutil"
)

const (
	// MinSecret is the size in bytes below which a value is not scrubbed, since it would match ordinary data.
	MinSecret = 6

	maxLasting   = 4096
	maxTemporary = 512
)

// Secrets is a set of values that must reach no answer, log or file. It is safe for concurrent use.
// The zero value is an empty set, and a nil *Secrets is one that stays empty.
type Secrets struct {
	mu        sync.Mutex
	lasting   []string
	temporary []string // oldest first
	// Each index is nil from a change until its next use, so that many Adds build it once.
	// resultIndex has no plain words.
	index, resultIndex atomic.Pointer[matcher]

	// layer is set if this is another set with some private values on top. It then has no values of its own.
	layer *layer
}

// Add keeps the values for good. Past 4,096 of them, further ones are kept as by AddTemporary.
func (s *Secrets) Add(values ...string) { s.add(values, maxLasting) }

// AddTemporary is Add for values that expire, such as OAuth tokens: only the newest 512 are kept.
func (s *Secrets) AddTemporary(values ...string) { s.add(values, 0) }

func (s *Secrets) add(values []string, lastingRoom int) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, value := range values {
		// A value read from a file often ends in a newline that is never sent.
		value = strings.TrimSpace(value)
		if len(value) < MinSecret || slices.Contains(s.lasting, value) {
			continue
		}
		if len(s.lasting) < lastingRoom {
			s.lasting = append(s.lasting, value)
		} else {
			s.temporary = append(slices.DeleteFunc(s.temporary, func(old string) bool { return old == value }), value)
			s.temporary = s.temporary[max(0, len(s.temporary)-maxTemporary):]
		}
		s.index.Store(nil)
		s.resultIndex.Store(nil)
	}
}

// IsEmpty reports whether no value has been added to the set itself.
func (s *Secrets) IsEmpty() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.lasting)+len(s.temporary) == 0
}

// plainWord is a secret such as "postgres", which results may well hold by chance.
var plainWord = regexp.MustCompile(`^\pL{1,11}$`)

func (s *Secrets) matcher(forResults bool) *matcher {
	cached := &s.index
	if forResults {
		cached = &s.resultIndex
	}
	if index := cached.Load(); index != nil {
		return index
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if cached.Load() == nil {
		values := slices.Concat(s.lasting, s.temporary)
		if forResults {
			values = slices.DeleteFunc(values, plainWord.MatchString)
		}
		cached.Store(newMatcher(values))
	}
	return cached.Load()
}

// Scrub replaces every secret, as it is or in base64, and however it is escaped for JSON, a URL or HTML.
// Clean data is returned as it came, with no allocation. Valid JSON stays valid.
func (s *Secrets) Scrub(data []byte) []byte {
	if clean, changed := s.scrub(textutil.View(data), false); changed {
		return []byte(clean)
	}
	return data
}

// ScrubString is Scrub for a string.
func (s *Secrets) ScrubString(text string) string {
	clean, _ := s.scrub(text, false)
	return clean
}

// ScrubResult is ScrubString for a success, which a model may save. Replacing a plain word there would damage data,
// so it leaves the secrets that are only letters, and fewer than 12.
func (s *Secrets) ScrubResult(text string) (clean string, changed bool) { return s.scrub(text, true) }

func (s *Secrets) scrub(text string, forResults bool) (clean string, changed bool) {
	if s == nil {
		return text, false
	}
	if s.layer != nil {
		return s.layer.scrub(text, forResults)
	}
	index := s.matcher(forResults)
	if !index.mayBeIn(text) {
		return text, false
	}
	tokens := scan{matcher: index}
	return scrubTokens(index, text, tokens.replace)
}

// Writer scrubs each Write on its way to w. It suits a logger, which writes whole records:
// a secret split over two Writes is not seen.
func (s *Secrets) Writer(w io.Writer) io.Writer { return scrubber{s, w} }

type scrubber struct {
	secrets *Secrets
	to      io.Writer
}

func (s scrubber) Write(record []byte) (int, error) {
	if _, err := s.to.Write(s.secrets.Scrub(record)); err != nil {
		return 0, err
	}
	return len(record), nil
}
