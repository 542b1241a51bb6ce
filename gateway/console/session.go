package console

import (
	"crypto/subtle"
	"fmt"
	"net/http"
	"strings"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/admin"
	"github.com/toolgate/toolgate/gateway/auth"
)

// visit is a request by someone who is signed in.
type visit struct {
	*http.Request
	who     *auth.Principal
	session *admin.Session
}

// field returns what was typed in a form or a query, less the spaces that pasting brings.
func (v *visit) field(name string) string { return strings.TrimSpace(v.FormValue(name)) }

// signedIn serves a request that has a session and, if it is a form, that session's token. It shows any error as a page.
func (c *Console) signedIn(serve func(http.ResponseWriter, *visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		session := c.Admin.Sessions.Find(r.Context(), sessionCookie.get(r))
		if session == nil {
			c.turnAway(w, r)
			return
		}
		v := &visit{r, session.Who, session}
		err := v.checkForm()
		if err == nil {
			err = serve(w, v)
		}
		if err != nil {
			c.showError(w, v, err)
		}
	})
}

// turnAway asks the visitor to sign in, and remembers the page that they were after.
func (c *Console) turnAway(w http.ResponseWriter, r *http.Request) {
	why := ""
	switch {
	case r.Method == http.MethodPost:
		why = "Your session has ended, so nothing was changed."
	case sessionCookie.get(r) != "":
		why = "Your session has ended."
	}
	if r.Method == http.MethodGet && r.Header.Get(scriptHeader) == "" {
		c.setCookie(w, r, pageCookie, r.URL.RequestURI())
	}
	c.askToSignIn(w, http.StatusUnauthorized, why)
}

func (v *visit) checkForm() error {
	if err := v.ParseForm(); err != nil {
		return fmt.Errorf("%w: the form can't be read: %w", errors.ErrInvalid, err)
	}
	own := subtle.ConstantTimeCompare([]byte(v.PostFormValue("csrf")), []byte(v.session.FormKey)) == 1
	if v.Method == http.MethodPost && !own {
		return fmt.Errorf("%w: the form is not from this session; load its page again", errors.ErrForbidden)
	}
	return nil
}
