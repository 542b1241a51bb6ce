package signin_test

import (
	"testing"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/e2e"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

func TestAPersonWhoNamesNoUserReachesTheRunThatHasNone(t *testing.T) {
	idp, g := start(t)
	otto := g.REST(idp.accessToken("u-otto", "app", 600))
	for _, user := range []string{"", "u-otto", "a customer"} {
		e2e.Call(t, g.Operator, done, "refund", `{"amount":1}`, client.Run("nightly"), client.User(user))
	}
	agent := e2e.Must(otto.ListRuns(t.Context(), &v1.ListRunsRequest{}))(t).Runs[0].Agent
	e2e.Call(t, otto, done, "refund", `{"amount":1}`, client.Run("nightly"))
	userOf := func(request *v1.GetRunRequest) string { return e2e.Must(otto.GetRun(t.Context(), request))(t).Run.User }

	e2e.Equal(t, userOf(&v1.GetRunRequest{Run: "nightly", Agent: agent}), "")
	e2e.Equal(t, userOf(&v1.GetRunRequest{Run: "nightly", Agent: agent, User: "u-otto"}), "u-otto")
	e2e.Equal(t, userOf(&v1.GetRunRequest{Run: "nightly"}), "u-otto")
	resumed := e2e.Must(otto.ResumeRun(t.Context(), &v1.ResumeRunRequest{Run: "nightly", Agent: agent}))(t)
	e2e.Equal(t, resumed.Run.User, "")
}
