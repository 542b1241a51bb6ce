package doctor

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/tools"
	"github.com/toolgate/toolgate/tools/grpctool"
	"github.com/toolgate/toolgate/tools/httptool/sendonce"
	"github.com/toolgate/toolgate/tools/mcptool"
	"github.com/toolgate/toolgate/tools/openapi"
	"github.com/toolgate/toolgate/tools/process"
)

// connectTimeout is for any upstream but an MCP server, which has its own start_timeout.
const connectTimeout = 10 * time.Second

func (d doctor) mcp(ctx context.Context, f *Finding, server tools.MCPServer) error {
	options := mcptool.Options{Name: f.Name, Config: server, Dir: d.file.Dir, Secrets: d.secrets, Logins: d.logins}
	options.Doubted = d.file.Doubted[f.Name]
	report, err := mcptool.Probe(ctx, options)
	if err != nil {
		return err
	}
	for i := range report.Offers {
		if !server.TrustHints {
			report.Offers[i].Definition.Effect = ""
		}
	}
	f.addChosen(server.Selection, report.Offers)
	f.Millis, f.WantsLogin = report.Took.Milliseconds(), report.WantsLogin
	f.Exit, f.Stderr = report.Exit, report.Stderr
	if report.Failure == nil {
		return nil
	}
	problem := report.Failure.Cause
	if report.Stderr != "" { // The cause would repeat it.
		problem, _, _ = strings.Cut(report.Failure.Detail, "\n")
	}
	return errors.New(strings.Replace(problem, "its MCP server", "it", 1))
}

func (d doctor) grpc(ctx context.Context, f *Finding, settings tools.GRPCServer) error {
	server, err := grpctool.New(settings, d.secrets)
	if err != nil {
		return err
	}
	defer server.Close()
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	api, err := describe(ctx, server, settings.DescriptorSet)
	if api != nil {
		offers, _ := server.Offers(api)
		f.addChosen(settings.Selection, offers)
	}
	return err
}

func describe(ctx context.Context, server *grpctool.Server, descriptorSet string) (*grpctool.API, error) {
	if descriptorSet == "" {
		return server.Reflect(ctx)
	}
	api, err := grpctool.ReadDescriptorSet(descriptorSet)
	if err != nil {
		return nil, err
	}
	return api, server.Connect(ctx)
}

func (d doctor) openAPI(ctx context.Context, f *Finding, api tools.OpenAPI) error {
	operations, err := openapi.Import(api, d.secrets)
	if err != nil {
		return err
	}
	origins := map[string]bool{}
	var offers []tools.Offer
	for _, o := range operations {
		if o.Skipped == nil && api.Includes(o.Offer) {
			offers, origins[originOf(o.URL)] = append(offers, o.Offer), true
		}
	}
	f.addChosen(api.Selection, offers)
	for origin := range origins {
		if err := connect(ctx, origin, api.TLS); err != nil {
			return err
		}
	}
	return nil
}

// tools has one exam for each program, and one for each host, of the tools that the file describes itself.
func (d doctor) tools() []check {
	type upstream struct {
		kind, name string
		tls        tools.TLS
		dir, path  string
	}
	var checks []check
	at := map[upstream]int{}
	for _, name := range slices.Sorted(maps.Keys(d.file.Tools)) {
		var u upstream
		var run func(context.Context, *Finding) error
		if def := d.file.Tools[name]; def.HTTP != nil {
			u.kind, u.name = "http", originOf(def.HTTP.URL)
			if def.HTTP.TLS != nil {
				u.tls = *def.HTTP.TLS
			}
			run = func(ctx context.Context, _ *Finding) error { return connect(ctx, u.name, def.HTTP.TLS) }
		} else {
			// An empty argv is then a program that is not found.
			program := process.Program{
				Argv: append(slices.Clip(def.Command.Argv), ""), Dir: def.Command.Dir, Env: def.Command.Env,
			}
			u = upstream{kind: "command", name: program.Argv[0], dir: program.Dir, path: program.Env["PATH"]}
			run = func(context.Context, *Finding) error { return program.Check() }
		}
		if _, known := at[u]; !known {
			at[u] = len(checks)
			checks = append(checks, check{Finding{Kind: u.kind, Name: u.name}, run})
		}
		checks[at[u]].addTool(name, d.file.Tools[name])
	}
	return checks
}

var origin = regexp.MustCompile(`^([^/]*//)?(?:[^/?#]*@)?([^/?#]*)`)

// originOf does not parse the URL, whose path may hold {placeholders}.
func originOf(link string) string {
	parts := origin.FindStringSubmatch(link)
	return parts[1] + parts[2]
}

// connect goes the way that a call would, through any proxy and handshake, and stops before the first byte of a request.
func connect(ctx context.Context, origin string, settings *tools.TLS) error {
	transport, err := sendonce.New(settings)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, origin, nil)
	if err != nil {
		return err
	}
	connected := errors.New("connected")
	options := sendonce.Options{Sending: func() error { return connected }}
	_, err = transport.Send(ctx, request, options) //nolint:bodyclose // nothing is sent
	if errors.Is(err, connected) {
		return nil
	}
	return fmt.Errorf("no connection to %s: %w", origin, err)
}
