package telemetry

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/toolgate/toolgate/errors"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/tools"
)

// seconds reaches from a local read to the default timeout of an MCP tool.
var seconds = []float64{.001, .005, .025, .1, .25, .5, 1, 2.5, 10, 30, 60, 300}

// metrics holds what is counted as it happens. A tool has no series until it is called.
type metrics struct {
	registry                                     *prometheus.Registry
	calls, attempts, replays, unanswered, events *prometheus.CounterVec
	callTime, attemptTime                        *prometheus.HistogramVec
	called                                       sync.Map // a tool's name to its *series
}

// series are those of one tool that a success touches, so that it hashes no labels.
type series struct {
	succeeded, answered, replays prometheus.Counter
	callTime, attemptTime        prometheus.Observer
}

func newMetrics(version string) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string) *prometheus.HistogramVec {
		return factory.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: seconds},
			[]string{"tool"})
	}
	m := &metrics{
		registry: registry,
		calls: counter("toolgate_calls_total", "Calls, by how each first ended.",
			"tool", "status", "layer", "code", "verdict"),
		attempts: counter("toolgate_attempts_total",
			"Attempts at an upstream. A success has no layer or code.", "tool", "layer", "code"),
		replays:     counter("toolgate_replays_total", "Answers given again under a key.", "tool"),
		unanswered:  counter("toolgate_unanswered_total", "Calls that were taken and got no answer.", "reason"),
		events:      counter("toolgate_events_total", "Things that an operator should hear of.", "event"),
		callTime:    histogram("toolgate_call_duration_seconds", "Time from a call's arrival, or its start once approved, to its end."),
		attemptTime: histogram("toolgate_attempt_duration_seconds", "Time of one attempt at an upstream."),
	}
	factory.NewGauge(prometheus.GaugeOpts{
		Name: "toolgate_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version},
	}).Set(1)
	// An alert on a rise misses the first, unless the series was there at zero.
	m.unanswered.WithLabelValues(callerLeft)
	m.unanswered.WithLabelValues(gatewayFault)
	for event := range eventLines {
		m.events.WithLabelValues(event)
	}
	return m
}

func (m *metrics) of(tool string) *series {
	s, ok := m.called.Load(tool)
	if !ok {
		s, _ = m.called.LoadOrStore(tool, &series{
			succeeded: m.calls.WithLabelValues(tool, string(errors.Succeeded), "", "", string(errors.Continue)),
			answered:  m.attempts.WithLabelValues(tool, "", ""), replays: m.replays.WithLabelValues(tool),
			callTime: m.callTime.WithLabelValues(tool), attemptTime: m.attemptTime.WithLabelValues(tool),
		})
	}
	return s.(*series)
}

func (m *metrics) countCall(e gateway.Ending) {
	s := m.of(e.Tool)
	s.callTime.Observe(e.Took.Seconds())
	if e.Status == errors.Succeeded && e.Next == errors.Continue {
		s.succeeded.Inc()
		return
	}
	policy := e.Code.Policy()
	m.calls.WithLabelValues(e.Tool, string(e.Status), string(policy.Layer), string(policy.Code), string(e.Next)).Inc()
}

func (m *metrics) countAttempt(tool string, failure *errors.Failure, took time.Duration) {
	s := m.of(tool)
	s.attemptTime.Observe(took.Seconds())
	if failure == nil {
		s.answered.Inc()
		return
	}
	policy := failure.Code.Policy()
	m.attempts.WithLabelValues(tool, string(policy.Layer), string(policy.Code)).Inc()
}

// forgetRemoved drops the series of tools that are gone, so that an upstream whose tools keep
// changing can't pile them up.
func (m *metrics) forgetRemoved(registry *tools.Registry) {
	for key := range m.called.Range {
		tool := key.(string)
		if tool == noSuchTool || registry.Lookup(tool) != nil {
			continue
		}
		for _, vec := range []*prometheus.MetricVec{
			m.calls.MetricVec, m.attempts.MetricVec, m.replays.MetricVec, m.callTime.MetricVec, m.attemptTime.MetricVec,
		} {
			vec.DeletePartialMatch(prometheus.Labels{"tool": tool})
		}
		m.called.Delete(tool)
	}
}
