package server

import (
	"io"
	"net/http"

	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/grpcapi"
)

// metered counts a request's large body, and what its client has yet to read of the answer, against its token's shares.
func (s *server) metered(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := &meteredAnswer{ResponseWriter: w, client: client{s.gateway, r}}
		defer answer.finish()
		if r.ContentLength < 0 || r.ContentLength > gateway.SmallRequest {
			body := &meteredBody{ReadCloser: r.Body, client: answer.client}
			defer body.free()
			r = r.WithContext(r.Context()) // a copy: net/http looks at the original's body afterwards
			r.Body = body
		}
		next.ServeHTTP(answer, r)
	})
}

type client struct {
	gateway *gateway.Gateway
	request *http.Request
}

// token names the request's token. Those without one, such as the console's, have one share between them.
func (c client) token() string {
	if who, err := c.gateway.Authenticate(grpcapi.Bearer(c.request.Header["Authorization"])); err == nil {
		return who.Name
	}
	return ""
}

// meteredBody reserves room for a body once it proves large, so that a request which is refused unread takes none.
type meteredBody struct {
	io.ReadCloser
	client
	read, reserved int
	releases       []func()
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.read += n
	if b.read <= max(gateway.SmallRequest, b.reserved) {
		return n, err
	}
	limit := grpcapi.SizeLimit(b.request.URL.Path)
	wanted := 4 * b.read
	if b.request.ContentLength > 0 {
		wanted = max(int(min(b.request.ContentLength, int64(limit))), b.read)
	}
	release, full := b.gateway.Memory().Reserve(b.token(), wanted-b.reserved)
	if full != nil {
		// A client that is still writing may miss the answer, and take it for a lost reply.
		_, _ = io.CopyN(io.Discard, b.ReadCloser, int64(limit))
		return 0, full
	}
	b.reserved, b.releases = wanted, append(b.releases, release)
	return n, err
}

func (b *meteredBody) free() {
	for _, release := range b.releases {
		release()
	}
}
