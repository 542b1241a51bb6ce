package mcpwire

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// ErrTooLarge means that a message was over the reader's limit.
var ErrTooLarge = errors.New("the message is too large")

// trustedLength is how much memory a response gets for its stated length alone.
const trustedLength = 16 << 10

// Stream reads the messages in HTTP responses, and remembers where an event stream could be resumed.
type Stream struct {
	Limit       int // bytes of one message
	LastEventID string
	Retry       time.Duration
	// OnEndpoint, if set, gets the address that opens a stream of the old HTTP+SSE transport. Its error ends the read.
	OnEndpoint func(address string) error
}

// IsEventStream reports whether a response's body is server-sent events.
func IsEventStream(response *http.Response) bool {
	return strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/event-stream")
}

// Read passes each message of a JSON or event-stream body to receive, until that returns false.
// If the body ends first, it returns io.ErrUnexpectedEOF.
func (s *Stream) Read(response *http.Response, receive func(*Message) (more bool)) error {
	if IsEventStream(response) {
		return s.readEvents(response.Body, receive)
	}
	var body bytes.Buffer
	body.Grow(int(min(max(response.ContentLength, 0), trustedLength)) + bytes.MinRead)
	if _, err := body.ReadFrom(io.LimitReader(response.Body, int64(s.Limit)+1)); err != nil {
		return err
	}
	if body.Len() > s.Limit {
		return ErrTooLarge
	}
	more, err := deliver(body.Bytes(), receive)
	if err == nil && more {
		return io.ErrUnexpectedEOF
	}
	return err
}

func deliver(data []byte, receive func(*Message) bool) (more bool, err error) {
	messages, _, err := ParseAll(data)
	for _, m := range messages {
		if !receive(m) {
			return false, nil
		}
	}
	return true, err
}

// event is a server-sent event while its lines are being read.
type event struct {
	id, kind string
	data     []byte
}

func (s *Stream) readEvents(body io.Reader, receive func(*Message) bool) error {
	e := event{id: s.LastEventID}
	for line := range Lines(&lineFeeds{Reader: body}, s.Limit) {
		if line.Cut || len(e.data)+len(line.Text) > s.Limit {
			return ErrTooLarge
		}
		if len(line.Text) > 0 {
			s.readField(&e, line.Text)
			continue
		}
		s.LastEventID = e.id
		switch {
		case e.kind == "" || e.kind == "message":
			if more, _ := deliver(e.data, receive); !more { // An event may hold no message, only an id.
				return nil
			}
		case e.kind == "endpoint" && s.OnEndpoint != nil:
			if err := s.OnEndpoint(strings.TrimSpace(string(e.data))); err != nil {
				return err
			}
		}
		e.kind, e.data = "", e.data[:0]
	}
	return io.ErrUnexpectedEOF
}

func (s *Stream) readField(e *event, line []byte) {
	name, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimPrefix(value, []byte(" "))
	switch string(name) {
	case "data":
		e.data = append(append(e.data, value...), '\n')
	case "event":
		e.kind = string(value)
	case "id":
		if !bytes.Contains(value, []byte{0}) {
			e.id = string(value)
		}
	case "retry":
		if ms, err := strconv.ParseUint(string(value), 10, 31); err == nil {
			s.Retry = time.Duration(ms) * time.Millisecond
		}
	}
}

// lineFeeds turns each of an event stream's line endings, which are CRLF, CR and LF, into LF.
type lineFeeds struct {
	io.Reader
	afterCR bool
}

func (l *lineFeeds) Read(p []byte) (int, error) {
	n, err := l.Reader.Read(p)
	if !l.afterCR && bytes.IndexByte(p[:n], '\r') < 0 {
		return n, err
	}
	kept := p[:0]
	for _, c := range p[:n] {
		if c == '\r' {
			kept = append(kept, '\n')
		} else if c != '\n' || !l.afterCR {
			kept = append(kept, c)
		}
		l.afterCR = c == '\r'
	}
	return len(kept), err
}
