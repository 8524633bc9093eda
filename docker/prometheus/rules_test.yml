# promtool test rules rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 5s
group_eval_order: [oeelm-verdict, oeelm-alerts]

tests:
  - name: each verdict
    interval: 5s
    input_series:
      - {series: 'oeelm_last_sample_timestamp_seconds{model="arm"}', values: 0+5x10 50x10}
      - {series: 'oeelm_moving{model="arm"}', values: 0 1x20}
      - {series: 'oeelm_skill{model="arm"}', values: 0 -1 0.3 0.9x20}
      - {series: 'oeelm_body_changes_total{model="arm"}', values: 0x4 1x20}
    promql_expr_test:
      - {expr: &verdict "sum(model:oeelm_verdict:level)", eval_time: 0s, exp_samples: [value: 4]}
      - {expr: *verdict, eval_time: 5s, exp_samples: [value: 3]}
      - {expr: *verdict, eval_time: 10s, exp_samples: [value: 1]}
      - {expr: *verdict, eval_time: 15s, exp_samples: [value: 0]}
      - {expr: *verdict, eval_time: 25s, exp_samples: [value: 2]}
      - {expr: *verdict, eval_time: 50s, exp_samples: [value: 0]}
      - {expr: *verdict, eval_time: 90s, exp_samples: [value: 5]}

  - name: a good skill is no verdict while samples are refused or a sensor is stuck
    interval: 5s
    input_series:
      - {series: 'oeelm_last_sample_timestamp_seconds{model="arm"}', values: 0x3 20+5x10}
      - {series: 'oeelm_last_refusal_timestamp_seconds{model="arm"}', values: 0+5x3 15x10}
      - {series: 'oeelm_moving{model="arm"}', values: 1x20}
      - {series: 'oeelm_skill{model="arm"}', values: 0.9x20}
      - {series: 'oeelm_sensor_stuck{model="arm", channel="q"}', values: _x5 1 1 stale}
    promql_expr_test:
      - {expr: *verdict, eval_time: 10s, exp_samples: [value: 6]}
      - {expr: *verdict, eval_time: 20s, exp_samples: [value: 0]}
      - {expr: *verdict, eval_time: 30s, exp_samples: [value: 7]}
      - {expr: *verdict, eval_time: 40s, exp_samples: [value: 0]}

  - name: a model that moves keeps its alert, and its first node's last word raises none
    interval: 30s
    input_series:
      - {series: 'oeelm_last_sample_timestamp_seconds{instance="a", model="arm"}', values: 0+30x4}
      - {series: 'oeelm_learning{instance="a", model="arm"}', values: 1x4}
      - {series: 'oeelm_moving{instance="a", model="arm"}', values: 1x4}
      - {series: 'oeelm_skill{instance="a", model="arm"}', values: -2x4}
      - series: oeelm_last_sample_timestamp_seconds{instance="b", model="arm"}
        values: _x5 150+30x20
      - {series: 'oeelm_learning{instance="b", model="arm"}', values: _x5 1x20}
      - {series: 'oeelm_moving{instance="b", model="arm"}', values: _x5 1x20}
      - {series: 'oeelm_skill{instance="b", model="arm"}', values: _x5 -2x20}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing", alertname="OeelmWorseThanNoChange"})
        eval_time: 160s
        exp_samples: [value: 1]
      - {expr: 'ALERTS{alertname="OeelmRobotSilent"}', eval_time: 5m}

  - name: poor rollouts and a dull action alert only while the robot moves
    interval: 30s
    input_series:
      - {series: 'oeelm_last_sample_timestamp_seconds{model="arm"}', values: 0+30x30}
      - {series: 'oeelm_moving{model="arm"}', values: 1x23 0x6}
      - {series: 'oeelm_skill{model="arm"}', values: 0.9x30}
      - {series: 'oeelm_horizon_skill{model="arm", steps="10"}', values: 0.4x30}
      - {series: 'oeelm_horizon_skill{model="arm", steps="30"}', values: -0.3x30}
      - {series: 'oeelm_excitation{model="arm", channel="elbow"}', values: 0.001x30}
      - {series: 'oeelm_excitation{model="arm", channel="wrist"}', values: 0.5x30}
    alert_rule_test:
      - alertname: OeelmRolloutsWorseThanNoChange
        eval_time: 11m
        exp_alerts:
          - exp_labels: {model: arm, steps: "30", severity: warning}
            exp_annotations:
              summary: arm rolls out 30 steps worse than "nothing changes"
              description: Plan fewer steps ahead with it.
      - {alertname: OeelmRolloutsWorseThanNoChange, eval_time: 13m}
      - alertname: OeelmActionNotExcited
        eval_time: 11m
        exp_alerts:
          - exp_labels: {model: arm, channel: elbow, severity: info}
            exp_annotations:
              summary: arm cannot learn the effect of elbow
              description: It hardly varies, or follows from the state and the other actions. Add dither.
      - {alertname: OeelmActionNotExcited, eval_time: 13m}

  - name: a change alerts with its motor's name as text, unless it was told or is withdrawn
    interval: 10s
    input_series:
      - series: oeelm_body_event_timestamp_seconds{model="arm", kind="changed", channel="{{ 1 }}"}
        values: 0x90
      - {series: 'oeelm_body_event_timestamp_seconds{model="car", kind="changed"}', values: 0x90}
      - {series: 'oeelm_body_event_timestamp_seconds{model="tool", kind="told"}', values: 0x90}
      - {series: 'oeelm_body_event_timestamp_seconds{model="well", kind="returned"}', values: 0x90}
      - series: oeelm_body_event_timestamp_seconds{model="wolf", kind="changed"}
        values: 0 0 stale
    alert_rule_test:
      - alertname: OeelmBodyChanged
        eval_time: 40s
        exp_alerts:
          - exp_labels: {model: arm, channel: "{{ 1 }}", severity: warning}
            exp_annotations:
              summary: arm responds differently to {{ 1 }}
              description: &events "`oeelm models events` says since when, and how strongly."
          - exp_labels: {model: car, severity: warning}
            exp_annotations: {summary: car responds differently, description: *events}
      - {alertname: OeelmBodyChanged, eval_time: 11m}

  - name: sensors that stick or go missing, and come back
    interval: 1m
    input_series:
      - {series: 'oeelm_sensor_stuck{model="arm", channel="q"}', values: 1x2 stale}
      - {series: 'oeelm_sensor_missing_samples{model="arm", channel="dq"}', values: 500x2 stale}
      - {series: 'oeelm_sensor_missing_samples{model="arm", channel="slow"}', values: 9x5}
    alert_rule_test:
      - alertname: OeelmSensorStuck
        eval_time: 2m
        exp_alerts:
          - exp_labels: {model: arm, channel: q, severity: critical}
            exp_annotations:
              summary: "arm has a stuck sensor: q"
              description: Its value stays the same while the robot should have moved it.
      - {alertname: OeelmSensorStuck, eval_time: 4m}
      - alertname: OeelmSensorMissing
        eval_time: 2m
        exp_alerts:
          - exp_labels: {model: arm, channel: dq, severity: warning}
            exp_annotations:
              summary: arm gets no values of dq
              description: The model's own predictions stand in for them, and drift.
      - {alertname: OeelmSensorMissing, eval_time: 4m}

  - name: a bad model alerts only while its robot moves and streams
    interval: 30s
    input_series:
      - {series: 'oeelm_last_sample_timestamp_seconds{model="arm"}', values: 0+30x20}
      - {series: 'oeelm_moving{model="arm"}', values: 1x20}
      - {series: 'oeelm_skill{model="arm"}', values: 0.9 0.9 -2x5 0.9x10}
      - {series: 'oeelm_last_sample_timestamp_seconds{model="parked"}', values: 0+30x20}
      - {series: 'oeelm_moving{model="parked"}', values: 0x20}
      - {series: 'oeelm_skill{model="parked"}', values: -2x20}
      - {series: 'oeelm_last_sample_timestamp_seconds{model="gone"}', values: 0x20}
      - {series: 'oeelm_moving{model="gone"}', values: 1x20}
      - {series: 'oeelm_skill{model="gone"}', values: -2x20}
    alert_rule_test:
      - {alertname: OeelmWorseThanNoChange, eval_time: 90s}
      - alertname: OeelmWorseThanNoChange
        eval_time: 3m
        exp_alerts:
          - exp_labels: {model: arm, severity: critical}
            exp_annotations:
              summary: arm predicts its moving robot worse than "nothing changes"
              description: Do not plan with it. Check its channels, or import an earlier snapshot.
      - {alertname: OeelmWorseThanNoChange, eval_time: 5m}

  - name: a silent robot alerts unless its model is paused
    interval: 1m
    input_series:
      - {series: 'oeelm_last_sample_timestamp_seconds{model="arm"}', values: 0 60x3 300+60x3}
      - {series: 'oeelm_learning{model="arm"}', values: 1x10}
      - {series: 'oeelm_last_sample_timestamp_seconds{model="paused"}', values: 0x10}
      - {series: 'oeelm_learning{model="paused"}', values: 0x10}
    alert_rule_test:
      - {alertname: OeelmRobotSilent, eval_time: 2m}
      - alertname: OeelmRobotSilent
        eval_time: 4m
        exp_alerts:
          - exp_labels: {model: arm, severity: warning}
            exp_annotations:
              summary: arm has had no sample for two minutes
              description: Check the robot and its network. Pause a model that is meant to be idle.
      - {alertname: OeelmRobotSilent, eval_time: 6m}

  - name: one refused sample alerts, and a restart does not
    interval: 1m
    input_series:
      - series: oeelm_samples_refused_total{model="arm", reason="not_finite"}
        values: 0 0 1x8 0x5
    alert_rule_test:
      - {alertname: OeelmSamplesRefused, eval_time: 1m}
      - alertname: OeelmSamplesRefused
        eval_time: 3m
        exp_alerts:
          - exp_labels: {model: arm, reason: not_finite, severity: warning}
            exp_annotations:
              summary: "arm refuses samples: not_finite"
              description: "`oeelm models show` has the message, which names the channel."
      - {alertname: OeelmSamplesRefused, eval_time: 8m}
      - {alertname: OeelmSamplesRefused, eval_time: 12m}

  - name: storage fails for a while, then between two scrapes, for a new model, and with no model
    interval: 1m
    input_series:
      - {series: 'oeelm_storage_failing{instance="a", model="arm"}', values: 0 1 1 0x30}
      - {series: 'oeelm_storage_failures_total{instance="a", model="arm"}', values: 0x5 1x25}
      - {series: 'oeelm_creation_failures_total{instance="a"}', values: 0x15 1x15}
      - {series: 'oeelm_ready{instance="a"}', values: 1 0 0 1x24 0 1x3}
    alert_rule_test:
      - {alertname: OeelmStorageFailing, eval_time: 0m}
      - alertname: OeelmStorageFailing
        eval_time: 2m
        exp_alerts: &failing
          - exp_labels: {instance: a, model: arm, severity: critical}
            exp_annotations: &storage
              summary: a cannot write to its data folder or database
              description: Samples are refused meanwhile. The server's log has the cause.
      - {alertname: OeelmStorageFailing, eval_time: 4m}
      - {alertname: OeelmStorageFailing, eval_time: 7m, exp_alerts: *failing}
      - alertname: OeelmStorageFailing
        eval_time: 17m
        exp_alerts: &node [{exp_labels: {instance: a, severity: critical}, exp_annotations: *storage}]
      - {alertname: OeelmStorageFailing, eval_time: 25m}
      - {alertname: OeelmStorageFailing, eval_time: 28m, exp_alerts: *node}
      - {alertname: OeelmStorageFailing, eval_time: 30m}

  - name: a damaged model
    interval: 1m
    input_series:
      - {series: 'oeelm_damaged_models{instance="a"}', values: 0 1 0}
    alert_rule_test:
      - alertname: OeelmModelDamaged
        eval_time: 1m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: a could not load a model
              description: "`oeelm models list` names it. Import its last export."
      - {alertname: OeelmModelDamaged, eval_time: 2m}

  - name: a server that stays down, but not one that restarts
    interval: 30s
    input_series:
      - {series: 'up{instance="a", job="oeelm"}', values: 1 0 1 0x3 1x3}
    alert_rule_test:
      - {alertname: OeelmDown, eval_time: 55s}
      - alertname: OeelmDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: a, job: oeelm, severity: critical}
            exp_annotations:
              summary: a cannot be scraped
              description: The server is down, or Prometheus has the wrong token.
      - {alertname: OeelmDown, eval_time: 4m}
