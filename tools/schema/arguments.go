package schema

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/clip"
	"github.com/toolgate/toolgate/internal/jsontree"
)

// RepeatOf is the argument by which a model repeats an earlier call on purpose.
const RepeatOf = "repeat_of"

// Arguments is the JSON object that a call passes to its tool.
type Arguments struct {
	// Text is the object. It is nil if the arguments could not be read.
	Text jsontext.Value
	// Digest is equal for equal values. For unreadable arguments it is of the raw text.
	Digest [16]byte
	// RepeatOf is the repeat_of argument, once Check has taken it out of Text.
	RepeatOf string
	// Repairs says what was changed on the way from the caller's text to Text.
	Repairs []string

	root jsontree.Value
}

// ReadArguments reads a model's argument text, for any tool. It unwraps a code fence and an object
// inside a string, takes nothing for an empty object, and guesses at nothing else.
// An error is an *ArgumentError.
func ReadArguments(text string) (Arguments, error) {
	var repairs []string
	for body := text; ; {
		body = strings.TrimSpace(strings.TrimPrefix(body, byteOrderMark))
		if body == "" || body == "null" {
			return Arguments{Repairs: repairs}.withRoot(jsontree.Object()), nil
		}
		root, err := jsontree.Parse(body)
		inner, fenced := unfence(body)
		switch {
		case err == nil && root.Kind == '{':
			return Arguments{Text: jsontext.Value(body), Digest: root.Digest(), Repairs: repairs, root: root}, nil
		case fenced && len(repairs) < maxWrappings:
			body, repairs = inner, append(repairs, "removed a code fence")
		case root.Kind == '"' && wrapsArguments(root.Text) && len(repairs) < maxWrappings:
			body, repairs = root.Text, append(repairs, "read the arguments out of a string")
		default:
			return Arguments{Digest: jsontree.TextDigest(text)}, &ArgumentError{Faults: []string{unreadable(body, root, err)}}
		}
	}
}

const (
	maxWrappings  = 3
	byteOrderMark = "\ufeff"
	fence         = "```"
)

// unfence returns what stands between the marks of a Markdown code block. A missing closing mark
// loses nothing: JSON shows by itself whether it is whole.
func unfence(text string) (string, bool) {
	if !strings.HasPrefix(text, fence) {
		return "", false
	}
	inLanguageName := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	text = strings.TrimSpace(strings.TrimLeftFunc(strings.Trim(text, "`"), inLanguageName))
	return text, strings.HasPrefix(text, "{")
}

func wrapsArguments(text string) bool {
	text = strings.TrimSpace(text)
	return text == "" || strings.ContainsAny(text[:1], "{\"`")
}

// unreadable tells a model why its text is not an object of arguments.
func unreadable(text string, root jsontree.Value, err error) string {
	syntax, located := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case err == nil:
		return "the arguments must be a JSON object (got " + excerpt(root) + ")"
	case errors.Is(err, io.ErrUnexpectedEOF):
		return "the arguments were cut off before their end; send a shorter call, or split the work over several"
	case errors.Is(err, jsontree.ErrTrailing):
		return "the arguments must be one JSON object with nothing after it; make a call for each"
	case !located:
		return "the arguments are " + err.Error()
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fieldName(slices.Collect(syntax.JSONPointer.Tokens())) + " is given twice"
	case !utf8.ValidString(text):
		return "the arguments are not valid UTF-8"
	default:
		rest := text[min(int(syntax.ByteOffset), len(text)):]
		return "the arguments are not valid JSON at " + jsontree.Quote(clip.Text(rest, excerptLength))
	}
}

// withRoot returns the arguments with another object in them.
func (a Arguments) withRoot(root jsontree.Value) Arguments {
	a.root, a.Text, a.Digest = root, root.JSON(), root.Digest()
	return a
}

// Names lists the names of the arguments.
func (a Arguments) Names() []string { return a.object().Names() }

// Without returns the arguments less one, and notes that as a repair.
func (a Arguments) Without(name, note string) Arguments {
	a.Repairs = append(slices.Clip(a.Repairs), note)
	return a.withRoot(a.object().Without(name))
}

// Tree returns the parsed arguments, which are absent if they could not be read. The caller must not change them.
func (a Arguments) Tree() jsontree.Value { return a.object() }

// object returns the parsed arguments, also for a value that was built from Text alone.
func (a Arguments) object() jsontree.Value {
	if a.root.Kind == 0 {
		a.root, _ = jsontree.Parse(string(a.Text))
	}
	return a.root
}

// Check makes arguments fit the schema: it takes repeat_of out, repairs what the schema rejects
// where nothing is lost, and validates. An error is an *ArgumentError, and comes with a unchanged.
// Originals maps other names, under which a model may have been shown arguments, to the real ones.
func (s *Schema) Check(a Arguments, originals map[string]string) (Arguments, error) {
	checked := a
	checked.root = a.object()
	if checked.root.Kind != '{' {
		return a, &ArgumentError{Faults: []string{"the arguments must be a JSON object"}}
	}
	if repeat := checked.root.Get(RepeatOf); repeat.Kind != 0 && !s.Declares(RepeatOf) {
		if repeat.Kind == '"' {
			checked.RepeatOf = strings.Clone(repeat.Text)
		} else if repeat.Kind != 'n' {
			fault := fmt.Sprintf("%q must be the id of an earlier call, or be left out (got %s)", RepeatOf, excerpt(repeat))
			return a, &ArgumentError{Faults: []string{fault}}
		}
		checked = checked.withRoot(checked.root.Without(RepeatOf))
	}
	if s == nil {
		return checked, nil
	}
	checked, faults := s.repair(checked, originals)
	if len(faults) > 0 {
		return a, &ArgumentError{Faults: faults, Shape: shapeOf(s.Tree(), checked.root)}
	}
	return checked, nil
}

// ArgumentError tells a model everything that is wrong with its arguments.
type ArgumentError struct {
	Faults []string
	// Shape is the outline of a valid call, or empty.
	Shape string
}

// maxArgumentError is the allowance that a model's message has for the faults and the shape.
const maxArgumentError = 800

func (e *ArgumentError) Error() string {
	var shape string
	if e.Shape != "" {
		shape = ". A valid call: " + e.Shape
	}
	// The faults matter more, so the shape goes first if there is no room for both.
	if all := strings.Join(e.Faults, ", "); len(all) <= maxArgumentError && len(all)+len(shape) > maxArgumentError {
		return all
	}
	return listWithin(e.Faults, maxArgumentError-len(shape)) + shape
}

// quotedValue is how a fault ends that repeats the caller's text.
var quotedValue = regexp.MustCompile(`(?s) \(got .*\)$| at ".*"$`)

// WithoutValues returns the error with nothing of what the caller sent but names.
func (e *ArgumentError) WithoutValues() *ArgumentError {
	bare := &ArgumentError{Shape: e.Shape}
	for _, fault := range e.Faults {
		bare.Faults = append(bare.Faults, quotedValue.ReplaceAllString(fault, ""))
	}
	return bare
}

// Differences lists, sorted, the top-level names whose values differ between two JSON objects.
func Differences(a, b jsontext.Value) []string {
	left, _ := jsontree.Parse(string(a))
	right, _ := jsontree.Parse(string(b))
	unmatched := make(map[string][16]byte, len(left.Children))
	for i := range left.Children {
		unmatched[left.Children[i].Name] = left.Children[i].Digest()
	}
	var names []string
	for i := range right.Children {
		name := right.Children[i].Name
		if unmatched[name] != right.Children[i].Digest() {
			names = append(names, name)
		}
		delete(unmatched, name)
	}
	for name := range unmatched {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}
