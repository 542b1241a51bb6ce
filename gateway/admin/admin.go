// Package admin is what operators and auditors do to a gateway, and the listings that agents may see part of.
package admin

import (
	"context"
	"fmt"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/internal/label"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

// maxReason is the most bytes of an operator's reason.
const maxReason = 2000

// Admin acts on one gateway. Each method asks auth what its principal may do and see.
type Admin struct {
	// Problems, if set, lists what is wrong that the gateway does not know of, such as upstreams that are down.
	Problems func() []string
	Sessions *Sessions

	gateway *gateway.Gateway
	parts   gateway.Parts
	started time.Time
}

// New returns the Admin of a gateway that has just started.
func New(g *gateway.Gateway) *Admin {
	parts := g.Parts()
	return &Admin{Sessions: &Sessions{records: parts.Records}, gateway: g, parts: parts, started: time.Now()}
}

func (a *Admin) viewOf(who *auth.Principal) auth.View {
	return a.parts.Records.Settings.Current().ViewOf(who)
}

// begin starts an action unless it is refused, and returns its reason fit to store.
func (a *Admin) begin(refusal error, reason string) (string, error) {
	if refusal != nil {
		return "", refusal
	}
	if len(reason) > maxReason {
		return "", fmt.Errorf("%w: the reason is longer than %d bytes", errors.ErrInvalid, maxReason)
	}
	return label.Text(a.parts.Records.Secrets, reason, maxReason), nil
}

// operate begins an operator's action.
func (a *Admin) operate(who *auth.Principal, reason string) (string, error) {
	return a.begin(who.MayOperate(), reason)
}

// operateOn is operate for an action on a call, which it finds.
func (a *Admin) operateOn(ctx context.Context, who *auth.Principal, id, reason string) (*idempotency.Call, string, error) {
	return a.beginOn(ctx, who.MayOperate(), who, id, reason)
}

// beginOn is begin for an action on a call, which it finds.
func (a *Admin) beginOn(
	ctx context.Context, refusal error, who *auth.Principal, id, reason string,
) (*idempotency.Call, string, error) {
	reason, err := a.begin(refusal, reason)
	if err != nil {
		return nil, "", err
	}
	call, err := a.gateway.Find(ctx, who, id)
	if err != nil {
		return nil, "", err
	}
	secrets, err := a.parts.Records.SecretsOf(ctx, call)
	reason, _ = secrets.ScrubResult(reason)
	return call, reason, err
}

// beginOnSettings is begin for an action that builds on the settings, which another node may have just changed.
func (a *Admin) beginOnSettings(ctx context.Context, refusal error, reason string) (string, error) {
	reason, err := a.begin(refusal, reason)
	if err != nil {
		return "", err
	}
	return reason, a.parts.Records.Settings.Refresh(ctx)
}

func configured(who *auth.Principal, action, reason string) ledger.Entry {
	return ledger.Entry{Kind: ledger.Configured, Actor: who.Actor(), Action: action, Reason: reason}
}
