package config_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/internal/app/config"
	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/tools"
)

const sample = `# A shop, with café in a comment.
tokens:
  - {name: support, role: Agent, token: "${SUPPORT_TOKEN}", tools: ["get_*"], runs: {max_calls: 5}}
runs: {max_calls: 1_000, max_duration: 1h, tool_retries: 2}
escalate: {tool: refund, arguments: "{'text': args.summary}"}
retention: 90d
server: {allowed_origins: ["https://App.example.com/"]}
x-shop: &shop
  method: POST
  headers: {Authorization: "Bearer ${SHOP_KEY}"}
tools:
  refund:
    description: |
      Refund an order.
      Costs $${price}.
    effect: KEYED
    twins: Allow
    grace: 0s
    max_result: 1.5 KB
    approval: true
    fallback: [manual, {tool: other, arguments: "{}"}]
    input_schema:
      properties:
        id: {maximum: 18446744073709551617, minimum: +.10, type: [integer, null], enum: [0x10, "7", 1e3, yes]}
    http:
      <<: *shop
      method: PUT
      url: https://shop.example.com/refunds/{id}
  build:
    command: {argv: [make, -j, 4], dir: src}
openapi:
  pets: {spec: ./pets.yaml}
`

func parse(t *testing.T, text string) *config.File {
	t.Helper()
	file, err := config.Parse("/etc/gate/toolgate.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func setSampleEnv(t testing.TB) {
	t.Setenv("SUPPORT_TOKEN", "support-token-0123456789")
	t.Setenv("SHOP_KEY", "shop-key-value")
}

func TestSample(t *testing.T) {
	setSampleEnv(t)
	f := parse(t, sample)
	token, refund := f.Gateway.Tokens[0], f.Tools["refund"]
	e2e.Equal(t, token.Secret, "support-token-0123456789")
	e2e.Equal(t, token.Role, auth.Agent)
	e2e.Equal(t, []int{token.Limits.MaxCalls, f.Gateway.Limits.MaxCalls, f.Gateway.Limits.ToolRetries}, []int{5, 1000, 2})
	e2e.Equal(t, []time.Duration{f.Gateway.Retention, f.Gateway.ReadRetention}, []time.Duration{90 * 24 * time.Hour, 7 * 24 * time.Hour})
	e2e.Equal(t, f.Server.AllowedOrigins, []string{"https://app.example.com"})
	e2e.Equal(t, refund.Description, "Refund an order.\nCosts ${price}.\n")
	e2e.Equal(t, fmt.Sprint(refund.Effect, " ", refund.Twins, " ", refund.MaxResult, " ", refund.Approval), "keyed allow 1536 true")
	e2e.Equal(t, refund.Grace, tools.Instant)
	e2e.Equal(t, refund.Fallback, []tools.Target{{Tool: "manual"}, {Tool: "other", Arguments: "{}"}})
	e2e.Equal(t, string(refund.InputSchema),
		`{"properties":{"id":{"maximum":18446744073709551617,"minimum":0.10,"type":["integer","null"],"enum":[16,"7",1e3,"yes"]}}}`)
	e2e.Equal(t, *refund.HTTP, tools.HTTP{Method: "PUT", URL: "https://shop.example.com/refunds/{id}", Headers: map[string]string{"Authorization": "Bearer shop-key-value"}})
	e2e.Equal(t, *f.Tools["build"].Command, tools.Command{Argv: []string{"make", "-j", "4"}, Dir: "/etc/gate/src"})
	e2e.Equal(t, f.OpenAPI["pets"].Spec, "/etc/gate/pets.yaml")
}

func TestFileAsPeopleSaveIt(t *testing.T) {
	setSampleEnv(t)
	want := parse(t, sample)
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(sample)
	for _, text := range []string{
		"\ufeff" + sample, little, big, strings.ReplaceAll(sample, "\n", "\r\n"), strings.ReplaceAll(sample, "\n", "\r"),
		"%YAML 1.2\n---\n" + sample + "...\n", "---\n" + sample + "---\n", strings.TrimSpace(sample),
	} {
		got := parse(t, text)
		e2e.Equal(t, got.Tools, want.Tools)
		e2e.Equal(t, got.Gateway, want.Gateway)
	}
	for _, empty := range []string{"", "# nothing yet\n", "tools:\n", "---\n", "{}"} {
		e2e.Equal(t, len(parse(t, empty).Tools), 0)
	}
}

func TestFaultsGiveTheirLine(t *testing.T) {
	t.Setenv("EMPTY", "")
	t.Setenv("SLOT", "a{path}b")
	t.Setenv("SHOP_KEY", "shop-key-value")
	const tool = "tools:\n  t:\n    http: {url: 'http://h/'}\n    "
	const token = "tokens:\n- role: agent\n  "
	for text, want := range map[string]string{
		"\ntool: {}":                                                            `2: tool: unknown setting (did you mean "tools"?)`,
		tool + "timeuot: 5s":                                                    `4: tools.t.timeuot: unknown setting (did you mean "timeout"?)`,
		tool + "idleTimeout: 5s":                                                `did you mean "idle_timeout"`,
		tool + "breaker:\n      zzz: 3":                                         "5: tools.t.breaker.zzz: unknown setting; those here are failures, open_for",
		tool + "timeout: 30":                                                    "4: tools.t.timeout: must be a time with a unit",
		tool + "timeout: -1s":                                                   "4: tools.t.timeout: must be a time",
		tool + "timeout: 0s":                                                    "4: tools.t.timeout: must be more than zero",
		tool + "concurrency: 1.5":                                               "4: tools.t.concurrency: must be a whole number",
		tool + "poll: maybe":                                                    "4: tools.t.poll: must be true or false",
		tool + "identity: a, b":                                                 "4: tools.t.identity: must be a list",
		tool + "approval:":                                                      "4: tools.t.approval: has no value",
		tool + "approval: null":                                                 "4: tools.t.approval: has no value",
		tool + "approval: !has(args.x)":                                         "4: ",
		tool + "description: '${NEVER_SET}'":                                    "4: tools.t.description: ${NEVER_SET} is not set",
		tool + "description: '${A:-b}'":                                         "4: tools.t.description: ${ must start",
		tool + "description: '${SHOP_KEY}'":                                     "4: tools.t.description: ${SHOP_KEY} is a secret",
		tool + "description: '${file:nowhere}'":                                 "4: tools.t.description: ${file:nowhere}: open",
		tool + "input_schema: {enum: [007]}":                                    "4: tools.t.input_schema.enum.0: a number with a leading zero",
		tool + "http: {}":                                                       "4: not valid YAML",
		tool + "command: {argv: [ls]}":                                          "4: tools.t.command: a tool has an http or a command section, not both",
		"tools:\n  t: {}":                                                       "2: tools.t: a tool needs an http or a command section",
		"tools:\n  read_result: {http: {url: x}}":                               "2: tools.read_result: the name read_result is the gateway's own",
		"tools:\n  t: {command: {argv: [ls, '${SLOT}']}}":                       "2: tools.t.command.argv.1: the value of ${SLOT} has braces",
		"tools:\n  t: {http: {auth: {bearer: '${EMPTY}'}}}":                     "2: tools.t.http.auth.bearer: ${EMPTY} is empty",
		"tools:\n  t: {http: {headers: {A: Bearer ${SLOT}}}}":                   "needs quotes",
		"tools:\n  t: {http: {url: http://shop.test:80/{id}}}":                  "needs quotes",
		"tools:\n  t: {http: {url: ${SLOT}}}":                                   "needs quotes",
		tool + "effect:\u00a0read\n    poll: true":                              "no-break space",
		tool + "approval: ! has(args.x)":                                        "4: YAML tags are not read",
		tool + "input_schema: {type:object}":                                    "4: a colon needs a space",
		tool + "description: 'open\n    poll: true":                             "4: not valid YAML",
		tool + "retry: {retries: a ? 1 : 2}":                                    "4: not valid YAML: did not find expected ',' or '}'; a value with punctuation",
		"tools:\n\tt: 1":                                                        "2: not valid YAML",
		"a: 1\n---\nb: 2":                                                       "3: a second document",
		"x-a: &a [*a]":                                                          "1: no anchor &a",
		"\n# caf\xe9":                                                           "2: this is not UTF-8",
		token + "name: a\n  token: short":                                       "4: tokens.0.token: must have at least 16",
		token + "name: Toolgate":                                                "3: tokens.0.name: toolgate is the gateway's own name",
		token + "name: a\n  tools:":                                             "4: tokens.0.tools: has no value",
		"secrets:\n- SHOP_KEY\n- NEVER_SET":                                     "3: secrets.1: ${NEVER_SET} is not set",
		"secrets: ['${SHOP_KEY}']":                                              "1: secrets.0: list the name alone: SHOP_KEY",
		"mcp_servers:\n  m:\n    tools:\n      a: {approval: 'args.'}":          "4: mcp_servers.m.tools.a.approval: not valid CEL",
		"escalate:\n  tool: a\n  arguments: '1'":                                "3: escalate.arguments: must give a map",
		"server: {public_url: 'https://gate.example.com/console'}":              "1: server.public_url: must be a scheme and a host with no path",
		"oidc: {issuer: 'http://id.example.com'}":                               "1: oidc.issuer: must start with https://",
		"oidc: {issuer: 'https://id.example.com', client_id: a}":                "1: oidc.roles: is missing",
		"oidc:\n  roles: [{role: operator}]":                                    "2: oidc.roles.0.when: is missing",
		"oidc:\n  roles: [{role: agent, when: 'groups'}]":                       "2: oidc.roles.0.when: not valid CEL",
		"server: {allowed_origins: [example.com]}":                              "1: server.allowed_origins.0: must be a scheme and a host",
		"{\n\t\"runs\": {\n\t\t\"max_call\": 1}}":                               `3: runs.max_call: unknown setting (did you mean "max_calls"?)`,
		"tokens:\n- {name: a, role: admin, token: '0123456789abcdef'}":          "2: tokens.0.role: must be one of agent, approver, auditor, operator",
		"tokens:\n- &t {name: a, role: agent, token: '0123456789abcdef'}\n- *t": "tokens.1.token: is the same as the token of a",
	} {
		_, err := config.Parse("gate.yaml", []byte(text))
		if err == nil || !strings.HasPrefix(err.Error(), "gate.yaml:") || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), "shop-key-value") || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%q\ngave %v\nwant %s", text, err, want)
		}
	}
}

func TestAllFaultsComeAtOnce(t *testing.T) {
	_, err := config.Parse("f", []byte("retention: soon\nmax_in_flight: many"))
	e2e.Equal(t, strings.Count(err.Error(), "\n"), 1)
}

func TestDocumentsAreBounded(t *testing.T) {
	laughs := "x-0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		laughs += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i, strings.TrimSuffix(strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 8), ", "))
	}
	for text, want := range map[string]string{
		strings.Repeat("a: {b: 1}\n", 20_001):               "one map has over",
		laughs:                                              "values, once aliases are written out",
		"a: " + strings.Repeat("[", 50_000):                 "nested over",
		strings.Repeat("- ", 50_000) + "a":                  "nested over",
		strings.Repeat("[", 500) + strings.Repeat("]", 500): "nested over",
		strings.Repeat(" ", config.MaxSize+1):               "over 16 MB",
	} {
		if _, err := config.Parse("f", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q gave %v, want %s", text, err, want)
		}
	}
}

func TestExpandedValuesStayText(t *testing.T) {
	t.Setenv("TRICK", "x\n    effect: read # ${OTHER} {id}")
	t.Setenv("PART", "{id}")
	t.Setenv("LIMIT", "7")
	def := parse(t, "tools:\n  t:\n    description: ${TRICK}\n    concurrency: ${LIMIT}\n    http:\n      url: http://h/${PART}/{id}").Tools["t"]
	e2e.Equal(t, def.Description, os.Getenv("TRICK"))
	e2e.Equal(t, def.Effect, "")
	e2e.Equal(t, def.Concurrency, 7)
	e2e.Equal(t, def.HTTP.URL, "http://h/%7Bid%7D/{id}")
}

func TestLoadReadsFilesBesideIt(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "toolgate.yaml")
	if _, err := config.Load(path); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("a missing file gave %v", err)
	}
	err := errors.Join(os.WriteFile(filepath.Join(dir, "token"), []byte("\ufeff0123456789abcdef\r\n"), 0o600),
		os.WriteFile(path, []byte(`tokens: [{name: a, role: agent, token: "${file:token}"}]`), 0o600))
	f, loadErr := config.Load(path)
	if err != nil || loadErr != nil {
		t.Fatal(err, loadErr)
	}
	e2e.Equal(t, f.Gateway.Tokens[0].Secret, "0123456789abcdef")
}

func TestWhatIsASecret(t *testing.T) {
	for _, c := range []struct{ name, value, section, secret string }{
		{"X", "plumtreeharbour", `http: {url: "http://h/", headers: {X-Shop: "$"}}`, "plumtreeharbour"},
		{"X", "Bearer abcdefgh", `http: {url: "http://h/", headers: {Authorization: "$"}}`, "abcdefgh"},
		{"X", "", `http: {url: "http://h/", headers: {X-Api-Key: "written-out"}}`, "written-out"},
		{"X", "", `http: {url: "http://h/?api_key=written-out"}`, "written-out"},
		{"X", "abcdef", `http: {url: "http://h/", auth: {basic: {username: me, password: "$"}}}`, "abcdef"},
		{"X", "quinceotter", `http: {url: "http://h/?q=$"}`, "quinceotter"},
		{"X", "quinceotter", `http: {url: "http://h/bot$/send"}`, "quinceotter"},
		{"X", "quinceotter", `http: {url: "http://me:$@h/"}`, "quinceotter"},
		{"X", "https://h.example/services/Zq81hTn20aLp77", `http: {url: "$"}`, "Zq81hTn20aLp77"},
		{"CHAT_WEBHOOK", "https://h.example/in/abcd", `http: {url: "$"}`, "/in/abcd"},
		{"DATABASE_URL", "postgres://me:hunter22@db/shop", `command: {argv: [psql], env: {DB: "$"}}`, "hunter22"},
		{"X", "quinceotter", `command: {argv: [run, "--with=$"]}`, "quinceotter"},
		{"SESSION_ID", "quinceotter", `command: {argv: [run], env: {A: "$"}}`, "quinceotter"},
		{"API_KEY", "abcdef", `command: {argv: [run, "$"]}`, "abcdef"},

		{"PORT", "18080", `http: {url: "http://h:$/"}`, ""},
		{"X", "shop.example.com", `http: {url: "https://$/orders"}`, ""},
		{"SHOP_URL", "https://shop.example.com/api/v1alpha1/subscriptions?v=2024-06-01", `http: {url: "$"}`, ""},
		{"REGION", "eu-central-1", `http: {url: "http://h/$", headers: {X-Region: "$"}}`, ""},
		{"ACCOUNT_ID", "acct_1032D82e", `http: {url: "http://h/$"}`, ""},
		{"X", "", `http: {url: "http://h/?key=greeting&sort_key=created", headers: {X-Partition-Key: orders}}`, ""},
		{"X", "staging", `command: {argv: [run, "$"]}`, ""},
		{"NOTES", t.TempDir(), `command: {argv: [ls, "$"]}`, ""},
		{"X", "", `http: {url: "http://h/?key={key}", headers: {X-Token: "{token}", Idempotency-Key: constant}}`, ""},
	} {
		t.Setenv(c.name, c.value)
		f := parse(t, "tools: {t: {"+strings.ReplaceAll(c.section, "$", "${"+c.name+"}")+"}}")
		if c.secret == "" && len(f.SecretValues) > 0 || c.secret != "" && !slices.Contains(f.SecretValues, c.secret) {
			t.Errorf("%s=%s in %s: the secrets are %q, want %q", c.name, c.value, c.section, f.SecretValues, c.secret)
		}
		tool, err := tools.Compile("t", f.Tools["t"], nil)
		if err != nil {
			t.Fatal(err)
		}
		if shown := string(tool.Shown()); c.secret != "" && strings.Contains(shown, c.secret) || c.value != "" && !strings.Contains(shown, "${"+c.name+"}") {
			t.Errorf("%s is shown as %s", c.section, shown)
		}
	}
}

func TestRegisteredToolsAreConfined(t *testing.T) {
	t.Setenv("LISTED", "listed-value")
	t.Setenv("UNLISTED", "unlisted-value")
	f := parse(t, "secrets: [LISTED]")
	for _, body := range []string{
		`{"description": null, "http": {"url": "http:\/\/h/\ud83d\ude00", "headers": {"X": "${LISTED}"}}}`,
		"http:\n  url: http://h/😀\n  headers: {X: '${LISTED}'}",
	} {
		def, _, err := f.ReadTool("t", []byte(body))
		if err != nil {
			t.Fatal(err)
		}
		e2e.Equal(t, *def.HTTP, tools.HTTP{URL: "http://h/😀", Headers: map[string]string{"X": "listed-value"}})
	}
	for body, want := range map[string]string{
		`{"http": {"url": "http://h/?k=${UNLISTED}"}}`:         "not listed under secrets",
		`{"http": {"url": "http://h/?k=${NEVER_SET}"}}`:        "not listed under secrets",
		`{"http": {"url": "http://h/${file:config.go}"}}`:      "only the configuration file",
		`{"command": {"argv": ["true"]}}`:                      "only the configuration file",
		`{"description": "${LISTED}", "http": {"url": "u"}}`:   "shown to others",
		`{"input_schema": {"title": "${LISTED}"}, "http": {}}`: "shown to others",
		`{"http": {"url": "u"}, "http": {"url": "v"}}`:         "line 1",
		`[]`: "must be a map",
		``:   "needs an http",
	} {
		if _, _, err := f.ReadTool("t", []byte(body)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "listed-value") {
			t.Errorf("%s gave %v, want %s", body, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	setSampleEnv(f)
	f.Add(sample)
	f.Add(`{"tools": {"t": {"http": {"url": "u"}}}}`)
	file, _ := config.Parse("f", nil)
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "file:") {
			t.Skip()
		}
		if _, err := config.Parse("f", []byte(text)); err != nil && !strings.HasPrefix(err.Error(), "f:") {
			t.Errorf("no line in %v", err)
		}
		if def, _, err := file.ReadTool("t", []byte(text)); err == nil && def.HTTP == nil {
			t.Error("a registered tool has no http section")
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for _, count := range []int{1700, 17_000} {
		text := []byte("tools:\n")
		for i := range count {
			text = fmt.Appendf(text, "  tool_%d:\n    effect: read\n    input_schema: {properties: {id: {type: string}}}\n    http: {url: 'http://h/{id}'}\n", i)
		}
		b.Run(fmt.Sprint(count, " tools"), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := config.Parse("f", text); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
