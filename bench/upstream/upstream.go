// Package upstream is the service behind every system. It counts effects, and fails on request.
package upstream

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/reflection"

	"github.com/toolgate/toolgate/bench/rival"
)

// Upstream takes refunds on loopback: over HTTP at any path, over MCP at /mcp, and over gRPC.
type Upstream struct {
	Book
	URL, GRPC string

	http   *httptest.Server
	grpc   *grpc.Server
	script atomic.Pointer[Script]
}

// Script answers an HTTP request in place of Succeed.
type Script func(http.ResponseWriter, *http.Request, Order)

// Start runs an upstream until it is closed.
func Start() (*Upstream, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	u := &Upstream{GRPC: listener.Addr().String()}
	u.Follow(u.Succeed)
	u.grpc = rival.GRPCServer(u.Refund)
	reflection.Register(u.grpc)
	go u.grpc.Serve(listener) //nolint:errcheck // it ends at Close

	mux := http.NewServeMux()
	mux.Handle("/mcp", rival.MCPHandler(u.Refund))
	mux.HandleFunc("/", u.serveHTTP)
	u.http = httptest.NewServer(mux)
	u.URL = u.http.URL
	return u, nil
}

// Close stops the upstream.
func (u *Upstream) Close() {
	u.grpc.Stop()
	u.http.CloseClientConnections()
	u.http.Close()
}

// Follow has the script answer HTTP requests from now on.
func (u *Upstream) Follow(script Script) { u.script.Store(&script) }

// Succeed takes effect, and answers with the receipt.
func (u *Upstream) Succeed(w http.ResponseWriter, _ *http.Request, order Order) {
	Reply(w, u.Apply(order))
}

// Reply answers with a receipt.
func Reply(w http.ResponseWriter, receipt []byte) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(receipt) // the system may have been killed
}

// HangUp breaks the connection of the request that is being answered.
func HangUp() { panic(http.ErrAbortHandler) }

// Refund takes effect on the order that the arguments name.
func (u *Upstream) Refund(_ context.Context, arguments []byte) ([]byte, error) {
	order, err := u.find(arguments)
	if err != nil {
		return nil, err
	}
	return u.Apply(order), nil
}

func (u *Upstream) serveHTTP(w http.ResponseWriter, r *http.Request) {
	arguments, err := io.ReadAll(r.Body)
	if err != nil {
		HangUp()
	}
	order, err := u.find(arguments)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	(*u.script.Load())(w, r, order)
}
