// Package login signs a person in to a remote MCP server with OAuth, and keeps the tokens fresh.
//
// The command that signs in and the gateway are separate processes, and share one file for each server.
package login

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/internal/files"
	"github.com/toolgate/toolgate/tools"
	"github.com/toolgate/toolgate/tools/credentials"
)

const (
	fileVersion = 1
	// renewEarly is how long before its end a token is replaced, unless that is most of its life.
	renewEarly     = time.Minute
	requestTimeout = 30 * time.Second
	// newFor is how long a token that replaced a refused one counts as new. If it is refused too, refreshing won't help.
	newFor = 10 * time.Second
)

// saved is the file of one login.
type saved struct {
	Version int `json:"version"`
	// Server is a digest of the address that the tokens are for. They are sent to no other.
	Server       string           `json:"server"`
	Resource     string           `json:"resource"`
	TokenURL     string           `json:"token_url"`
	AuthStyle    oauth2.AuthStyle `json:"auth_style"`
	ClientID     string           `json:"client_id"`
	ClientSecret string           `json:"client_secret,omitzero"`
	AccessToken  string           `json:"access_token,omitzero"`
	RefreshToken string           `json:"refresh_token,omitzero"`
	RenewAt      time.Time        `json:"renew_at,omitzero"`
	Expires      time.Time        `json:"expires,omitzero"`
	// Scopes are what the next login asks for: those of this one, and any that the server has since demanded.
	Scopes []string `json:"scopes,omitempty"`
}

func (s *saved) setTokens(token *oauth2.Token) {
	s.AccessToken, s.Expires, s.RenewAt = token.AccessToken, token.Expiry, time.Time{}
	s.RefreshToken = cmp.Or(token.RefreshToken, s.RefreshToken)
	if !token.Expiry.IsZero() {
		s.RenewAt = token.Expiry.Add(-min(renewEarly, time.Until(token.Expiry)/2))
	}
}

func passed(t time.Time) bool { return !t.IsZero() && time.Now().After(t) }

// Account is the login to one server, which may not have been made yet. It is safe for concurrent use.
type Account struct {
	name    string
	server  tools.MCPServer
	path    string
	secrets *redact.Secrets
	client  *http.Client

	mu sync.Mutex
	// last is the file as it was when it had this state.
	last  saved
	state os.FileInfo
	// refused is the last token that was replaced for being refused, and replaced is when.
	refused  string
	replaced time.Time
}

// Open returns the account of a server, whose file is in folder. It returns nil if the server has no URL, or has
// credentials of its own.
func Open(folder, name string, server tools.MCPServer, secrets *redact.Secrets) (*Account, error) {
	hasOwn := server.Auth != nil
	// The login is the gateway's own, so it goes without the headers that a caller fills.
	server.Headers = maps.Clone(server.Headers)
	maps.DeleteFunc(server.Headers, func(_, value string) bool { return len(tools.NeedsOf(value)) > 0 })
	for header := range server.Headers {
		hasOwn = hasOwn || strings.EqualFold(header, "Authorization")
	}
	if server.URL == "" || hasOwn {
		if server.Login != nil {
			return nil, errors.New("login needs a url, and can't go with auth or an Authorization header")
		}
		return nil, nil
	}
	a := &Account{name: name, server: server, secrets: secrets}
	if server.Login != nil {
		secrets.Add(server.Login.ClientSecret)
	}
	if folder != "" {
		a.path = filepath.Join(folder, url.PathEscape(name)+".json")
	}
	var err error
	a.client, err = credentials.TokenClient(*cmp.Or(server.TLS, new(tools.TLS)))
	return a, err
}

func (a *Account) serverDigest() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(a.server.URL)))
}

// read returns the saved login, or the zero value.
func (a *Account) read() (saved, error) {
	state, err := os.Stat(a.path)
	if errors.Is(err, fs.ErrNotExist) {
		return saved{}, nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.state != nil && err == nil && os.SameFile(state, a.state) && state.ModTime().Equal(a.state.ModTime()) {
		return a.last, nil
	}
	s, err := files.ReadState[saved](a.path, fileVersion, fmt.Sprintf(`run "toolgate logout %s"`, a.name))
	if err != nil || s.Server != a.serverDigest() {
		return saved{}, err
	}
	a.secrets.AddTemporary(s.AccessToken, s.RefreshToken, s.ClientSecret)
	a.last, a.state = s, state
	return s, nil
}

// update changes the file under a lock. A refresh token may be good for one use, so two processes must not both use it.
func (a *Account) update(change func(*saved) error) (saved, error) {
	if err := os.MkdirAll(filepath.Dir(a.path), 0o700); err != nil {
		return saved{}, err
	}
	lock, err := os.OpenFile(a.path+".lock", os.O_CREATE|os.O_RDWR, files.Private)
	if err != nil {
		return saved{}, err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return saved{}, err
	}
	a.mu.Lock()
	a.state = nil
	a.mu.Unlock()
	s, err := a.read()
	if err != nil {
		return s, err
	}
	before := s
	if err := change(&s); err != nil || reflect.DeepEqual(s, before) {
		return s, err
	}
	a.secrets.AddTemporary(s.AccessToken, s.RefreshToken, s.ClientSecret)
	s.Version, s.Server = fileVersion, a.serverDigest()
	data, err := json.Marshal(s)
	return s, cmp.Or(err, files.Write(a.path, files.Private, data))
}

// Exists reports whether someone has logged in, and the login is not known to have ended.
func (a *Account) Exists() bool {
	s, _ := a.read()
	return s.AccessToken != ""
}

// Logout forgets a server's login, and reports whether there was one.
func Logout(folder, name string) (bool, error) {
	err := os.Remove(filepath.Join(folder, url.PathEscape(name)+".json"))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
