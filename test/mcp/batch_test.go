package mcp_test

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/mcpwire"
)

const (
	quickAndSlow = `
tools:
  refund: {repeat_window: 0s, http: {url: "<up>/refund"}}
  report: {effect: read, http: {url: "<up>/report"}}`
	batchOfBoth = `[{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"refund","arguments":{"n":1}}},` +
		`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"report","arguments":{}}}]`
)

func awaitEntry(t *testing.T, g *e2e.Gateway, kind string) {
	t.Helper()
	e2e.Eventually(t, "the refund to be "+kind, func() bool {
		return callID.MatchString(g.HTTP(e2e.AuditorToken, "GET", "/v1/ledger?tool=refund&kind="+kind, "").Is(t, 200).Body)
	})
}

func TestHangingUpOnABatchLosesTheAnswersThatWereReady(t *testing.T) {
	t.Parallel()
	g, gate := e2e.Start(t, quickAndSlow), make(e2e.Gate)
	defer close(gate)
	g.Up.On("report", gate.Then(e2e.OK))
	ctx, hangUp := context.WithCancel(t.Context())
	request := e2e.Must(http.NewRequestWithContext(ctx, http.MethodPost, g.URL+"/mcp", strings.NewReader(batchOfBoth)))(t)
	request.Header = mcpwire.Header("", "", "", "")
	request.Header.Set("Authorization", "Bearer "+e2e.AgentToken)
	go func() {
		if response, err := http.DefaultClient.Do(request); err == nil {
			_ = response.Body.Close()
		}
	}()
	awaitEntry(t, g, "ended")
	hangUp()
	awaitEntry(t, g, "abandoned")
	e2e.Call(t, g.Agent, "refused done replan duplicate", "refund", `{"n":1}`)
}

func TestTheBridgeDoesNotHoldAnAnswerForTheRestOfItsBatch(t *testing.T) {
	t.Parallel()
	g, gate := e2e.Start(t, quickAndSlow), make(e2e.Gate)
	g.Up.On("report", gate.Then(e2e.OK))
	cmd := bridge(t, g).command
	stdin, stdout := e2e.Must(cmd.StdinPipe())(t), bufio.NewReader(e2e.Must(cmd.StdoutPipe())(t))
	e2e.Check(t, cmd.Start())
	fmt.Fprintln(stdin, batchOfBoth)
	e2e.Contains(t, e2e.Must(stdout.ReadString('\n'))(t), "[{", "refund-1")
	close(gate)
	e2e.Contains(t, e2e.Must(stdout.ReadString('\n'))(t), "[{", "report-1")
	e2e.Check(t, stdin.Close())
	e2e.Check(t, cmd.Wait())
}

func TestClosingStdinLosesTheAnswersOfABatch(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, quickAndSlow)
	for _, says := range []string{"refund-1", "already ran"} {
		cmd := bridge(t, g).command
		cmd.Stdin = strings.NewReader(batchOfBoth + "\n")
		e2e.Contains(t, string(e2e.Must(cmd.Output())(t)), says)
	}
	g.Up.Effects("refund", 1)
}

func TestAWarningThatTheBridgeStillHoldsIsGivenAgain(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, quickAndSlow)
	reworded := strings.Replace(batchOfBoth, `{"n":1}`, `{"n":2}`, 1)
	for _, step := range [][2]string{{batchOfBoth, "refund-1"}, {reworded, "may have missed"}, {reworded, "may have missed"}} {
		cmd := bridge(t, g).command
		cmd.Stdin = strings.NewReader(step[0] + "\n")
		e2e.Contains(t, string(e2e.Must(cmd.Output())(t)), step[1])
	}
	g.Up.Effects("refund", 1)
}
