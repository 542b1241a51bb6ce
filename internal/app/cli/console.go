package cli

import (
	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/client"
	"github.com/toolgate/toolgate/gateway/auth"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

func (a *app) consoleCommand() *cobra.Command {
	return &cobra.Command{
		Use: "console", Short: "Print a link that signs a browser in to the console", Args: cobra.NoArgs,
		Long: `Print a link that signs a browser in to the console, as your token.

The link works once, within 5 minutes.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			e, err := a.endpoint(auth.Operator)
			if err != nil {
				return err
			}
			c, err := client.NewTLS(e.url, e.token, e.tls)
			if err != nil {
				return err
			}
			link, err := c.CreateConsoleLink(cmd.Context(), &v1.CreateConsoleLinkRequest{})
			if err != nil {
				return err
			}
			return a.show(link, func() error {
				a.note("Open this link within 5 minutes. It works once.")
				return a.say("%s%s", e.url, link.Path)
			})
		},
	}
}
