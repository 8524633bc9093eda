# A model's rules drop the label `instance`, so that they hold while it moves between the nodes
# of a fleet, and while the series of two nodes overlap.
groups:
  - name: oeelm-verdict
    rules:
      - record: model:oeelm_idle:seconds
        expr: time() - max by (job, model) (oeelm_last_sample_timestamp_seconds)

      # The dashboard's answer to "can I trust this model now?". The first line that holds wins.
      - record: model:oeelm_verdict:level
        expr: |
          6 + 0 * (
            model:oeelm_idle:seconds > 5
            and time() - max by (job, model) (oeelm_last_refusal_timestamp_seconds > 0) < 5
          )
          or 5 + 0 * (model:oeelm_idle:seconds > 30)
          or 7 + 0 * max by (job, model) (oeelm_sensor_stuck)
          or 4 + 0 * (max by (job, model) (oeelm_moving) == 0)
          or 3 + 0 * (max by (job, model) (oeelm_skill) < 0)
          or 2 + 0 * (max by (job, model) (increase(oeelm_body_changes_total[10s])) > 0)
          or 1 + 0 * (max by (job, model) (oeelm_skill) < 0.5)
          or 0 * max by (job, model) (oeelm_skill)

  - name: oeelm-alerts
    rules:
      - alert: OeelmWorseThanNoChange
        expr: model:oeelm_verdict:level == 3
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.model }} predicts its moving robot worse than "nothing changes"'
          description: Do not plan with it. Check its channels, or import an earlier snapshot.

      - alert: OeelmRolloutsWorseThanNoChange
        expr: |
          max by (job, model, steps) (oeelm_horizon_skill) < 0
          and on (job, model) model:oeelm_verdict:level <= 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.model }} rolls out {{ $labels.steps }} steps worse than "nothing changes"'
          description: Plan fewer steps ahead with it.

      # Half a minute gives a false alarm time to be withdrawn.
      - alert: OeelmBodyChanged
        expr: |
          time() - max by (job, model, channel) (
            oeelm_body_event_timestamp_seconds{kind="changed"}
            or oeelm_body_event_timestamp_seconds{kind="returned", channel!=""}
          ) < 600
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.model }} responds differently{{ with $labels.channel }} to {{ . }}{{ end }}
          description: "`oeelm models events` says since when, and how strongly."

      - alert: OeelmSensorStuck
        expr: max by (job, model, channel) (oeelm_sensor_stuck) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.model }} has a stuck sensor: {{ $labels.channel }}"
          description: Its value stays the same while the robot should have moved it.

      - alert: OeelmSensorMissing
        expr: max by (job, model, channel) (oeelm_sensor_missing_samples) > 100
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} gets no values of {{ $labels.channel }}"
          description: The model's own predictions stand in for them, and drift.

      - alert: OeelmActionNotExcited
        expr: |
          max by (job, model, channel) (oeelm_excitation) < 0.01
          and on (job, model) model:oeelm_verdict:level <= 1
        for: 10m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.model }} cannot learn the effect of {{ $labels.channel }}"
          description: It hardly varies, or follows from the state and the other actions. Add dither.

      - alert: OeelmRobotSilent
        expr: model:oeelm_idle:seconds > 120 and on (job, model) oeelm_learning == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} has had no sample for two minutes"
          description: Check the robot and its network. Pause a model that is meant to be idle.

      - alert: OeelmSamplesRefused
        expr: sum by (job, model, reason) (increase(oeelm_samples_refused_total[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} refuses samples: {{ $labels.reason }}"
          description: "`oeelm models show` has the message, which names the channel."

      - alert: OeelmStorageFailing
        expr: |
          oeelm_storage_failing == 1
          or increase(oeelm_storage_failures_total[5m]) > 0
          or increase(oeelm_creation_failures_total[5m]) > 0
          or (oeelm_ready == 0 unless on (instance) oeelm_storage_failing == 1)
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write to its data folder or database"
          description: Samples are refused meanwhile. The server's log has the cause.

      - alert: OeelmModelDamaged
        expr: oeelm_damaged_models > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} could not load a model"
          description: "`oeelm models list` names it. Import its last export."

      - alert: OeelmDown
        expr: up{job="oeelm"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: The server is down, or Prometheus has the wrong token.
