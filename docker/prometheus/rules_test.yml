# promtool test rules rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 5s
group_eval_order: [oeelm-condition, oeelm-alerts]

tests:
  - name: a model that moves keeps its alert
    interval: 30s
    input_series:
      - {series: 'oeelm_condition{model="arm", code="no_skill", instance="a"}', values: 1x4 stale}
      - {series: 'oeelm_condition{model="arm", code="no_skill", instance="b"}', values: _x5 1x20}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing", alertname="OeelmWorseThanNoChange"})
        eval_time: 160s
        exp_samples: [value: 1]

  - name: poor rollouts and a dull action alert only while the robot moves
    interval: 30s
    input_series:
      - {series: 'oeelm_condition{model="arm", code="poor_rollouts"}', values: 1x23 stale}
      - {series: 'oeelm_condition{model="arm", code="still"}', values: _x24 1x6}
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

  - name: a change alerts with its motor's name as text, until it is over
    interval: 10s
    input_series:
      - {series: 'oeelm_condition{model="arm", code="changed", channel="{{ 1 }}"}', values: 1x400 stale}
      - {series: 'oeelm_condition{model="car", code="changed"}', values: 1x400 stale}
      - {series: 'oeelm_condition{model="wolf", code="changed"}', values: 1 1 stale}
    alert_rule_test:
      - alertname: OeelmBodyChanged
        eval_time: 40s
        exp_alerts: &changed
          - exp_labels: {model: arm, channel: "{{ 1 }}", severity: warning}
            exp_annotations:
              summary: "arm differs from its baseline: {{ 1 }}"
              description: &events "`oeelm models health` says since when, and how strongly."
          - exp_labels: {model: car, severity: warning}
            exp_annotations: {summary: car differs from its baseline, description: *events}
      - {alertname: OeelmBodyChanged, eval_time: 61m, exp_alerts: *changed}
      - {alertname: OeelmBodyChanged, eval_time: 70m}

  - name: sensors that stick or go missing, and come back
    interval: 1m
    input_series:
      - {series: 'oeelm_condition{model="arm", code="sensor_stuck", channel="q"}', values: 1x2 stale}
      - {series: 'oeelm_condition{model="arm", code="missing", severity="warning", channel="dq"}', values: 1x2 stale}
      - {series: 'oeelm_condition{model="arm", code="missing", severity="info", channel="slow"}', values: 1x5}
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
      - {series: 'oeelm_condition{model="arm", code="no_skill"}', values: _x2 1x5 stale}
      - {series: 'oeelm_condition{model="gone", code="no_skill"}', values: 1x20}
      - {series: 'oeelm_condition{model="gone", code="silent"}', values: 1x20}
    alert_rule_test:
      - {alertname: OeelmWorseThanNoChange, eval_time: 90s}
      - alertname: OeelmWorseThanNoChange
        eval_time: 3m
        exp_alerts:
          - exp_labels: {model: arm, severity: critical}
            exp_annotations:
              summary: arm predicts its moving robot worse than "nothing changes"
              description: Do not plan with it. Check its channels, or restore an earlier version.
      - {alertname: OeelmWorseThanNoChange, eval_time: 5m}

  - name: a silent robot alerts unless its model is paused
    interval: 1m
    input_series:
      - {series: 'oeelm_condition{model="arm", code="silent"}', values: _x2 1x2 stale}
      - {series: 'oeelm_condition{model="idle", code="silent"}', values: 1x10}
      - {series: 'oeelm_condition{model="idle", code="paused"}', values: 1x10}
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
              description: "`oeelm models list` names it. Restore a version, or import an export."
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

  - name: at Prometheus's default interval, a useless model, and a target that vanishes
    interval: 1m
    input_series:
      - {series: 'up{instance="a", job="oeelm"}', values: 1x3 stale}
      - {series: 'oeelm_condition{model="arm", code="no_skill"}', values: 1x3 stale}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 150s
        exp_samples: [{labels: '{alertname="OeelmWorseThanNoChange"}', value: 1}]
    alert_rule_test:
      - alertname: OeelmDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: oeelm, severity: critical}
            exp_annotations:
              summary: oeelm cannot be scraped
              description: The server is down, or Prometheus has the wrong token.
