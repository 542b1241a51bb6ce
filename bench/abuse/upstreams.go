// Package abuse is the worst that one token can do to a gateway, and the upstreams that it needs for that.
package abuse

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"

	"github.com/toolgate/toolgate/tools"
)

// upstreams are on loopback.
type upstreams struct {
	hung  net.Listener
	large *httptest.Server
}

// startUpstreams starts one that never answers, and one whose replies are as large as the gateway takes.
func startUpstreams() (*upstreams, error) {
	var bomb bytes.Buffer
	packer := gzip.NewWriter(&bomb)
	_, err := packer.Write(bytes.Repeat([]byte("a"), tools.MaxReply+1<<20))
	if err := errors.Join(err, packer.Close()); err != nil {
		return nil, err
	}
	const item = `{"id":12345,"text":"lorem ipsum dolor sit amet, lorem ipsum dolor sit amet"},`
	list := fmt.Appendf(nil, "[%s0]", bytes.Repeat([]byte(item), tools.MaxReply/len(item)-1))

	mux := http.NewServeMux()
	mux.Handle("/bomb", serve(bomb.Bytes(), http.Header{"Content-Type": {"text/plain"}, "Content-Encoding": {"gzip"}}))
	mux.Handle("/large", serve(list, http.Header{"Content-Type": {"application/json"}}))
	hung, err := Hung()
	if err != nil {
		return nil, err
	}
	return &upstreams{hung, httptest.NewServer(mux)}, nil
}

func serve(body []byte, header http.Header) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		maps.Copy(w.Header(), header)
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		_, _ = w.Write(body) // the gateway may have been killed
	}
}

// Hung returns a listener that accepts every connection, and reads nothing until it is closed.
func Hung() (net.Listener, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			defer conn.Close()
		}
	}()
	return listener, nil
}

// tools returns the lines of a configuration's tools that call the upstreams.
func (u *upstreams) tools() string {
	return fmt.Sprintf(`  hung: {timeout: 30m, http: {url: "http://%s/"}}
  bomb: {effect: read, http: {url: "%[2]s/bomb"}}
  large: {effect: read, http: {url: "%[2]s/large"}}
  list:
    input_schema: {type: object, properties: {names: {type: array, items: {type: string}}}}
    http: {url: "http://%[1]s/"}
`, u.hung.Addr(), u.large.URL)
}

// close stops the upstreams.
func (u *upstreams) close() {
	_ = u.hung.Close()
	u.large.CloseClientConnections()
	u.large.Close()
}
