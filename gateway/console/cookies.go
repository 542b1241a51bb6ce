package console

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/toolgate/toolgate/gateway/admin"
	"github.com/toolgate/toolgate/internal/clip"
)

// cookie is one thing that the browser keeps for the console, so that no node has to.
type cookie struct {
	suffix string
	life   time.Duration
}

var (
	sessionCookie = cookie{"", admin.SessionLife}
	// formCookie outlasts a session, so that the forms of a tab that was left open work in the next one.
	formCookie = cookie{"-form", 30 * 24 * time.Hour}
	// pageCookie has the page that was asked for before signing in.
	pageCookie = cookie{"-page", 15 * time.Minute}
	// attemptCookie has the secret of a sign-in at the identity provider.
	attemptCookie = cookie{"-attempt", 15 * time.Minute}
	// noticeCookie says what the last form did.
	noticeCookie = cookie{"-notice", time.Minute}
)

// maxCookie is the most bytes of a value. Once it is encoded, it is within the 4 KB that browsers keep.
const maxCookie = 2800

// name tells apart the gateways of one host, since browsers share cookies between ports.
func (k cookie) name(r *http.Request) string {
	return "toolgate" + (&url.URL{Host: r.Host}).Port() + k.suffix
}

func (k cookie) get(r *http.Request) string {
	stored, err := r.Cookie(k.name(r))
	if err != nil {
		return ""
	}
	value, _ := base64.RawURLEncoding.DecodeString(stored.Value) // a broken one matches nothing
	return string(value)
}

// setCookie removes the cookie if the value is empty or too long.
func (c *Console) setCookie(w http.ResponseWriter, r *http.Request, k cookie, value string) {
	maxAge := int(k.life.Seconds())
	if value == "" || len(value) > maxCookie {
		value, maxAge = "", -1
	}
	http.SetCookie(w, &http.Cookie{
		Name: k.name(r), Value: base64.RawURLEncoding.EncodeToString([]byte(value)), Path: "/", MaxAge: maxAge,
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: strings.HasPrefix(c.originOf(r), "https://"),
	})
}

// takeCookie returns a cookie's value, and removes it.
func (c *Console) takeCookie(w http.ResponseWriter, r *http.Request, k cookie) string {
	value := k.get(r)
	if value != "" {
		c.setCookie(w, r, k, "")
	}
	return value
}

// originOf returns the scheme and host at which the browser sees the console. A proxy may have ended the TLS.
func (c *Console) originOf(r *http.Request) string {
	secure := "https://" + strings.ToLower(r.Host)
	if r.TLS != nil || c.Admin.Sessions.PublicURL() == secure || strings.HasPrefix(r.Header.Get("Origin"), "https://") {
		return secure
	}
	return "http://" + r.Host
}

// leaveNotice has the next page say what a form did. It is signed, since a neighbouring host can set cookies too.
func (c *Console) leaveNotice(w http.ResponseWriter, v *visit, n notice) {
	text := string(n.Tone) + " " + clip.Text(n.Text, maxCookie/2)
	c.setCookie(w, v.Request, noticeCookie, v.signature(text)+text)
}

// takeNotice returns nil if there is none.
func (c *Console) takeNotice(w http.ResponseWriter, v *visit) *notice {
	signed := c.takeCookie(w, v.Request, noticeCookie)
	if len(signed) < sha256.Size {
		return nil
	}
	signature, text := signed[:sha256.Size], signed[sha256.Size:]
	if !hmac.Equal([]byte(signature), []byte(v.signature(text))) {
		return nil
	}
	class, text, _ := strings.Cut(text, " ")
	return &notice{Tone: tone(class), Text: text}
}

func (v *visit) signature(text string) string {
	mac := hmac.New(sha256.New, []byte(sessionCookie.get(v.Request)))
	mac.Write([]byte(text))
	return string(mac.Sum(nil))
}
