package redact

import (
	"slices"
	"strings"
	"sync"
)

const (
	// MaxPrivate is the most private values that a set holds. Past it, the oldest go.
	MaxPrivate = 512
	// wholeBytes bounds the values that are compared whole, since a caller chooses them. The rest are found by samples.
	wholeBytes = 16 << 10
	// minWord is the size below which a value is so common that only its name gives it away.
	minWord = 3
)

// Private is a secret of one call: a sensitive argument, or a user's own credential.
type Private struct {
	// Name is the argument's, and empty for a credential.
	Name, Value string
	// IsCredential means that a model neither chose it nor knows it.
	IsCredential bool
}

// layer is a set of secrets with private values on top of it.
type layer struct {
	below *Secrets

	mu      sync.Mutex
	values  []Private         // oldest first
	current []*privateMatcher // nil from a change until its next use
}

// With returns a set that has some private values too, and leaves s as it is. With none it returns s.
func (s *Secrets) With(values ...Private) *Secrets {
	if len(values) == 0 {
		return s
	}
	with := s.NewLayer()
	with.AddPrivate(values...)
	return with
}

// NewLayer returns a set that holds whatever s does, and takes AddPrivate.
func (s *Secrets) NewLayer() *Secrets {
	if s != nil && s.layer != nil {
		return &Secrets{layer: &layer{below: s.layer.below, values: s.Private()}}
	}
	return &Secrets{layer: &layer{below: s}}
}

// AddPrivate adds values to a set that NewLayer has made.
func (s *Secrets) AddPrivate(values ...Private) {
	l := s.layer
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, value := range values {
		l.values = append(slices.DeleteFunc(l.values, func(old Private) bool { return old == value }), value)
		l.values = l.values[max(0, len(l.values)-MaxPrivate):]
		l.current = nil
	}
}

// Private returns the set's private values.
func (s *Secrets) Private() []Private {
	if s == nil || s.layer == nil {
		return nil
	}
	s.layer.mu.Lock()
	defer s.layer.mu.Unlock()
	return slices.Clone(s.layer.values)
}

// scrub takes out the other secrets first. A caller could otherwise choose a value that hides a part of one,
// and be shown the rest.
func (l *layer) scrub(text string, forResults bool) (clean string, changed bool) {
	clean, changed = l.below.scrub(text, forResults)
	for _, m := range l.matchers() {
		var changedHere bool
		clean, changedHere = m.scrub(clean, forResults)
		changed = changed || changedHere
	}
	return clean, changed
}

func (m *privateMatcher) scrub(text string, forResults bool) (clean string, changed bool) {
	if !m.long.mayBeIn(text) && !m.short.mayBeIn(text) {
		return text, false
	}
	long, short := scan{matcher: m.long}, scan{matcher: m.short, forResults: forResults}
	return scrubTokens(m.long, text, func(name, token string) string {
		return short.replace(name, long.replace(name, token))
	})
}

// privateMatcher finds some of a layer's values, in any letter case.
type privateMatcher struct {
	long *matcher
	// short has the values under MinSecret, such as a card's security code.
	short *matcher
}

// matchers returns one for the credentials, and then one for the other values, leaving out any that would have none.
// They are apart so that the work spent on values that a model chooses says nothing about a credential.
func (l *layer) matchers() []*privateMatcher {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current != nil {
		return l.current
	}
	for _, isCredential := range []bool{true, false} {
		values := slices.DeleteFunc(slices.Clone(l.values), func(p Private) bool { return p.IsCredential != isCredential })
		if len(values) > 0 {
			l.current = append(l.current, l.newMatcher(values))
		}
	}
	return l.current
}

// newMatcher takes values that are all credentials, or none. It looks for each as the earlier passes would leave it.
func (l *layer) newMatcher(values []Private) *privateMatcher {
	keys := newPrivateKeys()
	for _, private := range slices.Backward(values) {
		value := l.below.ScrubString(private.Value)
		for _, earlier := range l.current {
			value, _ = earlier.scrub(value, false)
		}
		if value = strings.TrimSpace(value); value != "" && value != Marker {
			keys.add(private.Name, value)
		}
	}
	m := &privateMatcher{long: keys.long.matcher(), short: keys.short.matcher()}
	m.long.findsStarts = !values[0].IsCredential
	return m
}
