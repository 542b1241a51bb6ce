# Prometheus rules for a scrape job named toolgate. docs/runbook.md says what to do about each.
# Every node reports the same backlog, so those rules take the max, never the sum.
groups:
  - name: toolgate
    rules:
      - alert: ToolgateUnknownCalls
        expr: max by (job) (toolgate_unknown_oldest_age_seconds) > 300
        labels: {severity: page}
        annotations:
          summary: A call has had an unknown outcome for {{ $value | humanizeDuration }}.

      - alert: ToolgateContradiction
        expr: increase(toolgate_events_total{event="contradiction"}[30m]) > 0
        labels: {severity: page}
        annotations:
          summary: A late reply contradicts how a call was settled.

      - alert: ToolgateDown
        expr: up{job="toolgate"} == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} can't be scraped."

      - alert: ToolgateNotReady
        expr: toolgate_ready == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} accepts no calls."

      - alert: ToolgateNeedsFixing
        # The second half catches a series that has only just appeared.
        expr: |
          sum by (job, tool, code) (
            increase(toolgate_calls_total{code=~"bad_credentials|quota_exhausted|account_blocked|retired|tls_failed|internal"}[15m]) > 0
            or
            toolgate_calls_total{code=~"bad_credentials|quota_exhausted|account_blocked|retired|tls_failed|internal"}
              unless toolgate_calls_total offset 15m
          )
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.tool }} fails with {{ $labels.code }}, which no retry will mend."

      - alert: ToolgateApprovalsWaiting
        expr: max by (job) (toolgate_awaiting_oldest_age_seconds) > 1800
        labels: {severity: ticket}
        annotations:
          summary: A call has awaited approval for {{ $value | humanizeDuration }}.

      - alert: ToolgateBreakerOpen
        # A breaker stays half open until a call comes, so this asks whether it has been open lately.
        expr: max_over_time(toolgate_breaker_state[2m]) == 2
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: The breaker of {{ $labels.tool }} keeps opening on {{ $labels.instance }}.

      - alert: ToolgateToolFailing
        expr: |
          sum by (job, tool) (rate(toolgate_calls_total{verdict="retry"}[10m]))
            / sum by (job, tool) (rate(toolgate_calls_total[10m])) > 0.2
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.tool }} are told to retry."

      - alert: ToolgateRunsStopping
        expr: sum by (job) (increase(toolgate_events_total{event="stop"}[30m])) > 5
        labels: {severity: ticket}
        annotations:
          summary: Runs keep passing their limits.

      - alert: ToolgateToolPaused
        expr: max by (job, tool) (toolgate_tool_paused) == 1
        for: 4h
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.tool }} is still paused."

      - alert: ToolgateDiskFilling
        expr: predict_linear(toolgate_store_free_bytes[6h], 3 * 86400) < 0 or toolgate_store_free_bytes < 256 * 1024 * 1024
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: The store of {{ $labels.instance }} is running out of room.

      - alert: ToolgateSaturated
        expr: toolgate_saturated == 1
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: A token keeps using up its share of {{ $labels.resource }} on {{ $labels.instance }}.
