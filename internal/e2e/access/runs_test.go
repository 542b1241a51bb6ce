package access_test

import (
	"testing"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/e2e"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

func TestARunsTotalsCountOnlyTheReadersTools(t *testing.T) {
	t.Parallel()
	const config = `
tools:
  refund: {http: {url: "<up>/refunds"}}
  deploy: {http: {url: "<up>/deploys"}}
`
	e2e.EachStore(t, func(t *testing.T, flags ...string) {
		g := e2e.Start(t, config, flags...)
		g.Up.On("refunds", e2e.OK, e2e.Reply(400, `{}`))
		g.Up.On("deploys", e2e.Reply(400, `{}`))
		for _, step := range [][2]string{{"refund", `{"n":1}`}, {"deploy", `{"n":1}`}, {"refund", `{"n":2}`}} {
			e2e.Must(g.Agent.Call(t.Context(), step[0], step[1], client.Run("r")))(t)
		}
		request := &v1.CreateTokenRequest{Name: "refunds", Role: v1.Role_ROLE_AUDITOR, Tools: []string{"refund"}}
		bounded := g.REST(e2e.Must(g.Operator.CreateToken(t.Context(), request))(t).Secret)

		for reader, want := range map[*client.Client][2]int32{g.Operator: {3, 2}, bounded: {2, 1}} {
			one := e2e.Must(reader.GetRun(t.Context(), &v1.GetRunRequest{Run: "r"}))(t).Run
			listed := e2e.Must(reader.ListRuns(t.Context(), &v1.ListRunsRequest{}))(t).Runs[0]
			e2e.Equal(t, [2]int32{one.Calls, one.Failures}, want)
			e2e.Equal(t, [2]int32{listed.Calls, listed.Failures}, want)
		}
	})
}
