# promtool test rules deploy/prometheus/alerts_test.yml
# In each case the job `bad` must fire the alert, and `fine`, which comes close, must not.
rule_files:
  - ../helm/streamal/files/alerts.yml
evaluation_interval: 5m

tests:
  - name: every replica is gone
    interval: 1m
    input_series:
      - {series: 'streamal_trainer{job="bad", instance="a"}', values: 1x9 stale}
      - {series: 'streamal_trainer{job="fine", instance="a"}', values: 1x9 stale}
      - {series: 'streamal_trainer{job="fine", instance="b"}', values: _x11 1x20}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamalDown", alertstate="firing"})
        eval_time: 20m
        exp_samples: &only_bad [{labels: '{job="bad"}', value: 1}]

  - name: nothing has ever been scraped
    promql_expr_test:
      - expr: count(ALERTS{alertname="StreamalDown", alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: "{}", value: 1}]

  - name: no trainer, against a handover
    interval: 1m
    input_series:
      - {series: 'streamal_trainer{job="bad", instance="a"}', values: 1x4 0x20}
      - {series: 'streamal_trainer{job="fine", instance="a"}', values: 1x4 0x20}
      - {series: 'streamal_trainer{job="fine", instance="b"}', values: 0x7 1x20}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamalNoTrainer", alertstate="firing"})
        eval_time: 20m
        exp_samples: *only_bad

  - name: the same lag on a slow stream and on a fast one
    interval: 1m
    input_series:
      - {series: 'streamal_consumer_lag_records{job="bad"}', values: 5000x30}
      - {series: 'streamal_events_total{job="bad"}', values: 0+600x30}
      - {series: 'streamal_consumer_lag_records{job="fine"}', values: 5000x30}
      - {series: 'streamal_events_total{job="fine"}', values: 0+60000x30}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamalLagging", alertstate="firing"})
        eval_time: 25m
        exp_samples: *only_bad

  - name: many rejected events, or one rejected answer
    interval: 1m
    input_series:
      - {series: 'streamal_events_total{job="bad"}', values: 0+1000x30}
      - {series: 'streamal_rejected_records_total{job="bad", cause="not_json"}', values: 0+50x30}
      - {series: 'streamal_rejected_records_total{job="bad", cause="unknown_class"}', values: 0x9 1x20}
      - {series: 'streamal_events_total{job="fine"}', values: 0+1000x30}
      - {series: 'streamal_rejected_records_total{job="fine", cause="not_json"}', values: 0+5x30}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamalRecordsRejected", alertstate="firing"})
        eval_time: 25m
        exp_samples: [{labels: '{job="bad"}', value: 2}]

  - name: a total runs out, and a fully used rate does not
    interval: 1m
    input_series:
      - {series: 'streamal_label_requests_total{job="bad", reason="audit"}', values: 450x10}
      - {series: 'streamal_label_requests_total{job="bad", reason="seed"}', values: 500x10}
      - {series: 'streamal_budget_total_requests{job="bad"}', values: 1000x10}
      - {series: 'streamal_label_requests_total{job="fine", reason="seed"}', values: 950x10}
      - {series: 'streamal_budget_remaining_requests{job="fine"}', values: 0x10}
    alert_rule_test:
      - alertname: StreamalBudgetNearlySpent
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: bad, severity: warning}
            exp_annotations:
              summary: The total budget is nearly spent.
              description: bad has spent 95% of it.
              runbook_url: docs/runbook.md#streamalbudgetnearlyspent

  - name: a silent day across a handover, against a night and a new service
    interval: 5m
    input_series:
      - {series: 'streamal_pending_requests{job="bad", instance="a"}', values: 9x100 stale}
      - {series: 'streamal_pending_requests{job="bad", instance="b"}', values: _x103 9x200}
      - series: 'streamal_label_answers_total{job="bad", instance="a", outcome="accepted"}'
        values: 70x100 stale
      - series: 'streamal_label_answers_total{job="bad", instance="b", outcome="accepted"}'
        values: _x103 70x200
      - {series: 'streamal_pending_requests{job="fine"}', values: 9x300}
      - {series: 'streamal_label_answers_total{job="fine", outcome="accepted"}', values: 0+1x100 100x200}
      - {series: 'streamal_pending_requests{job="new"}', values: _x250 9x50}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamalLabellersSilent", alertstate="firing"})
        eval_time: 25h
        exp_samples: *only_bad

  - name: the error is surely above target, against only perhaps
    interval: 5m
    input_series:
      - {series: 'streamal_weighted_error_lower_ratio{job="bad"}', values: 0.12x15}
      - {series: 'streamal_target_error_ratio{job="bad"}', values: 0.1x15}
      - {series: 'streamal_excess_error_lower_ratio{job="excess", model="combined"}', values: 0.06x15}
      - {series: 'streamal_target_excess_error_ratio{job="excess"}', values: 0.05x15}
      - {series: 'streamal_weighted_error_lower_ratio{job="fine"}', values: 0.08x15}
      - {series: 'streamal_target_error_ratio{job="fine"}', values: 0.1x15}
      - {series: 'streamal_excess_error_lower_ratio{job="fine", model="title"}', values: 0.2x15}
      - {series: 'streamal_target_excess_error_ratio{job="fine"}', values: 0.05x15}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamalErrorAboveTarget", alertstate="firing"})
        eval_time: 65m
        exp_samples: [{labels: '{job="bad"}', value: 1}, {labels: '{job="excess"}', value: 1}]

  - name: a new drift, against old ones that a new trainer reports
    interval: 1m
    input_series:
      - {series: 'streamal_drifts_total{job="bad"}', values: 0x9 1x10}
      - {series: 'streamal_drifts_total{job="fine", instance="a"}', values: 3x9 stale}
      - {series: 'streamal_drifts_total{job="fine", instance="b"}', values: _x12 3x10}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamalDrift", alertstate="firing"})
        eval_time: 15m
        exp_samples: *only_bad

  - name: no disagreement, against a little and against no model
    interval: 5m
    input_series:
      - {series: 'streamal_events_total{job="bad"}', values: 0+1000x90}
      - {series: 'streamal_contention_events_total{job="bad"}', values: 40x90}
      - {series: 'streamal_model_version{job="bad"}', values: 7x90}
      - {series: 'streamal_events_total{job="fine"}', values: 0+1000x90}
      - {series: 'streamal_contention_events_total{job="fine"}', values: 0+1x90}
      - {series: 'streamal_model_version{job="fine"}', values: 7x90}
      - {series: 'streamal_events_total{job="new"}', values: 0+1000x90}
      - {series: 'streamal_contention_events_total{job="new"}', values: 0x90}
      - {series: 'streamal_model_version{job="new"}', values: 0x90}
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="StreamalViewsNoLongerDisagree", alertstate="firing"})
        eval_time: 7h
        exp_samples: *only_bad
