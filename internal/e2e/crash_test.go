package e2e

import (
	"context"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/toolgate/toolgate/client"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// crashAt kills the server in the middle of a call, and starts it again.
func crashAt(t *testing.T, point, tool string, flags ...string) *Gateway {
	t.Helper()
	g := New(t, shop, flags...)
	g.Env = []string{"TOOLGATE_CRASH_AT=" + point}
	g.Restart()
	failsWith(g.Agent.Call(t.Context(), tool, amount, key))(t, codes.Unavailable)
	if status := g.Exit(); status != -1 {
		t.Fatalf("the server exited with status %d, and was not killed", status)
	}
	g.Env = nil
	g.Restart()
	return g
}

func TestAKilledWriteIsNeverSentAgain(t *testing.T) {
	const interrupted = "unknown possible stop outcome_unknown replayed"
	for point, want := range map[string]struct {
		outcome string
		effects int
	}{
		"after-claim":   {interrupted, 0},
		"after-send":    {interrupted, 1},
		"before-record": {interrupted, 1},
		"after-record":  {replayed, 1},
	} {
		t.Run(point, func(t *testing.T) {
			EachStore(t, func(t *testing.T, flags ...string) {
				g := crashAt(t, point, "refund", flags...)
				for _, newKey := range []string{"return-2", "return-3"} {
					Call(t, g.Agent, want.outcome, "refund", amount, key)
					if want.outcome == interrupted {
						Call(t, g.Agent, twinLost, "refund", amount, client.Key(newKey))
					}
					g.Restart()
				}
				g.Up.Effects("refunds", want.effects)
				if verdict := Must(g.Auditor.VerifyLedger(t.Context(), &v1.VerifyLedgerRequest{}))(t); !verdict.Intact {
					t.Fatal(verdict)
				}
			})
		})
	}
}

func TestAKilledKeyedCallEndsUnderOneUpstreamKey(t *testing.T) {
	for point, sends := range map[string]int{"after-claim": 1, "after-send": 2, "before-record": 2, "after-record": 1} {
		t.Run(point, func(t *testing.T) {
			EachStore(t, func(t *testing.T, flags ...string) {
				g := crashAt(t, point, "charge", flags...)
				call := Must(g.Agent.Call(t.Context(), "charge", amount, key))(t)
				Contains(t, Outcome(call), done)
				for _, request := range g.Up.Effects("charges", sends) {
					Contains(t, request.Header.Get("Idempotency-Key"), call.Id)
				}
			})
		})
	}
}

// inFlight starts a refund that the upstream holds. Its result lets the refund go, and returns how it ended.
func inFlight(g *Gateway, c *client.Client) (finish func() string) {
	gate, outcome := make(Gate), make(chan string, 1)
	g.Up.On("refunds", gate.Then(OK))
	go func() {
		call, err := c.Call(context.Background(), "refund", amount, key)
		if err != nil {
			outcome <- err.Error()
			return
		}
		outcome <- Outcome(call)
	}()
	g.Up.Await("refunds", 1)
	return func() string {
		close(gate)
		return <-outcome
	}
}

func TestSIGTERMLetsRunningCallsFinish(t *testing.T) {
	for transport, connect := range transports {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			g := Start(t, shop)
			agent, health := connect(g, AgentToken), healthv1.NewHealthClient(g.Conn())
			healthIs := func(want string) {
				if got := Must(health.Check(t.Context(), &healthv1.HealthCheckRequest{}))(t).Status.String(); got != want {
					t.Fatalf("the health is %s, want %s", got, want)
				}
			}
			healthIs("SERVING")
			finish := inFlight(g, agent)

			g.Signal(syscall.SIGTERM)
			Eventually(t, "/readyz to fail", func() bool { return g.HTTP("", "GET", "/readyz", "").Status == 503 })
			healthIs("NOT_SERVING")
			g.HTTP("", "GET", "/healthz", "").Is(t, 200)
			failsWith(agent.Call(t.Context(), "refund", `{"amount":2}`))(t, codes.Unavailable)
			Contains(t, finish(), done)
			if status := g.Exit(); status != 0 {
				t.Fatalf("the server exited with status %d", status)
			}
			g.Restart()
			Call(t, g.Agent, replayed, "refund", amount, key)
			g.Up.Effects("refunds", 1)
		})
	}
}

func TestALongWaitDoesNotHoldUpADrain(t *testing.T) {
	t.Parallel()
	g := Start(t, shop)
	outcome := make(chan string)
	go func() {
		call, _ := g.Agent.Call(t.Context(), "wire", amount, client.Wait(time.Hour))
		outcome <- Outcome(call)
	}()
	Eventually(t, "the call to be held", func() bool { return strings.Contains(g.HTTP(AgentToken, "GET", "/v1/calls", "").Body, "pending") })
	g.Signal(syscall.SIGTERM)
	if status := g.Exit(); status != 0 {
		t.Fatalf("the server exited with status %d", status)
	}
	Contains(t, <-outcome, "awaiting_approval")
}

func TestADrainThatRunsOutLeavesTheCallUnknown(t *testing.T) {
	t.Parallel()
	g := Start(t, shop, "--drain-timeout", "50ms")
	finish := inFlight(g, g.Agent)
	g.Signal(syscall.SIGTERM)
	if g.Exit() != 1 || strings.Contains(finish(), "succeeded") {
		t.Fatal("the server hid that it cut a call short")
	}
	g.Restart()
	Contains(t, Outcome(Must(g.Agent.Call(t.Context(), "refund", amount, key))(t)), "unknown possible stop")
	g.Up.Effects("refunds", 1)
}

func TestSIGHUPReloads(t *testing.T) {
	t.Parallel()
	g := Start(t, shop)
	g.Configure(`tools: {stock: {effect: read, timeuot: 1s, http: {url: "<up>/stock"}}}`)
	g.Signal(syscall.SIGHUP)
	g.AwaitLog("timeuot")
	Call(t, g.Agent, read, "get_order", order)

	finish := inFlight(g, g.Agent)
	g.Configure(`tools: {stock: {effect: read, http: {url: "<up>/stock"}}}`)
	g.Signal(syscall.SIGHUP)
	g.AwaitLog("reloaded")
	Call(t, g.Agent, read, "stock", `{}`)
	Call(t, g.Agent, "refused none replan unknown_tool", "get_order", order)
	Contains(t, finish(), done) // under its old definition
	g.HTTP(AuditorToken, "GET", "/v1/ledger?kind=configured", "").Is(t, 200, "config.reload")
}
