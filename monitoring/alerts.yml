# Alerts on what `gpurec run --prometheus` reports. docs/prometheus.md says how to load them.
groups:
  - name: gpurec
    rules:
      - alert: GpuError
        # The second half is for an error that came before the first scrape.
        expr: >-
          increase(gpurec_gpu_errors_total[15m]) > 0
          or (gpurec_gpu_errors_total > 0 unless gpurec_gpu_errors_total offset 15m)
        labels: {severity: critical}
        annotations:
          summary: GPU {{ $labels.uuid }} on {{ $labels.instance }} has reported an error
          description: Move its jobs away. gpurec postmortem on the trace or the save names the error.

      - alert: GpuWorkHung
        expr: gpurec_hung == 1
        labels: {severity: critical}
        annotations:
          summary: GPU work on {{ $labels.instance }} is stuck
          description: gpurec postmortem on the trace says what is running, and which rank is missing.

      - alert: GpuStepsSlower
        expr: >-
          rate(gpurec_step_duration_seconds_sum[10m]) / rate(gpurec_step_duration_seconds_count[10m])
          > 1.5 * rate(gpurec_step_duration_seconds_sum[6h]) / rate(gpurec_step_duration_seconds_count[6h])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Steps on {{ $labels.instance }} take over half as long again as they did
          description: Look at idle time by cause, and at the latest saves.

      - alert: GpuTooHot
        expr: avg_over_time(gpurec_gpu_throttled{reason=~"heat|hardware"}[10m]) > 0.5
        labels: {severity: warning}
        annotations:
          summary: GPU {{ $labels.uuid }} on {{ $labels.instance }} is held back by {{ $labels.reason }}
          description: Check its cooling and its power supply.

      - alert: GpurecLosesEvents
        expr: increase(gpurec_lost_total[15m]) > 0 or increase(gpurec_watcher_gaps_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The recording on {{ $labels.instance }} is not whole
          description: gpurec summary on the trace says why, and what to change.

      - alert: GpurecCannotSave
        expr: increase(gpurec_triggers_skipped_total{reason=~"no_room|failed"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: Events on {{ $labels.instance }} are not being saved
          description: Make room in the folder of --save-to, or raise --save-space.
