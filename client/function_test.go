package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/e2e"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

type order struct {
	ID     string `json:"order_id"`
	Amount int    `json:"amount"`
}

func ExampleGuard() {
	c, err := client.New("http://127.0.0.1:7420", os.Getenv("TOOLGATE_TOKEN"))
	if err != nil {
		log.Fatal(err)
	}
	refund := client.Guard(c, "refund", client.Definition{Identity: []string{"order_id"}},
		func(_ context.Context, o order) (string, error) { return "refunded " + o.ID, nil })
	fmt.Println(refund(context.Background(), order{"o_1", 500}, client.Run("ticket-12")))
}

func outcomeOf(t *testing.T, err error) string {
	t.Helper()
	refusal, ok := errors.AsType[*client.CallError](err)
	if !ok {
		t.Fatalf("got the error %v", err)
	}
	return e2e.Outcome(refusal.Call)
}

func TestAGuardedFunctionRunsOnce(t *testing.T) {
	t.Parallel()
	e2e.EachStore(t, func(t *testing.T, flags ...string) {
		g := e2e.Start(t, "", flags...)
		for name, c := range map[string]*client.Client{"rest": g.Agent, "grpc": g.OverGRPC(e2e.AgentToken)} {
			runs, receipt := 0, strings.Repeat("long ", 20_000)
			definition := client.Definition{Identity: []string{"order_id"}, Approval: "args.amount > 100"}
			var amount int
			refund := client.Guard(c, name, definition, func(ctx context.Context, o order) (string, error) {
				runs, amount = runs+1, o.Amount
				e2e.Contains(t, client.CallID(ctx), "c_")
				return receipt, nil
			})
			for range 2 {
				got := e2e.Must(refund(t.Context(), order{"o_1", 5}, client.Key(name), client.User("u")))(t)
				e2e.Equal(t, got == receipt, true)
			}
			_, err := refund(t.Context(), order{"o_1", 6}, client.User("u"))
			e2e.Equal(t, outcomeOf(t, err), "refused done replan duplicate")
			e2e.Equal(t, runs, 1)

			_, err = refund(t.Context(), order{"o_2", 500})
			e2e.Equal(t, outcomeOf(t, err), "pending none wait awaiting_approval")
			held, _ := errors.AsType[*client.CallError](err)
			e2e.Must(g.Operator.ApproveCall(t.Context(), &v1.ApproveCallRequest{Id: held.Call.Id}))(t)
			e2e.Must(refund(t.Context(), order{"o_2", 5000}))(t)
			e2e.Equal(t, [2]int{runs, amount}, [2]int{2, 500})
		}
	})
}

func TestAGuardedFunctionsErrorIsJudged(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, "")
	_, noFile := os.Open(g.Dir + "/missing")
	limited := &client.ResponseError{Status: 429, Header: http.Header{"Retry-After": {"40"}}, Body: []byte("slow down \xff")}
	for i, c := range []struct {
		err  error
		want string
	}{
		{errors.New("bad \xff"), "failed possible replan tool_error"},
		{noFile, "failed possible replan"},
		{context.DeadlineExceeded, "unknown"},
		{&url.Error{Op: "Post", Err: io.EOF}, "unknown"},
		{&client.ResponseError{Status: 502}, "unknown"},
		{limited, "failed possible replan rate_limited"},
		{client.NotApplied(limited), "failed none retry rate_limited"},
		{fmt.Errorf("step two: %w", client.NotApplied(errors.New("bad"))), "failed possible"},
	} {
		fail := client.Guard(g.Agent, fmt.Sprint("f", i), client.Definition{}, func(context.Context, order) (int, error) { return 0, c.err })
		_, err := fail(t.Context(), order{})
		if got := outcomeOf(t, err); !strings.HasPrefix(got, c.want) || !errors.Is(err, c.err) {
			t.Errorf("%v is %s, want %s", c.err, got, c.want)
		}
	}
}

func TestAGuardedFunctionIsRetriedUnderOneID(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, "tools:\n  charge: {function: {}, effect: keyed, retry: {backoff: 1ms}}")
	var ids []string
	charge := client.Guard(g.Agent, "charge", client.Definition{}, func(ctx context.Context, _ order) (int, error) {
		if ids = append(ids, client.CallID(ctx)); len(ids) < 3 {
			return 0, io.ErrUnexpectedEOF
		}
		return 7, nil
	})
	e2e.Equal(t, e2e.Must(charge(t.Context(), order{}))(t), 7)
	e2e.Equal(t, ids, []string{ids[0], ids[0], ids[0]})
}

func TestAGuardedFunctionExtendsItsLease(t *testing.T) {
	t.Parallel()
	server := e2e.NewUpstream(t)
	server.On("v1", e2e.Drop, e2e.Reply(200, `{"id":"c_1","next":"run","attempt":1,"timeout":"0.030s","arguments":{}}`),
		func(w http.ResponseWriter, r *e2e.Request) {
			next := map[bool]string{true: "run", false: "continue"}[strings.HasSuffix(r.URL.Path, ":extend")]
			e2e.Reply(200, `{"id":"c_1","next":"`+next+`"}`)(w, r)
		})
	slow := client.Guard(e2e.Must(client.New(server.URL, "token"))(t), "slow", client.Definition{},
		func(context.Context, order) (int, error) {
			e2e.Eventually(t, "two begins and two extends", func() bool { return len(server.Requests("v1")) >= 4 })
			return 1, nil
		})
	e2e.Must(slow(t.Context(), order{}))(t)
	requests := server.Requests("v1")
	e2e.Equal(t, requests[0].Text, requests[1].Text)
	e2e.Contains(t, requests[2].URL.Path, "c_1:extend")
}

func TestAPanicOrACancellationIsFinished(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, "")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	refund := client.Guard(g.Agent, "refund", client.Definition{}, func(_ context.Context, o order) (int, error) {
		if o.ID == "bug" {
			panic("a bug")
		}
		cancel()
		return 1, nil
	})
	func() {
		defer func() { e2e.Equal[any](t, recover(), "a bug") }()
		_, _ = refund(ctx, order{ID: "bug"}, client.Run("a"))
	}()
	_, err := refund(ctx, order{ID: "bug"}, client.Run("b"))
	e2e.Equal(t, outcomeOf(t, err), "refused possible replan duplicate")

	e2e.Must(refund(ctx, order{ID: "o_1"}, client.Run("c")))(t)
	_, err = refund(t.Context(), order{ID: "o_1"}, client.Run("d"))
	e2e.Equal(t, outcomeOf(t, err), "refused done replan duplicate")
}

func TestAnUnansweredBeginIsWithdrawn(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	server := e2e.NewUpstream(t)
	server.On("v1", func(_ http.ResponseWriter, r *e2e.Request) {
		cancel()
		<-r.Context().Done()
	}, e2e.Reply(200, `{}`))
	refund := client.Guard(e2e.Must(client.New(server.URL, "token"))(t), "refund", client.Definition{},
		func(context.Context, order) (int, error) { panic("it ran") })
	_, err := refund(ctx, order{})
	e2e.Fails(t, err, "canceled")
	server.Await("v1", 2)
	e2e.Contains(t, server.Requests("v1")[1].Text, `"caller_left":true`)
}

func TestAFunctionDoesNotStartUnderAGrantThatHasRunOut(t *testing.T) {
	t.Parallel()
	const stale = `{"id":"c_1","next":"run","attempt":%d,"timeout":"0.000000001s","arguments":{}}`
	const unknown, failed = `{"id":"c_1","next":"stop"}`, `{"id":"c_1","next":"retry","message":"RETRY"}`
	for runs, replies := range [][]string{
		{fmt.Sprintf(stale, 1), unknown, failed},
		{`{"id":"c_1","next":"run","attempt":1,"timeout":"1h","arguments":{}}`, fmt.Sprintf(stale, 2), unknown, failed},
	} {
		server := e2e.NewUpstream(t)
		server.On("v1", func(w http.ResponseWriter, r *e2e.Request) {
			e2e.Reply(200, replies[len(server.Requests("v1"))-1])(w, r)
		})
		ran := 0
		charge := client.Guard(e2e.Must(client.New(server.URL, "token"))(t), "charge", client.Definition{},
			func(context.Context, order) (int, error) { ran++; return 0, io.ErrUnexpectedEOF })
		_, err := charge(t.Context(), order{})
		e2e.Fails(t, err, "RETRY")
		e2e.Equal(t, ran, runs)
		e2e.Contains(t, server.Requests("v1")[len(replies)-1].Text, `"side_effect":"none"`)
	}
}

func TestWithTheGatewayAwayTheModelIsTold(t *testing.T) {
	t.Parallel()
	server := e2e.NewUpstream(t)
	server.On("v1", e2e.Reply(200, `{"id":"c_1","next":"run","attempt":1,"timeout":"1h","arguments":{}}`), e2e.Drop)
	away := make(chan error)
	var refund client.Function[order, int]
	refund = client.Guard(e2e.Must(client.New(server.URL, "token"))(t), "refund", client.Definition{},
		func(context.Context, order) (int, error) {
			go func() { _, err := refund(t.Context(), order{}); away <- err }()
			return 0, io.ErrUnexpectedEOF
		})
	_, err := refund(t.Context(), order{})
	e2e.Equal(t, outcomeOf(t, err), "unknown possible stop gateway_unavailable")
	e2e.Equal(t, outcomeOf(t, <-away), "refused none retry gateway_unavailable")

	server.On("v1", e2e.Reply(200, `{}`))
	e2e.Eventually(t, "the late finish", func() bool {
		return slices.ContainsFunc(server.Requests("v1"), func(r *e2e.Request) bool {
			return strings.HasSuffix(r.URL.Path, ":finish") && strings.Contains(r.Text, `"caller_left":true`)
		})
	})
}

func TestAFunctionGetsItsCallersOwnArguments(t *testing.T) {
	t.Parallel()
	type payment struct {
		Fields  map[string]any
		session string
	}
	g := e2e.Start(t, "")
	for name, c := range map[string]*client.Client{"rest": g.Agent, "grpc": g.OverGRPC(e2e.AgentToken)} {
		pay := client.Guard(c, name, client.Definition{},
			func(_ context.Context, p payment) (string, error) {
				return fmt.Sprintf("%v %s", p.Fields, p.session), nil
			})
		got := e2e.Must(pay(t.Context(), payment{map[string]any{"id": 9007199254740993, "to": "<é>"}, "open"}))(t)
		e2e.Equal(t, got, "map[id:9007199254740993 to:<é>] open")
	}
}

func TestAnErrorThatARuleMakesASuccessGivesTheStoredResult(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, `tools: {refund: {function: {}, errors: [{when: "status == 409", side_effect: done}]}}`)
	refund := client.Guard(g.Agent, "refund", client.Definition{}, func(context.Context, order) (any, error) {
		return "a partial result", &client.ResponseError{Status: 409, Body: []byte(`{"refunded":"already"}`)}
	})
	first := e2e.Must(refund(t.Context(), order{}, client.Key("k")))(t)
	e2e.Equal(t, first, e2e.Must(refund(t.Context(), order{}, client.Key("k")))(t))
}

func TestAFunctionThatCallsItselfDoesNotWaitForItself(t *testing.T) {
	t.Parallel()
	var refund client.Function[order, string]
	refund = client.Guard(e2e.Start(t, "").Agent, "refund", client.Definition{}, func(ctx context.Context, o order) (string, error) {
		_, err := refund(ctx, o)
		return outcomeOf(t, err), nil
	})
	e2e.Contains(t, e2e.Must(refund(t.Context(), order{}))(t), "wait")
}

func TestAResultThatTheGatewayRefusesStillEndsTheCall(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, "")
	refund := client.Guard(g.Agent, "refund", client.Definition{},
		func(context.Context, order) (json.RawMessage, error) { return json.RawMessage("\"\xff\""), nil })
	e2e.Must(refund(t.Context(), order{}))(t)
	e2e.Equal(t, e2e.Must(g.Operator.ListCalls(t.Context(), &v1.ListCallsRequest{}))(t).Calls[0].Status, v1.Status_STATUS_SUCCEEDED)
}

type (
	oldLine struct{ SKU string }
	newLine struct {
		oldLine
		Gift bool `json:"gift"`
	}
	basket[Line any] struct {
		Lines []*Line
		Next  *basket[Line] `json:"next"`
	}
	datedBasket struct {
		basket[newLine]
		Due   time.Time
		Stock *int
		Ranks []struct{ Level level }
	}
	level int
)

// MarshalText panics for the zero value.
func (l *level) MarshalText() ([]byte, error) { return []byte([]string{"low"}[*l-1]), nil }

func TestACallMeetsItsTwinAfterItsStructHasGainedFields(t *testing.T) {
	t.Parallel()
	g, runs := e2e.Start(t, ""), 0
	before := client.Guard(g.Agent, "ship", client.Definition{}, func(context.Context, basket[oldLine]) (int, error) {
		return 0, context.DeadlineExceeded
	})
	after := client.Guard(g.Agent, "ship", client.Definition{}, func(context.Context, datedBasket) (int, error) {
		runs++
		return runs, nil
	})
	_, err := before(t.Context(), basket[oldLine]{Lines: []*oldLine{{"a"}}})
	e2e.Contains(t, outcomeOf(t, err), "unknown")

	retry := datedBasket{basket: basket[newLine]{Lines: []*newLine{{oldLine: oldLine{"a"}}}}}
	_, err = after(t.Context(), retry)
	e2e.Equal(t, outcomeOf(t, err), "refused possible stop outcome_unknown")
	retry.Stock = new(0)
	e2e.Equal(t, e2e.Must(after(t.Context(), retry))(t), 1)
}
