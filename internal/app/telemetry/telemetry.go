// Package telemetry turns what a gateway does into metrics, traces and log lines. None of them holds a payload.
package telemetry

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/tools"
)

// noSuchTool stands for every name that is not a tool's, since a model can make up any number of them.
const noSuchTool = "(unknown)"

// Options are what a Telemetry is made from.
type Options struct {
	Registry *tools.Registry
	Log      *slog.Logger
	Version  string
	// OnEnding, if set, hears how each call ended. The code is empty unless the call went wrong.
	OnEnding func(tool string, failure errors.Code, took time.Duration)
}

// Telemetry is a gateway.Observer.
type Telemetry struct {
	options     Options
	metrics     *metrics
	tracer      *tracer // nil unless traces are exported
	events      eventLog
	unsubscribe func()
}

// New reads the OTEL_* variables, and starts to export traces if they name an endpoint.
func New(ctx context.Context, o Options) (*Telemetry, error) {
	tracer, err := newTracer(ctx, o.Version, o.Log)
	if err != nil {
		return nil, err
	}
	t := &Telemetry{options: o, metrics: newMetrics(o.Version), tracer: tracer, events: newEventLog(o.Log)}
	t.unsubscribe = o.Registry.Subscribe(func() { t.metrics.forgetRemoved(o.Registry) })
	return t, nil
}

// Close sends the spans that are still queued.
func (t *Telemetry) Close(ctx context.Context) error {
	t.unsubscribe()
	if t.tracer == nil {
		return nil
	}
	return t.tracer.provider.Shutdown(ctx)
}

// Calling implements gateway.Observer.
func (t *Telemetry) Calling(
	ctx context.Context, who *auth.Principal, request *gateway.Request,
) func(gateway.Answer, error) {
	tool := cmp.Or(request.FunctionTool(), t.label(request.Tool))
	if t.tracer == nil {
		return func(answer gateway.Answer, err error) { t.answered(tool, &answer, err) }
	}
	span := t.tracer.start(ctx, tool, who, request)
	return func(answer gateway.Answer, err error) {
		t.answered(tool, &answer, err)
		endSpan(span, &answer, err)
	}
}

func (t *Telemetry) label(name string) string {
	if tool := t.options.Registry.Lookup(name); tool != nil {
		return tool.Name
	}
	return noSuchTool
}

func (t *Telemetry) answered(tool string, answer *gateway.Answer, err error) {
	switch {
	case answer.Status == "":
		t.metrics.unanswered.WithLabelValues(whyUnanswered(err)).Inc()
	case answer.Next == errors.Run, answer.Code == errors.Ready: // no answer yet, though it may be a replay
	case answer.Replayed:
		t.metrics.of(tool).replays.Inc()
	}
}

// Ended implements gateway.Observer.
func (t *Telemetry) Ended(ending gateway.Ending) {
	ending.Tool = cmp.Or(ending.Tool, noSuchTool)
	t.metrics.countCall(ending)
	if t.options.OnEnding == nil {
		return
	}
	if ending.Status == errors.Succeeded {
		ending.Code = ""
	}
	t.options.OnEnding(ending.Tool, ending.Code, ending.Took)
}

// The reasons for which a call gets no answer.
const (
	callerLeft   = "caller_left"
	gatewayFault = "gateway_fault"
)

func whyUnanswered(err error) string {
	if !errors.Is(err, errors.ErrUnavailable) &&
		(errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)) {
		return callerLeft
	}
	return gatewayFault
}

// Attempted implements gateway.Observer.
func (t *Telemetry) Attempted(tool string, failure *errors.Failure, took time.Duration) {
	t.metrics.countAttempt(tool, failure, took)
}

// Noticed implements gateway.Observer.
func (t *Telemetry) Noticed(e gateway.Event) {
	t.metrics.events.WithLabelValues(e.Event).Inc()
	t.events.write(e)
}
