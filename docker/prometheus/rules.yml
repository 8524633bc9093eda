# The server decides each model's condition, and these rules only say how long it must last.
# They drop the label `instance`, so that they hold while a model moves between the nodes of a
# fleet, and while the series of two nodes overlap.
groups:
  - name: oeelm-condition
    rules:
      - record: model:oeelm_condition
        expr: max by (job, model, code, severity, channel) (oeelm_condition)

      # Its skill and excitation are then those of an earlier time.
      - record: model:oeelm_unmeasured
        expr: max by (job, model) (oeelm_condition{code=~"silent|waiting|all_refused|starting|still"})

  - name: oeelm-alerts
    rules:
      - alert: OeelmWorseThanNoChange
        expr: max by (job, model) (model:oeelm_condition{code="no_skill"}) unless model:oeelm_unmeasured
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.model }} predicts its moving robot worse than "nothing changes"'
          description: Do not plan with it. Check its channels, or restore an earlier version.

      - alert: OeelmRolloutsWorseThanNoChange
        expr: |
          max by (job, model, steps) (oeelm_horizon_skill) < 0
          and on (job, model) model:oeelm_condition{code=~"low_skill|poor_rollouts"}
          unless on (job, model) model:oeelm_unmeasured
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.model }} rolls out {{ $labels.steps }} steps worse than "nothing changes"'
          description: Plan fewer steps ahead with it.

      # Half a minute gives a false alarm time to be withdrawn.
      - alert: OeelmBodyChanged
        expr: max by (job, model, channel) (model:oeelm_condition{code="changed"})
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.model }} differs from its baseline{{ with $labels.channel }}: {{ . }}{{ end }}
          description: "`oeelm models health` says since when, and how strongly."

      - alert: OeelmSensorStuck
        expr: max by (job, model, channel) (model:oeelm_condition{code="sensor_stuck"})
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.model }} has a stuck sensor: {{ $labels.channel }}"
          description: Its value stays the same while the robot should have moved it.

      - alert: OeelmSensorMissing
        expr: max by (job, model, channel) (model:oeelm_condition{code="missing", severity="warning"})
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} gets no values of {{ $labels.channel }}"
          description: The model's own predictions stand in for them, and drift.

      - alert: OeelmActionNotExcited
        expr: |
          max by (job, model, channel) (oeelm_excitation) < 0.01
          unless on (job, model) model:oeelm_unmeasured
        for: 10m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.model }} cannot learn the effect of {{ $labels.channel }}"
          description: It hardly varies, or follows from the state and the other actions. Add dither.

      # A model is silent from half a minute after its last sample.
      - alert: OeelmRobotSilent
        expr: |
          max by (job, model) (model:oeelm_condition{code=~"silent|waiting"})
          unless on (job, model) model:oeelm_condition{code="paused"}
        for: 90s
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
          description: "`oeelm models list` names it. Restore a version, or import an export."

      - alert: OeelmDown
        expr: up{job="oeelm"} == 0 or absent(up{job="oeelm"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ or $labels.instance "oeelm" }} cannot be scraped'
          description: The server is down, or Prometheus has the wrong token.
