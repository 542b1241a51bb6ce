package redact

import (
	"html"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

const (
	// MaxPrivate is the most private values that a set holds. Past it, the oldest go.
	MaxPrivate = 512
	// wholeBytes bounds the values that are compared whole, since a caller chooses them. The rest are found by their starts.
	wholeBytes = 16 << 10
	// startSize is how many bytes are compared of a value that is found by its start.
	startSize = 66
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
	if len(m.short) == 0 && !m.long.isIn(text) {
		return text, false
	}
	long, words := m.long.scan(""), wordScan{privateMatcher: m, forResults: forResults}
	return scrubTokens(m.long, text, func(name, token string) string {
		return words.replace(name, long.replace(token))
	})
}

// privateMatcher finds some of a layer's values.
type privateMatcher struct {
	long *secretMatcher
	// short has the values under MinSecret, such as a card's security code, folded.
	short sortedForms
	// startsShort marks the bytes that they can start with.
	startsShort [256]bool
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

// newMatcher looks for each value as the earlier passes would leave it.
func (l *layer) newMatcher(values []Private) *privateMatcher {
	m, room := &privateMatcher{long: newSecretMatcher(nil, privateWorkPerByte)}, wholeBytes
	for _, private := range slices.Backward(values) {
		value := l.below.ScrubString(private.Value)
		for _, earlier := range l.current {
			value, _ = earlier.scrub(value, false)
		}
		value = strings.TrimSpace(value)
		switch {
		case value == "" || value == Marker:
		case len(value) < MinSecret:
			for _, spelling := range append(numberSpellings(value), value) {
				m.addShort(Private{Name: private.Name, Value: spelling})
			}
		case len(value) <= max(room, startSize):
			room -= len(value)
			m.addLong(value, false)
			m.addAsNumber(Private{Name: private.Name, Value: value})
		default:
			m.addLong(value[:characterStart(value, startSize)], true)
			m.long.longestForm = max(m.long.longestForm, len(value))
		}
	}
	return m
}

func (m *privateMatcher) addLong(value string, isStart bool) {
	for _, spelling := range spellings(value) {
		inQuery := strings.ReplaceAll(spelling, " ", "+")
		for _, text := range distinct(spelling, inQuery, html.UnescapeString(spelling)) {
			m.long.addInAnyCase(form{text: text, isStart: isStart})
		}
		// Base64 has no case to fold, so the usual ones are encoded.
		for _, cased := range distinct(spelling, strings.ToLower(spelling), strings.ToUpper(spelling)) {
			for _, text := range encodedForms(cased) {
				m.long.add(form{text: text, isStart: isStart})
			}
		}
	}
}

func (m *privateMatcher) addAsNumber(p Private) {
	for _, spelling := range numberSpellings(p.Value) {
		if len(spelling) < MinSecret {
			m.addShort(Private{Name: p.Name, Value: spelling})
		} else {
			m.long.addInAnyCase(form{text: spelling})
		}
	}
}

func (m *privateMatcher) addShort(p Private) {
	if slices.ContainsFunc(m.short, func(f form) bool { return f.short.Private == p }) {
		return
	}
	m.short = m.short.with(form{text: folded(p.Value), short: &shortValue{p, lettersOf(p.Name)}})
	for _, cased := range []string{p.Value, strings.ToLower(p.Value), strings.ToUpper(p.Value)} {
		m.startsShort[cased[0]] = true
	}
}

// groupedDigits is a number as people write it, such as that of a card or a phone.
var groupedDigits = regexp.MustCompile(`^[+(]?\d[\d ()./-]+$`)

// spellings returns a value with the forms to which upstreams normalise it.
func spellings(value string) []string {
	all := []string{value, strings.ReplaceAll(value, " ", ""), strings.ReplaceAll(value, "ß", "ss")} // its capital is SS
	if groupedDigits.MatchString(value) {
		all = append(all, strings.Map(onlyDigits, value))
	}
	return distinct(all...)
}

// distinct returns each of the spellings once, if it is long enough to look for anywhere.
func distinct(all ...string) []string {
	all = slices.DeleteFunc(all, func(spelling string) bool { return len(spelling) < MinSecret })
	slices.Sort(all)
	return slices.Compact(all)
}

var decimalNumber = regexp.MustCompile(`^[-+]?\d+(\.\d+)?([eE][-+]?\d+)?$`)

// numberSpellings returns what programs print for a value that they have read as a float, such as 1.5 for 1.50.
func numberSpellings(value string) []string {
	if len(value) > startSize || !decimalNumber.MatchString(value) {
		return nil
	}
	number, err := strconv.ParseFloat(value, 64)
	if err != nil {
		return nil
	}
	scientific := strconv.FormatFloat(number, 'e', -1, 64)
	digits, exponent, _ := strings.Cut(scientific, "e")
	power, _ := strconv.Atoi(exponent)
	all := []string{scientific, digits + "e" + strconv.Itoa(power)}
	if plain := strconv.FormatFloat(number, 'f', -1, 64); len(plain) <= startSize {
		all = append(all, plain)
	}
	return all
}

func onlyDigits(r rune) rune {
	if unicode.IsDigit(r) {
		return r
	}
	return -1
}
