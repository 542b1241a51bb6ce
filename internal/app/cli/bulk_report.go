package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/errors"
)

// confirm shows the tasks, and asks. If nobody can answer, it names the flag that would.
func (b *bulk) confirm(ctx context.Context, tasks []*task, flag string) error {
	aside := *b.app
	aside.stdout = b.stderr
	if err := aside.printTasks(tasks, true); err != nil {
		return err
	}
	if !isTerminal(b.stdin) {
		return usageError("nothing was changed; add %s to %s %s", flag, b.cmd.Name(), count(len(tasks), "call", "calls"))
	}
	return b.askToGoOn(ctx, len(tasks))
}

func (b *bulk) askToGoOn(ctx context.Context, calls int) error {
	fmt.Fprintf(b.stderr, "%s: %s. Go on? [y/N] ", b.cmd.Name(), count(calls, "call", "calls"))
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(b.stdin).ReadString('\n') // no answer is a no
		typed <- strings.ToLower(strings.TrimSpace(line))
	}()
	var answer string
	select {
	case answer = <-typed:
	case <-ctx.Done():
	}
	if answer != "y" && answer != "yes" {
		return errors.New("nothing was changed")
	}
	return nil
}

func (b *bulk) report(tasks []*task) error {
	return b.showValue(struct {
		DryRun bool    `json:"dry_run"`
		Calls  []*task `json:"calls"`
	}{b.dryRun, tasks}, func() error {
		if len(tasks) == 0 {
			b.note("There is no call to %s.", b.cmd.Name())
			return nil
		}
		defer b.note("%s.%s", tally(tasks), onlyIf(b.dryRun, " Nothing was changed."))
		return b.printTasks(tasks, b.dryRun)
	})
}

// printTasks leaves a preview's arguments whole, since a decision rests on them.
func (a *app) printTasks(tasks []*task, preview bool) error {
	return table(a, "ID TOOL OUTCOME NOTE ARGUMENTS", tasks, func(t *task) []string {
		arguments := t.call.GetArguments()
		if !preview {
			arguments = clipped(arguments, 48)
		}
		return []string{t.ID, t.call.GetTool(), t.Outcome, clipped(t.Note, 120), arguments}
	})
}

// tally reads "38 applied, 2 not applied".
func tally(tasks []*task) string {
	var outcomes []string
	counts := map[string]int{}
	for _, t := range tasks {
		counts[t.Outcome]++
		if counts[t.Outcome] == 1 {
			outcomes = append(outcomes, t.Outcome)
		}
	}
	slices.SortStableFunc(outcomes, func(a, b string) int { return cmp.Compare(counts[b], counts[a]) })
	for i, outcome := range outcomes {
		outcomes[i] = fmt.Sprintf("%d %s", counts[outcome], outcome)
	}
	return strings.Join(outcomes, ", ")
}
