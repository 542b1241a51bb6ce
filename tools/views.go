package tools

import (
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// Format is a model provider's form of a tool list.
type Format string

// The formats.
const (
	OpenAIChat      Format = "openai"
	OpenAIResponses Format = "openai-responses"
	Anthropic       Format = "anthropic"
	Gemini          Format = "gemini"
)

var formats = [...]Format{OpenAIChat, OpenAIResponses, Anthropic, Gemini}

// ParseFormat reads a format's name in any letter case.
func ParseFormat(name string) (Format, error) {
	format := Format(strings.ToLower(name))
	if format == "" {
		return "", settingf("format", "is missing")
	}
	return format, OneOf("format", format, formats[:]...)
}

// views caches the forms of a tool that have been asked for.
type views struct {
	schema  view
	formats [len(formats)]view
}

type view struct {
	once sync.Once
	text jsontext.Value
}

func (v *view) get(build func() value) jsontext.Value {
	v.once.Do(func() { v.text = slices.Clone(build().json()) })
	return v.text
}

var repeatOfSchema = objectOf(
	stringOf("string").named("type"),
	stringOf("Leave this out. Only after a call is refused as a duplicate and must really happen again, give the earlier call's id here.").named("description"),
)

// Schema is the input schema that models are shown: always of an object, and with the optional
// repeat_of where the twin rules apply. The caller must not change it.
func (t *Tool) Schema() jsontext.Value { return t.views.schema.get(t.shownSchema) }

func (t *Tool) shownSchema() value {
	root := t.input.tree().with("type", stringOf("object"))
	properties := root.get("properties")
	if properties.kind != '{' {
		properties = objectOf()
	}
	if !t.Twinless() && !t.input.declares(RepeatOf) {
		properties = properties.with(RepeatOf, repeatOfSchema)
	}
	if t.input == nil {
		// Without this, a model may take the tool for one that has no arguments.
		root = root.with("additionalProperties", trueValue)
	}
	return root.with("properties", properties)
}

// As is the tool as one entry of a provider's list, or nil for an unknown format. For Gemini that is
// one function declaration. The caller must not change it.
func (t *Tool) As(format Format) jsontext.Value {
	i := slices.Index(formats[:], format)
	if i < 0 {
		return nil
	}
	return t.views.formats[i].get(func() value { return t.entry(format) })
}

func (t *Tool) entry(format Format) value {
	root, kind := t.shownSchema(), stringOf("function").named("type")
	entry := objectOf(stringOf(t.Alias).named("name"))
	if t.Description != "" {
		entry = entry.with("description", stringOf(t.Description))
	}
	switch format {
	case OpenAIChat:
		return objectOf(kind, entry.with("parameters", portableRoot(root)).named("function"))
	case OpenAIResponses:
		// That API is strict unless told otherwise, and would then make every argument required.
		return merge(objectOf(kind), entry.with("parameters", portableRoot(root)).with("strict", falseValue))
	case Anthropic:
		return entry.with("input_schema", renameArguments(portableRoot(root), anthropicArgument))
	default:
		return geminiDeclaration(merge(entry, objectOf(stringOf(t.Name).named("description"))), root)
	}
}

func anthropicArgument(name string) bool {
	return name != "" && len(name) <= maxName && keepOnly("-.", name) == name
}

func geminiArgument(name string) bool { return identifier("", name) == name }

// standIn is the name under which an argument is shown to a provider that refuses its own.
func standIn(name string, properties value) string {
	plain := identifier("", name)
	if slices.ContainsFunc(properties.kids, func(other value) bool { return other.name != name && identifier("", other.name) == plain }) {
		return marked(plain, name)
	}
	return plain
}

// originalNames maps the stand-ins back, for Check.
func originalNames(root value) (originals map[string]string) {
	properties := flatten(root, root).get("properties")
	for _, name := range properties.names() {
		if !geminiArgument(name) {
			if originals == nil {
				originals = make(map[string]string)
			}
			originals[standIn(name, properties)] = name
		}
	}
	return originals
}

func renameArguments(s value, accepted func(string) bool) value {
	properties, required := s.get("properties"), s.get("required")
	rename := func(name string) string {
		if accepted(name) || !properties.has(name) {
			return name
		}
		return standIn(name, properties)
	}
	renamed, names := objectOf(), arrayOf()
	for _, property := range properties.kids {
		renamed.kids = append(renamed.kids, property.named(rename(property.name)))
	}
	for _, name := range required.kids {
		names.kids = append(names.kids, stringOf(rename(name.text)))
	}
	if s = s.with("properties", renamed); len(names.kids) > 0 {
		s = s.with("required", names)
	}
	return s
}
