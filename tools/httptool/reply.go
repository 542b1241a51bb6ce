package httptool

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/tools"
)

// ReadSaved reads a response that was saved earlier, as an attempt would have read it.
func ReadSaved(resp *http.Response) (tools.Reply, error) {
	return readReply(context.Background(), resp, &tools.Attempt{Monitor: noMonitor{}})
}

type noMonitor struct{ tools.Monitor }

func (noMonitor) Alive(*tools.Progress) {}

// readReply reads and closes the body. A body that was cut off is an error.
func readReply(ctx context.Context, resp *http.Response, attempt *tools.Attempt) (tools.Reply, error) {
	defer resp.Body.Close()
	attempt.Monitor.Alive(nil)
	body, err := readBody(ctx, resp, attempt)
	if err != nil {
		return tools.Reply{}, fmt.Errorf("reading the body of a %d reply: %w", resp.StatusCode, err)
	}
	reply := tools.Reply{Cut: len(body) > tools.MaxReply}
	body = body[:min(len(body), tools.MaxReply)]
	if !reply.Cut && endsEarly(resp, body) {
		return tools.Reply{}, fmt.Errorf("the JSON of a %d reply is cut off: %w", resp.StatusCode, io.ErrUnexpectedEOF)
	}
	reply.Response = errors.Response{Status: resp.StatusCode, Header: resp.Header, Body: body}
	return reply, nil
}

// readBody returns the unpacked body, up to one byte past tools.MaxReply.
func readBody(ctx context.Context, resp *http.Response, attempt *tools.Attempt) ([]byte, error) {
	if resp.Body == http.NoBody {
		return nil, nil
	}
	raw := &progressReader{resp.Body, attempt.Monitor}
	source, err := decompressed(raw, resp.Header)
	if errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	length := resp.ContentLength
	if source != io.Reader(raw) {
		length = -1
	}
	// A stated length is trusted only so far, since it may be a lie.
	body := make([]byte, 0, min(max(resp.ContentLength+1, 256), tools.SmallReply))
	for len(body) <= tools.MaxReply {
		if len(body) == cap(body) {
			body, err = grown(ctx, attempt, body, length)
			if err != nil {
				return nil, err
			}
		}
		n, err := source.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
	}
	return body, nil
}

// grown gives a full buffer all the room that the reply is then counted for, so that it is copied only a few times.
func grown(ctx context.Context, attempt *tools.Attempt, body []byte, length int64) ([]byte, error) {
	size := 2 * len(body)
	switch {
	case length >= int64(len(body)):
		size = int(min(length, tools.MaxReply))
	case size > tools.SmallReply:
		size = tools.NextReplyStep(len(body))
	}
	if err := attempt.MakeRoom(ctx, size); err != nil {
		return nil, err
	}
	return append(make([]byte, 0, size+1), body...), nil // the byte more shows where the reply ends
}

// decompressed undoes a body's compression. Only gzip is asked for, but a server need not listen.
func decompressed(body io.Reader, header http.Header) (io.Reader, error) {
	switch strings.ToLower(header.Get("Content-Encoding")) {
	case "gzip", "x-gzip":
		return gzip.NewReader(body)
	case "deflate":
		return inflated(bufio.NewReader(body))
	case "br", "zstd":
		header.Set("Content-Type", "application/octet-stream") // so that its bytes are kept, and not read as text
	}
	return body, nil
}

// inflated reads deflate in zlib's wrapping, as HTTP asks, or bare, as many servers send it.
func inflated(body *bufio.Reader) (io.Reader, error) {
	head, err := body.Peek(2)
	if len(head) == 0 {
		return nil, err
	}
	if err == nil && head[0]&0x0f == 8 && binary.BigEndian.Uint16(head)%31 == 0 { // RFC 1950, section 2.2
		return zlib.NewReader(body)
	}
	return flate.NewReader(body), nil
}

// endsEarly catches a cut in a body that has no stated length and ends with its connection.
func endsEarly(resp *http.Response, body []byte) bool {
	if resp.ContentLength >= 0 || resp.TransferEncoding != nil || resp.Body == http.NoBody ||
		!strings.Contains(resp.Header.Get("Content-Type"), "json") {
		return false
	}
	_, err := jsontext.NewDecoder(bytes.NewBuffer(body)).ReadValue()
	return errors.Is(err, io.ErrUnexpectedEOF)
}

// progressReader feeds the idle watchdog as bytes arrive.
type progressReader struct {
	body    io.Reader
	monitor tools.Monitor
}

func (w *progressReader) Read(p []byte) (int, error) {
	n, err := w.body.Read(p)
	if n > 0 && err == nil {
		w.monitor.Alive(nil)
	}
	return n, err
}
