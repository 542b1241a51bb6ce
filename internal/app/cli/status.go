package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/toolgate/toolgate/client"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status", Short: "Show how the gateway is doing, and what waits for a person", Args: cobra.NoArgs,
	}
	check := cmd.Flags().Bool("check", false, "exit with 6 if a call, a tool or an upstream needs a person")
	cmd.RunE = a.asOperator(func(ctx context.Context, c *client.Client, _ []string) error {
		s, err := c.GetStatus(ctx, &v1.GetStatusRequest{})
		if err != nil {
			return err
		}
		switch err := a.show(s, func() error { return a.printStatus(s) }); {
		case err != nil:
			return err
		case s.NotReady != "":
			return &exit{status: exitUnavailable}
		case *check && int(s.Backlog.GetUnknown()+s.Backlog.GetAwaitingApproval())+len(s.Troubled)+len(s.Problems) > 0,
			*check && len(s.Contradicted) > 0:
			return &exit{status: exitAttention}
		}
		return nil
	})
	return cmd
}

func (a *app) printStatus(s *v1.GetStatusResponse) error {
	var troubled []string
	for _, t := range s.Troubled {
		troubled = append(troubled, t.Name+": "+toolState(t)+onlyIf(t.OpenUntil != nil, " until "+localTime(t.OpenUntil)))
	}
	unknown, awaiting := s.Backlog.GetUnknown(), s.Backlog.GetAwaitingApproval()
	return a.fields(
		"state", cmp.Or(onlyIf(s.NotReady != "", "NOT READY: "+s.NotReady), "ready"),
		"node", fmt.Sprintf("%s, version %s, up %s", s.Node, s.Version, age(s.Started)),
		"running", fmt.Sprintf("%d here, %d pending in all", s.InFlight, s.Backlog.GetPending()),
		"settled wrongly", onlyIf(len(s.Contradicted) > 0,
			strings.Join(s.Contradicted, "\n")+"\nA late reply contradicts each: toolgate calls show, then calls acknowledge"),
		"unknown", fmt.Sprint(unknown)+onlyIf(unknown > 0,
			", the oldest for "+age(s.Backlog.GetOldestUnknown())+": toolgate calls list --status unknown"),
		"to approve", fmt.Sprint(awaiting)+onlyIf(awaiting > 0, ": toolgate calls list --code awaiting_approval"),
		"tools", strings.Join(append([]string{fmt.Sprint(s.Tools)}, troubled...), "\n"),
		"store", describeSpace(s.Store),
		"saturated", strings.Join(s.Saturated, "\n"),
		"problems", strings.Join(s.Problems, "\n"),
	)
}

func describeSpace(space *v1.StoreSpace) string {
	const megabyte = 1 << 20
	if space == nil {
		return ""
	}
	return fmt.Sprintf("%d MB", space.SizeBytes/megabyte) +
		onlyIf(space.FreeBytes != nil, fmt.Sprintf(", with room for %d MB more", space.GetFreeBytes()/megabyte))
}

func age(t *timestamppb.Timestamp) string { return time.Since(t.AsTime()).Round(time.Second).String() }
