package mcpapi

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/internal/mcpwire"
)

// Editor is what the person at an editor may do about their own calls; see admin.Editor.
type Editor interface {
	Show(ctx context.Context, who *auth.Principal, id string) (gateway.Answer, error)
	Shortage(ctx context.Context, who *auth.Principal, id string) (string, error)
	Settle(ctx context.Context, who *auth.Principal, id string, applied bool) error
	Decide(ctx context.Context, who *auth.Principal, id string, approved bool) error
}

// maxDecisions bounds the questions about one call. Several unknown calls may stand in its way, and then an approval.
const maxDecisions = 5

// choices are the answers to a question. The first changes nothing, since a client may choose it unasked.
type choices struct{ leave, yes, no string }

var (
	outcomes  = choices{"I don't know yet", "It took effect", "It did not take effect, so run it again"}
	approvals = choices{"Decide later", "Approve", "Deny"}
)

// person is whoever sits at an editor on the gateway's own machine, while one of their calls is being answered.
type person struct {
	editor Editor
	who    *auth.Principal
	// ask is nil if their editor can't show a form.
	ask func(ctx context.Context, method string, params jsontext.Value) (jsontext.Value, error)
	// mayApprove means that the tool has self_approval.
	mayApprove bool
}

// personAt returns nil unless the request comes from a stdio bridge on this machine.
func (h *Handler) personAt(x *exchange, pending *pendingRequest, tool *listedTool) *person {
	if x.caller.Folder == "" || tool == nil {
		return nil
	}
	p := &person{editor: h.editor, who: x.who, mayApprove: tool.SelfApproval}
	if x.Capabilities.ShowsForms() {
		p.ask = pending.ask
	}
	return p
}

// canApprove reports whether the person will be asked if the call needs approval.
func (p *person) canApprove() bool { return p != nil && p.mayApprove && p.ask != nil }

// decides asks the person about whatever holds the call back, and reports whether they have decided it.
// If their decision comes too late, the call is sent again all the same, and is answered as things then stand.
func (p *person) decides(ctx context.Context, answer *gateway.Answer) bool {
	switch {
	case p == nil || p.ask == nil:
		return false
	case answer.Code == errors.AwaitingApproval:
		return p.mayApprove && p.decidesApproval(ctx, answer.ID)
	case answer.Status == errors.Unknown && !answer.Replayed: // it has only just ended, so nobody can have checked
		return false
	}
	id := unknownCall(answer)
	return id != "" && p.settles(ctx, id)
}

// unknownCall returns the caller's own unknown call that stops it, or "".
func unknownCall(answer *gateway.Answer) string {
	switch {
	case answer.Next != errors.Stop:
		return ""
	case answer.Status == errors.Unknown:
		return answer.ID
	case answer.Code == errors.OutcomeUnknown:
		return answer.Twin
	}
	return ""
}

func (p *person) settles(ctx context.Context, id string) bool {
	call, err := p.editor.Show(ctx, p.who, id)
	if err != nil {
		return false
	}
	applied, chosen := p.choose(ctx, errors.SettleQuestion(call.Tool, id, call.Arguments), outcomes)
	return chosen && isDecided(p.editor.Settle(ctx, p.who, id, applied))
}

func (p *person) decidesApproval(ctx context.Context, id string) bool {
	call, err := p.editor.Show(ctx, p.who, id)
	if err != nil {
		return false
	}
	shortage, err := p.editor.Shortage(ctx, p.who, id)
	question := errors.ApprovalQuestion(call.Tool, id, call.Arguments, shortage)
	if err != nil || question == "" {
		return false
	}
	approved, chosen := p.choose(ctx, question, approvals)
	return chosen && isDecided(p.editor.Decide(ctx, p.who, id, approved))
}

// isDecided is also true if someone else decided first.
func isDecided(err error) bool { return err == nil || errors.Is(err, errors.ErrConflict) }

// choose shows a form with one required choice and no default, so that a client which accepts forms blindly decides nothing.
func (p *person) choose(ctx context.Context, question string, c choices) (yes, chosen bool) {
	options := mcpwire.Encode([]string{c.leave, c.yes, c.no})
	schema := `{"type":"object","required":["decision"],` +
		`"properties":{"decision":{"type":"string","title":"Your answer","enum":` + string(options) + `}}}`
	form := mcpwire.Object{"message": mcpwire.Encode("toolgate: " + question), "requestedSchema": jsontext.Value(schema)}
	reply, err := p.ask(ctx, mcpwire.Elicit, mcpwire.Encode(form))
	filled := mcpwire.Decode[struct {
		Action  string `json:"action"`
		Content struct {
			Decision string `json:"decision"`
		} `json:"content"`
	}](reply)
	if err != nil || filled.Action != "accept" {
		return false, false
	}
	decision := filled.Content.Decision
	return decision == c.yes, decision == c.yes || decision == c.no
}

// addCommand tells the model what its user can run, if the call still needs their decision.
func (p *person) addCommand(answer *gateway.Answer) {
	switch id := unknownCall(answer); {
	case p == nil:
	case id != "":
		answer.Message += "\n" + errors.SettleCommand(id)
	case answer.Code == errors.AwaitingApproval && p.mayApprove:
		answer.Message += "\n" + errors.ApprovalCommand(answer.ID)
	}
}
