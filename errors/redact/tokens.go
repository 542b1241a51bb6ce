package redact

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors/internal/textutil"
)

// replacer scrubs a text. In JSON that is one token, and name is that of the member whose value it is, or is in.
type replacer func(name, token string) string

// scrubTokens scrubs each token of JSON by itself, so that no replacement cuts an escape or a token in two.
// Any other text is one token.
func scrubTokens(index *matcher, text string, replace replacer) (clean string, changed bool) {
	var editor tokenEditor
	clean, isJSON := editor.edit(text, func(t token) string {
		if t.isNull {
			return t.value
		}
		return replace(t.member, t.value)
	})
	if !isJSON {
		clean = replace("", text)
	} else if index.mayBeIn(clean) {
		clean = editor.maskAcrossTokens(clean, index.find(clean))
	}
	return clean, clean != text
}

// A token is a name or a value in JSON, other than a list or an object.
type token struct {
	span
	value  string
	isNull bool
	// member is the last name before a value.
	member string
}

// A tokenEditor replaces the tokens of one JSON text.
type tokenEditor struct {
	// renamed counts the names that it has replaced, since they must stay distinct.
	renamed int
}

// maskAcrossTokens masks each token that is touched by a secret which is itself JSON, such as a list's items.
func (e *tokenEditor) maskAcrossTokens(text string, secrets []span) string {
	secrets = slices.DeleteFunc(secrets, func(part span) bool { return !strings.ContainsAny(text[part.start:part.end], `",[]{}`) })
	if len(secrets) == 0 {
		return text
	}
	masked, _ := e.edit(text, func(t token) string {
		for len(secrets) > 0 && secrets[0].end <= t.start {
			secrets = secrets[1:]
		}
		touching := 0
		for touching < len(secrets) && secrets[touching].start < t.end {
			touching++
		}
		if touching == 0 {
			return t.value
		}
		return t.masked(text, span{secrets[0].start, secrets[touching-1].end})
	})
	return masked
}

// masked returns a token's value, less a part of the text. Only a string can keep the rest.
func (t token) masked(text string, part span) string {
	if text[t.start] != '"' {
		return Marker
	}
	first, last := t.start+1, t.end-1
	before := text[first:max(first, part.start)]
	after := text[min(last, part.end):last]
	return unescapedJSON(before) + Marker + unescapedJSON(after)
}

// unescapedJSON reads a part of a JSON string. One that is cut inside an escape yields nothing.
func unescapedJSON(part string) string {
	text, err := jsontext.AppendUnquote(nil, `"`+part+`"`)
	if err != nil {
		return ""
	}
	return string(text)
}

// edit writes each token that replace changes as a string, and leaves every other byte.
func (e *tokenEditor) edit(text string, replace func(token) string) (edited string, isJSON bool) {
	var out strings.Builder
	decoder := jsontext.NewDecoder(bytes.NewBufferString(text), textutil.LenientJSON)
	done, lastName := 0, ""
	for first := true; first || decoder.StackDepth() > 0; first = false {
		previousEnd := decoder.InputOffset()
		read, err := decoder.ReadToken()
		if err != nil {
			return "", false
		}
		if strings.ContainsRune("[]{}", rune(read.Kind())) {
			continue
		}
		t := token{value: read.String(), isNull: read.Kind() == 'n', member: lastName}
		t.start = len(text) - len(strings.TrimLeft(text[previousEnd:], textutil.JSONSpace+",:"))
		t.end = int(decoder.InputOffset())
		container, n := decoder.StackIndex(decoder.StackDepth())
		isName := container == '{' && n%2 == 1
		if isName {
			t.member, lastName = "", t.value
		}
		replaced := replace(t)
		if replaced == t.value {
			continue
		}
		if isName {
			replaced = e.distinctName(replaced)
		}
		out.WriteString(text[done:t.start])
		out.WriteString(textutil.JSONString(replaced))
		done = t.end
	}
	return out.String() + text[done:], strings.Trim(text[decoder.InputOffset():], textutil.JSONSpace) == ""
}

func (e *tokenEditor) distinctName(name string) string {
	e.renamed++
	if e.renamed == 1 {
		return name
	}
	return name + "#" + strconv.Itoa(e.renamed)
}
