# One service is one job. Every selector has the same matcher on `job`, which the Helm chart
# narrows to its release. The trainer's counters carry on from the ledger on whichever replica
# takes over, so they are aggregated before `increase`, in a subquery.
groups:
  - name: streamal
    rules:
      - alert: StreamalDown
        expr: |
          (
            max by (namespace, job) (max_over_time(streamal_trainer{job!=""}[1d]))
            unless max by (namespace, job) (streamal_trainer{job!=""})
          )
          or on () absent(streamal_trainer{job!=""})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of streamal can be scraped.
          description: Events are not being scored, or Prometheus has lost its targets.
          runbook_url: docs/runbook.md#streamaldown

      - alert: StreamalNoTrainer
        expr: max by (namespace, job) (streamal_trainer{job!=""}) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No replica is the trainer.
          description: "{{ $labels.job }} makes no requests and takes in no answers."
          runbook_url: docs/runbook.md#streamalnotrainer

      - alert: StreamalLagging
        expr: |
          sum by (namespace, job) (streamal_consumer_lag_records{job!=""})
          > clamp_min(300 * sum by (namespace, job) (rate(streamal_events_total{job!=""}[5m])), 100)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Scoring is more than five minutes behind.
          description: "{{ $labels.job }} has {{ $value | humanize }} events unread."
          runbook_url: docs/runbook.md#streamallagging

      # A few bad events are normal. A rejected answer may have been paid for.
      - alert: StreamalRecordsRejected
        expr: |
          sum by (namespace, job, cause) (increase(streamal_rejected_records_total{job!=""}[30m]))
          > on (namespace, job) group_left
          0.01 * sum by (namespace, job) (increase(streamal_events_total{job!=""}[30m]))
          or
          sum by (namespace, job, cause) (increase(streamal_rejected_records_total{
            job!="", cause=~"bad_answer|unknown_request|unknown_event|unknown_class"
          }[30m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Answers, or over 1% of events, are being rejected.
          description: "{{ $labels.job }} is rejecting records as {{ $labels.cause }}."
          runbook_url: docs/runbook.md#streamalrecordsrejected

      # A rate such as 500/day is meant to be used up, and refills. Only a total runs out.
      - alert: StreamalBudgetNearlySpent
        expr: |
          max by (namespace, job) (sum without (reason) (streamal_label_requests_total{job!=""}))
          / max by (namespace, job) (streamal_budget_total_requests{job!=""})
          >= 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The total budget is nearly spent.
          description: "{{ $labels.job }} has spent {{ $value | humanizePercentage }} of it."
          runbook_url: docs/runbook.md#streamalbudgetnearlyspent

      - alert: StreamalLabellersSilent
        expr: |
          min_over_time(max by (namespace, job) (streamal_pending_requests{job!=""})[1d:5m]) > 0
          and max by (namespace, job) (max_over_time(streamal_pending_requests{job!=""}[1h] offset 1d)) > 0
          unless increase(max by (namespace, job) (sum without (outcome) (
            streamal_label_answers_total{job!="", outcome=~"accepted|late|skipped"}
          ))[1d:5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Requests have waited a day, and none was answered.
          description: "{{ $labels.job }} pays for requests that may expire unanswered."
          runbook_url: docs/runbook.md#streamallabellerssilent

      - alert: StreamalErrorAboveTarget
        expr: |
          max by (namespace, job) (streamal_weighted_error_lower_ratio{job!=""})
          > max by (namespace, job) (streamal_target_error_ratio{job!=""})
          or
          max by (namespace, job) (streamal_excess_error_lower_ratio{job!="", model="combined"})
          > max by (namespace, job) (streamal_target_excess_error_ratio{job!=""})
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The error is surely above its target.
          description: "For {{ $labels.job }} it is at least {{ $value | humanizePercentage }}."
          runbook_url: docs/runbook.md#streamalerrorabovetarget

      - alert: StreamalDrift
        expr: increase(max by (namespace, job) (streamal_drifts_total{job!=""})[1h:1m]) > 0
        labels: {severity: info}
        annotations:
          summary: The stream has changed.
          description: "{{ $labels.job }} is learning anew, and its audit has started over."
          runbook_url: docs/runbook.md#streamaldrift

      - alert: StreamalViewsNoLongerDisagree
        expr: |
          sum by (namespace, job) (increase(streamal_contention_events_total{job!=""}[6h]))
          / (sum by (namespace, job) (increase(streamal_events_total{job!=""}[6h])) > 1000)
          < 0.0001
          and max by (namespace, job) (streamal_model_version{job!=""} offset 6h) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The two views hardly ever disagree.
          description: "{{ $labels.job }} has lost its best sign of where the model is wrong."
          runbook_url: docs/runbook.md#streamalviewsnolongerdisagree
