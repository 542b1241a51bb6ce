// Package cli is the toolgate command, with a file for each verb.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/internal/app/server"
)

// app is what every verb shares: the global flags and the streams.
type app struct {
	data, url      string
	ca, clientCert string
	json           bool
	stdin          io.ReadCloser
	stdout, stderr io.Writer
}

// Main runs the command line, and returns the exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	return a.report(a.root().ExecuteContext(ctx))
}

func (a *app) root() *cobra.Command {
	root := group("toolgate", "Run an agent's tool calls at most once, and tell it what to do when they fail",
		a.serveCommand(),
		a.mcpCommand(),
		a.importCommand(),
		a.doctorCommand(),
		a.loginCommand(),
		a.logoutCommand(),
		a.startCommand(),
		a.stopCommand(),
		a.initCommand(),
		a.checkCommand(),
		a.callCommand(),
		a.toolsCommand(),
		a.callsCommand(),
		a.runsCommand(),
		a.budgetsCommand(),
		a.ledgerCommand(),
		a.statusCommand(),
		a.tailCommand(),
		a.policyCommand(),
		a.explainCommand(),
		a.tokensCommand(),
		a.backupCommand(),
		a.restoreCommand(),
		a.compactCommand(),
		a.consoleCommand(),
		a.migrateCommand(),
		a.versionCommand(),
	)
	root.Long = root.Short + ".\n\n" + rootHelp
	root.Version = server.Version()
	root.SilenceErrors, root.SilenceUsage = true, true
	flags := root.PersistentFlags()
	flags.StringVar(&a.data, "data", "", "the data `folder` (default: toolgate in the user's data folder)")
	flags.StringVar(&a.url, "url", "", "the server's HTTP `address` (default: the server on the data folder)")
	flags.StringVar(&a.ca, "ca", "", "a PEM `file` of certificates to trust for the server")
	flags.StringVar(&a.clientCert, "client-cert", "",
		"a PEM `file` with a certificate and its key, for a server that asks for one")
	flags.BoolVar(&a.json, "json", false, "print JSON, for scripts")
	fromEnvironment(flags)
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error { return readEnvironment(cmd.Flags()) }
	markFailures(root)
	return root
}

const rootHelp = `Try it:  toolgate serve --demo

Commands reach the server at TOOLGATE_URL with TOOLGATE_TOKEN. Without them, they
find the local server and its token in the data folder.

Exit status: 0 done; 1 failed; 2 wrong usage; 3 no server, or it is not ready;
4 the token is missing or may not do this; 5 not found; 6 something still needs
a person. "call" and "ledger verify" have more.`

// group makes a command that only holds others.
func group(name, short string, verbs ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, SuggestionsMinimumDistance: 2,
		Args: noSuchVerb,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(verbs...)
	return cmd
}

func noSuchVerb(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("unknown command %q; did you mean %q?", args[0], near[0])
	}
	return fmt.Errorf("unknown command %q; see %s --help", args[0], cmd.CommandPath())
}
