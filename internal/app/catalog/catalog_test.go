package catalog

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/errors/redact"
	"github.com/toolgate/toolgate/internal/app/config"
	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/tools"
)

// bench is a catalog with its registry and its log.
type bench struct {
	*Catalog
	t      *testing.T
	logged strings.Builder
}

func newBench(t *testing.T, dataDir string) *bench {
	b := &bench{t: t}
	b.Catalog = New(tools.NewRegistry(), new(redact.Secrets), dataDir, slog.New(slog.NewTextHandler(&b.logged, nil)))
	t.Cleanup(b.Close)
	return b
}

func (b *bench) parse(text string) *config.File {
	b.t.Helper()
	file, err := config.Parse("gate.yaml", []byte(text))
	if err != nil {
		b.t.Fatal(err)
	}
	return file
}

func (b *bench) apply(text string) {
	b.t.Helper()
	if err := b.Apply(b.t.Context(), b.parse(text)); err != nil {
		b.t.Fatal(err)
	}
}

func (b *bench) lists(want string) {
	b.t.Helper()
	var names []string
	for _, t := range b.registry.All() {
		names = append(names, t.Name)
	}
	if got := strings.Join(names, " "); got != want {
		b.t.Errorf("the tools are %q, want %q", got, want)
	}
}

const reach = `http: {url: "http://shop.example/"}`

func TestABadFileChangesNothing(t *testing.T) {
	t.Setenv("SHOP_KEY", "shop-key-value")
	b := newBench(t, "")
	b.apply("tools: {get: {effect: read, " + reach + "}}")
	running := b.registry.Lookup("get")
	const first = "tools:\n  new: {" + reach + "}\n  bad:\n    "
	for text, want := range map[string]string{
		first + reach + "\n    retry: {retries: 2}":                                                            "gate.yaml:5: tools.bad.retry: a write is never retried",
		first + reach + "\n    fallback:\n    - new\n    - bad":                                                "gate.yaml:7: tools.bad.fallback.1: the fallbacks form a cycle",
		first + reach + "\n    fallback: [get]":                                                                `gate.yaml:5: tools.bad.fallback.0: there is no tool "get"`,
		first + reach + "\n    input_schema:\n      required: id":                                              "gate.yaml:6: tools.bad.input_schema.required: must be an array",
		first + reach + "\n    sensitive: [pay]\nbudgets: {b: {tools: [bad], sum: args.pay, max: 5, per: 1h}}": "gate.yaml:6: budgets.b.sum: args.pay is sensitive in bad",
		first + reach + "\nescalate: nwe":                                                                      `gate.yaml:5: escalate: there is no tool "nwe" (did you mean "new"?)`,
		first + `http: {url: "shop.example/?key=${SHOP_KEY}"}`:                                                 "gate.yaml:4: tools.bad.http",
		first + "command: {argv: []}":                                                                          "gate.yaml:4: tools.bad.command",
	} {
		for _, err := range []error{b.Check(t.Context(), b.parse(text)), b.Apply(t.Context(), b.parse(text))} {
			if e2e.Fails(t, err, want); err != nil && strings.Contains(err.Error(), "shop-key-value") {
				t.Errorf("%v shows a secret", err)
			}
		}
	}
	if b.lists("get"); b.registry.Lookup("get") != running {
		t.Error("a bad file replaced a tool")
	}
	b.apply("tools: {new: {" + reach + "}}")
	b.lists("new")
	b.apply("")
	b.lists("")
}

func TestBuildUsesTheCurrentSecrets(t *testing.T) {
	t.Setenv("SHOP_KEY", "shop-key-value")
	b, body := newBench(t, ""), []byte(`{"http": {"url": "http://shop.example/", "headers": {"X-Shop": "${SHOP_KEY}", "X-Token": "written-out"}}}`)
	_, err := b.Build("added", body)
	e2e.Fails(t, err, "not listed under secrets")
	b.apply("secrets: [SHOP_KEY]")
	tool, err := b.Build("added", body)
	if err != nil || tool.Source != tools.APISource || tool.Executor == nil {
		t.Fatal(tool, err)
	}
	if scrubbed := b.secrets.ScrubString("shop-key-value written-out"); strings.Contains(scrubbed, "-") {
		t.Errorf("the secrets scrub to %s", scrubbed)
	}
	_, err = b.Build("added", []byte(reach+"\neffect: raed"))
	e2e.Fails(t, err, "line 2: effect: must be one of")
	b.lists("")
}

// scripted is an upstream whose offers a test sets.
type scripted struct {
	offers  []tools.Offer
	changed func()
	events  string
	tried   chan struct{}
}

func (s *scripted) Offers() ([]tools.Offer, []tools.Skipped) { return s.offers, nil }
func (s *scripted) Start()                                   { s.events += "start " }
func (s *scripted) Retire()                                  { s.events += "retire " }
func (s *scripted) Close()                                   { s.events += "close " }

func (s *scripted) Tried() <-chan struct{} { return s.tried }

func (s *scripted) offer(name string) {
	s.offers = append(s.offers, tools.Offer{Name: name})
	s.changed()
}

// script stands in for every MCP server, and returns the upstreams in the order that they are opened.
func script(t *testing.T) *[]*scripted {
	opened, standard := new([]*scripted), kinds
	t.Cleanup(func() { kinds = standard })
	kinds = []func(*Catalog, *config.File) []plan{func(_ *Catalog, file *config.File) (plans []plan) {
		for name, server := range file.MCPServers {
			plans = append(plans, plan{
				source: tools.MCPKind + name, path: []string{"mcp_servers", name}, selection: server.Selection, settings: server.Command,
				open: func(_ context.Context, _ *redact.Secrets, changed func()) (upstream, error) {
					*opened = append(*opened, &scripted{changed: changed, tried: make(chan struct{})})
					return (*opened)[len(*opened)-1], nil
				},
			})
		}
		return plans
	}}
	return opened
}

func TestAnUpstreamLivesAsLongAsItsSettings(t *testing.T) {
	opened, b := script(t), newBench(t, "")
	b.apply("mcp_servers: {notes: {command: one}}")
	(*opened)[0].offer("save")
	b.lists("save")

	b.apply("mcp_servers: {notes: {command: one, tools: {save: {effect: idempotent}, other: {poll: true}}}}")
	if effect := b.registry.Lookup("save").Effect; effect != errors.Idempotent || !strings.Contains(b.logged.String(), "gate.yaml:1: mcp_servers.notes.tools.other") {
		t.Errorf("the effect is %s, and the log %s", effect, &b.logged)
	}
	e2e.Fails(t, b.Apply(t.Context(), b.parse("mcp_servers: {notes: {command: two}}\ntools: {bad: {effect: raed, "+reach+"}}")), "effect")
	b.apply("mcp_servers: {notes: {command: three}}")
	(*opened)[0].offer("late")
	b.lists("")
	b.Close()
	for i, want := range []string{"start retire close ", "close ", "start close "} {
		if got := (*opened)[i].events; got != want {
			t.Errorf("upstream %d saw %q, want %q", i, got, want)
		}
	}
}

func TestARetiredUpstreamIsClosedAfterItsLongestCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opened, b := script(t), newBench(t, "")
		b.apply("mcp_servers: {notes: {command: one, defaults: {timeout: 1h}}}")
		(*opened)[0].offer("save")
		b.apply("")
		b.closesAfter((*opened)[0], time.Hour+2*time.Minute+retirementMargin)
	})
}

func (b *bench) closesAfter(u *scripted, wait time.Duration) {
	start := time.Now()
	b.retiring.Wait()
	if u.events != "start retire close " || time.Since(start) != wait {
		b.t.Errorf("after %v the upstream had seen %q", time.Since(start), u.events)
	}
}

func TestASpecIsReadAgainAtEachReload(t *testing.T) {
	b, spec := newBench(t, ""), filepath.Join(t.TempDir(), "spec.yaml")
	for _, name := range []string{"listPets", "findPets"} {
		text := "{openapi: 3.0.0, info: {title: Pets, version: '1'}, paths: {/pets: {get: {operationId: " + name + "}}}}"
		if err := os.WriteFile(spec, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		b.apply("openapi: {pets: {spec: '" + spec + "', base_url: 'http://pets.example'}}")
		b.lists(name)
	}
	misspelt := b.parse("openapi:\n  pets:\n    spec: '" + spec + "'\n    base_url: http://pets.example\n    tools: {findPet: {poll: true}}")
	e2e.Fails(t, b.Apply(t.Context(), misspelt), `gate.yaml:5: openapi.pets.tools.findPet: the upstream has no tool "findPet" (did you mean "findPets"?)`)
}

func TestACheckReportsASchemaThatIsNotEnforced(t *testing.T) {
	b, standard := newBench(t, ""), kinds
	t.Cleanup(func() { kinds = standard })
	flawed := specUpstream{{Name: "save", Definition: tools.Definition{InputSchema: []byte(`{"required":"id"}`)}}}
	kinds = []func(*Catalog, *config.File) []plan{func(*Catalog, *config.File) []plan {
		return []plan{{source: "openapi:notes", open: func(context.Context, *redact.Secrets, func()) (upstream, error) { return flawed, nil }}}
	}}
	if err := b.Check(t.Context(), b.parse("")); err != nil || !strings.Contains(b.logged.String(), "only the upstream checks the arguments of save") {
		t.Errorf("the error is %v, and the log %s", err, &b.logged)
	}
	b.lists("")
}

func TestNamesSurviveARestart(t *testing.T) {
	opened, dir := script(t), t.TempDir()
	before := newBench(t, dir)
	before.apply("mcp_servers: {a: {command: one}}")
	(*opened)[0].offer("search")
	before.Close()

	after := newBench(t, dir)
	after.apply("mcp_servers: {a: {command: one}, b: {command: two}}")
	after.sources["mcp:b"].upstream.(*scripted).offer("search")
	after.lists("b_search")
	after.Close()

	for content, want := range map[string]string{`{"version":2,"names":[]}`: "a newer toolgate", `{"vers`: "is damaged"} {
		if err := os.WriteFile(filepath.Join(dir, "tool-names.json"), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		b := newBench(t, dir)
		e2e.Fails(t, b.Apply(t.Context(), b.parse("")), want)
	}
}

func TestNamesThatMatchNothingAreReported(t *testing.T) {
	b := newBench(t, "")
	report, err := b.Inspect(t.Context(), b.parse(`tokens:
  - {name: a, role: agent, token: "0123456789abcdef", tools: ["ref*", read_result, refnud]}
tools:
  refund:
    input_schema: {properties: {amount: {}}}
    approval: args.amuont > 5
    http: {url: "http://shop.example.com"}`))
	want := `gate.yaml:6: tools.refund.approval: reads "amuont", which the input schema does not list (did you mean "amount"?)
gate.yaml:2: tokens.0.tools.2: "refnud" matches no tool (did you mean "refund"?)`
	if got := strings.Join(report.Warnings, "\n"); got != want || err != nil {
		t.Errorf("got %v and the warnings\n%s", err, got)
	}
}

func TestMisspeltArgumentsAreReportedInBudgetsAndChecks(t *testing.T) {
	b := newBench(t, "")
	report, err := b.Inspect(t.Context(), b.parse(`budgets:
  a: {tools: [award], sum: args.pionts * 2, by: args.membr, max: 5, per: 1h}
  b: {tools: ["*"], sum: args.points, max: 5, per: 1h}
  c: {tools: ["*"], sum: "has(args.points) ? args.points : 0", by: args.member, max: 5, per: 1h}
tools:
  award:
    input_schema: {properties: {points: {}, member: {}}}
    verify: {tool: find, applied: "result.points == args.pionts"}
    http: {url: "http://shop.example.com"}
  find: {effect: read, input_schema: {properties: {member: {}}}, http: {url: "http://shop.example.com"}}`))
	want := `gate.yaml:8: tools.award.verify.applied: reads "pionts", which the input schema does not list (did you mean "points"?)
gate.yaml:2: budgets.a.sum: for award, reads "pionts", which the input schema does not list (did you mean "points"?)
gate.yaml:2: budgets.a.by: for award, reads "membr", which the input schema does not list (did you mean "member"?)
gate.yaml:3: budgets.b.sum: for find, reads "points", which the input schema does not list`
	if got := strings.Join(report.Warnings, "\n"); got != want || err != nil {
		t.Errorf("got %v and the warnings\n%s", err, got)
	}
}
