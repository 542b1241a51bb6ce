package restjson

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

// scanner finds where each value of an object or a list ends, without judging what is inside it.
// A JSON decoder would refuse the whole request for a fault in a model's arguments, which must
// instead reach the gateway as text, so that the model is told about it.
type scanner struct{ rest []byte }

var errCutOff = errors.New("the JSON ends too soon")

func (s *scanner) skipSpace() {
	for len(s.rest) > 0 && isSpace(s.rest[0]) {
		s.rest = s.rest[1:]
	}
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

// take consumes c, if it comes next.
func (s *scanner) take(c byte) bool {
	s.skipSpace()
	if len(s.rest) == 0 || s.rest[0] != c {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

func (s *scanner) expected(what string) error {
	if len(s.rest) == 0 {
		return errCutOff
	}
	return fmt.Errorf("expected %s at %.20q", what, s.rest)
}

// each calls item for every element between open and end.
func (s *scanner) each(open, end byte, what string, item func() error) error {
	if !s.take(open) {
		return s.expected(what)
	}
	for first := true; !s.take(end); first = false {
		if !first && !s.take(',') {
			return s.expected("a comma or " + string(end))
		}
		if err := item(); err != nil {
			return err
		}
	}
	return nil
}

// members calls member with each name of an object, for it to consume the value.
func (s *scanner) members(member func(name []byte) error) error {
	return s.each('{', '}', "an object", func() error {
		name, err := s.text()
		if err != nil {
			return err
		}
		if !s.take(':') {
			return s.expected("a colon")
		}
		return member(name)
	})
}

// text consumes a string, and returns what it says.
func (s *scanner) text() ([]byte, error) {
	s.skipSpace()
	if !bytes.HasPrefix(s.rest, []byte{'"'}) {
		return nil, s.expected("a string")
	}
	raw, err := s.value()
	if err != nil {
		return nil, err
	}
	return unquote(raw)
}

func unquote(raw []byte) ([]byte, error) {
	inner := raw[1 : len(raw)-1]
	if isPlain(inner) {
		return inner, nil
	}
	text, err := jsontext.AppendUnquote(make([]byte, 0, len(inner)), raw)
	if err != nil {
		return nil, fmt.Errorf("%w, with control characters escaped", errNotText)
	}
	return text, nil
}

func isPlain(text []byte) bool {
	for _, c := range text {
		if c < ' ' || c > '~' || c == '\\' {
			return false
		}
	}
	return true
}

// value consumes one value: a string, brackets that balance, or a bare word.
func (s *scanner) value() ([]byte, error) {
	s.skipSpace()
	depth := 0
	for i := 0; i < len(s.rest); i++ {
		switch c := s.rest[i]; {
		case c == '"':
			i = closingQuote(s.rest, i)
			if i < len(s.rest) && depth == 0 {
				return s.cut(i + 1)
			}
		case c == '{' || c == '[':
			depth++
		case depth == 0 && (c == '}' || c == ']' || c == ',' || isSpace(c)):
			return s.cut(i)
		case c == '}' || c == ']':
			depth--
			if depth == 0 {
				return s.cut(i + 1)
			}
		}
	}
	return nil, errCutOff
}

// closingQuote returns where the string that opens at an index ends, or the text's length if it does not.
func closingQuote(text []byte, opening int) int {
	for i := opening; ; {
		distance := bytes.IndexByte(text[i+1:], '"')
		if distance < 0 {
			return len(text)
		}
		i += 1 + distance
		backslashes := i - len(bytes.TrimRight(text[:i], `\`))
		if backslashes%2 == 0 {
			return i
		}
	}
}

func (s *scanner) cut(n int) (value []byte, err error) {
	if n == 0 {
		return nil, s.expected("a value")
	}
	value, s.rest = s.rest[:n], s.rest[n:]
	return value, nil
}

// takeNull consumes null, if it comes next.
func (s *scanner) takeNull() (taken bool) {
	s.skipSpace()
	s.rest, taken = bytes.CutPrefix(s.rest, []byte("null"))
	return taken
}
