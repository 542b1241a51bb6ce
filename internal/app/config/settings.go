package config

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/settings"
	"github.com/toolgate/toolgate/runs"
	"github.com/toolgate/toolgate/tools"
)

// sections is the file as it is written.
type sections struct {
	Tokens         []token                              `json:"tokens"`
	OIDC           *identityProvider                    `json:"oidc"`
	Secrets        []string                             `json:"secrets"`
	Runs           limits                               `json:"runs"`
	Budgets        map[string]settings.BudgetDefinition `json:"budgets"`
	Escalate       *tools.Target                        `json:"escalate"`
	Retention      tools.Duration                       `json:"retention"`
	ReadRetention  tools.Duration                       `json:"read_retention"`
	WriteRetention tools.Duration                       `json:"write_retention"`
	MaxInFlight    int                                  `json:"max_in_flight"`
	MaxOpenCalls   int                                  `json:"max_open_calls"`
	Server         Server                               `json:"server"`

	Tools       map[string]tools.Definition `json:"tools"`
	MCPServers  map[string]tools.MCPServer  `json:"mcp_servers"`
	OpenAPI     map[string]tools.OpenAPI    `json:"openapi"`
	GRPCServers map[string]tools.GRPCServer `json:"grpc_servers"`
}

const defaultReadRetention = tools.Duration(7 * 24 * time.Hour)

type token struct {
	Name    string    `json:"name"`
	Role    auth.Role `json:"role"`
	Token   string    `json:"token"`
	Tools   []string  `json:"tools"`
	Runs    limits    `json:"runs"`
	Expires time.Time `json:"expires"`
}

type limits struct {
	tools.RunLimits
	Failures    int            `json:"failures"`
	TurnTries   int            `json:"turn_tries"`
	MaxCalls    int            `json:"max_calls"`
	MaxDuration tools.Duration `json:"max_duration"`
}

func (l limits) forRuns() runs.Limits {
	return runs.Limits{
		SameReplans: l.SameReplans, ToolRetries: l.ToolRetries, ToolReplans: l.ToolReplans,
		CycleRounds: l.CycleRounds, RepeatedReads: l.RepeatedReads,
		Failures: l.Failures, TurnTries: l.TurnTries, MaxCalls: l.MaxCalls, MaxDuration: time.Duration(l.MaxDuration),
	}
}

// adopt checks the settings and fills the File from them. The list of faults may hold nils.
func (f *File) adopt(s sections) []error {
	s.Server.PublicURL = asOrigin(s.Server.PublicURL)
	f.Server, f.Secrets = s.Server, s.Secrets
	f.Tools, f.MCPServers, f.OpenAPI, f.GRPCServers = s.Tools, s.MCPServers, s.OpenAPI, s.GRPCServers
	f.Gateway = settings.Config{
		PublicURL: s.Server.PublicURL, Limits: s.Runs.forRuns(), Escalate: s.Escalate, MaxInFlight: s.MaxInFlight,
		Retention: time.Duration(s.Retention), ReadRetention: time.Duration(s.ReadRetention),
		WriteRetention: time.Duration(s.WriteRetention), MaxOpenCalls: s.MaxOpenCalls,
	}
	faults := slices.Concat(f.adoptTokens(s.Tokens), f.adoptSecrets(), f.adoptTools(), f.adoptUpstreams(), f.Server.check())
	faults = append(faults, f.adoptOIDC(s.OIDC)...)
	faults = append(faults, f.adoptBudgets(s.Budgets)...)
	if s.Escalate != nil {
		_, err := tools.CompileTarget(*s.Escalate)
		faults = append(faults, tools.Under(err, "escalate"))
	}
	return faults
}

const (
	minToken = 16
	// gatewayName is who the gateway's own calls are made by.
	gatewayName = "toolgate"
)

var (
	tokenName    = regexp.MustCompile(`^\w[\w.@-]{0,63}$`)
	tokenForm    = regexp.MustCompile(`^[!-~]*$`)
	upstreamName = regexp.MustCompile(`^\w[\w.-]{0,63}$`)
)

func (f *File) adoptTokens(tokens []token) (faults []error) {
	holders := make(map[string]string)
	for i, t := range tokens {
		faults = append(faults, tools.Under(t.check(holders[t.Token]), "tokens", strconv.Itoa(i)))
		holders[t.Token] = t.Name
		principal := auth.Principal{Name: t.Name, Role: t.Role, Tools: t.Tools, Limits: t.Runs.forRuns(), Expires: t.Expires}
		f.Gateway.Tokens = append(f.Gateway.Tokens, auth.Token{Principal: principal, Secret: t.Token})
	}
	return faults
}

// check is given the name of an earlier token with the same secret, if there is one.
func (t token) check(holder string) error {
	switch {
	case !tokenName.MatchString(t.Name):
		return errTokenName
	case strings.EqualFold(t.Name, gatewayName):
		return faultf("name", "%s is the gateway's own name", gatewayName)
	case t.Role == "":
		return checkRole(t.Role)
	case len(t.Token) < minToken:
		return faultf("token", "must have at least %d characters; `openssl rand -hex 24` makes one", minToken)
	case !tokenForm.MatchString(t.Token):
		return faultf("token", "must be printable ASCII with no space or line break, to fit in a header")
	case holder != "":
		return faultf("token", "is the same as the token of %s", holder)
	}
	return checkRole(t.Role)
}

var errTokenName = faultf("name", "must be 1 to 64 letters, digits, _, -, . or @")

func checkRole(role auth.Role) error {
	if role == "" {
		return faultf("role", "is missing: it is agent, approver, auditor or operator")
	}
	return tools.OneOf("role", role, auth.Roles()...)
}

func faultf(setting, format string, args ...any) error {
	return tools.Under(fmt.Errorf(format, args...), setting)
}

func (f *File) adoptSecrets() (faults []error) {
	f.listed = make(map[string]string)
	for i, name := range f.Secrets {
		value, err := "", errors.New("must be the bare name of a variable, such as SHOP_KEY")
		if variableName.MatchString(name) {
			value, err = f.lookup(name, nil)
		}
		faults = append(faults, tools.Under(err, "secrets", strconv.Itoa(i)))
		f.listed[name] = value
		f.SecretValues = append(f.SecretValues, credentialParts(value)...)
	}
	return faults
}

func (f *File) adoptBudgets(definitions map[string]settings.BudgetDefinition) (faults []error) {
	if len(definitions) > settings.MaxBudgets {
		return []error{faultf("budgets", "there may be %d; `by` gives each of many users or values its own", settings.MaxBudgets)}
	}
	for _, name := range sortedKeys(definitions) {
		budget, err := settings.CompileBudget(name, definitions[name])
		faults = append(faults, tools.Under(err, "budgets", name))
		f.Gateway.Budgets = append(f.Gateway.Budgets, budget)
	}
	return faults
}

func (f *File) adoptTools() (faults []error) {
	for _, name := range sortedKeys(f.Tools) {
		def := f.Tools[name]
		if def.Command != nil {
			def.Command.Dir = f.absolute(def.Command.Dir)
		}
		faults = append(faults, tools.Under(checkTool(name, def), "tools", name))
	}
	return faults
}

// checkTool checks what tools.Compile leaves open, since the gateway compiles tools of its own.
func checkTool(name string, def tools.Definition) error {
	switch {
	case name == tools.ReadResult:
		return fmt.Errorf("the name %s is the gateway's own", name)
	case def.HTTP == nil && def.Command == nil && def.Function == nil:
		return errors.New("a tool needs an http or a command section, or `function: {}`")
	case def.Function != nil && (def.HTTP != nil || def.Command != nil):
		return faultf("function", "a function tool is run by its caller, so it has no http or command section")
	case def.HTTP != nil && def.Command != nil:
		return faultf("command", "a tool has an http or a command section, not both")
	}
	return nil
}

func (f *File) adoptUpstreams() (faults []error) {
	check := func(section, name string, selection tools.Selection, own error) {
		if !upstreamName.MatchString(name) {
			own = errors.New("an upstream's name is 1 to 64 letters, digits, dots, _ or -")
		}
		faults = append(faults, tools.Under(cmp.Or(own, selection.Validate()), section, name))
	}
	for name, server := range f.MCPServers {
		check("mcp_servers", name, server.Selection, nil)
	}
	for name, api := range f.OpenAPI {
		check("openapi", name, api.Selection, required("spec", api.Spec))
		if !strings.Contains(api.Spec, "://") {
			api.Spec = f.absolute(api.Spec)
		}
		if api.Root != "" {
			api.Root = f.absolute(api.Root)
		}
		f.OpenAPI[name] = api
	}
	for name, server := range f.GRPCServers {
		check("grpc_servers", name, server.Selection, required("address", server.Address))
		if server.DescriptorSet != "" {
			server.DescriptorSet = f.absolute(server.DescriptorSet)
		}
		f.GRPCServers[name] = server
	}
	return faults
}

func required(setting, value string) error {
	if value == "" {
		return faultf(setting, "is missing")
	}
	return nil
}

// check refuses entries that could never match a request.
func (s Server) check() (faults []error) {
	for i, host := range s.AllowedHosts {
		if host == "" || strings.ContainsAny(host, "/ ") {
			fault := errors.New("must be a host, such as gate.example.com")
			faults = append(faults, tools.Under(fault, "server", "allowed_hosts", strconv.Itoa(i)))
		}
	}
	for i, origin := range s.AllowedOrigins {
		s.AllowedOrigins[i] = asOrigin(origin)
		if !isOrigin(s.AllowedOrigins[i]) {
			fault := errors.New("must be a scheme and a host, such as https://app.example.com")
			faults = append(faults, tools.Under(fault, "server", "allowed_origins", strconv.Itoa(i)))
		}
	}
	if s.PublicURL != "" && (!isOrigin(s.PublicURL) || !strings.HasPrefix(s.PublicURL, "http")) {
		fault := errors.New("must be a scheme and a host with no path, such as https://gate.example.com")
		faults = append(faults, tools.Under(fault, "server", "public_url"))
	}
	return faults
}

// asOrigin writes an address as a browser does.
func asOrigin(address string) string {
	address = strings.ToLower(strings.TrimSuffix(address, "/"))
	if strings.HasPrefix(address, "https://") {
		return strings.TrimSuffix(address, ":443")
	}
	return strings.TrimSuffix(address, ":80")
}

func isOrigin(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Host != "" && text == u.Scheme+"://"+u.Host
}
