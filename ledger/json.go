package ledger

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A field's name in JSON may have a suffix that says how its value is written.
const (
	asText   = "_text"   // a JSON payload, as a string, because it would not survive as it is
	asBase64 = "_base64" // text that is not UTF-8
	asSalt   = "_salt"   // a payload's salt
	asDigest = "_sha256" // a payload's digest
)

const timeLayout = "2006-01-02T15:04:05.000000Z"

// holdsJSON reports whether the payload with this index in payloadNames is JSON.
func holdsJSON(payload int) bool { return payload < 2 }

// AppendJSON appends the entry as a JSON object on one line, without the line's end.
// ParseJSON gives back every byte of it.
func AppendJSON(dst []byte, e *Entry) []byte {
	dst = strconv.AppendUint(append(dst, `{"seq":`...), e.Seq, 10)
	dst = append(e.Time.UTC().AppendFormat(append(dst, `,"time":"`...), timeLayout), '"')
	for i, text := range e.texts() {
		dst = appendText(dst, textNames[i], "", *text)
	}
	dst = appendCount(appendCount(dst, "attempts", e.Attempts), "count", e.Count)
	for i, p := range e.Payloads() {
		switch name := payloadNames[i]; {
		case !holdsJSON(i):
			dst = appendText(dst, name, "", p.Text)
		case standsAsJSON(p.Text):
			dst = append(appendName(dst, name, ""), p.Text...)
		default:
			dst = appendText(dst, name, asText, p.Text)
		}
		if p.Salted() {
			dst = appendHex(dst, payloadNames[i], asSalt, p.Salt[:])
		}
		if p.Digest != (Digest{}) {
			dst = appendHex(dst, payloadNames[i], asDigest, p.Digest[:])
		}
	}
	return append(appendHex(appendHex(dst, "prev", "", e.Prev[:]), "hash", "", e.Hash[:]), '}')
}

// maxDepth keeps a line within the nesting that common JSON readers accept.
const maxDepth = 100

// standsAsJSON reports whether text can be a member's value as it is, and be read back the same.
func standsAsJSON(text string) bool {
	if text == "" || strings.TrimSpace(text) != text || strings.ContainsAny(text, "\r\n") {
		return false
	}
	if strings.Count(text, "[")+strings.Count(text, "{") <= maxDepth {
		return jsontext.Value(text).IsValid()
	}
	d := jsontext.NewDecoder(bytes.NewBufferString(text))
	for {
		if _, err := d.ReadToken(); err != nil || d.StackDepth() > maxDepth {
			return false
		}
		if d.StackDepth() == 0 {
			return d.InputOffset() == int64(len(text))
		}
	}
}

func appendName(dst []byte, name, suffix string) []byte {
	return append(append(append(append(dst, `,"`...), name...), suffix...), `":`...)
}

func appendText(dst []byte, name, suffix, text string) []byte {
	if text == "" {
		return dst
	}
	if !utf8.ValidString(text) {
		suffix, text = asBase64, base64.StdEncoding.EncodeToString([]byte(text))
	}
	dst, _ = jsontext.AppendQuote(appendName(dst, name, suffix), text) // it fails only on what is not UTF-8
	return dst
}

func appendCount(dst []byte, name string, n int) []byte {
	if n == 0 {
		return dst
	}
	return strconv.AppendInt(appendName(dst, name, ""), int64(n), 10)
}

func appendHex(dst []byte, name, suffix string, value []byte) []byte {
	return append(hex.AppendEncode(append(appendName(dst, name, suffix), '"'), value), '"')
}
