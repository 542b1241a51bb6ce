package pgtest

import (
	"bytes"
	"net"
	"sync"
	"testing"
)

// Link is a network between a test and its database, which the test can break.
type Link struct {
	URL string // of the database, through the link

	mu     sync.Mutex
	conns  []net.Conn
	filter Filter
}

// Filter is shown each piece of traffic, and returns how much of it gets through. Once a piece is cut
// short, that direction of its connection carries nothing more, and neither end is told.
type Filter func(toDatabase bool, data []byte) int

// BlackHole loses everything.
func BlackHole(bool, []byte) int { return 0 }

// NewLink starts a link to the database at url.
func NewLink(t testing.TB, url string) *Link {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	through := parse(t, url)
	target := through.Host
	through.Host = listener.Addr().String()
	l := &Link{URL: through.String()}
	go l.accept(listener, target)
	t.Cleanup(func() {
		must(t, listener.Close())
		l.Cut()
	})
	return l
}

// Filter sets what gets through from now on. With nil, everything does.
func (l *Link) Filter(filter Filter) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.filter = filter
}

// LoseReply lets the next commit that carries text reach the database, and cuts the link in place of its reply.
func (l *Link) LoseReply(text string) {
	sent := false
	l.Filter(func(toDatabase bool, data []byte) int {
		sent = sent || toDatabase && bytes.Contains(data, []byte(text))
		if !sent || toDatabase || !bytes.Contains(data, []byte("COMMIT\x00")) {
			return len(data)
		}
		l.filter = nil // A filter runs under the lock.
		go l.Cut()
		return 0
	})
}

// Cut closes every connection. New ones can be made.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.conns {
		_ = conn.Close()
	}
	l.conns = nil
}

func (l *Link) accept(listener net.Listener, target string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		database, err := net.Dial("tcp", target)
		if err != nil {
			_ = client.Close()
			continue
		}
		l.mu.Lock()
		l.conns = append(l.conns, client, database)
		l.mu.Unlock()
		go l.carry(database, client, true)
		go l.carry(client, database, false)
	}
}

func (l *Link) carry(to, from net.Conn, toDatabase bool) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		passed := l.passes(toDatabase, buffer[:n])
		_, _ = to.Write(buffer[:passed]) // The other direction notices a closed end.
		if passed < n {
			return
		}
		if err != nil {
			_ = to.Close()
			return
		}
	}
}

func (l *Link) passes(toDatabase bool, data []byte) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.filter == nil {
		return len(data)
	}
	return l.filter(toDatabase, data)
}
