package telemetry

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/toolgate/toolgate/gateway/admin"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/tools"
)

var breakerLevels = map[admin.BreakerState]float64{admin.Closed: 0, admin.HalfOpen: 1, admin.Open: 2}

// Scrape serves the counters, with gauges of how the gateway stands now.
func (t *Telemetry) Scrape(node *admin.Admin, status admin.Status, all []*tools.Tool) http.Handler {
	now := gauges{prometheus.NewRegistry()}
	now.set("toolgate_ready", "1 if this node accepts calls.", oneIf(status.NotReady == nil))
	now.set("toolgate_calls_in_flight", "Calls that this node is running.", float64(status.InFlight))
	now.set("toolgate_tools", "Tools that can be called.", float64(status.Tools))
	if backlog := status.Backlog; status.NotReady == nil { // a zero from a store that is away would end an alert
		now.set("toolgate_pending_calls", "Calls that run or are queued, on any node.", float64(backlog.Pending))
		now.set("toolgate_unknown_calls", "Calls whose outcome is unknown, on any node.", float64(backlog.Unknown))
		now.set("toolgate_unknown_oldest_age_seconds", "Age of the oldest unknown call.", age(backlog.OldestUnknown))
		now.set("toolgate_awaiting_calls", "Calls that await approval, on any node.", float64(backlog.Awaiting))
		now.set("toolgate_awaiting_oldest_age_seconds",
			"Age of the oldest call that awaits approval.", age(backlog.OldestAwaiting))
	}
	now.setLimits(status)
	breakers := now.byTool("toolgate_breaker_state", "0 closed, 1 half open, 2 open.")
	pauses := now.byTool("toolgate_tool_paused", "1 if an operator has paused the tool.")
	for _, tool := range all {
		health := node.Health(tool)
		if _, called := t.metrics.called.Load(tool.Name); called || health != (admin.Health{Breaker: admin.Closed}) {
			breakers.WithLabelValues(tool.Name).Set(breakerLevels[health.Breaker])
			pauses.WithLabelValues(tool.Name).Set(oneIf(health.Paused))
		}
	}
	now.addBudgets(node)
	return promhttp.HandlerFor(prometheus.Gatherers{t.metrics.registry, now}, promhttp.HandlerOpts{})
}

// gauges last for one scrape.
type gauges struct{ *prometheus.Registry }

func (g gauges) set(name, help string, value float64) {
	promauto.With(g).NewGauge(prometheus.GaugeOpts{Name: name, Help: help}).Set(value)
}

func (g gauges) setLimits(status admin.Status) {
	if space := status.Space; space != nil {
		g.set("toolgate_store_size_bytes", "The store's size on disk.", float64(space.Size))
		if space.Free != nil {
			g.set("toolgate_store_free_bytes", "How much more the embedded store can take.", float64(*space.Free))
		}
	}
	saturated := promauto.With(g).NewGaugeVec(prometheus.GaugeOpts{
		Name: "toolgate_saturated", Help: "1 if a token has used up its share of the resource in the last minute.",
	}, []string{"resource"})
	for _, resource := range admin.Resources {
		saturated.WithLabelValues(string(resource)).Set(0)
	}
	for _, s := range status.Saturated {
		saturated.WithLabelValues(string(s.Resource)).Set(1)
	}
}

func (g gauges) byTool(name, help string) *prometheus.GaugeVec {
	return promauto.With(g).NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, []string{"tool"})
}

// addBudgets adds nothing while the store is away. A budget with `by` has too many values for a series each.
func (g gauges) addBudgets(node *admin.Admin) {
	budgets, err := node.Budgets(auth.Self, "")
	if err != nil {
		return
	}
	with, label := promauto.With(g), []string{"budget"}
	most := with.NewGaugeVec(prometheus.GaugeOpts{Name: "toolgate_budget_max", Help: "The most that a window may hold."}, label)
	used := with.NewGaugeVec(prometheus.GaugeOpts{Name: "toolgate_budget_used", Help: "What it holds, on all nodes."}, label)
	met := with.NewCounterVec(prometheus.CounterOpts{
		Name: "toolgate_budget_met_total", Help: "Calls that a budget has refused, delayed or held for approval.",
	}, label)
	for _, b := range budgets {
		most.WithLabelValues(b.Name).Set(b.Limit.Float())
		met.WithLabelValues(b.Name).Add(float64(b.Met))
		if b.Use != nil {
			used.WithLabelValues(b.Name).Set(b.Use.Used.Float())
		}
	}
}

func oneIf(so bool) float64 {
	if so {
		return 1
	}
	return 0
}

func age(made time.Time) float64 {
	if made.IsZero() {
		return 0
	}
	return max(time.Since(made), 0).Seconds()
}
