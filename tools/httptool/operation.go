package httptool

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/tools/httptool/sendonce"
)

// Operation says how a tool's arguments become one request.
type Operation struct {
	Method string
	// URL and the values of Headers may hold {placeholders}.
	URL       string
	Headers   map[string]string
	KeyHeader string
	Version   sendonce.Version
	// Params are the arguments that have a place of their own. A placeholder needs none.
	Params []Param
	// Body takes the other arguments. Without one they go in the query.
	Body *Body
}

// Param puts one argument in the URL, a header or a cookie.
type Param struct {
	Argument string
	// Name is its name in the request, or in the path that of its placeholder.
	Name string
	In   Place
	Format
	// Taken lists the values with which the path would be another operation's. With Reserved they are globs.
	Taken []string

	fromCaller bool // it is a placeholder that a tools.Behalf fills
}

// Place is a part of a request, by its name in OpenAPI.
type Place string

// The places.
const (
	InPath   Place = "path"
	InQuery  Place = "query"
	InHeader Place = "header"
	InCookie Place = "cookie"
)

// Format says how a value is written as text, with OpenAPI's meanings.
type Format struct {
	Style   Style
	Explode bool
	// Reserved leaves unescaped the characters, such as /, that can't end a path or a value in a query.
	Reserved bool
}

// Style is a way to write a list or an object. The zero value is Simple or Form, as the place needs.
type Style string

// The styles that differ from the zero value.
const (
	Label          Style = "label"
	Matrix         Style = "matrix"
	SpaceDelimited Style = "spaceDelimited"
	PipeDelimited  Style = "pipeDelimited"
	TabDelimited   Style = "tabDelimited"
	DeepObject     Style = "deepObject" // a[b]=1&c[]=2
	AsJSON         Style = "json"
	// Natural repeats the name for a list, and uses brackets for an object.
	Natural Style = "Natural"
)

// Body describes a request's body.
type Body struct {
	Encoding  Encoding
	MediaType string
	// ListMediaType, if set, is that of a whole body which is a list.
	ListMediaType string
	// Content, if set, makes the whole body from all of the arguments.
	Content func(arguments jsontext.Value) (jsontext.Value, error)
	// Argument, if set, names the one argument that is the whole body.
	Argument string
	// Optional means that no body is sent when no argument is left for it.
	Optional bool
	// Fields holds the formats of a form's fields. The default is DeepObject.
	Fields map[string]Format
	// Files names the fields of a multipart form that are sent as files.
	Files []string
}

// Encoding is a way to write a body.
type Encoding string

// The encodings.
const (
	JSON      Encoding = "json"
	Form      Encoding = "form"
	Multipart Encoding = "multipart"
	Raw       Encoding = "raw" // a string as it is, or a file's bytes
)
