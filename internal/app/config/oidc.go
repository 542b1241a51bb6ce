package config

import (
	"cmp"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/auth/oidc"
	"github.com/toolgate/toolgate/tools"
)

type identityProvider struct {
	Issuer       string          `json:"issuer"`
	ClientID     string          `json:"client_id"`
	ClientSecret string          `json:"client_secret"`
	Audience     string          `json:"audience"`
	Scopes       []string        `json:"scopes"`
	Roles        []auth.RoleRule `json:"roles"`
}

func (f *File) adoptOIDC(section *identityProvider) (faults []error) {
	if section == nil {
		return nil
	}
	faults = []error{checkIssuer(section.Issuer), required("client_id", section.ClientID)}
	if len(section.Roles) == 0 {
		faults = append(faults, faultf("roles", "is missing, so nobody could sign in"))
	}
	for i, rule := range section.Roles {
		faults = append(faults, tools.Under(checkRule(rule), "roles", strconv.Itoa(i)))
	}
	provider := &oidc.Provider{
		Issuer: section.Issuer, ClientID: section.ClientID, ClientSecret: section.ClientSecret, Scopes: section.Scopes,
	}
	people, err := auth.NewPeople(provider, section.Audience, section.Roles)
	f.Gateway.People, faults = people, append(faults, err)
	for i, fault := range faults {
		faults[i] = tools.Under(fault, "oidc")
	}
	return faults
}

// checkIssuer requires TLS, since whoever can change the provider's keys on their way can sign in as anyone.
func checkIssuer(issuer string) error {
	u, err := url.Parse(issuer)
	if err != nil || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return faultf("issuer", "must be the provider's address, such as https://id.example.com")
	}
	address, _ := netip.ParseAddr(u.Hostname())
	onLoopback := address.IsLoopback() || strings.EqualFold(u.Hostname(), "localhost")
	if u.Scheme == "https" || u.Scheme == "http" && onLoopback {
		return nil
	}
	return faultf("issuer", "must start with https://, unless it is on this machine")
}

func checkRule(rule auth.RoleRule) error {
	return cmp.Or(required("when", strings.TrimSpace(rule.When)), checkRole(rule.Role))
}
