package console

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/auth/oidc"
	"github.com/toolgate/toolgate/internal/clip"
)

const (
	signInPath   = Prefix + "sign-in"
	providerPath = Prefix + "oidc"
	callbackPath = Prefix + "oidc/callback"
)

// Link returns a path that signs one browser in as a principal. Its code is in the
// fragment, which no proxy logs and which a chat's link preview does not spend.
func (c *Console) Link(ctx context.Context, who *auth.Principal) (path string, expires time.Time, err error) {
	code, expires, err := c.Admin.Sessions.Link(ctx, who)
	return signInPath + "#" + code, expires, err
}

// maxWhy is the most bytes shown of why a sign-in failed. The text is cut only once its secrets are gone.
const maxWhy = 500

type signInPage struct {
	Why string
	// Provider is the identity provider's host, if there is one.
	Provider string
}

func (c *Console) offerSignIn(w http.ResponseWriter, _ *http.Request) {
	c.askToSignIn(w, http.StatusOK, "")
}

func (c *Console) askToSignIn(w http.ResponseWriter, status int, why string) {
	shown := signInPage{Why: why}
	if people := c.Admin.Sessions.People(); people != nil {
		issuer, _ := url.Parse(people.Provider.Issuer) // the configuration has checked it
		shown.Provider = issuer.Host
	}
	c.render(w, status, "sign-in", &frame{Title: "Sign in", Data: shown})
}

func (c *Console) failSignIn(w http.ResponseWriter, err error) {
	status, text := c.Explain(err)
	c.askToSignIn(w, status, "You are not signed in. "+clip.Text(text, maxWhy))
}

func (c *Console) signInByLink(w http.ResponseWriter, r *http.Request) {
	pasted, formKey := strings.TrimSpace(r.PostFormValue("link")), formKeyFor(r)
	session, err := c.Admin.Sessions.Redeem(r.Context(), pasted[strings.LastIndexByte(pasted, '#')+1:], formKey)
	switch {
	case errors.Is(err, errors.ErrUnauthenticated):
		c.askToSignIn(w, http.StatusUnauthorized, "That link has been used, or has expired.")
	case err != nil:
		c.failSignIn(w, err)
	default:
		c.welcome(w, r, session, formKey)
	}
}

func (c *Console) goToProvider(w http.ResponseWriter, r *http.Request) {
	people := c.Admin.Sessions.People()
	if people == nil {
		c.failSignIn(w, fmt.Errorf("%w: the configuration has no oidc section", errors.ErrNotFound))
		return
	}
	attempt := oidc.Attempt{Secret: rand.Text(), Callback: c.originOf(r) + callbackPath}
	address, err := people.Provider.Begin(attempt)
	if err != nil {
		c.failSignIn(w, err)
		return
	}
	c.setCookie(w, r, attemptCookie, attempt.Secret)
	http.Redirect(w, r, address, http.StatusSeeOther)
}

func (c *Console) returnFromProvider(w http.ResponseWriter, r *http.Request) {
	attempt := oidc.Attempt{Secret: attemptCookie.get(r), Callback: c.originOf(r) + callbackPath}
	query := r.URL.Query()
	if attempt.Secret == "" || query.Get("state") != attempt.State() {
		c.askToSignIn(w, http.StatusUnauthorized, "That sign-in was not begun in this browser, or it took too long.")
		return
	}
	c.setCookie(w, r, attemptCookie, "")
	if refusal := query.Get("error"); refusal != "" {
		c.askToSignIn(w, http.StatusUnauthorized,
			fmt.Sprintf("The identity provider answered %.50s. %.300s", refusal, query.Get("error_description")))
		return
	}
	formKey := formKeyFor(r)
	session, err := c.Admin.Sessions.SignIn(r.Context(), attempt, query.Get("code"), formKey)
	if err != nil {
		c.failSignIn(w, err)
		return
	}
	c.welcome(w, r, session, formKey)
}

var formKeyForm = regexp.MustCompile(`^[A-Z2-7]{26,64}$`)

// formKeyFor returns the key that the browser's forms already have, or else a new one.
func formKeyFor(r *http.Request) string {
	if key := formCookie.get(r); formKeyForm.MatchString(key) {
		return key
	}
	return rand.Text()
}

// welcome gives the browser its session, and sends it to the page that it first asked for.
func (c *Console) welcome(w http.ResponseWriter, r *http.Request, session, formKey string) {
	c.setCookie(w, r, sessionCookie, session)
	c.setCookie(w, r, formCookie, formKey)
	http.Redirect(w, r, ownPage(c.takeCookie(w, r, pageCookie)), http.StatusSeeOther)
}

func (c *Console) signOut(w http.ResponseWriter, v *visit) error {
	c.setCookie(w, v.Request, sessionCookie, "") // the browser forgets it even if the store can't
	if err := c.Admin.Sessions.End(v.Context(), v.session); err != nil {
		return err
	}
	http.Redirect(w, v.Request, signInPath, http.StatusSeeOther)
	return nil
}
