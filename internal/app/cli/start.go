package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/internal/datadir"
)

func (a *app) startCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "start", Short: "Start the local gateway in the background", Args: cobra.NoArgs,
		Long: `Start a gateway on the data folder in the background, unless one runs, and print its address.

It is shared by every editor and program, and runs until "toolgate stop".`,
	}
	config := backgroundConfigFlag(cmd)
	fromEnvironment(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return a.start(cmd.Context(), *config) }
	return cmd
}

func (a *app) start(ctx context.Context, config string) error {
	// The SDKs ask whenever they connect, and may have no leave to write in the data folder.
	running, err := a.runningGateway()
	if errors.Is(err, datadir.ErrNoServer) {
		if err := a.startGateway(ctx, config); err != nil {
			return err
		}
		running, err = a.runningGateway()
	}
	if err != nil {
		return err
	}
	if err := requireConfig(running, config); err != nil {
		return err
	}
	if config == "" {
		a.noteUnusedConfig(running)
	}
	return a.showValue(running, func() error { return a.say("The gateway is running at %s.", running.URL) })
}

func backgroundConfigFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("config", "",
		"the configuration `file` of a gateway that this starts (default: the user's own)")
}
