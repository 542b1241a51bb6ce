package redact

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

const (
	// MaxPrivate is the most private values that a set holds. Past it, the oldest go.
	MaxPrivate = 512
	// wholeBytes bounds the values that are compared whole, since a caller chooses them. The rest are found by their starts.
	wholeBytes = 16 << 10
	// minWord is the size below which a value is so common that only its name gives it away.
	minWord = 3
)

// Private is a secret of one call: a sensitive argument, or a user's own credential.
type Private struct {
	// Name is the argument's, and empty for a credential.
	Name, Value string
}

// layer is a set of secrets with private values on top of it.
type layer struct {
	below *Secrets

	mu      sync.Mutex
	values  []Private       // oldest first
	current *privateMatcher // nil from a change until its next use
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
	text, changedBelow := l.below.scrub(text, forResults)
	m := l.matcher()
	if m == nil {
		return text, changedBelow
	}
	if start, _ := m.long.find(text, 0); start < 0 && len(m.short) == 0 {
		return text, changedBelow
	}
	clean, changed = scrubTokens(m.long, text, func(name, token string) string {
		token = m.long.replace(token)
		for _, short := range m.short {
			token = short.replaceWords(name, token, forResults)
		}
		return token
	})
	return clean, changed || changedBelow
}

// privateMatcher finds a layer's values.
type privateMatcher struct {
	long *secretMatcher
	// short has the values under MinSecret, such as a card's security code.
	short []Private
}

// matcher returns nil if the layer has no values.
func (l *layer) matcher() *privateMatcher {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current != nil || len(l.values) == 0 {
		return l.current
	}
	m, room := &privateMatcher{long: newSecretMatcher(nil)}, wholeBytes
	for _, private := range slices.Backward(l.values) {
		value := strings.TrimSpace(l.below.ScrubString(private.Value))
		switch {
		case value == "" || value == Marker:
		case len(value) < MinSecret:
			m.short = append(m.short, Private{private.Name, value})
		case len(value) <= max(room, startSize):
			room -= len(value)
			for _, spelling := range spellings(value) {
				m.long.add(encodedForms(spelling))
			}
		default:
			m.long.addByStart(value)
		}
	}
	l.current = m
	return m
}

// groupedDigits is a number as people write it, such as that of a card or a phone.
var groupedDigits = regexp.MustCompile(`^[+(]?\d[\d ()./-]+$`)

// spellings returns a value with the forms to which upstreams normalise it.
func spellings(value string) []string {
	all := []string{value, strings.ToLower(value), strings.ToUpper(value), strings.ReplaceAll(value, " ", "")}
	if groupedDigits.MatchString(value) {
		all = append(all, strings.Map(onlyDigits, value))
	}
	all = slices.DeleteFunc(all, func(spelling string) bool { return len(spelling) < MinSecret })
	slices.Sort(all)
	return slices.Compact(all)
}

func onlyDigits(r rune) rune {
	if unicode.IsDigit(r) {
		return r
	}
	return -1
}

// replaceWords covers a short value where it stands as a word. In a result that may be another number by chance,
// so there it must also follow its name, or be in a member of that name.
func (p Private) replaceWords(member, text string, forResults bool) string {
	isCommon := forResults || len(p.Value) < minWord || p.Value == "true" || p.Value == "false"
	needsName := isCommon && p.Name != ""
	c := cover{text: text}
	for from := 0; ; {
		found := strings.Index(text[from:], p.Value)
		if found < 0 {
			return c.result()
		}
		start, end := from+found, from+found+len(p.Value)
		isWord := endsWord(text[:start]) && !startsInWord(text[end:])
		if isWord && (!needsName || endsInName(member, p.Name) || endsInName(text[:start], p.Name)) {
			c.hide(start, end)
		}
		from = start + 1
	}
}

// trailingEscape ends in a letter or a digit that is no part of a word.
var trailingEscape = regexp.MustCompile(`(\\[nrt]|%[0-9A-Fa-f]{2})$`)

func endsWord(before string) bool {
	last, _ := utf8.DecodeLastRuneInString(before)
	return !inWord(last) || trailingEscape.MatchString(before[max(0, len(before)-3):])
}

func startsInWord(after string) bool {
	first, _ := utf8.DecodeRuneInString(after)
	return inWord(first)
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// endsInName reports whether a name is the last thing in a text, in any letter case and with any punctuation.
func endsInName(text, name string) bool {
	const maxPunctuation = 16
	return strings.HasSuffix(lettersOf(text[max(0, len(text)-len(name)-maxPunctuation):]), lettersOf(name))
}

func lettersOf(text string) string {
	return strings.Map(func(r rune) rune {
		if !inWord(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, text)
}
