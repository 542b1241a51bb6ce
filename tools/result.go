package tools

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"mime"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/toolgate/toolgate/internal/clip"
	"github.com/toolgate/toolgate/internal/jsontree"
)

// JSON returns the result as valid JSON in UTF-8: JSON as it came, text as a string, anything else
// as an object with its content type and its bytes in base64, and nothing as null.
func (r Reply) JSON() string {
	if len(r.Result) > 0 {
		if !r.Cut && (r.IsValid || r.Result.IsValid()) {
			return string(r.Result)
		}
		r.Body, r.Header = r.Result, nil
	}
	if trimmed := bytes.Trim(r.Body, jsontree.Space); !r.Cut && r.holdsJSON(trimmed) {
		return string(trimmed)
	}
	text, isText := r.text()
	switch trimmed := strings.Trim(text, jsontree.Space); {
	case !isText:
		return r.binaryJSON()
	case r.Cut:
		return JSONString("[" + cutNote + "]\n" + text)
	case text == "" && r.pointsElsewhere():
		return string(jsontree.Object(jsontree.String(r.Header.Get("Location")).Named("location")).JSON())
	case text == "":
		return "null"
	case r.holdsJSON([]byte(trimmed)):
		return trimmed
	default:
		return JSONString(text)
	}
}

func (r Reply) binaryJSON() string {
	binary := jsontree.Object()
	if r.Cut {
		binary = binary.With("truncated", jsontree.String(cutNote))
	}
	contentType := cmp.Or(r.Header.Get("Content-Type"), http.DetectContentType(r.Body))
	binary = binary.With("content_type", jsontree.String(contentType))
	return string(binary.With("base64", jsontree.String(base64.StdEncoding.EncodeToString(r.Body))).JSON())
}

// holdsJSON takes a lone value for JSON only if the upstream says that it is. Otherwise a commit
// named 12e4567 would be a number, and a quotation would lose its marks.
func (r Reply) holdsJSON(body jsontext.Value) bool {
	kind := body.Kind()
	return (kind == '{' || kind == '[' ||
		strings.Contains(strings.ToLower(r.Header.Get("Content-Type")), "json")) && body.IsValid()
}

// Warning is what a model must know of a success beside its result, or "".
func (r Reply) Warning() string {
	const accepted, maxLocation = "The call was accepted, but is not finished, and may yet fail.", 2000
	switch location := r.Header.Get("Location"); {
	case r.Status != http.StatusAccepted:
		return ""
	case location == "" || len(location) > maxLocation:
		return accepted
	default:
		return accepted + " Its progress is at " + JSONString(location) + "."
	}
}

// pointsElsewhere reports whether a header says where to find what was made, or is being made.
func (r Reply) pointsElsewhere() bool {
	return (r.Status == http.StatusCreated || r.Status == http.StatusAccepted) && r.Header.Get("Location") != ""
}

var cutNote = fmt.Sprintf("The answer was over %d MB, and only its start was kept.", MaxReply>>20)

// text decodes the body by its byte order mark or its charset, and reports whether it is text at all.
func (r Reply) text() (string, bool) {
	mediaType, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	charset, err := htmlindex.Get(params["charset"])
	if err != nil {
		charset = encoding.Nop
	}
	decoded := r.Body
	mayHaveMark := len(decoded) > 0 && decoded[0] >= 0xef // as each byte order mark begins
	if charset != encoding.Nop || mayHaveMark {
		decoded, _, _ = transform.Bytes(unicode.BOMOverride(charset.NewDecoder()), r.Body)
	}
	if r.Cut {
		end := string(decoded[max(len(decoded)-utf8.UTFMax, 0):])
		decoded = decoded[:len(decoded)-len(end)+clip.RuneStart(end, max(len(end)-1, 0))]
	}
	if mediaType == "" { // such as a command's output, where one stray byte must not hide the rest
		mediaType = http.DetectContentType(decoded)
	}
	declared := strings.HasPrefix(mediaType, "text/") ||
		strings.HasSuffix(mediaType, "json") || strings.HasSuffix(mediaType, "xml")
	return strings.ToValidUTF8(string(decoded), "\ufffd"), declared || utf8.Valid(decoded) && bytes.IndexByte(decoded, 0) < 0
}

// Plain returns an MCP result as the tool's own JSON: its structured content, else a lone text
// block as the object or array that it holds or as a string, else the list of blocks.
func Plain(native string) string {
	var result struct {
		Structured jsontext.Value `json:"structuredContent"`
		Content    jsontext.Value `json:"content"`
	}
	if json.Unmarshal([]byte(native), &result) != nil {
		return native
	}
	var blocks []struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
	switch {
	case len(result.Structured) > 0 && result.Structured.Kind() != 'n':
		return string(result.Structured)
	case json.Unmarshal(result.Content, &blocks) != nil:
		return native
	case len(blocks) == 0:
		return "null"
	case len(blocks) > 1 || blocks[0].Type != "text":
		return string(result.Content)
	case Reply{}.holdsJSON(jsontext.Value(blocks[0].Text)):
		return strings.Trim(blocks[0].Text, jsontree.Space)
	default:
		return JSONString(blocks[0].Text)
	}
}

// Text returns a result as a model reads it: a JSON string without its quotes, anything else as it is.
func Text(result string) string {
	if isString(result) {
		return jsontree.Unquote(result)
	}
	return result
}

func isString(result string) bool {
	return len(result) >= 2 && result[0] == '"' && result[len(result)-1] == '"'
}

// JSONString makes a JSON string of any text.
func JSONString(text string) string { return jsontree.Quote(text) }
