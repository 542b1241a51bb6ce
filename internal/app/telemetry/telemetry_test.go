package telemetry

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/console"
	"github.com/toolgate/toolgate/internal/e2e"
	"github.com/toolgate/toolgate/tools"
)

// untraced is wired as a server wires it, with 1,700 tools.
func untraced(t testing.TB) (*Telemetry, *tools.Registry) {
	t.Setenv("OTEL_SDK_DISABLED", "true")
	all := make([]*tools.Tool, 1700)
	for i := range all {
		all[i] = e2e.Must(tools.Compile(fmt.Sprint("tool_", i), tools.Definition{}, nil))(t)
	}
	registry := tools.NewRegistry()
	registry.Replace(map[string][]*tools.Tool{tools.FileSource: all})
	return e2e.Must(New(t.Context(), Options{Registry: registry, OnEnding: new(console.Activity).Record}))(t), registry
}

func succeeding(t testing.TB, observer gateway.Observer) func() {
	ctx, who, request := t.Context(), &auth.Principal{Name: "agent"}, &gateway.Request{Tool: "tool_7"}
	return func() {
		answered := observer.Calling(ctx, who, request)
		observer.Attempted(request.Tool, nil, time.Millisecond)
		observer.Ended(gateway.Ending{Tool: request.Tool, Status: errors.Succeeded, Next: errors.Continue})
		answered(gateway.Answer{Status: errors.Succeeded, Next: errors.Continue}, nil)
	}
}

func BenchmarkASuccess(b *testing.B) {
	telemetry, _ := untraced(b)
	call := succeeding(b, telemetry)
	b.ReportAllocs()
	for b.Loop() {
		call()
	}
}

func TestASuccessAllocatesOnce(t *testing.T) {
	telemetry, _ := untraced(t)
	if n := testing.AllocsPerRun(1000, succeeding(t, telemetry)); n > 1 {
		t.Errorf("%v allocations", n)
	}
}

func TestOnlyCalledToolsHaveSeries(t *testing.T) {
	telemetry, registry := untraced(t)
	expect := func(when string, want int) {
		got := 0
		for _, family := range e2e.Must(telemetry.metrics.registry.Gather())(t) {
			got += strings.Count(family.String(), `"tool_`)
		}
		if got != want {
			t.Errorf("%s: %d series name a tool, want %d", when, got, want)
		}
	}
	expect("idle", 0)
	succeeding(t, telemetry)()
	expect("called", 5)
	registry.Replace(map[string][]*tools.Tool{tools.FileSource: nil})
	expect("removed", 0)
}

func TestAFloodOfOneEventHidesNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log := newEventLog(slog.New(slog.NewTextHandler(&out, nil)))
		for range 1000 {
			log.write(gateway.Event{Event: "unknown", Call: "c_flood"})
		}
		log.write(gateway.Event{Event: "stop", Run: "r"})
		time.Sleep(time.Second)
		log.write(gateway.Event{Event: "unknown", Call: "c_later"})
		if n := strings.Count(out.String(), "c_flood"); n != linesAtOnce {
			t.Errorf("%d lines of the flood", n)
		}
		e2e.Contains(t, out.String(), "event=stop run=r\n", "call=c_later skipped=950\n")
	})
}
