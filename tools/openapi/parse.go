package openapi

import (
	"bytes"
	"compress/gzip"
	"io"
	"math/big"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"

	"github.com/toolgate/toolgate/internal/files"
)

const maxFile = 128 << 20

// parse reads a JSON or YAML file, unpacking it if its name ends in .gz.
func parse(name string, file io.Reader) (*node, error) {
	if strings.HasSuffix(name, ".gz") {
		var err error
		if file, err = gzip.NewReader(file); err != nil {
			return nil, err
		}
	}
	data, err := files.ReadText("it", file, maxFile)
	if err != nil {
		return nil, err
	}
	// YAML can read JSON, but slowly, and not every escape.
	lenient := []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
	if jsontext.Value(data).IsValid(lenient...) {
		return readJSON(jsontext.NewDecoder(bytes.NewBuffer(data), lenient...), name)
	}
	var root yaml.Node
	if err := yaml.Unmarshal(bytes.Map(printable, data), &root); err != nil || len(root.Content) == 0 {
		return nil, err
	}
	return (&yamlReader{name, map[*yaml.Node]*node{}}).read(root.Content[0]), nil
}

// printable replaces what YAML forbids anywhere in a file, and pasted descriptions often hold.
func printable(r rune) rune {
	if r < ' ' && r != '\t' && r != '\n' && r != '\r' || 0x7f <= r && r < 0xa0 || r == 0xfffe || r == 0xffff {
		return utf8.RuneError
	}
	return r
}

func readJSON(decoder *jsontext.Decoder, file string) (*node, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	n := &node{kind: token.Kind()}
	switch n.kind {
	case '{':
		n.fields, n.file = map[string]*node{}, file
	case '[':
	default:
		n.text = token.String()
		return n, nil
	}
	for kind := decoder.PeekKind(); kind != '}' && kind != ']'; kind = decoder.PeekKind() {
		next, err := readJSON(decoder, file)
		if err != nil {
			return nil, err
		}
		if n.kind == '[' {
			n.items = append(n.items, next)
			continue
		}
		value, err := readJSON(decoder, file)
		if err != nil {
			return nil, err
		}
		n.set(next.text, value)
	}
	_, err = decoder.ReadToken()
	return n, err
}

type yamlReader struct {
	file string
	// anchored holds what has been read whole. Aliases share it, so they cost nothing and form no cycle.
	anchored map[*yaml.Node]*node
}

func (r *yamlReader) read(source *yaml.Node) *node {
	var n *node
	switch source.Kind {
	case yaml.AliasNode:
		if n = r.anchored[source.Alias]; n == nil {
			n = object() // an alias inside its own anchor
		}
	case yaml.MappingNode:
		n = r.readMapping(source.Content)
	case yaml.SequenceNode:
		n = list()
		for _, item := range source.Content {
			n.items = append(n.items, r.read(item))
		}
	default:
		n = scalar(source.ShortTag(), source.Value)
	}
	if source.Anchor != "" {
		r.anchored[source] = n
	}
	return n
}

func (r *yamlReader) readMapping(content []*yaml.Node) *node {
	n := object()
	n.file = r.file
	for i := 0; i+1 < len(content); i += 2 {
		name, value := r.read(content[i]).text, r.read(content[i+1])
		if content[i].ShortTag() != "!!merge" {
			n.set(name, value)
			continue
		}
		for _, base := range append([]*node{value}, value.items...) {
			for name, inherited := range base.members() {
				if !n.has(name) {
					n.set(name, inherited)
				}
			}
		}
	}
	return n
}

// looseNumber is a decimal that YAML allows and JSON may not, such as +1, .5 or 2.
var looseNumber = regexp.MustCompile(`^(?:\+|(-))?(\d*)(?:\.|(\.\d+))?([eE][+-]?\d+)?$`)

func scalar(tag, text string) *node {
	switch {
	case tag == "!!null":
		return nullNode
	case tag == "!!bool" && strings.EqualFold(text, "true"):
		return &node{kind: 't', text: "true"}
	case tag == "!!bool" && strings.EqualFold(text, "false"):
		return falseNode
	case tag != "!!int" && tag != "!!float":
		return str(text)
	}
	number := text
	if parts := looseNumber.FindStringSubmatch(text); parts != nil {
		if parts[2] == "" {
			parts[2] = "0"
		}
		number = strings.Join(parts[1:], "")
	} else if integer, ok := new(big.Int).SetString(text, 0); ok {
		number = integer.String()
	}
	if value := jsontext.Value(number); value.Kind() != '0' || !value.IsValid() {
		return str(text) // such as 007 or .inf
	}
	return &node{kind: '0', text: number}
}
