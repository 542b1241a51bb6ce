package mcp_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/internal/mcpwire"
)

// user answers the gateway's questions with the choices that a test has queued, and accepts a server's own.
type user struct {
	choices, asked chan string
}

func newUser() *user { return &user{make(chan string, 1), make(chan string, 10)} }

func (u *user) options(t *testing.T) *mcp.ClientOptions {
	return &mcp.ClientOptions{ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		u.asked <- r.Params.Message
		if !strings.HasPrefix(r.Params.Message, "toolgate:") {
			return &mcp.ElicitResult{Action: "accept"}, nil
		}
		select {
		case choice := <-u.choices:
			if choice == "" {
				return &mcp.ElicitResult{Action: "cancel"}, nil
			}
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"decision": choice}}, nil
		default:
			t.Errorf("the user was asked: %s", r.Params.Message)
			return &mcp.ElicitResult{Action: "cancel"}, nil
		}
	}}
}

// says makes a call about which the user is asked once, and returns the question and what the model is told.
func (u *user) says(t *testing.T, choice string, session *mcp.ClientSession, tool, arguments string) (question, told string) {
	t.Helper()
	u.choices <- choice
	told = say(t, session, tool, arguments)
	if len(u.asked) == 0 {
		t.Fatalf("the user was not asked, and the model was told: %s", told)
	}
	return <-u.asked, told
}

func TestThePersonAtAnEditorSettlesTheirOwnUnknownCall(t *testing.T) {
	for _, version := range eras {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			g := e2e.Start(t, `tools: {deploy: {repeat_window: 0s, http: {url: "<up>/deploy"}}}`)
			u := newUser()
			session := connect(t, bridge(t, g), version, u.options(t))
			g.Up.On("deploy", e2e.Reply(502, ""), e2e.OK)
			first := say(t, session, "deploy", `{"app":"a\u202e"}`)
			id := callID.FindString(first)
			e2e.Contains(t, first, "STOP", "toolgate calls resolve "+id)

			for _, undecided := range []string{"", "I don't know yet"} {
				question, told := u.says(t, undecided, session, "deploy", `{"app":"a\u202e"}`)
				e2e.Contains(t, question, id, `{"app":"a\u202e"}`)
				e2e.Contains(t, told, "STOP", "toolgate calls resolve "+id)
			}
			g.Up.Effects("deploy", 1)

			// Another window's call is held too, and its user may settle it.
			other := connect(t, bridge(t, g), version, u.options(t))
			_, told := u.says(t, "It did not take effect, so run it again", other, "deploy", `{"app":"a\u202e"}`)
			e2e.Contains(t, told, "receipt")
			g.Up.Effects("deploy", 2)
			g.HTTP(e2e.OperatorToken, http.MethodGet, "/v1/ledger?call="+id, "").Is(t, 200, "by the person at the editor")

			g.Up.On("deploy", e2e.Reply(502, ""), e2e.OK)
			e2e.Contains(t, say(t, other, "deploy", `{"app":"b"}`), "STOP")
			_, told = u.says(t, "It took effect", other, "deploy", `{"app":"b"}`)
			e2e.Contains(t, told, "REPLAN", "already ran")
			g.Up.Effects("deploy", 3)
		})
	}
}

func TestThePersonAtAnEditorApprovesOnlyWhereTheToolAllowsIt(t *testing.T) {
	for _, version := range eras {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			g := e2e.Start(t, `tools:
  push: {approval: "true", self_approval: true, http: {url: "<up>/push"}}
  set: {effect: idempotent, approval: "true", self_approval: true, http: {url: "<up>/set"}}
  wire: {approval: "true", http: {url: "<up>/wire"}}
  pay: {self_approval: true, http: {url: "<up>/pay"}}
budgets:
  daily: {tools: [pay], sum: args.amount, max: 10, per: 24h, over: approve}`)
			u := newUser()
			session := connect(t, bridge(t, g), version, u.options(t))

			question, told := u.says(t, "Decide later", session, "push", `{"to":"main"}`)
			id := callID.FindString(told)
			e2e.Contains(t, question, "push", `{"to":"main"}`)
			e2e.Contains(t, told, "WAIT", "toolgate calls approve "+id)
			g.Up.Effects("push", 0)
			_, told = u.says(t, "Approve", session, "push", `{"to":"main"}`)
			e2e.Equal(t, told, `{"receipt":"push-1"}`)
			_, told = u.says(t, "Approve", session, "set", `{}`)
			e2e.Equal(t, told, `{"receipt":"set-1"}`)

			e2e.Lacks(t, question, "overdraws")
			say(t, session, "pay", `{"amount":7}`)
			question, _ = u.says(t, "Decide later", session, "pay", `{"amount":8}`)
			e2e.Contains(t, question, "overdraws a budget", "only 3 is left")

			_, told = u.says(t, "Deny", session, "push", `{"to":"release"}`)
			e2e.Contains(t, told, "STOP", "the user said no")
			e2e.Contains(t, say(t, session, "push", `{"to":"release"}`), "the user said no")

			tooLongToShow := fmt.Sprintf(`{"to":%q}`, strings.Repeat("x", 5000))
			e2e.Contains(t, say(t, session, "push", tooLongToShow), "WAIT", "toolgate calls show")
			if told := say(t, session, "wire", `{}`); !strings.Contains(told, "WAIT") || strings.Contains(told, "calls approve") {
				t.Errorf("without self_approval, the model was told: %s", told)
			}
			g.Up.Effects("push", 1)
			g.Up.Effects("wire", 0)
		})
	}
}

func TestNobodyDecidesOverHTTPAndAnEditorThatCannotAskGetsTheCommand(t *testing.T) {
	t.Parallel()
	g := e2e.Start(t, `tools:
  deploy: {http: {url: "<up>/deploy"}}
  push: {approval: "true", self_approval: true, http: {url: "<up>/push"}}`)
	remote := connect(t, overHTTP(g, "?run=r"), mcpwire.Legacy, newUser().options(t))
	g.Up.On("deploy", e2e.Reply(502, ""), e2e.OK)
	for _, tool := range []string{"deploy", "deploy", "push"} {
		if told := say(t, remote, tool, `{}`); strings.Contains(told, "toolgate calls") || !strings.HasPrefix(told, "error:") {
			t.Errorf("over HTTP, the model was told: %s", told)
		}
	}

	mute := connect(t, bridge(t, g), mcpwire.Legacy, nil)
	told := say(t, mute, "deploy", `{}`)
	id := callID.FindString(told)
	e2e.Contains(t, told, "`toolgate calls resolve "+id+"` with `--applied` or `--not-applied`")
	g.CLI(0, "calls", "resolve", id, "--not-applied")
	e2e.Contains(t, say(t, mute, "deploy", `{}`), "receipt")

	id = callID.FindString(say(t, mute, "push", `{"n":1}`))
	g.CLI(0, "calls", "approve", id)
	g.Up.Await("push", 1)
}

func TestAnApprovedCallsQuestionReachesItsClient(t *testing.T) {
	for _, upstream := range eras {
		t.Run(upstream, func(t *testing.T) {
			t.Parallel()
			settings := `], tools: {confirm: {approval: "true", self_approval: true}}}`
			g := e2e.Start(t, "mcp_servers:\n"+strings.Replace(toy(t, "toy", upstream), "]}", settings, 1))
			effects := 0
			for _, version := range eras {
				// The person approves, and is still there for the server's question.
				u := newUser()
				effects++
				_, told := u.says(t, "Approve", connect(t, bridge(t, g), version, u.options(t)), "confirm", fmt.Sprintf(`{"n":%d}`, effects))
				e2e.Contains(t, told, "receipt")
				e2e.Equal(t, <-u.asked, "Sure?")

				// An operator approves, and the question waits for the model to call again.
				effects++
				session := connect(t, overHTTP(g, "?user=u"+version), version, u.options(t))
				arguments := fmt.Sprintf(`{"n":%d}`, effects)
				g.CLI(0, "calls", "approve", callID.FindString(say(t, session, "confirm", arguments)))
				e2e.Contains(t, say(t, session, "confirm", arguments), "receipt")
				e2e.Equal(t, <-u.asked, "Sure?")
				g.Up.Effects("save", effects)
			}
		})
	}
}

func TestAQuestionThatFoundNobodyIsAskedWhenTheModelCallsAgain(t *testing.T) {
	t.Parallel()
	settings := `], tools: {confirm: {approval: "true", timeout: 6s}}}`
	g := e2e.Start(t, "mcp_servers:\n"+strings.Replace(toy(t, "toy", mcpwire.Modern), "]}", settings, 1))
	u := newUser()
	session := connect(t, overHTTP(g, "?user=ann"), mcpwire.Legacy, u.options(t))
	g.CLI(0, "calls", "approve", callID.FindString(say(t, session, "confirm", `{}`)))
	awaitCall(t, g, "code=input_required")

	waiting := say(t, session, "confirm", `{}`)
	e2e.Equal(t, <-u.asked, "Sure?")
	e2e.Contains(t, waiting, "WAIT") // The first approval is used up.
	g.CLI(0, "calls", "approve", callID.FindString(waiting))
	e2e.Contains(t, say(t, session, "confirm", `{}`), "receipt")
	g.Up.Effects("save", 1)
}
