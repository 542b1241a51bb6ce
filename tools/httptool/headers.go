package httptool

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/tools"
)

// controls are the characters that no header may hold.
const controls = "\x00\x01\x02\x03\x04\x05\x06\a\b\n\v\f\r\x0e\x0f" +
	"\x10\x11\x12\x13\x14\x15\x16\x17\x18\x19\x1a\x1b\x1c\x1d\x1e\x1f\x7f"

// Reserved reports whether a header frames the request, so that only the gateway may set it.
func Reserved(name string) bool {
	framing := []string{"Content-Length", "Transfer-Encoding", "Trailer", "Upgrade"}
	return slices.Contains(framing, http.CanonicalHeaderKey(name))
}

func checkHeaderName(name string) error {
	if !httpguts.ValidHeaderFieldName(name) {
		return errors.New("is not a valid header name")
	}
	if Reserved(name) {
		return errors.New("is a header that only the gateway sets")
	}
	return nil
}

// headers are an operation's headers.
type headers struct {
	// fixed is shared by all requests, and never changed.
	fixed     http.Header
	templates []headerTemplate
}

type headerTemplate struct {
	name  string
	value template
	// forbidden are the characters with which an argument could leave its place in the value.
	forbidden string
}

func parseHeaders(op Operation) (headers, error) {
	h := headers{fixed: http.Header{"User-Agent": {"toolgate"},
		"Accept": {"application/json, */*;q=0.8"}, "Accept-Encoding": {"gzip"}}}
	seen := map[string]bool{http.CanonicalHeaderKey(op.KeyHeader): true}
	for _, written := range slices.Sorted(maps.Keys(op.Headers)) {
		name := http.CanonicalHeaderKey(written)
		err := cmp.Or(checkHeaderName(name), h.add(name, strings.TrimSpace(op.Headers[written])))
		if err == nil && seen[name] {
			err = errors.New("is set twice")
		}
		seen[name] = true
		if err != nil {
			return h, tools.Under(err, "headers", written)
		}
	}
	for _, p := range op.Params {
		if p.In == InHeader {
			if err := checkHeaderName(p.Name); err != nil {
				return h, fmt.Errorf("%q %w", p.Name, err)
			}
		}
	}
	if op.KeyHeader != "" {
		return h, tools.Under(checkHeaderName(op.KeyHeader), "key_header")
	}
	return h, nil
}

func (h *headers) add(name, value string) error {
	t := headerTemplate{name, parseTemplate(value, InHeader, nil), controls + tools.HeaderDelimiters(value)}
	switch {
	case strings.ContainsAny(value, controls):
		return errors.New("holds a line break or another control character")
	case name == "Accept-Encoding" && !strings.EqualFold(value, "identity"):
		return nil // A list that was copied from a browser would invite replies that can't be unpacked.
	case name == "Connection" && !strings.EqualFold(value, "close"):
		return nil // HTTP/2 forbids it.
	case len(t.value.slots) == 0:
		h.fixed[name] = []string{value}
		return nil
	case name == "Host":
		return errors.New("can't have a placeholder: an argument must not choose where a request goes")
	}
	h.templates = append(h.templates, t)
	return nil
}

// fill sets the headers that have placeholders.
func (h *headers) fill(header http.Header, args *arguments) error {
	for _, t := range h.templates {
		value, err := t.value.fill(args, verbatim, t.forbidden)
		if err != nil {
			return err
		}
		header[t.name] = []string{value}
	}
	return nil
}
