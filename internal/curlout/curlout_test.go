package curlout

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

const (
	head = "HTTP/1.1 429 Too Many Requests\r\nRetry-After: 30\r\n"
	body = `{"error":"slow down"}`
)

var sameResponses = map[string]string{
	"plain":           head + "\r\n" + body,
	"LF":              strings.ReplaceAll(head, "\r", "") + "\n" + body,
	"CR":              strings.ReplaceAll(head, "\n", "") + "\r" + body,
	"CRLF twice":      strings.ReplaceAll(head+"\r\n", "\n", "\r\n") + body,
	"HTTP/2":          "HTTP/2 429 \r\nretry-after: 30\r\n\r\n" + body,
	"HTTP/3":          "HTTP/3 429\nretry-after:30\n\n" + body,
	"continue":        "HTTP/1.1 100 Continue\r\n\r\n" + head + "\r\n" + body,
	"proxy, redirect": "HTTP/1.0 200 Connection established\r\n\r\nHTTP/2 302\r\nretry-after: 1\r\ncontent-length: 9\r\n\r\n" + head + "\r\n" + body,
	"de-chunked":      head + "Transfer-Encoding: chunked\r\n\r\n" + body,
	"--raw":           head + "Transfer-Encoding: chunked\r\n\r\n15\r\n" + body + "\r\n0\r\n\r\n",
	"--compressed":    head + "Content-Encoding: gzip\r\nContent-Length: 12\r\n\r\n" + body,
	"styled":          "HTTP/2\u00a0429\r\n\x1b[1mretry-after\x1b[0m: 30\r\n\r\n" + body,
	"pasted":          "$ curl -i https://example.com\n\n    HTTP/1.1 429\n    Retry-After: 30\n" + body,
}

func TestResponsesAsPeopleSaveThem(t *testing.T) {
	for name, text := range sameResponses {
		saved, err := Parse(text)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		got, _ := io.ReadAll(saved.Body)
		if saved.StatusCode != http.StatusTooManyRequests || saved.Header.Get("Retry-After") != "30" || saved.Header.Get("Content-Encoding") != "" || string(got) != body {
			t.Errorf("%s: got %d %v %q", name, saved.StatusCode, saved.Header, got)
		}
		if (saved.Redirect() == 302) != (name == "proxy, redirect") {
			t.Errorf("%s: the redirect is %d", name, saved.Redirect())
		}
	}
}

func TestWhatIsNotAResponse(t *testing.T) {
	for _, text := range []string{"", body, "< HTTP/1.1 200 OK\n", "HTTP/1.1 100 Continue\r\n\r\n", "HTTP/1.1 4290\n"} {
		if saved, err := Parse(text); err == nil {
			t.Errorf("%q: got HTTP %d", text, saved.StatusCode)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range sameResponses {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if saved, err := Parse(text); err == nil && (saved.StatusCode < 200 || saved.StatusCode > 599 || saved.Body == nil) {
			t.Fatalf("got %+v", saved.Response)
		}
	})
}
