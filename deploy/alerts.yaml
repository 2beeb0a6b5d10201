# Prometheus alert rules. Add this file to `rule_files`, and scrape each node in a job named dalsegno.
groups:
  - name: dalsegno
    rules:
      - alert: DalsegnoNodeDown
        expr: up{job="dalsegno"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      - alert: DalsegnoNodeOutdated
        expr: dalsegno_node_outdated == 1
        labels: { severity: critical }
        annotations:
          summary: "A later release has migrated the database. Upgrade {{ $labels.instance }}."

      - alert: DalsegnoQueueIsSlow
        expr: max(dalsegno_oldest_queued_task_seconds) > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A task has waited over five minutes for a worker. Raise `workers`, or add a node.

      - alert: DalsegnoActionIsOld
        expr: max(dalsegno_oldest_action_seconds) > 86400
        labels: { severity: warning }
        annotations:
          summary: Something has waited in the inbox for over a day.

      # With few tasks, one failure would be a large share.
      - alert: DalsegnoTasksFail
        expr: |
          sum by (tenant, agent) (increase(dalsegno_agent_tasks_total{status="failed"}[15m]))
            / sum by (tenant, agent) (increase(dalsegno_agent_tasks_total[15m])) > 0.2
          and sum by (tenant, agent) (increase(dalsegno_agent_tasks_total[15m])) >= 10
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Over a fifth of the tasks of {{ $labels.tenant }}/{{ $labels.agent }} fail."

      - alert: DalsegnoModelIsDown
        expr: max by (model) (dalsegno_model_breaker{state="open"}) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The model {{ $labels.model }} is down, and its tasks wait."

      - alert: DalsegnoSpendLimitIsNear
        expr: max by (tenant, limit) (dalsegno_spend_limit_used_ratio{per_user="false"}) > 0.9
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.tenant }} has used over 90% of spend limit {{ $labels.limit }}."

      - alert: DalsegnoWebhookIsDisabled
        expr: max by (webhook) (dalsegno_webhook_disabled) == 1
        labels: { severity: warning }
        annotations:
          summary: "The receiver of {{ $labels.webhook }} answered 410. Mend it, and reload the config."

      - alert: DalsegnoDeliveriesAreLate
        expr: max(dalsegno_oldest_delivery_seconds) > 3600
        labels: { severity: warning }
        annotations:
          summary: A webhook delivery has been pending for over an hour.
