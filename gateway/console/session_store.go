package console

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
)

const (
	linkLife    = 5 * time.Minute
	sessionLife = 12 * time.Hour
	// maxSessions is the most links, and the most sessions, of one token. Past it, the oldest is dropped.
	maxSessions = 100
)

// session stands for a token in a browser, which never sees the token itself. A sign-in link is a short one, used once.
type session struct {
	token   string
	expires time.Time
	// csrf must come with each form, and notice says what the last one did.
	csrf   string
	notice atomic.Pointer[string]
}

// sessionStore keeps sessions by the digest of their code, so that a lookup's timing reveals no code.
type sessionStore struct {
	life   time.Duration
	mu     sync.Mutex
	byCode map[[sha256.Size]byte]*session
}

func newSessionStore(life time.Duration) *sessionStore {
	return &sessionStore{life: life, byCode: map[[sha256.Size]byte]*session{}}
}

func (store *sessionStore) issue(token string) (code string, expires time.Time) {
	store.mu.Lock()
	defer store.mu.Unlock()
	store.makeRoom(token)
	code, expires = rand.Text(), time.Now().Add(store.life)
	store.byCode[sha256.Sum256([]byte(code))] = &session{token: token, expires: expires, csrf: rand.Text()}
	return code, expires
}

func (store *sessionStore) makeRoom(token string) {
	var oldest *session
	held := 0
	for _, p := range store.byCode {
		if p.token != token {
			continue
		}
		held++
		if oldest == nil || p.expires.Before(oldest.expires) {
			oldest = p
		}
	}
	maps.DeleteFunc(store.byCode, func(_ [sha256.Size]byte, p *session) bool {
		return p.expired() || p == oldest && held >= maxSessions
	})
}

// expired reads the wall clock, which runs on while a laptop sleeps.
func (p *session) expired() bool { return !time.Now().Round(0).Before(p.expires) }

// find returns the session with a code, or nil. With spend, it also removes the session.
func (store *sessionStore) find(code string, spend bool) *session {
	store.mu.Lock()
	defer store.mu.Unlock()
	digest := sha256.Sum256([]byte(code))
	p := store.byCode[digest]
	if spend {
		delete(store.byCode, digest)
	}
	if p == nil || p.expired() {
		return nil
	}
	return p
}

// principalOf checks a session's token again, so that revoking the token ends the session. The session may be nil.
func (c *Console) principalOf(p *session) (*auth.Principal, error) {
	if p == nil {
		return nil, errors.ErrUnauthenticated
	}
	who, err := c.Gateway.Authenticate(p.token)
	if err == nil && who.MayAudit() != nil {
		return nil, fmt.Errorf("%w: the console is for approvers, operators and auditors", errors.ErrForbidden)
	}
	return who, err
}
