package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/proto/restjson"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

func (a *app) tokensCommand() *cobra.Command {
	return group("tokens", "Make, list and revoke tokens",
		a.tokensCreateCommand(), a.tokensListCommand(), a.tokensRevokeCommand())
}

func (a *app) tokensCreateCommand() *cobra.Command {
	request := &v1.CreateTokenRequest{Role: v1.Role_ROLE_AGENT}
	cmd := &cobra.Command{
		Use: "create NAME", Short: "Make a token, and print its secret once", Args: cobra.ExactArgs(1),
		Long: "Make a token, and print its secret once. Keys and runs belong to the name, so rotate a\n" +
			"token by making another with the same name and revoking the first by its id.",
		Example: `  toolgate tokens create support --tools 'refund,get_*' --expires 90d`,
	}
	enumFlag(cmd, &request.Role, "role", "its `role`, agent by default")
	cmd.Flags().StringSliceVar(&request.Tools, "tools", nil,
		"the `names` or globs of the tools that bound what it sees and does (default: all)")
	cmd.Flags().Func("expires", "when it stops working: a `time` such as 30d (from now), 2027-06-01 or 2027-06-01T09:00:00Z",
		func(text string) error {
			t, err := parseTime(text, 1)
			request.Expires = timestamppb.New(t)
			return err
		})
	reasonFlag(cmd, &request.Reason)
	cmd.RunE = a.asOperator(func(ctx context.Context, c *client.Client, args []string) error {
		if cmd.Flags().Changed("tools") && len(request.Tools) == 0 {
			return usageError("--tools is empty; leave it out to allow every tool")
		}
		request.Name = args[0]
		made, err := c.CreateToken(ctx, request)
		if err != nil {
			return err
		}
		return a.show(made, func() error {
			a.note("Made the %s token %s (id %s). Its secret is not shown again:",
				restjson.Word(made.Token.Role), made.Token.Name, made.Token.Id)
			return a.say("%s", made.Secret)
		})
	})
	return cmd
}

func (a *app) tokensListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List tokens, without their secrets", Args: cobra.NoArgs,
		RunE: a.asOperator(func(ctx context.Context, c *client.Client, _ []string) error {
			list, err := c.ListTokens(ctx, &v1.ListTokensRequest{})
			if err != nil {
				return err
			}
			return a.show(list, func() error {
				return table(a, "NAME ROLE TOOLS SOURCE ID CREATED EXPIRES", list.Tokens, func(t *v1.Token) []string {
					return []string{
						t.Name, restjson.Word(t.Role), onlyIf(t.AllTools, "*") + strings.Join(t.Tools, ","),
						t.Source, t.Id, localTime(t.Created), localTime(t.Expires),
					}
				})
			})
		}),
	}
}

func (a *app) tokensRevokeCommand() *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use: "revoke (ID | NAME)", Short: "Revoke a token, or every token of a name", Args: cobra.ExactArgs(1),
		RunE: a.asOperator(func(ctx context.Context, c *client.Client, args []string) error {
			revoked, err := c.RevokeToken(ctx, &v1.RevokeTokenRequest{Token: args[0], Reason: reason})
			if err != nil {
				return err
			}
			return a.show(revoked, func() error { return a.say("Revoked %s.", args[0]) })
		}),
	}
	reasonFlag(cmd, &reason)
	return cmd
}
