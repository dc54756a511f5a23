# Prometheus alerting rules. Every process reports the gauges for the whole installation: hence max.
groups:
  - name: tracejudge
    rules:
      - alert: TracejudgeDown
        expr: up{job="tracejudge"} == 0 or tracejudge_database_up == 0
        for: 2m
        annotations:
          summary: A process or its database does not answer.
      - alert: TracejudgeRefusesTraces
        expr: sum by (status) (rate(tracejudge_http_requests_total{area="ingest", status!~"2.."}[5m])) > 0
        for: 10m
        annotations:
          summary: Batches get {{ $labels.status }}. The SDKs drop them after a few tries, or at once.
      - alert: TracejudgeRejectsRecords
        expr: sum(increase(tracejudge_rejected_records_total[15m])) > 0
        annotations:
          summary: Some runs could not be stored. GET /api/v1/rejections says why.
      - alert: TracejudgeIsBehind
        expr: max by (queue) (tracejudge_queue_age_seconds{queue!="backfills"}) > 600
        for: 5m
        annotations:
          summary: Work in {{ $labels.queue }} has been due for over ten minutes.
      - alert: TracejudgeJudgeAnswersNothing
        expr: max by (cause) (tracejudge_held_rules) > 0
        for: 10m
        annotations:
          summary: A rule's judge is {{ $labels.cause }}. The rule's page says why.
      - alert: TracejudgeEvaluationsFail
        expr: sum(rate(tracejudge_evaluations_total{status="failed"}[15m])) / sum(rate(tracejudge_evaluations_total[15m])) > 0.05
        for: 15m
        annotations:
          summary: Over 5% of evaluations fail.
      - alert: TracejudgeSpendLimitReached
        expr: sum(rate(tracejudge_evaluations_total{cause="spend_limit"}[15m])) > 0
        annotations:
          summary: A rule is skipping runs, since it has spent its week's limit.
      - alert: TracejudgeDestinationFails
        expr: max(tracejudge_failing_destinations) > 0
        for: 15m
        annotations:
          summary: Webhooks or alerts are not being delivered.
