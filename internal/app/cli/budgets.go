package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/client"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
	"github.com/toolgate/toolgate/tools"
)

func (a *app) budgetsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "budgets", Short: "Show what each budget has left", Args: cobra.NoArgs}
	by := cmd.Flags().String("by", "", "the user or other `value` for which to show the budgets that have a \"by\"")
	cmd.RunE = a.asOperator(func(ctx context.Context, c *client.Client, _ []string) error {
		list, err := c.ListBudgets(ctx, &v1.ListBudgetsRequest{By: *by})
		if err != nil {
			return err
		}
		return a.show(list, func() error {
			for _, budget := range list.Budgets {
				if budget.Withheld != "" {
					a.note("The use of %s is withheld: %s.", budget.Name, budget.Withheld)
				}
			}
			return table(a, "NAME TOOLS SUM MAX PER BY OVER USED LEFT MORE-IN MET", list.Budgets, budgetRow)
		})
	})
	return cmd
}

func budgetRow(b *v1.Budget) []string {
	moreIn := (b.MoreIn.AsDuration() + time.Second - 1).Truncate(time.Second)
	used := cmp.Or(b.Used, onlyIf(b.Withheld != "", "withheld"), "see --by")
	return []string{
		b.Name, strings.Join(b.Tools, ","), cmp.Or(b.Sum, "calls"), b.Max, tools.Duration(b.Per.AsDuration()).String(),
		b.By, b.Over, used, b.Left, onlyIf(moreIn > 0, moreIn.String()), fmt.Sprint(b.Met),
	}
}
