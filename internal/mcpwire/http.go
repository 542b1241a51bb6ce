package mcpwire

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// The headers of the streamable HTTP transport.
const (
	VersionHeader = "Mcp-Protocol-Version"
	SessionHeader = "Mcp-Session-Id"
	MethodHeader  = "Mcp-Method"
	NameHeader    = "Mcp-Name"
)

// The headers by which a bridge tells the gateway of its stdio client. Each holds a HeaderValue.
const (
	ClientHeader = "Toolgate-Client"
	FolderHeader = "Toolgate-Folder"
)

// Header returns the headers of a POST. name is the tool, prompt or resource that the message names, if any.
func Header(version, session, method, name string) http.Header {
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	set := func(name, value string) {
		if value != "" {
			header[name] = []string{value}
		}
	}
	set(VersionHeader, version)
	set(SessionHeader, session)
	if version >= Modern {
		set(MethodHeader, method)
		set(NameHeader, HeaderValue(name))
	}
	return header
}

const encodedStart, encodedEnd = "=?base64?", "?="

// HeaderValue encodes any text for a header, as the specification has it.
func HeaderValue(text string) string {
	unsafe := strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	if unsafe || strings.TrimSpace(text) != text || strings.HasPrefix(text, encodedStart) {
		return encodedStart + base64.StdEncoding.EncodeToString([]byte(text)) + encodedEnd
	}
	return text
}

// HeaderText undoes HeaderValue.
func HeaderText(value string) string {
	if encoded, ok := strings.CutPrefix(value, encodedStart); ok {
		if text, err := base64.StdEncoding.DecodeString(strings.TrimSuffix(encoded, encodedEnd)); err == nil {
			return string(text)
		}
	}
	return value
}

// ErrTooLarge means that a message was over the reader's limit.
var ErrTooLarge = errors.New("the message is too large")

// Stream reads the messages in HTTP responses, and remembers where an event stream could be resumed.
type Stream struct {
	Limit       int // bytes of one message
	LastEventID string
	Retry       time.Duration
}

// Read passes each message of a JSON or event-stream body to hear, until hear returns false.
// If the body ends first, it returns io.ErrUnexpectedEOF.
func (s *Stream) Read(response *http.Response, hear func(*Message) (more bool)) error {
	if strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/event-stream") {
		return s.readEvents(response.Body, hear)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, int64(s.Limit)+1))
	if err != nil {
		return err
	}
	if len(body) > s.Limit {
		return ErrTooLarge
	}
	m, err := Parse(body)
	if err == nil && hear(m) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (s *Stream) readEvents(body io.Reader, hear func(*Message) bool) error {
	var data []byte
	id := s.LastEventID
	for line := range Lines(body, s.Limit) {
		if line.Cut || len(data)+len(line.Text) > s.Limit {
			return ErrTooLarge
		}
		field, value, _ := bytes.Cut(line.Text, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "data":
			data = append(append(data, value...), '\n')
		case "id":
			id = string(value)
		case "retry":
			ms, _ := strconv.Atoi(string(value))
			s.Retry = time.Duration(ms) * time.Millisecond
		}
		if len(line.Text) > 0 {
			continue
		}
		s.LastEventID = id
		if m, err := Parse(data); err == nil && !hear(m) {
			return nil
		}
		data = data[:0]
	}
	return io.ErrUnexpectedEOF
}
