# Each alert is quiet at one time and fires at another: promtool test rules deploy/alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="dalsegno",instance="a"}', values: 1x9 0x20 }
    alert_rule_test:
      - { alertname: DalsegnoNodeDown, eval_time: 11m }
      - alertname: DalsegnoNodeDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: { severity: critical, job: dalsegno, instance: a }
            exp_annotations: { summary: "a cannot be scraped." }

  - interval: 1m
    input_series:
      - { series: 'dalsegno_node_outdated{instance="a"}', values: 0x9 1x20 }
    alert_rule_test:
      - { alertname: DalsegnoNodeOutdated, eval_time: 9m }
      - alertname: DalsegnoNodeOutdated
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "A later release has migrated the database. Upgrade a." }

  - interval: 1m
    input_series:
      - { series: 'dalsegno_oldest_queued_task_seconds{instance="a"}', values: 0+60x30 }
      - { series: 'dalsegno_oldest_queued_task_seconds{instance="b"}', values: 0+60x30 }
    alert_rule_test:
      - { alertname: DalsegnoQueueIsSlow, eval_time: 10m }
      - alertname: DalsegnoQueueIsSlow
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "A task has waited over five minutes for a worker. Raise `workers`, or add a node." }

  - interval: 1m
    input_series:
      - { series: 'dalsegno_oldest_action_seconds', values: 86100+60x30 }
    alert_rule_test:
      - { alertname: DalsegnoActionIsOld, eval_time: 5m }
      - alertname: DalsegnoActionIsOld
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "Something has waited in the inbox for over a day." }

  - interval: 1m
    input_series:
      - { series: 'dalsegno_agent_tasks_total{tenant="t",agent="busy",status="completed"}', values: 0+10x60 }
      - { series: 'dalsegno_agent_tasks_total{tenant="t",agent="busy",status="failed"}', values: 0x20 0+10x40 }
      - { series: 'dalsegno_agent_tasks_total{tenant="t",agent="rare",status="failed"}', values: 0x30 1x30 }
    alert_rule_test:
      - { alertname: DalsegnoTasksFail, eval_time: 20m }
      - alertname: DalsegnoTasksFail
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning, tenant: t, agent: busy }
            exp_annotations: { summary: "Over a fifth of the tasks of t/busy fail." }

  - interval: 1m
    input_series:
      - { series: 'dalsegno_model_breaker{model="main",state="open"}', values: 1x3 0x5 1x20 }
      - { series: 'dalsegno_model_breaker{model="spare",state="closed"}', values: 1x30 }
    alert_rule_test:
      - { alertname: DalsegnoModelIsDown, eval_time: 12m }
      - alertname: DalsegnoModelIsDown
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: critical, model: main }
            exp_annotations: { summary: "The model main is down, and its tasks wait." }

  - interval: 1m
    input_series:
      - { series: 'dalsegno_spend_limit_used_ratio{tenant="t",limit="1",per_user="false"}', values: 0.5x9 0.95x20 }
      - { series: 'dalsegno_spend_limit_used_ratio{tenant="t",limit="2",per_user="true"}', values: 1x30 }
    alert_rule_test:
      - { alertname: DalsegnoSpendLimitIsNear, eval_time: 9m }
      - alertname: DalsegnoSpendLimitIsNear
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, tenant: t, limit: "1" }
            exp_annotations: { summary: "t has used over 90% of spend limit 1." }

  - interval: 1m
    input_series:
      - { series: 'dalsegno_webhook_disabled{webhook="ops"}', values: 0x9 1x20 }
    alert_rule_test:
      - { alertname: DalsegnoWebhookIsDisabled, eval_time: 9m }
      - alertname: DalsegnoWebhookIsDisabled
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, webhook: ops }
            exp_annotations: { summary: "The receiver of ops answered 410. Mend it, and reload the config." }

  - interval: 1m
    input_series:
      - { series: 'dalsegno_oldest_delivery_seconds', values: 3300+60x30 }
    alert_rule_test:
      - { alertname: DalsegnoDeliveriesAreLate, eval_time: 5m }
      - alertname: DalsegnoDeliveriesAreLate
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "A webhook delivery has been pending for over an hour." }
