package console

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolgate/toolgate/gateway"
)

const (
	linkLife    = 5 * time.Minute
	sessionLife = 12 * time.Hour
	// maxPasses is the most links, and the most sessions, of one token. Its oldest makes room.
	maxPasses = 100
)

// pass stands for a token in a browser, which never sees the token itself.
type pass struct {
	token   string
	expires time.Time
	// csrf must come with each form, and notice says what the last one did.
	csrf   string
	notice atomic.Pointer[string]
}

// passes are kept by the digest of their code, so that looking one up tells nothing of the others.
type passes struct {
	life   time.Duration
	mu     sync.Mutex
	byCode map[[sha256.Size]byte]*pass
}

func newPasses(life time.Duration) *passes {
	return &passes{life: life, byCode: map[[sha256.Size]byte]*pass{}}
}

func (ps *passes) issue(token string) (code string, expires time.Time) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.makeRoom(token)
	code, expires = rand.Text(), time.Now().Add(ps.life)
	ps.byCode[sha256.Sum256([]byte(code))] = &pass{token: token, expires: expires, csrf: rand.Text()}
	return code, expires
}

func (ps *passes) makeRoom(token string) {
	var oldest *pass
	held := 0
	for _, p := range ps.byCode {
		if p.token != token {
			continue
		}
		if held++; oldest == nil || p.expires.Before(oldest.expires) {
			oldest = p
		}
	}
	maps.DeleteFunc(ps.byCode, func(_ [sha256.Size]byte, p *pass) bool { return p.expired() || p == oldest && held >= maxPasses })
}

// expired reads the wall clock, which runs on while a laptop sleeps.
func (p *pass) expired() bool { return !time.Now().Round(0).Before(p.expires) }

// find returns the pass with a code, or nil. With spend, nobody finds it again.
func (ps *passes) find(code string, spend bool) *pass {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	digest := sha256.Sum256([]byte(code))
	p := ps.byCode[digest]
	if spend {
		delete(ps.byCode, digest)
	}
	if p == nil || p.expired() {
		return nil
	}
	return p
}

// holder returns whose a pass is now, so that it ends with its token. The pass may be nil.
func (c *Console) holder(p *pass) (*gateway.Principal, error) {
	if p == nil {
		return nil, gateway.ErrUnauthenticated
	}
	who, err := c.Gateway.Authenticate(p.token)
	if err == nil && who.MayAudit() != nil {
		return nil, fmt.Errorf("%w: the console is for operators and auditors", gateway.ErrForbidden)
	}
	return who, err
}
