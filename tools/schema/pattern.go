package schema

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolgate/toolgate/internal/jsontree"
)

const (
	// patternTime is how long all the patterns of a schema may take on one value.
	patternTime = 500 * time.Millisecond
	// quickText is a size of text on which Go's engine, which is linear, needs no timer.
	quickText = 16 << 10
)

// pattern is a JSON Schema pattern, which is ECMAScript's. Go's engine runs those that it can, since it never backtracks.
type pattern struct {
	source       string
	linear       *regexp.Regexp
	backtracking *regexp2.Regexp // for lookaround and backreferences
}

// ValidPattern reports whether a schema may hold the pattern.
func ValidPattern(source string) bool {
	_, err := compilePattern(source)
	return err == nil
}

// foreignEscape means something in Java or Ruby, but only its own letter in ECMAScript without the Unicode flag.
var foreignEscape = regexp.MustCompile(`\\[pPAZzGhHQae]`)

func compilePattern(source string) (p *pattern, err error) {
	p = &pattern{source: source}
	if p.linear, err = regexp.Compile(withECMASpaces(source)); err == nil {
		return p, nil
	}
	p.backtracking, err = regexp2.Compile(source, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil && !foreignEscape.MatchString(source) {
		p.backtracking, err = regexp2.Compile(source, regexp2.ECMAScript) // which allows needless escapes, such as \_
	}
	if err != nil {
		return nil, err
	}
	p.backtracking.MatchTimeout = patternTime
	return p, nil
}

// ECMAScript's \s and \S, as the insides of a class. Go's own know only ASCII.
const (
	ecmaSpaces = `\t-\r \xa0\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}\x{feff}`
	ecmaOthers = `\x00-\x08\x0e-\x1f!-\x9f\xa1-\x{167f}\x{1681}-\x{1fff}\x{200b}-\x{2027}\x{202a}-\x{202e}` +
		`\x{2030}-\x{205e}\x{2060}-\x{2fff}\x{3001}-\x{fefe}\x{ff00}-\x{10ffff}`
)

var (
	escapeOrClass = regexp.MustCompile(`\\.|\[(?:\[:\w+:\]|\\.|[^\]\\])*\]`)
	spaceEscapes  = strings.NewReplacer(`\\`, `\\`, `\s`, ecmaSpaces, `\S`, ecmaOthers)
)

func withECMASpaces(source string) string {
	return escapeOrClass.ReplaceAllStringFunc(source, func(token string) string {
		if token == `\s` || token == `\S` {
			token = "[" + token + "]"
		}
		return spaceEscapes.Replace(token)
	})
}

func (p *pattern) String() string { return p.source }

func (p *pattern) MatchString(text string) bool {
	if p.linear != nil {
		return p.linear.MatchString(text)
	}
	matched, _ := p.backtracking.MatchString(text) // slowPattern has refused the texts that would time out
	return matched
}

// endsBy reports whether matching the text ends by the deadline.
func (p *pattern) endsBy(deadline time.Time, text string) bool {
	if p.linear != nil {
		p.linear.MatchReader(&timedReader{strings.NewReader(text), deadline})
	} else if _, err := p.backtracking.MatchString(text); err != nil {
		return false
	}
	return time.Now().Before(deadline)
}

// timedReader ends its text early once the deadline has passed.
type timedReader struct {
	*strings.Reader
	deadline time.Time
}

func (r *timedReader) ReadRune() (rune, int, error) {
	if r.Len()%1024 < utf8.UTFMax && time.Now().After(r.deadline) {
		return 0, 0, io.EOF
	}
	return r.Reader.ReadRune()
}

// slowPattern tries the schema's patterns under a time limit, since the validator can't be interrupted.
// It returns the fault of the text on which the time ran out, or nil.
func slowPattern(s *jsonschema.Schema, root *jsontree.Value) (slow *fault) {
	deadline := time.Now().Add(patternTime)
	try := func(p jsonschema.Regexp, text string, at *jsontree.Value, maxLength *int) {
		own, ok := p.(*pattern)
		if !ok || slow != nil || own.endsBy(deadline, text) {
			return
		}
		path, _ := pathTo(root, func(v *jsontree.Value) bool { return v == at })
		slow = &fault{path: path, problem: "must be shorter or simpler to be checked against its pattern"}
		if length := utf8.RuneCountInString(text); maxLength != nil && length > *maxLength {
			slow.problem = fmt.Sprintf("must have at most %d characters (got %d)", *maxLength, length)
		}
	}
	walkWithSchemas(s, root, func(s *jsonschema.Schema, v *jsontree.Value) bool {
		if v.Kind == '"' {
			try(s.Pattern, v.Text, v, s.MaxLength)
		}
		for i := range v.Members() {
			for p := range s.PatternProperties {
				try(p, v.Children[i].Name, v, nil)
			}
			if s.PropertyNames != nil { // the walk comes to the name too, but could not say whose it is
				try(s.PropertyNames.Pattern, v.Children[i].Name, v, nil)
			}
		}
		return slow == nil
	})
	return slow
}
