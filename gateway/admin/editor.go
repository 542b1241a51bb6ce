package admin

import (
	"context"
	"fmt"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/idempotency"
)

// editorReason is the ledger's reason for whatever is decided through an Editor.
const editorReason = "by the person at the editor"

// Editor is what the person at an editor may do about their own calls, though their token is an agent's.
// A transport uses it only for what that person has answered, and never for what a model has sent.
type Editor struct{ admin *Admin }

// Editor returns the actions of the person at an editor.
func (a *Admin) Editor() Editor { return Editor{a} }

// Show returns one of the principal's own calls. Unlike a lookup, that does not count as delivering its answer.
func (e Editor) Show(ctx context.Context, who *auth.Principal, id string) (gateway.Answer, error) {
	call, err := e.find(ctx, who, id)
	if err != nil {
		return gateway.Answer{}, err
	}
	return e.admin.gateway.RecordFor(who, call), nil
}

// Shortage says which budgets an approval of the principal's own call would overdraw, if any.
func (e Editor) Shortage(ctx context.Context, who *auth.Principal, id string) (string, error) {
	return e.admin.gateway.ShortageOf(ctx, who, id)
}

// Settle settles one of the principal's own unknown calls. It leaves a call that is no longer unknown as it is.
func (e Editor) Settle(ctx context.Context, who *auth.Principal, id string, applied bool) error {
	call, err := e.find(ctx, who, id)
	if err != nil {
		return err
	}
	_, _, err = e.admin.resolve(ctx, who, call, Resolution{Applied: applied, Reason: editorReason})
	return err
}

// Decide approves or denies one of the principal's own calls, if its tool has self_approval.
func (e Editor) Decide(ctx context.Context, who *auth.Principal, id string, approved bool) error {
	call, err := e.find(ctx, who, id)
	if err != nil {
		return err
	}
	tool := e.admin.parts.Records.Settings.Current().ToolOfCall(call)
	if tool == nil || !tool.SelfApproval {
		return fmt.Errorf("%w: %s has no self_approval, so someone else must decide", errors.ErrForbidden, call.Tool)
	}
	if approved {
		_, _, err = e.admin.approve(ctx, who, call, editorReason)
	} else {
		_, _, err = e.admin.deny(ctx, who, call, editorReason, "the user said no")
	}
	return err
}

func (e Editor) find(ctx context.Context, who *auth.Principal, id string) (*idempotency.Call, error) {
	if err := who.MayCall(); err != nil {
		return nil, err
	}
	call, err := e.admin.gateway.Find(ctx, who, id)
	if err == nil && !who.Owns(call.Agent, call.User) {
		return nil, fmt.Errorf("%w: call %s is someone else's", errors.ErrForbidden, id)
	}
	return call, err
}
