package main

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolgate/toolgate/bench/abuse"
	"github.com/toolgate/toolgate/bench/load"
	"github.com/toolgate/toolgate/bench/report"
	"github.com/toolgate/toolgate/bench/rig"
	"github.com/toolgate/toolgate/bench/upstream"
	"github.com/toolgate/toolgate/internal/checkout"
	"github.com/toolgate/toolgate/internal/e2e"
)

// A rival, or the abuser, is this same program, started with a command in a folder outside the repository.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && (os.Args[1] == "serve" || os.Args[1] == abuse.Command) {
		main()
		return
	}
	m.Run()
}

func newContest(t *testing.T) *contest {
	lab := e2e.Must(rig.Open(e2e.Binary(t)))(t)
	t.Cleanup(func() { e2e.Check(t, lab.Close()) })
	return &contest{bench: &bench{Lab: lab}, callers: []int{2}, rounds: 1, duration: time.Millisecond}
}

func TestToolgateTakesEachLoad(t *testing.T) {
	c := newContest(t)
	c.systems = []string{
		"toolgate-grpc", "toolgate-mcp-mcp", "replay", "read", "refusal", "batch-of-10", "grpc-upstream", "command", "10th-call",
		"toolgate-1MB-in", "toolgate-1MB-out", "1700-tools", "call", "two-budgets-1-user", "forwarder",
	}
	e2e.Check(t, c.run(t.Context(), []string{"calls", "mcp", "paths", "runs", "budgets", "large", "listing", "cli"}))
}

func TestEachAbuseAndABacklogRunToTheirEnd(t *testing.T) {
	b := newContest(t).bench
	noisy := &noisyBench{bench: b, callers: 1, duration: 200 * time.Millisecond, only: []string{"flood-first"}}
	e2e.Check(t, noisy.run(t.Context(), nil))
	backlog := &backlogBench{bench: b, calls: 200, approvals: 2, stores: []string{"bbolt"}}
	e2e.Check(t, backlog.run(t.Context(), nil))
}

func TestAFastWrongAnswerDoesNotScore(t *testing.T) {
	answering := func(result func(load.Call) []byte) pickTransport {
		return func(*rig.System) load.Transport {
			return func(_ context.Context, call load.Call) (load.Answer, error) {
				return load.Answer{Status: load.Succeeded, Result: result(call)}, nil
			}
		}
	}
	for want, cheat := range map[string]pickTransport{
		"had 0 effects": answering(func(call load.Call) []byte { return call.Order.Receipt(1) }),
		"was answered":  answering(func(call load.Call) []byte { return (call.Order + 1).Receipt(1) }),
	} {
		nothing := func(context.Context, *rig.System) error { return nil }
		err := newContest(t).runSuite(t.Context(), suite{callers: []int{1}, entrants: []entrant{enter("cheat", nothing, writes(cheat))}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRatiosAreTakenWithinRounds(t *testing.T) {
	r := results{readings: map[cell][]reading{
		{"a", 64}: {{rate: 10}, {rate: 30}, {rate: 80}},
		{"b", 64}: {{rate: 5}, {rate: 60}, {rate: 20}},
	}}
	if got := r.ratios(entrant{name: "a", beside: []string{"absent", "b"}}, 64); got != "2.00× b" {
		t.Fatalf("got %q", got)
	}
}

func TestPercentiles(t *testing.T) {
	var sample load.Sample
	for i := range 200 {
		sample.Latencies = append(sample.Latencies, time.Duration(i+1))
	}
	if got := []time.Duration{sample.Percentile(50), sample.Percentile(99), sample.Percentile(100)}; !slices.Equal(got, []time.Duration{100, 198, 200}) {
		t.Fatalf("got %v", got)
	}
}

func TestCallsAreDistinctAndOfTheStatedSize(t *testing.T) {
	keys := map[string]bool{}
	for order := range upstream.Order(10_000) {
		call := load.Refund(order, load.UsualSize)
		if len(call.Arguments) != load.UsualSize || keys[call.Key] {
			t.Fatalf("got %+v", call)
		}
		keys[call.Key] = true
	}
}

func TestWritingFillsEachPlaceInThePageAndSkipsOtherTables(t *testing.T) {
	t.Chdir(copyOfPage(t))
	names := []string{"chart", "effects", "frameworks", "functions", "bridge", "chaos", "memory", "noisy", "backlog", "stored-1000000"}
	names = slices.AppendSeq(names, maps.Keys(suites))
	b := &bench{write: true}
	for _, cell := range []string{"stale", "fresh"} {
		for _, name := range names {
			e2e.Check(t, b.publish(name, report.Table{{"Head"}, {cell}}))
		}
	}
	got := string(e2e.Must(os.ReadFile(page))(t))
	e2e.Equal(t, strings.Count(got, "|Head|\n|---|\n|fresh|\n"), strings.Count(got, "<!-- end -->"))
	e2e.Lacks(t, got, "|stale|")
}

// copyOfPage returns a folder that has the page where the repository does.
func copyOfPage(t *testing.T) string {
	root := t.TempDir()
	e2e.Check(t, os.Mkdir(filepath.Join(root, filepath.Dir(page)), 0o755))
	e2e.Check(t, copyFile(filepath.Join(root, page), filepath.Join(checkout.Root(), page)))
	return root
}
