package cli

import (
	"context"
	"os"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/internal/app/mcpbridge"
	"github.com/toolgate/toolgate/internal/datadir"
	"github.com/toolgate/toolgate/internal/mcpwire"
)

func (a *app) mcpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "mcp", Short: "Serve MCP on stdio, for an editor", Args: cobra.NoArgs,
		Long: `Serve MCP on stdio, for an editor.

It relays to the local gateway, and starts one in the background if none runs.
That one is shared by every editor, and runs until "toolgate stop".
It refuses one that was started with another file than --config, or than your own.
With TOOLGATE_URL set, it relays to that gateway and starts none.`,
	}
	flags := cmd.Flags()
	config := backgroundConfigFlag(cmd)
	fromEnvironment(flags)
	server := flags.String("server", "", "stand in for the one server of this `name` under mcp_servers")
	variables := flags.StringSlice("env", nil, "the `names` of the variables that the server's from_editor settings use")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		find := func(ctx context.Context, start bool) (mcpbridge.Target, error) {
			return a.findForBridge(ctx, *config, start)
		}
		if *config == "" && a.url == "" {
			running, _ := a.runningGateway() // With none, the bridge starts one on the user's file.
			a.noteUnusedConfig(running)
		}
		folder, _ := os.Getwd() // Without one, servers run in the gateway's.
		mcpbridge.Run(cmd.Context(), a.stdin, mcpbridge.Options{
			Find: find, Server: *server, Folder: folder, Out: a.stdout, Log: a.stderr,
			Variables: editorVariables(append(*variables, mcpwire.ProjectVariable)),
		})
		return nil
	}
	return cmd
}

// findForBridge refuses a local gateway that has another file than the one with which the bridge would start it.
func (a *app) findForBridge(ctx context.Context, config string, start bool) (mcpbridge.Target, error) {
	e, err := a.endpoint(auth.Agent)
	if start && a.url == "" && errors.Is(err, datadir.ErrNoServer) {
		err = a.startGateway(ctx, config)
		if err == nil {
			e, err = a.endpoint(auth.Agent)
		}
	}
	target := mcpbridge.Target{URL: e.url, Token: e.token, TLS: e.tls, Local: a.url == ""}
	if !target.Local {
		return target, err
	}
	running, notRunning := a.runningGateway()
	if notRunning != nil {
		return target, err // If it has only just stopped, the bridge waits for it as for any restart.
	}
	// This comes before a missing token, which another file's gateway would explain.
	if other := requireConfig(running, backgroundConfig(config)); other != nil {
		return target, mcpbridge.Refuse(other)
	}
	target.Config = configOf(running)
	return target, err
}

// unfilled is a reference that an editor has left as it was written, for want of a value.
var unfilled = regexp.MustCompile(`^(\$\{.+\}|\{env:.+\})$`)

func editorVariables(names []string) map[string]string {
	variables := map[string]string{}
	for _, name := range names {
		value, set := os.LookupEnv(name)
		if set && value != "$"+name && !unfilled.MatchString(value) {
			variables[name] = value
		}
	}
	return variables
}
