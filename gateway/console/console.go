// Package console is the operator's web interface. It calls the gateway as whoever signed in,
// so it can do nothing that their token can't.
package console

import (
	"embed"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/admin"
)

//go:embed templates static
var files embed.FS

// Prefix holds every path of the console but its first page, which is "/".
const Prefix = "/console/"

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Options are what a Console is made from.
type Options struct {
	Gateway  *gateway.Gateway
	Admin    *admin.Admin
	Activity *Activity
	// Explain turns a gateway's error into an HTTP status and words that may be shown.
	Explain func(error) (status int, text string)
}

// Console is an http.Handler.
type Console struct {
	Options
	routes http.Handler
	// searchTime is how long a search by text goes on before its page shows how far it has come.
	searchTime time.Duration
}

// New returns a console.
func New(options Options) *Console {
	c := &Console{Options: options, searchTime: 600 * time.Millisecond}
	mux := http.NewServeMux()
	for pattern, handler := range c.handlers() {
		mux.Handle(pattern, handler)
	}
	c.routes = http.MaxBytesHandler(http.NewCrossOriginProtection().Handler(mux), gateway.MaxRequest)
	return c
}

// Routes lists the patterns that a console serves.
func Routes() []string { return slices.Collect(maps.Keys(new(Console).handlers())) }

func (c *Console) handlers() map[string]http.Handler {
	page := func(build pageFunc) http.Handler { return c.signedIn(c.pageHandler(build)) }
	action := func(act actionFunc) http.Handler { return c.signedIn(c.actionHandler(act)) }
	return map[string]http.Handler{
		"GET /console/static/{file}": http.HandlerFunc(serveStatic),
		"GET " + signInPath:          http.HandlerFunc(c.offerSignIn),
		"POST " + signInPath:         http.HandlerFunc(c.signInByLink),
		"GET " + providerPath:        http.HandlerFunc(c.goToProvider),
		"GET " + callbackPath:        http.HandlerFunc(c.returnFromProvider),
		"POST /console/sign-out":     c.signedIn(c.signOut),

		"GET /{$}":                          page(c.inbox),
		"GET /console/tools":                page(c.tools),
		"GET /console/tool":                 page(c.tool),
		"GET /console/budgets":              page(c.budgets),
		"GET /console/pending":              page(c.pending),
		"GET /console/users":                page(c.users),
		"GET /console/history":              page(c.lostHistory),
		"GET /console/runs":                 page(c.runs),
		"GET /console/run":                  page(c.run),
		"GET /console/calls":                page(c.calls),
		"GET /console/calls/{id}":           page(c.call),
		"GET /console/calls/{id}/{payload}": c.signedIn(c.wholePayload),
		"GET /console/ledger":               page(c.ledger),
		"GET /console/ledger/download":      c.signedIn(c.downloadLedger),
		"GET " + Prefix:                     page(noPage),

		"POST /console/calls":      action(c.actOnCalls),
		"POST /console/calls/{id}": action(c.actOnCall),
		"POST /console/tool":       action(c.actOnTool),
		"POST /console/run":        action(c.actOnRun),
	}
}

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", contentPolicy)
	w.Header().Set("Referrer-Policy", "same-origin")
	w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
	w.Header().Set("Cache-Control", "no-store")
	c.routes.ServeHTTP(w, r)
}

func serveStatic(w http.ResponseWriter, r *http.Request) {
	http.ServeFileFS(w, r, files, "static/"+r.PathValue("file"))
}

func noPage(*visit) (page, error) {
	return page{}, fmt.Errorf("%w: the console has no such page", errors.ErrNotFound)
}
