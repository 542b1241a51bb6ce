package admin

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/auth/oidc"
	"github.com/toolgate/toolgate/gateway/internal/txn"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

const (
	linkLife = 5 * time.Minute
	// SessionLife is the longest that a browser stays signed in.
	SessionLife = 12 * time.Hour

	// maxOwnSessions is the most links, and the most sessions, of one token or person. Past it, the oldest ends.
	maxOwnSessions = 100
	// maxSessions is the most of both in all, since every node holds them in memory.
	maxSessions = 10_000
	// refreshWait is how long a page waits to hear of other nodes' sign-outs from a store that is failing.
	refreshWait = 2 * time.Second

	// sessionSetting is the kind of setting that holds a storedSession.
	sessionSetting = "session"
)

// Sessions are the browsers that are signed in to the console. They are in the store, so they work on any node.
// The store has only digests of their codes, so a backup signs nobody in.
type Sessions struct {
	records *txn.Runner
	mu      sync.Mutex // held from reading the sessions until a change to them is in force
}

// Session is one browser's.
type Session struct {
	Who *auth.Principal
	// FormKey must come with each of its forms.
	FormKey string

	id string
}

// storedSession begins as a link, whose code's digest is its id. Since a session takes its link's place,
// two nodes that are given the same link at once leave one session between them.
type storedSession struct {
	// Name and TokenID say which token, or which rule for people, it stands for.
	Name    string       `json:"name"`
	TokenID string       `json:"token_id"`
	Person  *auth.Person `json:"person,omitzero"`
	Policy  string       `json:"policy,omitzero"` // see auth.People
	Expires time.Time    `json:"expires"`
	// NotAfter is when the token that made the link expires, if it does.
	NotAfter time.Time `json:"not_after,omitzero"`
	// Secret is the digest of what the browser holds. It is empty for a link.
	Secret  string `json:"secret,omitzero"`
	FormKey string `json:"form_key,omitzero"`

	id string
}

func digestOf(code string) string {
	digest := sha256.Sum256([]byte(code))
	return hex.EncodeToString(digest[:])
}

// People returns the identity provider with its rules, or nil if there is none.
func (s *Sessions) People() *auth.People { return s.records.Settings.Current().People }

// PublicURL is the address at which people reach the gateway.
func (s *Sessions) PublicURL() string { return s.records.Settings.Current().PublicURL }

// Link returns a code that signs one browser in as a principal.
func (s *Sessions) Link(ctx context.Context, who *auth.Principal) (code string, expires time.Time, err error) {
	if who.MayAudit() != nil {
		return "", expires, fmt.Errorf("%w: the console is for approvers, operators and auditors", errors.ErrForbidden)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.records.Settings.Refresh(ctx); err != nil {
		return "", expires, err
	}
	code = rand.Text()
	link := newSession(digestOf(code), who, s.People())
	link.lastFor(linkLife)
	return code, link.Expires, s.save(ctx, link)
}

// Redeem spends a link's code, and returns what the browser must keep.
func (s *Sessions) Redeem(ctx context.Context, code, formKey string) (cookie string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.records.Settings.Refresh(ctx); err != nil {
		return "", err
	}
	link, who := findSession(s.records.Settings.Current(), digestOf(code))
	if who == nil || link.Secret != "" {
		return "", errors.ErrUnauthenticated
	}
	return s.start(ctx, link, formKey)
}

// SignIn is Redeem for the code that a browser brings back from the identity provider.
func (s *Sessions) SignIn(ctx context.Context, attempt oidc.Attempt, code, formKey string) (cookie string, err error) {
	people := s.People()
	if people == nil {
		return "", errors.ErrUnauthenticated
	}
	who, err := people.SignIn(ctx, attempt, code)
	if err != nil {
		return "", err
	}
	aliases, err := who.Person.Remember()
	if err != nil {
		return "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.records.Set(ctx, []idempotency.Setting{aliases}); err != nil {
		return "", err
	}
	entry := configured(who, "console.sign_in", "as "+string(who.Role))
	return s.start(ctx, newSession(rand.Text(), who, people), formKey, entry)
}

func (s *Sessions) start(
	ctx context.Context, session *storedSession, formKey string, entries ...ledger.Entry,
) (cookie string, err error) {
	secret := rand.Text()
	session.Secret, session.FormKey = digestOf(secret), formKey
	session.lastFor(SessionLife)
	return session.id + "." + secret, s.save(ctx, session, entries...)
}

// Find returns the session that a browser's cookie stands for, or nil. It works on what the node knows if the store is away.
func (s *Sessions) Find(ctx context.Context, cookie string) *Session {
	id, secret, ok := strings.Cut(cookie, ".")
	if !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, refreshWait)
	defer cancel()
	_ = s.records.Settings.Refresh(ctx) // the page says that the store is failing
	stored, who := findSession(s.records.Settings.Current(), id)
	if who == nil || stored.Secret != digestOf(secret) {
		return nil
	}
	return &Session{Who: who, FormKey: stored.FormKey, id: id}
}

// End signs a browser out, on every node.
func (s *Sessions) End(ctx context.Context, session *Session) error {
	return s.records.Set(ctx, []idempotency.Setting{{Kind: sessionSetting, Name: session.id}})
}

// EndOutdated removes the sessions that people began under other roles, which would otherwise come back with those roles.
// It must follow each new configuration, and only logs a failure, since they don't work under this one anyway.
func (s *Sessions) EndOutdated(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	current := s.records.Settings.Current()
	var changes []idempotency.Setting
	for _, setting := range current.Stored {
		if setting.Kind == sessionSetting && readSession(setting).outdated(current.People) {
			changes = append(changes, idempotency.Setting{Kind: sessionSetting, Name: setting.Name})
		}
	}
	if len(changes) > 0 {
		s.records.LogError("ending the sessions that began under other roles", s.records.Set(ctx, changes))
	}
}

// save stores a session, and removes those that have expired or must make room.
func (s *Sessions) save(ctx context.Context, session *storedSession, entries ...ledger.Entry) error {
	var changes []idempotency.Setting
	remove := func(old *storedSession) {
		changes = append(changes, idempotency.Setting{Kind: sessionSetting, Name: old.id})
	}
	var own []*storedSession
	others := 0
	for _, setting := range s.records.Settings.Current().Stored {
		if setting.Kind != sessionSetting || setting.Name == session.id {
			continue
		}
		switch old := readSession(setting); {
		case old.expired():
			remove(old)
		case old.sameKind(session):
			own = append(own, old)
		default:
			others++
		}
	}
	if others >= maxSessions {
		return fmt.Errorf("%w: the console has %d sessions already", errors.ErrUnavailable, maxSessions)
	}
	if len(own) >= maxOwnSessions {
		remove(slices.MinFunc(own, func(a, b *storedSession) int { return a.Expires.Compare(b.Expires) }))
	}
	value, err := json.Marshal(session)
	if err != nil {
		return err
	}
	changes = append(changes, idempotency.Setting{Kind: sessionSetting, Name: session.id, Value: string(value)})
	return s.records.Set(ctx, changes, entries...)
}

func newSession(id string, who *auth.Principal, people *auth.People) *storedSession {
	session := &storedSession{id: id, Name: who.Name, TokenID: who.TokenID, Person: who.Person, NotAfter: who.Expires}
	if who.Person != nil && people != nil {
		session.Policy = people.Policy
	}
	return session
}

// readSession takes one that can't be read for expired.
func readSession(setting idempotency.Setting) *storedSession {
	session := new(storedSession)
	if json.Unmarshal([]byte(setting.Value), session) != nil {
		session = new(storedSession)
	}
	session.id = setting.Name
	return session
}

// findSession returns a session and whose it is. The principal is nil unless both are still in force.
func findSession(current *settings.Snapshot, id string) (*storedSession, *auth.Principal) {
	i := slices.IndexFunc(current.Stored, func(s idempotency.Setting) bool { return s.Kind == sessionSetting && s.Name == id })
	if i < 0 {
		return nil, nil
	}
	session := readSession(current.Stored[i])
	who := current.Access.Find(session.Name, session.TokenID)
	switch {
	case session.expired() || session.outdated(current.People) || who.MayAudit() != nil:
		return nil, nil
	case session.Person == nil:
		return session, who
	}
	return session, who.As(current.Access.Recall(session.Person))
}

func (s *storedSession) lastFor(life time.Duration) {
	s.Expires = time.Now().Add(life)
	if !s.NotAfter.IsZero() && s.NotAfter.Before(s.Expires) {
		s.Expires = s.NotAfter
	}
}

func (s *storedSession) expired() bool { return !time.Now().Before(s.Expires) }

// outdated reports whether it is a person's, and began under another provider or other roles. The people may be nil.
func (s *storedSession) outdated(people *auth.People) bool {
	return s.Person != nil && (people == nil || people.Policy != s.Policy)
}

// sameKind reports whether both are links, or both sessions, of one token or one person.
func (s *storedSession) sameKind(other *storedSession) bool {
	return s.holder() == other.holder() && (s.Secret == "") == (other.Secret == "")
}

func (s *storedSession) holder() string {
	if s.Person != nil {
		return "person " + s.Person.Subject
	}
	return s.TokenID
}
