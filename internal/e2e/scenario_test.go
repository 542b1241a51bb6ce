package e2e

import (
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/toolgate/toolgate/client"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

const shop = `
tools:
  get_order:
    effect: read
    retry: {retries: 1, backoff: 1ms}
    breaker: {failures: 3, open_for: 1h}
    http: {method: GET, url: "<up>/orders/{id}"}
  refund:
    input_schema: {type: object, required: [amount], properties: {amount: {type: integer}}}
    http: {method: POST, url: "<up>/refunds"}
  wire:
    approval: "true"
    http: {method: POST, url: "<up>/wires"}
  charge:
    effect: keyed
    retry: {retries: 1, backoff: 1ms}
    http: {method: POST, url: "<up>/charges", key_header: Idempotency-Key}
`

const (
	order  = `{"id":"o_1"}`
	amount = `{"amount":500}`

	done     = "succeeded done continue"
	read     = "succeeded none continue"
	replayed = done + " replayed"
	lost     = "unknown possible stop outcome_unknown"
	invalid  = "refused none replan invalid_arguments"
	twinLost = "refused possible stop outcome_unknown"
)

var key = client.Key("return-1")

// door is a gateway as one transport reaches it.
type door struct {
	*Gateway
	connect         func(token string) *client.Client
	agent, operator *client.Client
}

var transports = map[string]func(*Gateway, string) *client.Client{"REST": (*Gateway).REST, "gRPC": (*Gateway).OverGRPC}

func TestScenarios(t *testing.T) {
	for name, scenario := range scenarios {
		for transport, connect := range transports {
			t.Run(name+"/"+transport, func(t *testing.T) {
				t.Parallel()
				EachStore(t, func(t *testing.T, flags ...string) {
					g := Start(t, shop, flags...)
					scenario(t, door{g, func(token string) *client.Client { return connect(g, token) }, connect(g, AgentToken), connect(g, OperatorToken)})
				})
			})
		}
	}
}

func failsWith[T any](_ T, err error) func(*testing.T, codes.Code) {
	return func(t *testing.T, want codes.Code) {
		t.Helper()
		if status.Code(err) != want {
			t.Fatalf("got the error %v, want %v", err, want)
		}
	}
}

var scenarios = map[string]func(*testing.T, door){
	"a key replays, and can't be reused": func(t *testing.T, d door) {
		first := Call(t, d.agent, done, "refund", amount, key)
		again := Call(t, d.agent, replayed, "refund", `{ "amount": 500.0 }`, key)
		Contains(t, again.Id+again.Result, first.Id, `{"receipt":"refunds-1"}`)
		Call(t, d.agent, "refused none stop key_reused", "refund", `{"amount":900}`, key)
		d.Up.Effects("refunds", 1)
	},
	"a key may be a header": func(t *testing.T, d door) {
		call := func(values []string, options ...client.Option) (*client.Call, error) {
			return d.agent.Call(metadata.NewOutgoingContext(t.Context(), metadata.MD{"idempotency-key": values}), "refund", amount, options...)
		}
		for _, values := range [][]string{{""}, {`""`}, {`"open`}, {"a", "a"}} {
			failsWith(call(values))(t, codes.InvalidArgument)
		}
		failsWith(call([]string{"another"}, key))(t, codes.InvalidArgument)
		d.Up.Effects("refunds", 0)
		Must(call([]string{`"return-1"`}))(t)
		Call(t, d.agent, replayed, "refund", amount, key)
	},
	"many callers with one key cause one effect": func(t *testing.T, d door) {
		var wg sync.WaitGroup
		for range 32 {
			wg.Go(func() {
				if call, err := d.agent.Call(t.Context(), "refund", amount, key); !strings.Contains(call.GetResult(), "refunds-1") {
					t.Errorf("got %v and the error %v", call, err)
				}
			})
		}
		wg.Wait()
		d.Up.Effects("refunds", 1)
	},
	"numbers keep every digit": func(t *testing.T, d door) {
		d.Up.On("refunds", Reply(200, `{"id":18446744073709551615,"rate":0.10000000000000000001}`))
		call := Call(t, d.agent, done, "refund", `{"amount":9007199254740993}`)
		Contains(t, call.Result, "18446744073709551615", "0.10000000000000000001")
		Contains(t, d.Up.Effects("refunds", 1)[0].Text, "9007199254740993")
	},
	"a model's faults are answers": func(t *testing.T, d door) {
		deep := `{"amount":1,"a":` + strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000) + "}"
		for _, arguments := range []string{`{"amount":"ten"}`, `{"amount":12`, `{"amount":1,"amount":2}`, `[]`, deep} {
			Contains(t, Call(t, d.agent, invalid, "refund", arguments).Message, "REPLAN")
		}
		Call(t, d.agent, "refused none replan unknown_tool", "refnud", amount)
		d.Up.Effects("refunds", 0)
	},
	"a lost reply holds until an operator settles it": func(t *testing.T, d door) {
		d.Up.On("refunds", Drop, OK)
		id := Call(t, d.agent, lost, "refund", amount, key).Id
		Call(t, d.agent, twinLost, "refund", amount, client.Key("return-2"))
		unknown := Must(d.operator.ListCalls(t.Context(), &v1.ListCallsRequest{Status: v1.Status_STATUS_UNKNOWN}))(t).Calls
		if len(unknown) != 1 || unknown[0].Id != id || unknown[0].Arguments != amount {
			t.Fatalf("the unknown calls are %v", unknown)
		}
		failsWith(d.operator.ResolveCall(t.Context(), &v1.ResolveCallRequest{Id: id}))(t, codes.InvalidArgument)
		for i, step := range []struct{ dryRun, changed bool }{{true, true}, {false, true}, {false, false}} {
			resolve := &v1.ResolveCallRequest{Id: id, Applied: new(true), Result: `{"seen":1}`, Reason: "checked", DryRun: step.dryRun}
			if got := Must(d.operator.ResolveCall(t.Context(), resolve))(t); got.Changed != step.changed {
				t.Fatalf("step %d gave %v", i, got)
			}
		}
		Contains(t, Call(t, d.agent, replayed, "refund", amount, key).Result, `{"seen":1}`)
		d.Up.Effects("refunds", 1)
	},
	"a keyed tool is retried under one key": func(t *testing.T, d door) {
		d.Up.On("charges", Drop, OK)
		id := Call(t, d.agent, done, "charge", amount).Id
		for _, request := range d.Up.Effects("charges", 2) {
			Contains(t, request.Header.Get("Idempotency-Key"), id)
		}
	},
	"a stated wait reaches the caller": func(t *testing.T, d door) {
		d.Up.On("orders", Reply(429, `{}`, "Retry-After", "120"))
		if call := Call(t, d.agent, "failed none retry rate_limited", "get_order", order); call.RetryAfter.AsDuration() < 100*time.Second {
			t.Fatalf("got %v", call)
		}
	},
	"a breaker opens, and an operator resets it": func(t *testing.T, d door) {
		d.Up.On("orders", Reply(503, `{}`))
		Eventually(t, "the breaker to open", func() bool { return Must(d.agent.Call(t.Context(), "get_order", order))(t).Code == "circuit_open" })
		d.Up.Effects("orders", 5)
		if troubled := Must(d.operator.GetStatus(t.Context(), &v1.GetStatusRequest{}))(t).Troubled; len(troubled) != 1 || troubled[0].Breaker != v1.BreakerState_BREAKER_STATE_OPEN {
			t.Fatalf("the troubled tools are %v", troubled)
		}
		d.Up.On("orders", OK)
		Must(d.operator.SetBreaker(t.Context(), &v1.SetBreakerRequest{Name: "get_order", Action: v1.BreakerAction_BREAKER_ACTION_RESET}))(t)
		Call(t, d.agent, read, "get_order", order)
	},
	"a call outlasts its caller's wait": func(t *testing.T, d door) {
		gate := make(Gate)
		d.Up.On("refunds", gate.Then(OK))
		id := Call(t, d.agent, "pending possible wait running", "refund", amount, client.Wait(50*time.Millisecond)).Id
		close(gate)
		Contains(t, Outcome(Must(d.agent.Await(t.Context(), id))(t)), done)
	},
	"an approval runs the call, and a denial reaches the model": func(t *testing.T, d door) {
		const awaiting = "pending none wait awaiting_approval"
		first, second := Call(t, d.agent, awaiting, "wire", amount), Call(t, d.agent, awaiting, "wire", order)
		Must(d.operator.DenyCall(t.Context(), &v1.DenyCallRequest{Id: second.Id, Reason: "wrong account"}))(t)
		Contains(t, Must(d.agent.Await(t.Context(), second.Id))(t).Message, "wrong account")
		Must(d.operator.ApproveCall(t.Context(), &v1.ApproveCallRequest{Id: first.Id}))(t)
		Contains(t, Outcome(Must(d.agent.Await(t.Context(), first.Id))(t)), done)
		d.Up.Effects("wires", 1)
	},
	"a preview sends nothing": func(t *testing.T, d door) {
		preview := Must(d.agent.PreviewCall(t.Context(), &v1.PreviewCallRequest{Tool: "refund", Arguments: `{"amount":"5"}`}))(t)
		Contains(t, preview.Request, "POST", d.Up.URL+"/refunds", `"amount":5`)
		Contains(t, strings.Join(preview.Repairs, " "), "amount")
		Contains(t, Must(d.agent.PreviewCall(t.Context(), &v1.PreviewCallRequest{Tool: "refund"}))(t).Refusal.GetMessage(), "REPLAN")
		d.Up.Effects("refunds", 0)
	},
	"a batch answers every call": func(t *testing.T, d door) {
		request := &v1.CallBatchRequest{IdempotencyKey: "turn-1", Calls: []*v1.BatchCall{{Tool: "refund", Arguments: amount}, {Tool: "absent", Optional: true}}}
		for _, want := range []string{done, replayed} {
			batch := Must(d.agent.CallBatch(t.Context(), request))(t)
			if len(batch.Calls) != 2 || Outcome(batch.Calls[0]) != want || batch.Calls[1].Code != "unknown_tool" || batch.Next != client.Continue {
				t.Fatalf("got %v", batch)
			}
		}
		d.Up.Effects("refunds", 1)
	},
	"a run of any name stops, hands over and resumes": func(t *testing.T, d door) {
		for _, name := range []string{"org/7:chat", "a:resume", "../..//50% é?#", "a%2Fb"} {
			Eventually(t, "the run to stop", func() bool {
				return Must(d.agent.Call(t.Context(), "refund", `{}`, client.Run(name)))(t).Next == client.Stop
			})
			run := Must(d.agent.GetRun(t.Context(), &v1.GetRunRequest{Run: name}))(t).Run
			if run.Name != name || len(run.Stops) != 1 || len(run.Handover.Failed) == 0 {
				t.Fatalf("got %v", run)
			}
			Contains(t, run.Handover.Markdown, "refund")
			Must(d.operator.ResumeRun(t.Context(), &v1.ResumeRunRequest{Run: name, Agent: "agent"}))(t)
			Call(t, d.agent, invalid, "refund", `{}`, client.Run(name))
		}
		if runs := Must(d.operator.ListRuns(t.Context(), &v1.ListRunsRequest{}))(t).Runs; len(runs) != 4 {
			t.Fatalf("the runs are %v", runs)
		}
	},
	"a tool is registered, paused and removed": func(t *testing.T, d door) {
		definition := `{"effect":"read","http":{"url":"` + d.Up.URL + `/stock"}}`
		failsWith(d.operator.PutTool(t.Context(), &v1.PutToolRequest{Name: "stock", Definition: `{"efect":"read"}`}))(t, codes.InvalidArgument)
		Must(d.operator.PutTool(t.Context(), &v1.PutToolRequest{Name: "stock", Definition: definition, Reason: "for the sale"}))(t)
		Call(t, d.agent, read, "stock", `{}`)
		if !Must(d.operator.PauseTool(t.Context(), &v1.PauseToolRequest{Name: "stock"}))(t).Tool.Paused {
			t.Fatal("it is not shown as paused")
		}
		Contains(t, Must(d.agent.Call(t.Context(), "stock", `{}`))(t).Code, "paused")
		Must(d.operator.ResumeTool(t.Context(), &v1.ResumeToolRequest{Name: "stock"}))(t)
		Must(d.operator.DeleteTool(t.Context(), &v1.DeleteToolRequest{Name: "stock"}))(t)
		failsWith(d.operator.GetTool(t.Context(), &v1.GetToolRequest{Name: "stock"}))(t, codes.NotFound)
		Contains(t, Must(d.operator.ListEntries(t.Context(), &v1.ListEntriesRequest{Kind: "configured"}))(t).String(), "for the sale")
		d.Up.Effects("stock", 1)
	},
	"tools are paged, and limited to the token's": func(t *testing.T, d door) {
		var names []string
		for request := (&v1.ListToolsRequest{PageSize: 3}); ; {
			page := Must(d.agent.ListTools(t.Context(), request))(t)
			for _, tool := range page.Tools {
				names = append(names, tool.Name+tool.Definition)
			}
			if request.PageToken = page.NextPageToken; request.PageToken == "" {
				break
			}
		}
		Contains(t, strings.Join(names, " "), "charge get_order read_result refund wire")
		if tools := Must(d.connect(OtherToken).ListTools(t.Context(), &v1.ListToolsRequest{}))(t).Tools; len(tools) != 2 || tools[0].Name != "get_order" {
			t.Fatalf("a limited token sees %v", tools)
		}
	},
	"a token is made, used and revoked": func(t *testing.T, d door) {
		made := Must(d.operator.CreateToken(t.Context(), &v1.CreateTokenRequest{Name: "bot", Role: v1.Role_ROLE_AGENT, Tools: []string{"get_*"}}))(t)
		bot := d.connect(made.Secret)
		Call(t, bot, read, "get_order", order)
		Call(t, bot, "refused none replan unknown_tool", "refund", amount)
		if list := Must(d.operator.ListTokens(t.Context(), &v1.ListTokensRequest{}))(t).String(); !strings.Contains(list, "bot") || strings.Contains(list, made.Secret) {
			t.Fatalf("the tokens are %v", list)
		}
		Must(d.operator.RevokeToken(t.Context(), &v1.RevokeTokenRequest{Token: "bot"}))(t)
		failsWith(bot.Call(t.Context(), "get_order", order))(t, codes.Unauthenticated)
	},
	"roles hold": func(t *testing.T, d door) {
		id := Call(t, d.agent, done, "refund", amount).Id
		failsWith(d.connect("").Call(t.Context(), "refund", order))(t, codes.Unauthenticated)
		failsWith(d.connect(AuditorToken).Call(t.Context(), "refund", order))(t, codes.PermissionDenied)
		failsWith(d.connect(OtherToken).GetCall(t.Context(), &v1.GetCallRequest{Id: id}))(t, codes.NotFound)
		failsWith(d.agent.EraseCall(t.Context(), &v1.EraseCallRequest{Id: id}))(t, codes.PermissionDenied)
		failsWith(d.agent.CreateToken(t.Context(), &v1.CreateTokenRequest{Name: "x", Role: v1.Role_ROLE_OPERATOR}))(t, codes.PermissionDenied)
		failsWith(saved(d.connect(AuditorToken).Backup(t.Context(), &v1.BackupRequest{})))(t, codes.PermissionDenied)
	},
	"the ledger is tailed, exported, erased and verified": func(t *testing.T, d door) {
		tail := Must(d.operator.ListEntries(t.Context(), &v1.ListEntriesRequest{}))(t).TailToken
		id := Call(t, d.agent, done, "refund", amount).Id
		entries := Must(d.operator.ListEntries(t.Context(), &v1.ListEntriesRequest{PageToken: tail}))(t).Entries
		if len(entries) != 2 || entries[0].Kind != "claimed" || entries[1].Prev != entries[0].Hash {
			t.Fatalf("the new entries are %v", entries)
		}
		for _, format := range []string{"", "csv"} {
			Contains(t, Must(saved(d.operator.ExportLedger(t.Context(), &v1.ExportLedgerRequest{Call: id, Format: format})))(t), id, "refunds-1")
		}
		heads := Must(d.operator.ListHeads(t.Context(), &v1.ListHeadsRequest{}))(t).Heads
		Must(d.operator.EraseCall(t.Context(), &v1.EraseCallRequest{Id: id, Reason: "asked to"}))(t)
		for _, intact := range []bool{true, false} {
			if got := Must(d.operator.VerifyLedger(t.Context(), &v1.VerifyLedgerRequest{Checkpoint: heads}))(t); got.Intact != intact {
				t.Fatalf("got %v", got)
			}
			heads[0].Hash = entries[0].Hash
		}
	},
	"a request over the limit is refused": func(t *testing.T, d door) {
		Call(t, d.agent, done, "refund", `{"amount":1,"note":"`+strings.Repeat("x", 4<<20-200)+`"}`)
		failsWith(d.agent.Call(t.Context(), "refund", `{"amount":2,"note":"`+strings.Repeat("x", 4<<20)+`"}`))(t, codes.ResourceExhausted)
		d.Up.Effects("refunds", 1)
	},
	"a trace is passed on": func(t *testing.T, d door) {
		const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
		Must(d.agent.Call(metadata.AppendToOutgoingContext(t.Context(), "traceparent", "00-"+trace+"-00f067aa0ba902b7-01"), "refund", amount))(t)
		Contains(t, d.Up.Effects("refunds", 1)[0].Header.Get("Traceparent"), trace)
	},
}

func saved[Part interface{ GetData() []byte }](stream interface{ Recv() (Part, error) }, err error) (string, error) {
	var file strings.Builder
	if err == nil {
		err = client.Save(&file, stream)
	}
	return file.String(), err
}
