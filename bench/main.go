// Command bench measures toolgate beside what one would use in its place. Run it through make: see docs/benchmarks.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/bench/abuse"
	"github.com/toolgate/toolgate/bench/relay"
	"github.com/toolgate/toolgate/bench/report"
	"github.com/toolgate/toolgate/bench/rig"
	"github.com/toolgate/toolgate/bench/rival"
)

const page = "docs/benchmarks.md"

// bench holds what every command shares.
type bench struct {
	*rig.Lab
	binary string
	write  bool
}

func main() {
	b := new(bench)
	root := &cobra.Command{Use: "bench", Short: "Measure toolgate, from the root of its repository", SilenceUsage: true}
	root.CompletionOptions.DisableDefaultCmd = true
	root.PersistentFlags().StringVar(&b.binary, "toolgate", "bin/toolgate", "the `binary` to measure")
	root.PersistentFlags().BoolVar(&b.write, "write", false, "put the results in "+page)
	root.AddCommand(b.rateCommand(), b.scorecardCommand(), b.frameworksCommand(), b.functionsCommand(),
		b.chaosCommand(), b.storedCommand(), b.memoryCommand(), b.slowCommand(),
		b.noisyCommand(), b.backlogCommand(), b.bridgeCommand(), &cobra.Command{
			Use: "serve", Hidden: true,
			RunE: func(_ *cobra.Command, args []string) error { return relay.Main(rival.Servers, args) },
		}, &cobra.Command{
			Use: abuse.Command, Hidden: true,
			RunE: func(cmd *cobra.Command, _ []string) error { return abuse.Main(cmd.Context(), os.Stdin, os.Stdout) },
		})
	if root.Execute() != nil {
		os.Exit(1)
	}
}

// inLab gives a command its lab, and has it clean up after Ctrl-C or a closed pipe.
func (b *bench) inLab(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) (err error) {
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		signal.Ignore(syscall.SIGPIPE)
		if b.Lab, err = rig.Open(b.binary); err != nil {
			return err
		}
		return errors.Join(run(ctx, args), b.Close())
	}
}

// publish prints a table and, if asked, puts it in the page. The page keeps only some tables.
func (b *bench) publish(name string, table report.Table) error {
	command := strings.Join(shownArguments(os.Args[1:]), " ")
	caption := fmt.Sprintf("`bench %s`; %s.", command, report.Setting())
	fmt.Printf("\n## %s\n\n%s\n%s\n\n", name, table, caption)
	if !b.write {
		return nil
	}
	err := report.Fill(page, name, table.Compact()+"\n"+caption)
	if errors.Is(err, report.ErrNoPlace) {
		progress("%s is not written: %v", name, err)
		return nil
	}
	return err
}

// shownArguments leaves out the flags that change no result, and with them the paths of this machine.
func shownArguments(args []string) (shown []string) {
	for i := 0; i < len(args); i++ {
		switch name, _, joined := strings.Cut(args[i], "="); name {
		case "--write":
		case "--keep", "--profile", "--toolgate":
			if !joined {
				i++
			}
		default:
			shown = append(shown, args[i])
		}
	}
	return shown
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
