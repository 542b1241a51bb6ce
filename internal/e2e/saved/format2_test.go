package saved_test

import (
	"strings"
	"testing"
	"time"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/internal/e2e"
	toolgatev1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// format2Facts are about the kinds of record that format 1 lacks.
type format2Facts struct {
	ForUser   string    // a call of the user "ada"
	Charged   time.Time // when she used up her budget
	Leased    string    // the call whose function was running at the crash
	Sensitive string    // the held call that has a sensitive argument
	Large     string    // the call whose result is stored apart
}

const (
	withCard    = `{"card":"4242424242424242"}`
	denied      = `{"amount":70000}`
	savedLease  = "the-lease-of-a-saved-call"
	budgetLasts = 366 * 24 * time.Hour // the longest that a budget can
)

var largeResult = `"` + strings.Repeat("y", 300<<10) + `"`

func (w *writer) format2Records() {
	t, g := w.t, w.g
	told := &format2Facts{Charged: time.Now()}
	w.Format2 = told
	told.ForUser = e2e.Call(t, g.Agent, done, "ship", order("ada"), client.Key("ada"), client.User("ada"), client.Run("r")).Id
	e2e.Call(t, g.Agent, done, "gift", order("first"), client.User("ada"), client.Run("first"))
	told.Sensitive = e2e.Call(t, g.Agent, held, "pay", withCard).Id
	g.CLI(0, "calls", "deny", e2e.Call(t, g.Agent, held, "refund", denied, client.Key("denied")).Id, "--reason", "too much")

	g.Up.On("shipments", e2e.Reply(200, largeResult))
	told.Large = e2e.Call(t, g.Agent, done, "ship", order("large")).Id

	finishMail(t, g, beginMail(t, g, "finished", savedLease+"-1").Id, savedLease+"-1")
	told.Leased = beginMail(t, g, "leased", savedLease).Id
}

func beginMail(t *testing.T, g *e2e.Gateway, key, lease string) *toolgatev1.Call {
	request := &toolgatev1.BeginCallRequest{
		Tool: "mail", Arguments: order(key), IdempotencyKey: key, Lease: lease, Definition: "{}", Process: "saved",
	}
	return e2e.Must(g.Agent.BeginCall(t.Context(), request))(t).Call
}

func finishMail(t *testing.T, g *e2e.Gateway, id, lease string) {
	request := &toolgatev1.FinishCallRequest{Id: id, Lease: lease, Result: `"sent"`}
	if call := e2e.Must(g.Agent.FinishCall(t.Context(), request))(t).Call; call.Status != toolgatev1.Status_STATUS_SUCCEEDED {
		t.Errorf("the finish was answered %v", call)
	}
}

func format2RecordsHold(t *testing.T, g *e2e.Gateway, told *format2Facts) {
	twin := e2e.Call(t, g.Agent, "refused done replan duplicate", "ship", order("ada"), client.User("ada"))
	e2e.Contains(t, twin.Message, told.ForUser)
	e2e.Call(t, g.Agent, "refused none stop key_reused", "ship", order("ada"), client.Key("ada"), client.User("bob"))
	e2e.Call(t, g.Agent, "refused none stop denied replayed", "refund", denied, client.Key("denied"))

	if time.Since(told.Charged) < budgetLasts-time.Hour {
		e2e.Call(t, g.Agent, "refused none stop over_budget", "gift", order("second"), client.User("ada"), client.Run("second"))
	}
	e2e.Call(t, g.Agent, done, "gift", order("second"), client.User("bob"))

	g.CLI(0, "calls", "approve", told.Sensitive, "--wait", "1m")
	if sent := g.Up.Effects("payments", 1)[0].Text; sent != withCard {
		t.Errorf("the approved call sent %s", sent)
	}

	large := e2e.Must(g.Agent.GetCall(t.Context(), &toolgatev1.GetCallRequest{Id: told.Large}))(t).Call
	if large.Result != largeResult {
		t.Errorf("the large result has %d bytes, want %d", len(large.Result), len(largeResult))
	}

	finishMail(t, g, told.Leased, savedLease)
	for _, key := range []string{"finished", "leased"} {
		if again := beginMail(t, g, key, savedLease+"-2"); !again.Replayed || again.Result != `"sent"` {
			t.Errorf("key %s was begun again: %v", key, again)
		}
	}
}
