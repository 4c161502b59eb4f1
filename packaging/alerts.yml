# Example Prometheus alerts for Stripelog nodes that are scraped as the job "stripelog".
# See docs/monitoring.md.
groups:
  - name: stripelog-data
    rules:
      - alert: StripelogDown
        expr: up{job="stripelog"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: StripelogDamaged
        expr: stripelog_health{health="damaged"} == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has lost more than its parity can rebuild. See `stripelog status`."

      - alert: StripelogRefusesWrites
        expr: stripelog_writable == 0 or stripelog_full == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is full, or has too few disks to write. See `stripelog status`."

      - alert: StripelogNoRedundancy
        expr: stripelog_survivable_losses == 0 and ignoring (tier, health) stripelog_health{health="ok"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} would lose data with one more {{ $labels.tier }}."

      - alert: StripelogDiskOut
        expr: stripelog_disk_state{state=~"failed|missing"} == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "Disk {{ $labels.disk }} of {{ $labels.instance }} is {{ $labels.state }}. Replace it."

      - alert: StripelogDiskAiling
        expr: >-
          increase(stripelog_disk_errors_total[1h]) > 0
          or increase(stripelog_disk_bad_blocks_total[1h]) > 0
          or ignoring (state) avg_over_time(stripelog_disk_state{state="slow"}[1h]) > 0.5
        labels: { severity: warning }
        annotations:
          summary: "Disk {{ $labels.disk }} of {{ $labels.instance }} gives errors or bad blocks, or is slow."

      - alert: StripelogRebuildBlocked
        expr: stripelog_rebuild_blocked == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The rebuild on {{ $labels.instance }} cannot go on. See `stripelog status`."

      - alert: StripelogScrubOverdue
        expr: stripelog_scrub_age_seconds > 45 * 86400
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} last finished a scrub {{ $value | humanizeDuration }} ago."

      - alert: StripelogFillingUp
        expr: >-
          stripelog_free_bytes / (stripelog_used_bytes + stripelog_free_bytes) < 0.1
          or (
            stripelog_free_bytes < stripelog_used_bytes
            and predict_linear(stripelog_free_bytes[6h], 2 * 86400) < 0
          )
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is 90% full, or will be full within two days."

  - name: stripelog-service
    rules:
      - alert: StripelogSlowAppends
        expr: histogram_quantile(0.99, rate(stripelog_append_seconds_bucket[5m])) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "One append in a hundred on {{ $labels.instance }} takes over a second."

      # Below about 1 MB/s, padding is most of what is written, and too little to wear a drive.
      - alert: StripelogSsdWear
        expr: >-
          sum without (kind) (rate(stripelog_written_bytes_total{tier="ssd"}[1h]))
          > ignoring (kind) 3 * (rate(stripelog_written_bytes_total{tier="ssd", kind="payload"}[1h]) > 1e6)
        for: 1h
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.instance }} writes over 3 bytes to its SSDs for each byte. Send larger batches."

      - alert: StripelogOverloaded
        expr: min_over_time(stripelog_requests_waiting[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "Requests to {{ $labels.instance }} keep waiting for memory."

      - alert: StripelogConnectionsRefused
        expr: >-
          increase(stripelog_connections_refused_total[10m]) > 0
          or process_open_fds{job="stripelog"} / process_max_fds > 0.9
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is at its limit of connections or open files."

      - alert: StripelogLoginsFailing
        expr: rate(stripelog_logins_failed_total[10m]) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "A client of {{ $labels.instance }} has a wrong password, or is guessing."

      - alert: StripelogSyslogDropped
        expr: increase(stripelog_intake_syslog_dropped_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has given up syslog messages."

      - alert: StripelogIndexBehind
        expr: >-
          min_over_time(stripelog_index_backlog_records[15m]) > 1e6
          or increase(stripelog_index_failures_total[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: "Searches on {{ $labels.instance }} may miss the latest records."

      - alert: StripelogConsumerFallingBehind
        expr: >-
          sum without (partition) (stripelog_consumer_lag) > 10000
          and sum without (partition) (deriv(stripelog_consumer_lag[30m])) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "Group {{ $labels.group }} is {{ $value | humanize }} records behind on {{ $labels.topic }}."
