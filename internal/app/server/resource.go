package server

import (
	"net/http"
	"strings"

	mcpauth "github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// resourcePath is where RFC 9728 has a client look for who issues a server's tokens. The resource's own path follows it.
const resourcePath = "/.well-known/oauth-protected-resource"

func (s *server) serveResource(w http.ResponseWriter, r *http.Request) {
	people := s.admin.Sessions.People()
	if people == nil {
		http.NotFound(w, r)
		return
	}
	mcpauth.ProtectedResourceMetadataHandler(&oauthex.ProtectedResourceMetadata{
		Resource:     s.admin.Sessions.PublicURL() + strings.TrimPrefix(r.URL.Path, resourcePath),
		ResourceName: "toolgate", AuthorizationServers: []string{people.Provider.Issuer},
		ScopesSupported: people.Provider.Scopes, BearerMethodsSupported: []string{"header"},
	}).ServeHTTP(w, r)
}

// mcpChallenge tells a client with no valid token where to get one.
func (s *server) mcpChallenge() string {
	if s.admin.Sessions.People() == nil {
		return "Bearer"
	}
	return `Bearer resource_metadata="` + s.admin.Sessions.PublicURL() + resourcePath + `/mcp"`
}
