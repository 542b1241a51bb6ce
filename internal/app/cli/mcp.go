package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/internal/app/editors"
	"github.com/toolgate/toolgate/internal/app/mcpbridge"
	"github.com/toolgate/toolgate/internal/datadir"
	"github.com/toolgate/toolgate/internal/files"
	"github.com/toolgate/toolgate/internal/mcpwire"
)

func (a *app) mcpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "mcp", Short: "Serve MCP on stdio, for an editor", Args: cobra.NoArgs,
		Long: `Serve MCP on stdio, for an editor.

It relays to the local gateway, and starts one in the background if none runs.
That one is shared by every editor, and runs until "toolgate stop".
With TOOLGATE_URL set, it relays to that gateway and starts none.`,
	}
	flags := cmd.Flags()
	config := backgroundConfigFlag(cmd)
	fromEnvironment(flags)
	server := flags.String("server", "", "stand in for the one server of this `name` under mcp_servers")
	variables := flags.StringSlice("env", nil, "the `names` of the variables that the server's from_editor settings use")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		find := func(ctx context.Context, start bool) (mcpbridge.Target, error) {
			e, err := a.endpoint(auth.Agent)
			if start && a.url == "" && errors.Is(err, datadir.ErrNoServer) {
				err = a.startGateway(ctx, *config)
				if err == nil {
					e, err = a.endpoint(auth.Agent)
				}
			}
			if err == nil && a.url == "" && *config != "" {
				err = a.requireConfig(*config)
			}
			return mcpbridge.Target{URL: e.url, Token: e.token, TLS: e.tls, Local: a.url == ""}, err
		}
		if *config == "" && a.url == "" && files.Exists(configName) {
			fmt.Fprintf(a.stderr, "toolgate: the %s in this folder is used only if --config names it\n", configName)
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

// requireConfig keeps a client from being served under another file's rules than those it asked for.
func (a *app) requireConfig(path string) error {
	dir, err := datadir.Find(a.data)
	if err != nil {
		return err
	}
	if running, err := dir.Server(); err == nil && !runsOn(running, path) {
		return fmt.Errorf(`the gateway on %s was not started with %s; run "toolgate stop", `+
			`or give this one its own --data`, dir, path)
	}
	return nil
}

// runsOn reports whether a gateway uses that file. One with no file uses the user's, as soon as that exists.
func runsOn(running datadir.Server, path string) bool {
	its := cmp.Or(running.Config, userConfig())
	return its == path || editors.SameFile(its, path)
}
