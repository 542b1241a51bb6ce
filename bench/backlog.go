package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/bench/abuse"
	"github.com/toolgate/toolgate/bench/load"
	"github.com/toolgate/toolgate/bench/report"
	"github.com/toolgate/toolgate/bench/rig"
	"github.com/toolgate/toolgate/bench/upstream"
	"github.com/toolgate/toolgate/client"
	v1 "github.com/toolgate/toolgate/proto/toolgate/v1"
)

// backlogTools has a tool whose calls end unknown, and a check for them.
const backlogTools = rig.OneTool + `  unclear:
    <<: *refund
    http: {url: "<up>/unclear", method: POST}
    breaker: {failures: 1000}
    verify: {tool: look, applied: result.found}
  look: {effect: read, timeout: 30m, http: {url: "%s"}}
  gated: {<<: *refund, approval: "true", http: {url: "<up>/gated", method: POST}}
`

var backlogStores = []string{"bbolt", "postgres"}

// backlogBench measures a node after an outage has left many calls unknown.
type backlogBench struct {
	*bench
	calls, approvals int
	stores           []string
	answered         bool
	sent             chan time.Time // when each approved call reached the upstream
}

func (b *bench) backlogCommand() *cobra.Command {
	j := &backlogBench{bench: b, approvals: 50}
	cmd := &cobra.Command{
		Use: "backlog", Short: "Measure the start, memory and approvals with many unknown calls", Args: cobra.NoArgs,
		RunE: b.inLab(j.run),
	}
	cmd.Flags().IntVar(&j.calls, "calls", 100_000, "how many calls are unknown")
	cmd.Flags().StringSliceVar(&j.stores, "stores", backlogStores, "where they are stored")
	cmd.Flags().BoolVar(&j.answered, "answered", false, "let the checks find nothing, so that they back off, and not hang")
	return cmd
}

func (j *backlogBench) run(ctx context.Context, _ []string) error {
	if err := checkNames(j.stores, backlogStores, func(store string) string { return store }); err != nil {
		return err
	}
	hung, err := abuse.Hung()
	if err != nil {
		return err
	}
	defer hung.Close()
	checks, checkURL := "hang", "http://"+hung.Addr().String()
	if j.answered {
		findsNothing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			upstream.Reply(w, []byte(`{"found":false}`))
		}))
		defer findsNothing.Close()
		checks, checkURL = "find nothing", findsNothing.URL
	}
	table := report.Table{{
		"With " + report.Number(j.calls) + " unknown calls, whose checks " + checks,
		"Ready after `kill -9`", "Peak memory from then on", "From an approval to its upstream, median",
		"Longest of " + report.Number(j.approvals),
	}}
	for _, store := range j.stores {
		recipe := rig.Toolgate{Config: fmt.Sprintf(backlogTools, checkURL), Postgres: store == "postgres"}
		err := j.With(ctx, recipe.Lay, func(s *rig.System) error {
			figures, err := j.measure(ctx, s)
			table.Add(append([]string{store}, figures...)...)
			return err
		})
		if err != nil {
			return fmt.Errorf("%s: %w", store, err)
		}
	}
	return j.publish("backlog", table)
}

func (j *backlogBench) measure(ctx context.Context, s *rig.System) (figures []string, err error) {
	j.sent = make(chan time.Time, 1)
	s.Upstream.Follow(j.answer)
	if err := j.fill(ctx, s); err != nil {
		return nil, err
	}
	s.Kill()
	began := time.Now()
	if err := s.Start(ctx); err != nil {
		return nil, err
	}
	start := time.Since(began)
	var waits []time.Duration
	memory, err := watchMemory(s, func() (err error) {
		waits, err = j.approveSome(ctx, s)
		return err
	})
	if err := errors.Join(err, j.Upstream.Audit()); err != nil {
		return nil, err
	}
	return []string{
		report.Millis(start), memory.peaks(1), report.Millis(report.Median(waits)), report.Millis(slices.Max(waits)),
	}, nil
}

func (j *backlogBench) answer(w http.ResponseWriter, r *http.Request, order upstream.Order) {
	if r.URL.Path == "/gated" {
		j.sent <- time.Now()
		j.Upstream.Succeed(w, r, order)
		return
	}
	if order%100 == 0 { // so that the breaker stays closed
		j.Upstream.Succeed(w, r, order)
		return
	}
	j.Upstream.Apply(order)
	upstream.Reply(w, []byte(`{"error":"something went wrong"}`))
}

func (j *backlogBench) fill(ctx context.Context, s *rig.System) error {
	_, err := load.Work(func(ctx context.Context, _ int) error {
		for {
			call := fresh(s)
			call.Tool = "unclear"
			answer, err := s.GRPC(ctx, call)
			if err != nil || answer.Status == "unknown" {
				return err
			}
			if answer.Status != "succeeded" {
				return fmt.Errorf("a call was meant to end unknown, and was answered %s: %s", answer.Status, answer.Message)
			}
		}
	}).Times(ctx, 128, j.calls)
	return err
}

// approveSome has a call approved five times a second, and returns how long each took to be sent.
func (j *backlogBench) approveSome(ctx context.Context, s *rig.System) (waits []time.Duration, err error) {
	agent, agentErr := client.New(s.URL, load.AgentToken)
	operator, err := client.New(s.URL, rig.OperatorToken)
	if err := errors.Join(agentErr, err); err != nil {
		return nil, err
	}
	for range j.approvals {
		held, err := agent.Call(ctx, "gated", fresh(s).Arguments)
		if err != nil {
			return nil, err
		}
		began := time.Now()
		if _, err := operator.ApproveCall(ctx, &v1.ApproveCallRequest{Id: held.Id}); err != nil {
			return nil, err
		}
		select {
		case sent := <-j.sent:
			waits = append(waits, sent.Sub(began))
		case <-time.After(load.Patience):
			return nil, errors.New("an approved call was never sent")
		}
		if err := rig.Sleep(ctx, 200*time.Millisecond); err != nil {
			return nil, err
		}
	}
	return waits, nil
}
