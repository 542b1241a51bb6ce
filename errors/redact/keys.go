package redact

import (
	"encoding/base64"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/language"
	"golang.org/x/text/unicode/norm"

	"github.com/toolgate/toolgate/errors/internal/textutil"
)

const (
	// minJoined is the size from which a value is found with spaces or line breaks put into it. A shorter one would be by chance.
	minJoined = 8
	// minUnmistakable is the number of characters from which other words do not spell a key by chance, however they are spaced.
	minUnmistakable = 16
)

// A keySet gathers the keys for a matcher.
type keySet struct {
	anyCase bool
	keys    map[reading][]*key
	// longest is the size of the longest spelling.
	longest int
}

func newKeySet(anyCase bool) *keySet { return &keySet{anyCase: anyCase, keys: map[reading][]*key{}} }

func (s *keySet) matcher() *matcher {
	m := &matcher{longest: s.longest}
	for _, as := range []reading{{asWritten, s.anyCase}, {unescaped, s.anyCase}, {joined, false}, {joined, true}, {ungrouped, true}} {
		if len(s.keys[as]) > 0 {
			m.indexes = append(m.indexes, newIndex(as, s.keys[as]))
		}
	}
	return m
}

// addText adds a value, however it is escaped.
func (s *keySet) addText(value string, r rule) {
	for _, escaped := range escapedOnce(value) { // as written, they match whatever stands beside them
		s.add(escaped, reading{asWritten, s.anyCase}, r)
	}
	if !isASCII(value) && len(nonASCIIRun.ReplaceAllString(value, "")) >= MinSecret {
		// This is what is left of it in a reply that is not UTF-8, and does not say so.
		s.add(nonASCIIRun.ReplaceAllString(value, "\ufffd"), reading{asWritten, s.anyCase}, r)
	}
	for _, form := range s.formsOf(value) {
		s.addSpelling(form, r)
		if strings.Contains(form, " ") && !r.isGrouped { // a number's reading leaves out the + of a query
			s.addSpelling(strings.ReplaceAll(form, " ", "+"), r)
		}
	}
}

var nonASCIIRun = regexp.MustCompile(`[[:^ascii:]]+`)

func isASCII(text string) bool { return kindsIn(text)&nonASCII == 0 }

// formsOf returns a value with the forms of it that no reading makes alike.
func (s *keySet) formsOf(value string) []string {
	forms := []string{value}
	if !isASCII(value) {
		asValidUTF8 := string([]rune(value))
		misdecoded, _ := charmap.Windows1252.NewDecoder().String(value) // it replaces what it cannot read
		forms = append(forms, asValidUTF8, misdecoded, norm.NFC.String(value), norm.NFD.String(value))
		forms = append(forms, strings.Map(asHTMLReads, value))
	}
	for _, quote := range []string{`'`, `"`} { // SQL and CSV double them
		forms = append(forms, strings.ReplaceAll(value, quote, quote+quote))
	}
	forms = distinct(forms...)
	if s.anyCase && kindsIn(value)&opener != 0 {
		for _, form := range forms {
			forms = append(forms, casesReadOtherwise(form)...)
		}
	}
	return forms
}

// casesReadOtherwise returns the letter cases in which a text has other escapes or tags: &Lt; is not &lt;, nor <I> <ı>.
func casesReadOtherwise(text string) []string {
	as := reading{unescaped, true}
	usual := as.of(text)
	all := distinct(strings.ToLower(text), cases.Upper(language.Und).String(text), cases.Title(language.Und).String(text))
	return slices.DeleteFunc(all, func(cased string) bool { return as.of(cased) == usual })
}

func (s *keySet) addSpelling(text string, r rule) {
	r.minSize = max(r.minSize, min(utf8.RuneCountInString(text), MinSecret))
	r.hasBackslash = strings.Contains(text, `\`)
	s.add(text, reading{asWritten, s.anyCase}, r)

	r.takesBackslashesBefore = !isAlphanumeric(text[0])
	r.takesBackslashesAfter = strings.HasSuffix(text, `\`)
	s.add(strings.ReplaceAll(text, `\`, ""), reading{unescaped, s.anyCase}, r) // as if every character were escaped
	for _, left := range withBackslashesTaken(text) {
		s.addSimplified(left, r)
	}
}

// backslashesBefore finds the backslashes that decide how the escape or the tag after them is read, as in `\<b>n`.
var backslashesBefore = []*regexp.Regexp{regexp.MustCompile(`\\+(%)`), regexp.MustCompile(`\\+(&)`), regexp.MustCompile(`\\+(<)`)}

// withBackslashesTaken returns a text, and what may be left of it once it is escaped and read again.
// An escape such as `\u003c` takes the backslashes before it, and each encoder escapes other characters.
func withBackslashesTaken(text string) []string {
	all := []string{text}
	for _, pattern := range backslashesBefore {
		if pattern.MatchString(text) {
			for _, earlier := range all {
				all = append(all, pattern.ReplaceAllString(earlier, "$1"))
			}
		}
	}
	return all
}

// addSimplified adds a spelling in the readings that undo escapes.
func (s *keySet) addSimplified(text string, r rule) {
	s.add(text, reading{unescaped, s.anyCase}, r)
	// Each encoder has its own way with a line break, so only the joined reading makes them alike.
	hasControls := strings.ContainsFunc(text, func(c rune) bool { return kindOfCharacter(c)&(space|invisible) != 0 })
	isDistinctive := len(text) >= minJoined && !plainWord.MatchString(text) && !r.hasBackslash
	spaceless := reading{joined, s.anyCase}
	if r.isGrouped {
		spaceless.drops = ungrouped
	}
	if hasControls || isDistinctive || r.identifies || strings.Contains(text, " ") {
		s.add(text, spaceless, r)
	}
	switch {
	case r.short != nil: // a word has no letters of an escape before it
	case hasControls && r.lacksSeparators: // the joined reading would take any %20 for the 20 of "20 Main St"
	case hasControls || r.isGrouped:
		s.addAfterOpeners(text, spaceless, r, "%", `\`)
	default:
		s.addAfterOpeners(text, reading{unescaped, s.anyCase}, r, "%", `\`)
		if strings.Contains(text, " ") { // the joined reading takes the B of DOM\Bob for an escape's letter
			s.addAfterOpeners(text, spaceless, r, `\`)
		}
	}
}

// addAfterOpeners adds what becomes of a spelling whose start completes an escape, as in LIKE '%Beck%'.
func (s *keySet) addAfterOpeners(spelling string, as reading, r rule, openers ...string) {
	alone := as.of(spelling)
	r.followsOpener = true
	for _, before := range openers {
		if !strings.HasSuffix(as.of(before+spelling), alone) {
			s.add(before+spelling, as, r)
		}
	}
}

// addBase64 adds a value's base64, by itself and inside that of a longer text, on any number of lines.
func (s *keySet) addBase64(value string, r rule) {
	r.isBase64 = true
	var all []string
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		all = append(all, encoding.EncodeToString([]byte(value)))
		// Inside a longer text, such as "user:secret", it starts at any of three offsets.
		// These are the characters that depend on the value alone.
		for offset := range 3 {
			encoded := encoding.EncodeToString(append(make([]byte, offset), value...))
			all = append(all, encoded[(offset*8+5)/6:(offset+len(value))*8/6])
		}
	}
	for _, encoded := range distinct(all...) {
		s.add(encoded, reading{drops: joined}, r)
	}
}

func (s *keySet) add(spelling string, as reading, r rule) {
	s.longest = max(s.longest, len(spelling))
	if k := newKey(spelling, as, r); k.text != "" {
		s.keys[as] = append(s.keys[as], k)
	}
}

func newKey(spelling string, as reading, r rule) *key {
	reader := newReader(spelling, !r.isBase64) // the trace shows the gaps, which base64 ignores
	defer reader.close()
	k := &key{text: as.foldedCopy(reader.read(as)), rule: r}
	if k.text == "" || r.isBase64 {
		return k
	}
	k.gaps = gapsIn(&reader.simplified, span{0, len(k.text)})
	unpadded := strings.TrimLeft(spelling, "0") // zeros pad many numbers alike
	k.isUnmistakable = utf8.RuneCountInString(unpadded) >= minUnmistakable
	if r.followsOpener {
		k.lost = strings.Clone(reader.simplified.source[:reader.simplified.sourceOf(0).start])
	}
	return k
}

// escapedOnce returns a value as JSON, a URL and HTML have it, where that differs from the value.
func escapedOnce(value string) []string {
	quoted := textutil.JSONString(value)
	all := distinct(quoted[1:len(quoted)-1], url.QueryEscape(value), html.EscapeString(value))
	return slices.DeleteFunc(all, func(escaped string) bool { return escaped == value })
}

func distinct(all ...string) []string {
	slices.Sort(all)
	return slices.Compact(all)
}
