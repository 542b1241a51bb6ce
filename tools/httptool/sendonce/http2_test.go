package sendonce

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/classify"
)

func sayProtocol(w http.ResponseWriter, r *http.Request) { say(w, r.Proto) }

func TestHTTP2IsPreferredAndKeptWarm(t *testing.T) {
	s := serveProtocols(t, []string{"h2", "http/1.1"}, sayProtocol)
	s.want(t, Options{}, "200 HTTP/2.0")
	time.Sleep(2 * maxIdleGuarded)
	s.want(t, Options{}, "200 HTTP/2.0")
	s.wantConns(t, 1)
	s.want(t, Options{Version: HTTP1}, "200 HTTP/1.1")
}

func TestHTTP2WithoutTLS(t *testing.T) {
	origin := httptest.NewUnstartedServer(http.HandlerFunc(sayProtocol))
	origin.Config.Protocols = new(http.Protocols)
	origin.Config.Protocols.SetUnencryptedHTTP2(true)
	origin.Start()
	defer origin.Close()
	(&server{Server: origin, Transport: must(New(nil))}).want(t, Options{Version: HTTP2}, "200 HTTP/2.0")
}

// acceptStream answers 200, with no body.
func acceptStream(f *http2.Framer, stream uint32) {
	const status200 = 0x88 // in HPACK's static table
	_ = f.WriteHeaders(http2.HeadersFrameParam{
		StreamID: stream, BlockFragment: []byte{status200}, EndHeaders: true, EndStream: true,
	})
}

// streamWindow is how many bytes of a request's body the server of serveFrames takes.
const streamWindow = 8

// serveFrames answers the first request on each connection, and gives the second to a script.
func serveFrames(t *testing.T, second func(f *http2.Framer, c net.Conn, stream uint32)) *server {
	s := serveProtocols(t, []string{"h2"}, hello)
	listener := must(tls.Listen("tcp", "127.0.0.1:0", s.TLS))
	t.Cleanup(func() { listener.Close() })
	s.URL = "https://" + listener.Addr().String()
	speak := func(c net.Conn) {
		defer c.Close()
		_, _ = io.CopyN(io.Discard, c, int64(len(http2.ClientPreface)))
		f := http2.NewFramer(c, c)
		_ = f.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: streamWindow})
		for frame, err := f.ReadFrame(); err == nil; frame, err = f.ReadFrame() {
			request, ok := frame.(*http2.HeadersFrame)
			if ok && s.requests.Add(1) == 2 {
				second(f, c, request.StreamID)
			} else if ok {
				acceptStream(f, request.StreamID)
			}
		}
	}
	go func() {
		for c, err := listener.Accept(); err == nil; c, err = listener.Accept() {
			s.conns.Add(1)
			go speak(c)
		}
	}()
	return s
}

func TestHTTP2SendsOnce(t *testing.T) {
	type script = func(f *http2.Framer, c net.Conn, stream uint32)
	reset := func(code http2.ErrCode) script {
		return func(f *http2.Framer, _ net.Conn, stream uint32) { _ = f.WriteRSTStream(stream, code) }
	}
	for name, c := range map[string]struct {
		script
		want errors.Reach
	}{
		"a reset":          {reset(http2.ErrCodeInternal), errors.Unclear},
		"a protocol error": {reset(http2.ErrCodeProtocol), errors.Unclear},
		"a refused stream": {reset(http2.ErrCodeRefusedStream), errors.Rejected},
		"a GOAWAY that leaves it out": {func(f *http2.Framer, _ net.Conn, stream uint32) {
			_ = f.WriteGoAway(stream-2, http2.ErrCodeNo, nil)
		}, errors.Rejected},
		"a GOAWAY that takes it in, whatever its words": {func(f *http2.Framer, c net.Conn, stream uint32) {
			_ = f.WriteGoAway(stream, http2.ErrCodeNo, []byte(leftUnread))
			c.Close()
		}, errors.Unclear},
		"a dropped connection": {func(_ *http2.Framer, c net.Conn, _ uint32) { c.Close() }, errors.Unclear},
	} {
		for _, method := range []string{"GET", "POST"} {
			t.Run(name+"/"+method, func(t *testing.T) {
				s := serveFrames(t, c.script)
				s.want(t, Options{}, "200 ")
				_, err := s.fetch(t.Context(), method, nil, repeatable)
				if failure := classify.Transport(err, true); err == nil || failure.Reach != c.want {
					t.Fatalf("got %v as %+v", err, failure)
				}
				s.want(t, Options{}, "200 ")
				if n := s.requests.Load(); n != 3 {
					t.Fatalf("three requests arrived as %d", n)
				}
			})
		}
	}
}

func TestHTTP2SuccessCountsOnlyIfASmallBodyWasSentWhole(t *testing.T) {
	for name, c := range map[string]struct {
		size    int
		options Options
		counts  bool
	}{
		"whole":           {streamWindow, Options{}, true},
		"a byte short":    {streamWindow + 1, Options{}, false},
		"a read, cut off": {streamWindow + 1, repeatable, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := serveFrames(t, func(f *http2.Framer, _ net.Conn, stream uint32) {
				for frame, err := f.ReadFrame(); err == nil && frame.Header().Type != http2.FrameData; {
					frame, err = f.ReadFrame()
				}
				acceptStream(f, stream)
				_ = f.WriteRSTStream(stream, http2.ErrCodeNo) // which asks for no more of the body
			})
			s.want(t, Options{}, "200 ")
			_, err := s.fetch(t.Context(), "POST", make([]byte, c.size), c.options)
			if (err == nil) != c.counts || err != nil && classify.Transport(err, true).Reach != errors.Unclear {
				t.Fatalf("got %v", err)
			}
		})
	}
}

func TestASilentConnectionGetsNoMoreRequests(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	reason := errors.New("too slow")
	s := serveFrames(t, func(*http2.Framer, net.Conn, uint32) {
		cancel(reason)
		<-t.Context().Done()
	})
	s.want(t, Options{}, "200 ")
	if _, err := s.fetch(ctx, "POST", nil, Options{}); !errors.Is(err, reason) {
		t.Fatal(err)
	}
	s.want(t, Options{}, "200 ")
	s.wantConns(t, 2)
}

func TestHTTP2SendingCanForbid(t *testing.T) {
	s, forbidden := serveProtocols(t, []string{"h2"}, hello), errors.New("too late")
	for range 300 { // more than a connection has streams
		if _, err := s.fetch(t.Context(), "POST", nil, Options{Sending: func() error { return forbidden }}); !errors.Is(err, forbidden) {
			t.Fatal(err)
		}
	}
	s.want(t, Options{}, "200 hello")
	if s.wantConns(t, 1); s.requests.Load() != 1 {
		t.Fatalf("%d requests arrived", s.requests.Load())
	}
}

func TestMoreRequestsThanStreams(t *testing.T) {
	const callers = 300
	var arrived, done sync.WaitGroup
	arrived.Add(callers)
	s := serveProtocols(t, []string{"h2"}, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut {
			arrived.Done()
			arrived.Wait()
		}
		_, _ = io.Copy(w, r.Body)
	})
	s.want(t, Options{}, "200 ")
	for i := range callers {
		done.Go(func() {
			body := strings.Repeat(fmt.Sprint(i, " "), i)
			if got, err := s.fetch(t.Context(), "PUT", []byte(body), Options{}); got != "200 "+body || err != nil {
				t.Errorf("caller %d got %.40q, %v", i, got, err)
			}
		})
	}
	done.Wait()
}

// delayed returns the address of a relay that holds what passes each way for half a round trip.
func delayed(b *testing.B, target string, roundTrip time.Duration) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	b.Cleanup(func() { listener.Close() })
	relay := func(to, from net.Conn) {
		type packet struct {
			data []byte
			due  time.Time
		}
		packets := make(chan packet, 64)
		defer close(packets)
		go func() {
			defer to.Close()
			for p := range packets {
				time.Sleep(time.Until(p.due))
				_, _ = to.Write(p.data)
			}
		}()
		buffer := make([]byte, 64<<10)
		for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
			packets <- packet{bytes.Clone(buffer[:n]), time.Now().Add(roundTrip / 2)}
		}
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			time.Sleep(roundTrip) // TCP's own handshake
			far := must(net.Dial("tcp", target))
			go relay(far, near)
			go relay(near, far)
		}
	}()
	return listener.Addr().String()
}

// BenchmarkSparseWrites times writes over TLS with a round trip of 20 ms and 3 s between them. Use -benchtime 5x.
func BenchmarkSparseWrites(b *testing.B) {
	s := serveProtocols(b, []string{"h2", "http/1.1"}, hello)
	address := "https://" + delayed(b, s.Listener.Addr().String(), 20*time.Millisecond)
	over := func(version Version) func(*http.Request) (*http.Response, error) {
		return func(req *http.Request) (*http.Response, error) {
			return s.Send(b.Context(), req, Options{Version: version})
		}
	}
	for name, roundTrip := range map[string]func(*http.Request) (*http.Response, error){
		"HTTP2": over(HTTP2), "HTTP1": over(HTTP1), "warm-net-http": s.Client().Transport.RoundTrip, //nolint:bodyclose // write closes it
	} {
		write := func() {
			resp := must(roundTrip(must(http.NewRequest(http.MethodPost, address, strings.NewReader(`{"amount":500}`))))) //nolint:bodyclose // it is, below
			defer resp.Body.Close()
			must(io.Copy(io.Discard, resp.Body))
		}
		b.Run(name, func(b *testing.B) {
			write()
			for b.Loop() {
				b.StopTimer()
				time.Sleep(3 * time.Second)
				b.StartTimer()
				write()
			}
		})
	}
}
