package gateway_test

import (
	"testing"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/admin"
	"github.com/toolgate/toolgate/gateway/auth"
)

func (r *rig) link(who *auth.Principal) string {
	code, _, err := r.Sessions.Link(r.t.Context(), who)
	r.fails(err, nil)
	return code
}

func (r *rig) signIn(who *auth.Principal) string {
	return must(r.Sessions.Redeem(r.t.Context(), r.link(who), "form key"))(r.t)
}

func (r *rig) signedIn(cookie string, want bool) {
	r.t.Helper()
	if got := r.Sessions.Find(r.t.Context(), cookie) != nil; got != want {
		r.t.Fatalf("signed in is %v, want %v", got, want)
	}
}

func TestLinksAndSessionsExpire(t *testing.T) {
	with(t, shop, func(r *rig) {
		ctx := r.t.Context()
		cookie, late := r.signIn(operator), r.link(operator)
		brief, _, err := r.CreateToken(ctx, operator, auth.Principal{Name: "guest", Role: auth.Auditor, Expires: time.Now().Add(time.Hour)}, "")
		r.fails(err, nil)
		guests := r.signIn(&brief.Principal)
		r.signedIn(late+".", false)
		r.signedIn(cookie+"A", false)

		time.Sleep(5 * time.Minute)
		r.fails(errorOf(r.Sessions.Redeem(ctx, late, "")), errors.ErrUnauthenticated)
		r.signedIn(guests, true)
		time.Sleep(time.Hour)
		r.signedIn(guests, false)
		r.restart()
		r.signedIn(cookie, true)
		time.Sleep(admin.SessionLife - time.Hour)
		r.signedIn(cookie, false)

		r.link(operator)
		stored, _, err := r.store.Settings(ctx, 0)
		r.fails(err, nil)
		r.hides(stored, "form key")
	})
}

func TestATokensOldestSessionMakesRoom(t *testing.T) {
	with(t, shop, func(r *rig) {
		auditor, _, err := r.CreateToken(r.t.Context(), operator, auth.Principal{Name: "audit", Role: auth.Auditor}, "")
		r.fails(err, nil)
		cookies := []string{r.signIn(&auditor.Principal)}
		for range 101 {
			time.Sleep(time.Second)
			cookies = append(cookies, r.signIn(operator))
		}
		for i, cookie := range cookies {
			r.signedIn(cookie, i != 1)
		}
	})
}
