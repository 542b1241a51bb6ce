package server

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/toolgate/toolgate/internal/app/config"
)

// browserGuard keeps other sites' pages from reaching the server through a visitor's browser.
type browserGuard struct {
	hosts, origins []string
	// anyHost is for a server on a network, whose names it was not told.
	anyHost bool
}

func (s *server) guardFor(file *config.File) *browserGuard {
	hosts := slices.Concat(s.AllowedHosts, file.Server.AllowedHosts)
	anyHost := len(hosts) == 0 && !onLoopback(s.listeners.httpListener)
	if _, host, ok := strings.Cut(file.Server.PublicURL, "://"); ok {
		hosts = append(hosts, host)
	}
	return &browserGuard{hosts: hosts, origins: slices.Concat(s.AllowedOrigins, file.Server.AllowedOrigins), anyHost: anyHost}
}

func (g *browserGuard) check(r *http.Request) error {
	if name := (&url.URL{Host: r.Host}).Hostname(); !g.allowsHost(name) && !listed(g.hosts, r.Host) {
		return status.Errorf(codes.PermissionDenied,
			"the server does not answer to the name %.100q; start it with --allowed-hosts", name)
	}
	for _, origin := range r.Header["Origin"] {
		_, host, _ := strings.Cut(origin, "://")
		if (host == "" || !strings.EqualFold(host, r.Host)) && !listed(g.origins, origin) {
			return status.Errorf(codes.PermissionDenied,
				"pages from %.100q may not use the server; start it with --allowed-origins", origin)
		}
	}
	return nil
}

// allowsHost refuses a name that a stranger's DNS could point here. An address can't be one.
func (g *browserGuard) allowsHost(name string) bool {
	if _, err := netip.ParseAddr(name); err == nil {
		return true
	}
	return g.anyHost || name == "" || strings.EqualFold(name, "localhost") || listed(g.hosts, name)
}

func listed(list []string, text string) bool {
	return slices.ContainsFunc(list, func(item string) bool {
		return strings.EqualFold(strings.TrimSuffix(item, "/"), text)
	})
}
