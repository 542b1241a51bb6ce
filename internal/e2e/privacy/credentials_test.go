package privacy_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/metadata"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/e2e"
)

func TestEveryDoorCarriesACredential(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, shop)
	post := func(path, body string, headers ...string) {
		g.HTTP(e2e.AgentToken, "POST", path, body, headers...).Is(t, 200, `"succeeded"`)
	}
	const fields = `"user":"ada","credentials":{"PAY":"` + credential + `"}`
	turn := func(id string) string {
		return fmt.Sprintf(`"format":"anthropic","message":{"role":"assistant","content":`+
			`[{"type":"tool_use","id":"t","name":"pay","input":%s}]}`, order(id))
	}
	call := func(id string) string { return `"tool":"pay","arguments":` + order(id) }

	post("/v1/calls", "{"+call("1")+","+fields+"}")
	post("/v1/calls", "{"+call("2")+"}", adasHeaders...)
	post("/v1/calls:batch", `{"calls":[{`+call("3")+"}],"+fields+"}")
	post("/v1/calls:batch", `{"calls":[{`+call("4")+"}]}", adasHeaders...)
	post("/v1/turns:execute", "{"+turn("5")+","+fields+"}")
	post("/v1/turns:execute", "{"+turn("6")+"}", adasHeaders...)
	overMCP(g, "/mcp", "pay", order("7"), "{}", adasHeaders...).Is(t, 200, "receipt")
	overMCP(g, "/mcp?user=ada", "pay", order("8"), `{"toolgate/credentials":{"pay":"`+credential+`"}}`).Is(t, 200, "receipt")
	rpc := g.OverGRPC(e2e.AgentToken)
	e2e.Call(t, rpc, done, "pay", order("9"), asAda()...)
	e2e.Equal(t, e2e.Outcome(e2e.Must(rpc.Call(metadata.AppendToOutgoingContext(t.Context(), adasHeaders...), "pay", order("10")))(t)), done)
	command := g.Command(t.Context(), e2e.AgentToken, "call", "pay", order("11"), "--user", "ada", "--credential", "pay=PAY")
	command.Env = append(command.Env, "PAY="+credential)
	e2e.Check(t, command.Run())

	for _, sent := range g.Up.Effects("payments", 11) {
		e2e.Equal(t, sent.Header.Get("Authorization"), "Bearer "+credential)
		e2e.Equal(t, sent.Header.Get("X-Caller"), "agent for ada")
		e2e.Contains(t, sent.Text, number, cvc)
	}
	e2e.Lacks(t, g.HTTP(e2e.AgentToken, "GET", "/v1/tools?format=openai", "").Is(t, 200).Body, "credentials.", "caller.")
}

func TestBadCredentialsAreRefusedUnquoted(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, shop)
	for fields, fault := range map[string]string{
		`"credentials":{"pay":"SECRET"}`:                                              "need a user",
		`"user":"ada","credentials":{"pay":"SECRET\r\nX-Admin: 1"}`:                   "control character",
		`"user":"ada","credentials":{"pay":"SECRET","Pay":"other"}`:                   "not alike",
		`"user":"ada","credentials":{"SECRET SECRET":"x"}`:                            "name",
		`"user":"ada","credentials":"SECRET"`:                                         "credentials",
		`"user":"ada","credentials":{"pay":{"a":"SECRET"}}`:                           "credentials",
		`"user":"ada","credentials":{"pay":"SECRET"},"run":"of-SECRET"`:               "are stored",
		`"user":"ada","credentials":{"pay":"` + strings.Repeat("SECRET", 3000) + `"}`: "longer than",
	} {
		refused := g.HTTP(e2e.AgentToken, "POST", "/v1/calls", `{"tool":"transfer",`+fields+"}").Is(t, 400, fault)
		e2e.Lacks(t, refused.Body, "SECRET")
	}
	overMCP(g, "/mcp", "transfer", "{}", "{}", "Toolgate-Credential-Pay", credential).Is(t, 200, "need a user")
	overMCP(g, "/mcp", "transfer", "{}", `{"toolgate/credentials":{"pay":"other"}}`, adasHeaders...).Is(t, 400, "not alike")
	g.Up.Effects("transfers", 0)
}

func TestACredentialIsNeededToRunAndNeverCompared(t *testing.T) {
	t.Parallel()
	g, key, ada := e2e.Start(t, shop), client.Key("k"), client.User("ada")
	refused := e2e.Call(t, g.Agent, lacking, "transfer", `{"credentials.pay":"x"}`, key, ada)
	e2e.Contains(t, refused.Message, `credential "pay"`, "sign in")
	e2e.Call(t, g.Agent, lacking, "get_payments", "{}", ada)
	e2e.Call(t, g.Agent, lacking, "transfer", "{}")

	e2e.Call(t, g.Agent, done, "transfer", `{"caller.user":"bob"}`, asAda(key)...)
	e2e.Equal(t, g.Up.Effects("transfers", 1)[0].URL.RequestURI(), "/transfers/ada?token="+credential)
	e2e.Call(t, g.Agent, done+" replayed", "transfer", `{"caller.user":"bob"}`, key, ada)
	e2e.Call(t, g.Agent, "refused done replan duplicate", "transfer", `{"caller.user":"bob"}`, ada, client.Credential("pay", "renewed"))
	e2e.Call(t, g.Agent, "failed none stop bad_request", "transfer", "{}", client.User(".."), client.Credential("pay", "x"))

	g.Up.On("transfers", echo(401))
	expired := e2e.Call(t, g.Agent, "failed none stop bad_credentials", "transfer", `{"n":2}`, asAda()...)
	e2e.Contains(t, expired.Message, "sign in")
	g.Up.Effects("ours", 0)
}

func TestUsersAtOnceKeepTheirOwnCredentials(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, shop)
	var users sync.WaitGroup
	for n := range 40 {
		users.Go(func() {
			user := fmt.Sprint("user", n)
			if _, err := g.Agent.Call(t.Context(), "pay", order("same"), client.User(user), client.Credential("pay", "of-"+user)); err != nil {
				t.Error(err)
			}
		})
	}
	users.Wait()
	for _, sent := range g.Up.Effects("payments", 40) {
		e2e.Equal(t, sent.Header.Get("Authorization"), "Bearer of-"+strings.TrimPrefix(sent.Header.Get("X-Caller"), "agent for "))
	}
}

func TestAnApprovedCallWaitsForItsCaller(t *testing.T) {
	t.Parallel()
	e2e.EachStore(t, func(t *testing.T, flags ...string) {
		g, key, renewed := e2e.Start(t, shop, flags...), client.Key("k"), client.Credential("pay", "a-renewed-one")
		keyed := e2e.Call(t, g.Agent, awaiting, "pay", order("large-1"), asAda(key)...)
		keyless := e2e.Call(t, g.Agent, awaiting, "pay", order("large-2"), asAda()...)
		g.CLI(0, "calls", "approve", keyed.Id, keyless.Id)
		g.Restart()
		told := e2e.Call(t, g.Agent, ready+" replayed", "pay", order("large-1"), key, client.User("ada"))
		e2e.Contains(t, told.Message, "own credential")
		e2e.Call(t, g.Agent, "refused none stop key_reused", "pay", order("large-1"), key, client.User("bob"), renewed)
		g.Up.Effects("payments", 0)

		e2e.Equal(t, e2e.Call(t, g.Agent, done, "pay", order("large-1"), key, client.User("ada"), renewed).Id, keyed.Id)
		e2e.Equal(t, e2e.Call(t, g.Agent, done, "pay", order("large-2"), client.User("ada"), renewed).Id, keyless.Id)
		e2e.Call(t, g.Agent, done+" replayed", "pay", order("large-1"), asAda(key)...)
		sent := g.Up.Effects("payments", 2)[0]
		e2e.Equal(t, sent.Header.Get("Authorization")+sent.Text, "Bearer a-renewed-one"+order("large-1"))

		// Of several callers who still wait, one runs it.
		held := e2e.Call(t, g.Agent, awaiting, "pay", order("large-3"), asAda(client.Key("waits"))...)
		var callers sync.WaitGroup
		for range 5 {
			callers.Go(func() {
				call, err := g.Agent.Call(t.Context(), "pay", order("large-3"), asAda(client.Key("waits"), client.Wait(e2e.Patience))...)
				if !strings.HasPrefix(e2e.Outcome(call), done) {
					t.Errorf("a caller got %v, %v", call, err)
				}
			})
		}
		awaitEntry(t, g, held.Id, "replayed")
		g.CLI(0, "calls", "approve", held.Id)
		callers.Wait()
		g.Up.Effects("payments", 3)
	})
}

func TestAResendWaitsForItsCaller(t *testing.T) {
	t.Parallel()
	g, key := e2e.Start(t, shop), client.Key("k")
	const resumable = "unknown possible retry outcome_unknown"
	g.Up.On("charges", e2e.Drop, echo(401), e2e.OK)
	lost := e2e.Call(t, g.Agent, resumable, "charge", order("1"), asAda(key)...)
	g.Restart()
	e2e.Call(t, g.Agent, resumable+" replayed", "charge", order("1"), key, client.User("ada"))
	g.HTTP(e2e.OperatorToken, "POST", "/v1/calls/"+lost.Id+":reconcile", "{}", adasHeaders...).Is(t, 200, `"unknown"`, "own credential")
	g.Up.Effects("charges", 1)

	e2e.Call(t, g.Agent, unknown, "charge", order("1"), asAda(key)...) // a 401 says nothing of the first try
	e2e.Call(t, g.Agent, done, "charge", order("1"), asAda(key)...)
	for _, sent := range g.Up.Effects("charges", 3) {
		e2e.Equal(t, sent.Header.Get("Idempotency-Key")+sent.Text, lost.Id+order("1"))
	}
}

func TestACheckWaitsForItsCaller(t *testing.T) {
	t.Parallel()
	g, key := e2e.Start(t, shop), client.Key("k")
	g.Up.On("payments", e2e.Drop)
	lost := e2e.Call(t, g.Agent, unknown, "pay", order("1"), asAda(key)...)
	awaitEntry(t, g, lost.Id, "waits for its caller")
	g.HTTP(e2e.OperatorToken, "GET", "/v1/calls/"+lost.Id, "", adasHeaders...).Is(t, 200, `"unknown"`)
	e2e.Call(t, g.Agent, unknown+" replayed", "pay", order("1"), key, client.User("ada"))
	g.Up.Effects("list", 0)

	for _, status := range []int{401, 403} {
		g.Up.On("list", e2e.Reply(status, `{"code":"not_found","message":"Not found","payments":[]}`))
		e2e.Call(t, g.Agent, unknown+" replayed", "pay", order("1"), asAda(key)...)
	}
	g.Up.On("list", e2e.Reply(200, `{"payments":[{"number":"`+number+`"}]}`))
	e2e.Call(t, g.Agent, done+" replayed", "pay", order("1"), asAda(key)...)
	check := g.Up.Effects("list", 3)[2]
	e2e.Equal(t, check.Header.Get("X-Caller")+check.URL.RawQuery, "agent for ada"+"number="+number)

	looked := e2e.Call(t, g.Agent, unknown, "pay", order("2"), asAda()...)
	g.HTTP(e2e.AgentToken, "GET", "/v1/calls/"+looked.Id, "", adasHeaders...).Is(t, 200, `"succeeded"`)
	read := e2e.Call(t, g.Agent, unknown, "pay", order("3"), asAda()...)
	overMCP(g, "/mcp", "read_result", `{"handle":"`+read.Id+`"}`, "{}", adasHeaders...).Is(t, 200, "succeeded")
	e2e.Call(t, g.Agent, unknown, "pay", order("4"), asAda()...)
	e2e.Call(t, g.Agent, "refused done replan duplicate", "pay", order("4"), asAda()...)
	g.Up.Effects("payments", 4)
}

func TestAJobIsPolledByItsCaller(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, shop)
	g.Up.On("exports", e2e.Reply(202, `{"task":"t1"}`))
	g.Up.On("tasks", e2e.Reply(200, `{"done":false}`), e2e.Reply(200, `{"done":true,"card":"`+number+`"}`))
	waited := e2e.Call(t, g.Agent, done, "export", order("1"), asAda()...)
	e2e.Equal(t, waited.Result, `{"done":true,"card":"[redacted]"}`)

	left := e2e.Call(t, g.Agent, "pending possible wait running", "export", order("2"), asAda(client.Wait(0))...)
	awaitEntry(t, g, left.Id, "following its job")
	g.Restart()
	time.Sleep(1500 * time.Millisecond) // a node would have polled by now
	g.Up.Effects("tasks", 2)
	g.HTTP(e2e.AgentToken, "GET", "/v1/calls/"+left.Id, "", adasHeaders...).Is(t, 200, `"succeeded"`)
	e2e.Equal(t, g.Up.Effects("tasks", 3)[2].Header.Get("Authorization"), "Bearer "+credential)
}
