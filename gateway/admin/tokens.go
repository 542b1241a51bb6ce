package admin

import (
	"context"
	"fmt"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/idempotency"
	"github.com/toolgate/toolgate/ledger"
)

// Tokens lists the tokens by name.
func (a *Admin) Tokens(_ context.Context, who *auth.Principal) ([]auth.TokenInfo, error) {
	if err := who.MayListTokens(); err != nil {
		return nil, err
	}
	return a.parts.Records.Settings.Current().Access.List(who), nil
}

// CreateToken makes a token, and returns its secret this once.
func (a *Admin) CreateToken(
	ctx context.Context, who *auth.Principal, holder auth.Principal, reason string,
) (auth.TokenInfo, string, error) {
	reason, err := a.beginOnSettings(ctx, who.MayOperate(), reason)
	if err != nil {
		return auth.TokenInfo{}, "", err
	}
	records := a.parts.Records
	made, err := records.Settings.Current().Access.Create(who, holder)
	if err != nil {
		return auth.TokenInfo{}, "", err
	}
	entry := configured(who, "token.create", reason)
	entry.Agent, entry.Arguments = holder.Name, ledger.NewPayload(made.Description)
	if err := records.Set(ctx, []idempotency.Setting{made.Setting}, entry); err != nil {
		return auth.TokenInfo{}, "", err
	}
	records.Secrets.Add(made.Secret)
	token := records.Settings.Current().Access.BySecret(made.Secret)
	if token == nil {
		return auth.TokenInfo{}, "", fmt.Errorf("%w: the token was revoked as it was made", errors.ErrConflict)
	}
	return *token, made.Secret, nil
}

// RevokeToken revokes the token with an id, or every token with a name, wherever it was defined.
func (a *Admin) RevokeToken(ctx context.Context, who *auth.Principal, idOrName, reason string) error {
	reason, err := a.beginOnSettings(ctx, who.MayOperate(), reason)
	if err != nil {
		return err
	}
	name, changes, err := a.parts.Records.Settings.Current().Access.Revoke(who, idOrName)
	if err != nil {
		return err
	}
	entry := configured(who, "token.revoke", reason)
	entry.Agent, entry.Detail = name, ledger.NewPayload(idOrName)
	return a.parts.Records.Set(ctx, changes, entry)
}
