package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0" // the last to hold the GenAI conventions, which have since moved
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/auth"
)

type tracer struct {
	provider *sdk.TracerProvider
	spans    trace.Tracer
}

// newTracer returns nil unless the environment names somewhere to send spans.
func newTracer(ctx context.Context, version string, log *slog.Logger) (*tracer, error) {
	if otlpSetting("ENDPOINT") == "" || envIs("OTEL_SDK_DISABLED", "true") || envIs("OTEL_TRACES_EXPORTER", "none") {
		return nil, nil
	}
	complaints := &rate.Sometimes{Interval: time.Minute}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		complaints.Do(func() { log.Warn("traces are being lost", "error", err) })
	}))
	exporter, err := newExporter(ctx)
	if err != nil {
		return nil, fmt.Errorf("exporting traces: %w", err)
	}
	service, err := resource.New(ctx,
		resource.WithAttributes(semconv.ServiceName("toolgate"), semconv.ServiceVersion(version)),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(service))
	return &tracer{provider, provider.Tracer("toolgate", trace.WithInstrumentationVersion(version))}, nil
}

func newExporter(ctx context.Context) (sdk.SpanExporter, error) {
	if strings.EqualFold(otlpSetting("PROTOCOL"), "grpc") {
		return otlptracegrpc.New(ctx)
	}
	return otlptracehttp.New(ctx)
}

func otlpSetting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

func envIs(name, value string) bool {
	return strings.EqualFold(strings.TrimSpace(os.Getenv(name)), value)
}

// start begins a span under the caller's, and makes it the parent that the upstream sees.
func (t *tracer) start(ctx context.Context, tool string, who *auth.Principal, request *gateway.Request) trace.Span {
	var w3c propagation.TraceContext
	headers := propagation.MapCarrier{"traceparent": request.TraceParent}
	ctx, span := t.spans.Start(w3c.Extract(ctx, headers), "execute_tool "+tool, trace.WithAttributes(
		semconv.GenAIOperationNameExecuteTool, semconv.GenAIToolName(tool), semconv.GenAIAgentName(who.Name),
	))
	w3c.Inject(ctx, headers)
	request.TraceParent = headers["traceparent"]
	return span
}

func endSpan(span trace.Span, a *gateway.Answer, err error) {
	defer span.End()
	if !span.IsRecording() {
		return
	}
	if a.Status == "" {
		markFailed(span, whyUnanswered(err))
		return
	}
	var layer errors.Layer // in which it went wrong, if it has
	if a.Status != errors.Succeeded && a.Status != errors.Pending {
		layer = a.Code.Policy().Layer
	}
	for key, value := range map[attribute.Key]string{
		semconv.GenAIToolCallIDKey: a.ToolCallID, "toolgate.call.id": a.ID, "toolgate.run": a.Run,
		"toolgate.status":      string(a.Status),
		"toolgate.side_effect": string(a.SideEffect), "toolgate.verdict": string(a.Next),
		"toolgate.code": string(a.Code), "toolgate.layer": string(layer), "toolgate.served_by": a.ServedBy,
	} {
		if value != "" {
			span.SetAttributes(key.String(value))
		}
	}
	span.SetAttributes(attribute.Int("toolgate.attempts", a.Attempts), attribute.Bool("toolgate.replayed", a.Replayed))
	if layer != "" {
		markFailed(span, string(a.Code))
	}
}

// markFailed gives no description, since a failure's words can quote a payload.
func markFailed(span trace.Span, kind string) {
	span.SetAttributes(semconv.ErrorTypeKey.String(kind))
	span.SetStatus(codes.Error, "")
}
