package mcpapi

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/grpcapi"
	"github.com/toolgate/toolgate/internal/mcpwire"
	"github.com/toolgate/toolgate/tools"
)

// client is who sent one HTTP request.
type client struct {
	who    *auth.Principal
	secret string
	caller tools.Caller
	// run is the one that its headers or its address name.
	run string
	// server names the one upstream that it sees, or is empty.
	server   string
	upstream Upstream
	session  string
	// subscription tells apart a modern client's streams, each of which has its own resources.
	subscription string
	modern       bool
	clientFeatures
	// passedMeta and logLevel are set for a request that may go to an upstream.
	passedMeta mcpwire.Object
	logLevel   string
}

// clientFeatures are what a client declares. A legacy client does so only once, so its session id carries them.
type clientFeatures struct {
	Capabilities mcpwire.Capabilities `json:"c,omitzero"`
	// HidesText means that its model sees no text of a success that has structured content.
	HidesText bool `json:"h,omitzero"`
}

type clientInfo struct {
	Name string `json:"name"`
}

func featuresOf(info clientInfo, capabilities mcpwire.Capabilities) clientFeatures {
	return clientFeatures{capabilities, slices.Contains([]string{"claude-code", "codex-mcp-client"}, info.Name)}
}

const (
	maxFeatureBytes = 1024
	maxClientID     = 64
)

// newSession returns a session id. It grants nothing, so it needs no signature.
func (t clientFeatures) newSession() string {
	encoded := mcpwire.Encode(t)
	if len(encoded) > maxFeatureBytes {
		encoded = mcpwire.Encode(clientFeatures{HidesText: t.HidesText})
	}
	return rand.Text() + "." + base64.RawURLEncoding.EncodeToString(encoded)
}

func (h *Handler) identify(r *http.Request) (c *client, err error) {
	c = &client{session: r.Header.Get(mcpwire.SessionHeader)}
	c.modern = r.Header.Get(mcpwire.VersionHeader) == mcpwire.Modern
	c.secret = grpcapi.Bearer(r.Header["Authorization"])
	if c.who, err = h.gateway.Authenticate(c.secret); err != nil {
		return nil, err
	}
	if c.who, err = grpcapi.WithCredentials(c.who, r.Header); err != nil {
		return nil, err
	}
	if _, encoded, ok := strings.Cut(c.session, "."); ok {
		decoded, _ := base64.RawURLEncoding.DecodeString(encoded)
		c.clientFeatures = mcpwire.Decode[clientFeatures](decoded)
	}
	c.caller = tools.Caller{Agent: c.who.Name, Client: r.Header.Get(mcpwire.ClientHeader)}
	if len(c.caller.Client) > maxClientID {
		return nil, status.Error(codes.InvalidArgument, mcpwire.ClientHeader+" is too long")
	}
	folder := mcpwire.HeaderText(r.Header.Get(mcpwire.FolderHeader))
	if c.caller.Client != "" && filepath.IsAbs(folder) && isLocal(r) {
		c.caller.Folder = folder
	}
	var query url.Values
	if r.URL.RawQuery != "" {
		if query, err = url.ParseQuery(r.URL.RawQuery); err != nil { // A user that is dropped would pass for none.
			return nil, status.Error(codes.InvalidArgument, "the query can't be read: "+err.Error())
		}
	}
	users, runs := append(query["user"], r.Header[grpcapi.UserHeader]...), append(query["run"], r.Header[grpcapi.RunHeader]...)
	if err := c.nameUserAndRun(users, runs); err != nil {
		return nil, err
	}
	c.server = query.Get("server")
	if c.server != "" {
		c.upstream = h.upstreams.Server(c.server)
		if c.upstream == nil {
			return nil, status.Errorf(codes.NotFound, `the running configuration has no %.80q under mcp_servers; `+
				`"toolgate doctor" says if a variable of its is not set, `+
				`and "toolgate stop" has the file read again`, c.server)
		}
	}
	if variables := r.Header.Get(mcpwire.VariablesHeader); variables != "" && c.caller.Folder != "" {
		decoded := mcpwire.Decode[map[string]string]([]byte(mcpwire.HeaderText(variables)))
		h.clients.Update(c.id(), func(state *mcpwire.Client) { state.Variables = decoded })
	}
	return c, nil
}

// nameUserAndRun takes the user and the run from more places, all of which must agree.
func (c *client) nameUserAndRun(users, runs []string) error {
	user, userErr := gateway.Agree("user", c.who.User, users...)
	run, runErr := gateway.Agree("run", c.run, runs...)
	c.who, c.caller.User, c.run = c.who.For(user), user, run
	return cmp.Or(userErr, runErr)
}

// isLocal reports whether the request comes straight from this machine. Only then does its folder exist here.
func isLocal(r *http.Request) bool {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	has := func(name string) bool { return r.Header[name] != nil }
	proxied := has("Forwarded") || has("X-Forwarded-For") || has("X-Real-Ip") || has("Via")
	return err == nil && peer.Addr().IsLoopback() && !proxied
}

// key scopes an id to this token or person, and to the session, so that no other client can cancel or answer the request.
// A bridge's stream has no session, so its process stands in for one.
func (c *client) key(id string) tableKey {
	return tableKey{c.who.Actor(), cmp.Or(c.caller.Client, c.session), id}
}

func (c *client) id() mcpwire.ClientID {
	id := mcpwire.ClientID{Agent: c.caller.Agent, Process: c.caller.Client, Session: c.subscription, Server: c.server}
	if id.Process == "" {
		digest := sha256.Sum256([]byte(c.session)) // The client chooses its length.
		id.User, id.Session = c.caller.User, id.Session+string(digest[:])
	}
	return id
}

// attempt is what an upstream is told of the client.
func (c *client) attempt(input mcpwire.Input) tools.Attempt {
	continuation := mcpwire.Continuation{
		Input: input, Capabilities: c.Capabilities, Legacy: !c.modern, Meta: c.passedMeta, LogLevel: c.logLevel,
	}
	behalf := tools.Behalf{Agent: c.who.Name, User: c.who.User}
	if behalf.User != "" { // a session with no user may be anybody's
		behalf.Credentials = c.who.Credentials
	}
	return tools.Attempt{Caller: c.caller, Behalf: behalf, Continuation: mcpwire.Encode(continuation)}
}
