// Package access_test tries who may do what, at every door of the real binary.
package access_test

// The table has a row for every route. Each is tried by every role: with all tools, with the payment tools, and with
// the shipping tools. What a row acts on is always a payment tool's, so for the last it is outside the token's tools.
//
// A <name> in a request stands for something that is made afresh for each try: see world.make.

const (
	callers  = "agent operator"
	readers  = "approver auditor operator"
	deciders = "approver operator"
	everyone = "agent approver auditor operator"
)

// rule is who may use a route, and how to tell that it worked.
type rule struct {
	roles string
	reach reach
	// shows is in the reply to those who may. The others get an error, or a reply without it.
	shows string
}

type reach int

const (
	ownTools reach = iota // the token must have the payment tools
	allTools              // it must have no list of tools
	anyTools              // the route concerns no tool
	noToken               // the route is open to all, and must show nothing
)

// apiRows are tried over REST and over gRPC. A request is the method's message in protobuf's JSON.
var apiRows = []struct {
	method, request string
	rule
}{
	{"CallTool", `{"tool": "pay_now", "arguments": <arguments>}`, rule{callers, ownTools, payResult}},
	{"CallTool", `{"tool": "read_result", "arguments": "{\"handle\": \"<own>\"}"}`, rule{callers, ownTools, payResult}},
	{"CallBatch", `{"calls": [{"tool": "pay_now", "arguments": <arguments>}]}`, rule{callers, ownTools, payResult}},
	{"PreviewCall", `{"tool": "pay_now", "arguments": <arguments>}`, rule{callers, ownTools, "/payments"}},
	{"BeginCall", `{"tool": "pay_function", "arguments": <arguments>, "lease": "l", "definition": "{\"timeout\": \"1h\"}"}`,
		rule{callers, ownTools, "VERDICT_RUN"}},
	{"ExtendCall", `{"id": "<leased>", "lease": "l"}`, rule{callers, ownTools, "VERDICT_RUN"}},
	{"FinishCall", `{"id": "<leased>", "lease": "l", "result": "1"}`, rule{callers, ownTools, "SUCCEEDED"}},
	{"GetCall", `{"id": "<done>"}`, rule{everyone, ownTools, payResult}},
	{"GetCall", `{"id": "<strangers>"}`, rule{readers, ownTools, payResult}},
	{"ListCalls", `{"run": "<mixed run>"}`, rule{everyone, ownTools, payArgument}},
	{"ListCalls", `{"tool": "pay_lost", "pageSize": 1}`, rule{everyone, ownTools, payArgument}},
	{"ResolveCall", `{"id": "<unknown>", "applied": true}`, rule{"operator", ownTools, "SUCCEEDED"}},
	{"ReconcileCall", `{"id": "<unknown>"}`, rule{"operator", ownTools, "UNKNOWN"}},
	{"CancelCall", `{"id": "<done>"}`, rule{callers, ownTools, payResult}},
	{"CancelCall", `{"id": "<strangers>"}`, rule{"operator", ownTools, payResult}},
	{"ApproveCall", `{"id": "<held>"}`, rule{deciders, ownTools, payArgument}},
	{"ListOverdrafts", `{"ids": ["<held>"]}`, rule{deciders, anyTools, ""}},
	{"DenyCall", `{"id": "<held>"}`, rule{deciders, ownTools, "denied"}},
	{"LiftDenial", `{"id": "<denied>"}`, rule{"operator", ownTools, payArgument}},
	{"AcknowledgeCall", `{"id": "<contradicted>"}`, rule{"operator", ownTools, ""}},
	{"ListCalls", `{"text": "pay_argument", "tool": "pay_lost"}`, rule{everyone, ownTools, "outcome_unknown"}},
	{"EraseCall", `{"id": "<done>"}`, rule{"operator", ownTools, ""}},

	{"ListTools", `{}`, rule{everyone, ownTools, "pay_now"}},
	{"GetTool", `{"name": "pay_now"}`, rule{everyone, ownTools, payDescription}},
	{"GetTool", `{"name": "pay_now"}`, rule{readers, ownTools, "/payments"}},
	{"PutTool", `{"name": "pay_added", "definition": <definition>}`, rule{"operator", allTools, ""}},
	{"DeleteTool", `{"name": "<registered>"}`, rule{"operator", allTools, ""}},
	{"PauseTool", `{"name": "pay_idle"}`, rule{"operator", ownTools, ""}},
	{"PauseTool", `{"name": "*"}`, rule{"operator", allTools, ""}},
	{"PauseTool", `{"name": "read_result"}`, rule{"operator", allTools, ""}},
	{"ResumeTool", `{"name": "pay_idle"}`, rule{"operator", ownTools, ""}},
	{"ResumeTool", `{"name": "*"}`, rule{"operator", allTools, ""}},
	{"SetBreaker", `{"name": "pay_idle", "action": "BREAKER_ACTION_OPEN"}`, rule{"operator", ownTools, ""}},

	{"GetRun", `{"agent": "app", "run": "<mixed run>"}`, rule{everyone, ownTools, payArgument}},
	{"GetRun", `{"agent": "stranger", "run": "<strangers run>"}`, rule{readers, ownTools, payArgument}},
	{"ListRuns", `{"run": "<strangers run>"}`, rule{readers, ownTools, "stranger"}},
	{"ListRuns", `{"run": "<mixed run>"}`, rule{everyone, ownTools, "pay_lost"}},
	{"ResumeRun", `{"agent": "stranger", "run": "<strangers run>"}`, rule{"operator", ownTools, ""}},
	{"ResumeRun", `{"agent": "app", "run": "<mixed run>"}`, rule{"operator", allTools, ""}},

	{"ExecuteTurn", `{"format": "anthropic", "message": <message>}`, rule{callers, ownTools, payResult}},
	{"RecoverTurn", `{"format": "anthropic", "run": "<own run>", "messages": ["{\"role\": \"user\", \"content\": \"Hello\"}"],
		"error": {"status": 401, "body": "{}"}}`, rule{callers, ownTools, payArgument}},

	{"ListEntries", `{"run": "<mixed run>"}`, rule{readers, ownTools, payArgument}},
	{"ExportLedger", `{"run": "<mixed run>"}`, rule{readers, ownTools, payArgument}},
	{"ListHeads", `{}`, rule{"auditor operator", allTools, "hash"}},
	{"EraseUser", `{"user": "nobody"}`, rule{"operator", allTools, ""}},
	{"VerifyLedger", `{}`, rule{"auditor operator", allTools, "intact"}},

	{"GetStatus", `{}`, rule{readers, ownTools, "pay_paused"}},
	{"ListBudgets", `{}`, rule{readers, ownTools, "pay_budget"}},
	{"ListBudgets", `{}`, rule{readers, allTools, "both"}},
	{"CreateToken", `{"name": "<name>", "role": "ROLE_OPERATOR", "tools": ["pay_n*"]}`, rule{"operator", ownTools, "tg_"}},
	{"CreateToken", `{"name": "<name>", "role": "ROLE_AGENT", "tools": ["p*"]}`, rule{"operator", allTools, "tg_"}},
	{"CreateToken", `{"name": "<name>", "role": "ROLE_AUDITOR"}`, rule{"operator", allTools, "tg_"}},
	{"CreateToken", `{"name": "stranger", "role": "ROLE_AGENT", "tools": ["pay_now"]}`, rule{"operator", allTools, "tg_"}},
	{"ListTokens", `{}`, rule{"auditor operator", ownTools, "pay_*"}},
	{"RevokeToken", `{"token": "<token>"}`, rule{"operator", ownTools, ""}},
	{"Backup", `{}`, rule{"operator", allTools, ""}},
	{"CreateConsoleLink", `{}`, rule{readers, anyTools, "sign-in"}},
}

// mcpRows are tried at /mcp?server=payments, which stands in for an MCP server, or else at /mcp.
var mcpRows = []struct {
	server, method, params string
	rule
}{
	{"", "initialize", `{"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}`,
		rule{everyone, anyTools, "toolgate"}},
	{"payments", "initialize", `{"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}`,
		rule{callers, ownTools, payDescription}},
	{"payments", "server/discover", `{<modern>}`, rule{callers, ownTools, payDescription}},
	{"", "ping", `{}`, rule{everyone, anyTools, "result"}},
	{"", "tools/list", `{}`, rule{everyone, ownTools, payDescription}},
	{"", "tools/call", `{"name": "pay_now", "arguments": <object>}`, rule{callers, ownTools, payResult}},
	{"", "tools/call", `{"name": "read_result", "arguments": {"handle": "<own>"}}`, rule{callers, ownTools, payResult}},
	{"payments", "tools/call", `{"name": "pay_lookup", "arguments": <object>}`, rule{callers, ownTools, payResult}},
	{"payments", "resources/list", `{}`, rule{callers, ownTools, payDescription}},
	{"payments", "resources/templates/list", `{}`, rule{callers, ownTools, "resourceTemplates"}},
	{"payments", "resources/read", `{"uri": "file:///books"}`, rule{callers, ownTools, payResult}},
	{"payments", "resources/subscribe", `{"uri": "file:///books"}`, rule{callers, ownTools, "result"}},
	{"payments", "resources/unsubscribe", `{"uri": "file:///books"}`, rule{callers, ownTools, "result"}},
	{"payments", "subscriptions/listen", `{"notifications": {"toolsListChanged": true, "promptsListChanged": true}, <modern>}`,
		rule{callers, ownTools, "promptsListChanged"}},
	{"payments", "prompts/list", `{}`, rule{callers, ownTools, payDescription}},
	{"payments", "prompts/get", `{"name": "audit"}`, rule{callers, ownTools, payResult}},
	{"payments", "completion/complete", `{"ref": {"type": "ref/prompt", "name": "audit"}, "argument": {"name": "a", "value": ""}}`,
		rule{callers, ownTools, payResult}},
	{"payments", "logging/setLevel", `{"level": "info"}`, rule{callers, ownTools, "result"}},
}

// consoleRows are tried by a browser that has signed in with the token. The form is the body of a POST.
// No page reads the parameter "after", which only has something made first.
var consoleRows = []struct {
	route, path, form string
	rule
}{
	{"GET /console/static/{file}", "/console/static/console.css", "", rule{everyone, noToken, "color"}},
	{"GET /console/sign-in", "/console/sign-in", "", rule{everyone, noToken, "Sign in"}},
	{"POST /console/sign-in", "/console/sign-in", "link=<link>", rule{everyone, noToken, ""}},
	{"GET /console/oidc", "/console/oidc", "", rule{everyone, noToken, "/authorize"}},
	{"GET /console/oidc/callback", "/console/oidc/callback", "", rule{"", anyTools, ""}}, // test/signin has those that work
	{"POST /console/sign-out", "/console/sign-out", "", rule{readers, anyTools, ""}},
	{"GET /console/", "/console/nowhere", "", rule{"", anyTools, ""}},

	{"GET /{$}", "/?tool=pay_held&after=<held>", "", rule{readers, ownTools, payArgument}},
	{"GET /console/tools", "/console/tools", "", rule{readers, ownTools, "pay_now"}},
	{"GET /console/tool", "/console/tool?name=pay_now", "", rule{readers, ownTools, payDescription}},
	{"GET /console/budgets", "/console/budgets", "", rule{readers, ownTools, "pay_budget"}},
	{"GET /console/users", "/console/users?after=<user>", "", rule{readers, ownTools, "pay_now"}},
	{"GET /console/users", "/console/users?name=<user>", "", rule{readers, ownTools, payArgument}},
	{"GET /console/pending", "/console/pending?after=<leased>", "", rule{readers, ownTools, payArgument}},
	{"GET /console/history", "/console/history", "", rule{readers, anyTools, "Lost history"}},
	{"GET /console/runs", "/console/runs?name=<strangers run>", "", rule{readers, ownTools, "stranger"}},
	{"GET /console/run", "/console/run?name=<mixed run>", "", rule{readers, ownTools, payArgument}},
	{"GET /console/calls", "/console/calls?run=<mixed run>", "", rule{readers, ownTools, payArgument}},
	{"GET /console/calls/{id}", "/console/calls/<done>", "", rule{readers, ownTools, payResult}},
	{"GET /console/calls/{id}/{payload}", "/console/calls/<done>/result", "", rule{readers, ownTools, payResult}},
	{"GET /console/calls", "/console/calls?text=pay_result&run=<mixed run>", "", rule{readers, ownTools, payArgument}},
	{"GET /console/ledger/download", "/console/ledger/download?who=app&run=<mixed run>", "", rule{readers, ownTools, payArgument}},
	{"GET /console/ledger", "/console/ledger?run=<mixed run>", "", rule{readers, ownTools, payArgument}},

	{"POST /console/calls/{id}", "/console/calls/<held>", "do=approve", rule{deciders, ownTools, ""}},
	{"POST /console/calls/{id}", "/console/calls/<held>", "do=deny", rule{deciders, ownTools, ""}},
	{"POST /console/calls/{id}", "/console/calls/<denied>", "do=lift", rule{"operator", ownTools, ""}},
	{"POST /console/calls/{id}", "/console/calls/<unknown>", "do=applied", rule{"operator", ownTools, ""}},
	{"POST /console/calls/{id}", "/console/calls/<unknown>", "do=not-applied", rule{"operator", ownTools, ""}},
	{"POST /console/calls/{id}", "/console/calls/<unknown>", "do=reconcile", rule{"operator", ownTools, ""}},
	{"POST /console/calls/{id}", "/console/calls/<contradicted>", "do=acknowledge", rule{"operator", ownTools, ""}},
	{"POST /console/calls", "/console/calls", "do=approve&id=<held>", rule{deciders, ownTools, ""}},
	{"POST /console/calls", "/console/calls", "do=applied&id=<unknown>", rule{"operator", ownTools, ""}},
	{"POST /console/tool", "/console/tool?name=pay_idle", "do=pause", rule{"operator", ownTools, ""}},
	{"POST /console/tool", "/console/tool?name=pay_idle", "do=resume", rule{"operator", ownTools, ""}},
	{"POST /console/tool", "/console/tool?name=pay_idle", "do=open", rule{"operator", ownTools, ""}},
	{"POST /console/tool", "/console/tool?name=pay_idle", "do=reset", rule{"operator", ownTools, ""}},
	{"POST /console/tool", "/console/tool?name=*", "do=pause", rule{"operator", allTools, ""}},
	{"POST /console/run", "/console/run?name=<strangers run>", "do=resume", rule{"operator", ownTools, ""}},
	{"POST /console/run", "/console/run?name=<mixed run>", "do=resume", rule{"operator", allTools, ""}},
}

// pageRows are the rest of what HTTP serves, tried with the token in a header.
var pageRows = []struct {
	route, path string
	rule
}{
	{"GET /healthz", "/healthz", rule{everyone, noToken, "ok"}},
	{"GET /readyz", "/readyz", rule{everyone, noToken, "ok"}},
	{"GET /openapi.json", "/openapi.json", rule{everyone, noToken, "CallTool"}},
	{"GET /.well-known/oauth-protected-resource", "/.well-known/oauth-protected-resource", rule{everyone, noToken, "/issuer"}},
	{"GET /.well-known/oauth-protected-resource/mcp", "/.well-known/oauth-protected-resource/mcp", rule{everyone, noToken, "/mcp"}},
	{"GET /metrics", "/metrics", rule{"auditor operator", allTools, "toolgate_ready"}},
}
