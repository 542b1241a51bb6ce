// Package oidc asks an OpenID Connect provider who someone is. What they may do is for auth to say.
package oidc

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/time/rate"

	"github.com/toolgate/toolgate/errors"
)

const (
	// requestTimeout bounds each request to the provider.
	requestTimeout = 10 * time.Second
	// rediscoverAfter bounds how long a key that the provider has withdrawn is still trusted.
	rediscoverAfter = 10 * time.Minute
	// askEvery spaces the requests that a stranger can cause by sending bad tokens.
	askEvery = 2 * time.Second
)

// Provider is one issuer, and the gateway's client at it. It is not contacted until someone signs in or sends a token,
// so the gateway starts, and its own tokens work, while the provider is down.
type Provider struct {
	Issuer, ClientID, ClientSecret string
	// Scopes are asked for beside openid, profile and email.
	Scopes []string

	known atomic.Pointer[discovery]

	mu      sync.Mutex // held while discovering, and guards the rest
	lastTry time.Time
	lastErr error
}

// discovery is what the provider said of itself at one time.
type discovery struct {
	provider *oidc.Provider
	// verifier checks a token's signature, issuer and time, and leaves its audience to the caller.
	verifier *oidc.IDTokenVerifier
	at       time.Time
}

var client = &http.Client{Timeout: requestTimeout}

// discover waits for the provider only the first time. After that, the last answer serves until there is a newer one.
func (p *Provider) discover() (*discovery, error) {
	if known := p.known.Load(); known != nil {
		if time.Since(known.at) > rediscoverAfter && p.mu.TryLock() {
			go func() {
				defer p.mu.Unlock()
				p.ask()
			}()
		}
		return known, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.known.Load() == nil {
		p.ask()
	}
	return p.known.Load(), p.lastErr
}

// ask reads the provider's metadata, unless it has only just been tried. Its keys are read when they are first needed.
func (p *Provider) ask() {
	if time.Since(p.lastTry) < askEvery {
		return
	}
	ctx := context.Background()
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, client), p.Issuer)
	p.lastTry, p.lastErr = time.Now(), nil
	if err != nil {
		p.lastErr = fmt.Errorf("%w: the identity provider can't be used: %.300s", errors.ErrUnavailable, err.Error())
		return
	}
	// The library reads the keys again for every token that none of them fits.
	keys := &http.Client{Timeout: requestTimeout, Transport: spaced{rate.NewLimiter(rate.Every(askEvery), 3)}}
	verifier := provider.VerifierContext(oidc.ClientContext(ctx, keys), &oidc.Config{SkipClientIDCheck: true})
	p.known.Store(&discovery{provider, verifier, time.Now()})
}

// spaced is a transport that fails the requests which come too soon after others.
type spaced struct{ limiter *rate.Limiter }

func (s spaced) RoundTrip(r *http.Request) (*http.Response, error) {
	if !s.limiter.Allow() {
		return nil, errors.New("they were read a moment ago")
	}
	return http.DefaultTransport.RoundTrip(r)
}
