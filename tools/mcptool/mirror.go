package mcptool

import (
	"net/http"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"github.com/toolgate/toolgate/internal/mcpwire"
)

// maxMirrorDepth is how deep in a schema's properties x-mcp-header is looked for.
const maxMirrorDepth = 8

// mirror is an argument that an HTTP server wants repeated in a header, by x-mcp-header in its schema.
type mirror struct {
	path   []string
	header string
}

func mirroredArguments(schema jsontext.Value, path []string) (found []mirror) {
	node := mcpwire.Decode[struct {
		Header     string         `json:"x-mcp-header"`
		Properties mcpwire.Object `json:"properties"`
	}](schema)
	if httpguts.ValidHeaderFieldName(node.Header) {
		found = append(found, mirror{path, "Mcp-Param-" + node.Header})
	}
	if len(path) < maxMirrorDepth {
		for name, property := range node.Properties {
			found = append(found, mirroredArguments(property, append(slices.Clip(path), name))...)
		}
	}
	return found
}

func mirrorHeaders(mirrors []mirror, arguments jsontext.Value) http.Header {
	if len(mirrors) == 0 {
		return nil
	}
	header := http.Header{}
	for _, m := range mirrors {
		value := arguments
		for _, name := range m.path {
			value = mcpwire.Decode[mcpwire.Object](value)[name]
		}
		switch value.Kind() {
		case '"':
			header.Set(m.header, mcpwire.HeaderValue(mcpwire.Decode[string](value)))
		case '0', 't', 'f':
			header.Set(m.header, string(value))
		}
	}
	return header
}
