# Prometheus rules for aspectd. docs/runbook.md has an entry for each alert.
#
# A deployment is one (namespace, job). Outside Kubernetes there is no namespace label, and the
# same rules then group by job alone.
groups:
  - name: aspectd-stream
    rules:
      # A deployment is known by its own metric, so its job may have any name.
      - alert: AspectdDown
        expr: |
          max by (namespace, job) (max_over_time(aspectd_build_info[1d]))
          unless max by (namespace, job) (aspectd_build_info)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No replica answers Prometheus.
          runbook: docs/runbook.md#aspectddown

      - alert: AspectdRestarting
        expr: |
          max by (namespace, job) (
            changes(process_start_time_seconds[30m])
            and on (namespace, job, instance) max_over_time(aspectd_build_info[30m])
          ) >= 3
        labels:
          severity: warning
        annotations:
          summary: A replica restarted {{ $value }} times in 30 minutes.
          runbook: docs/runbook.md#aspectdrestarting

      - alert: AspectdNoPartitions
        expr: sum by (namespace, job) (aspectd_assigned_partitions) == 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: No replica has a partition to read.
          runbook: docs/runbook.md#aspectdnopartitions

      # Judged for each replica, so that working ones do not hide one that is stuck. A lag of 1 can
      # be a transaction's marker, which is never delivered.
      - alert: AspectdNoProgress
        expr: |
          count by (namespace, job) (
            (
              max by (namespace, job, instance) (aspectd_consumer_lag_records) > 1
              or max by (namespace, job, instance) (aspectd_in_flight_records) > 0
            )
            unless on (namespace, job, instance) rate(aspectd_reviews_total[5m]) > 0
            unless on (namespace, job, instance) rate(aspectd_dead_letters_total[5m]) > 0
            unless on (namespace, job, instance) rate(aspectd_tombstones_total[5m]) > 0
          )
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Records wait and nothing is delivered on {{ $value }} of the replicas.
          runbook: docs/runbook.md#aspectdnoprogress

      # The 2 minutes bridge a rebalance, and the max counts a moved partition once. `for` is longer
      # than the offset and the bridge together, so one burst that is being worked off stays quiet.
      - alert: AspectdLagGrowing
        expr: |
          sum by (namespace, job) (
            max by (namespace, job, topic, partition) (max_over_time(aspectd_consumer_lag_records[2m]))
          ) > 1000
          >
          sum by (namespace, job) (
            max by (namespace, job, topic, partition) (max_over_time(aspectd_consumer_lag_records[2m] offset 10m))
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The lag is {{ $value | humanize }} records and keeps growing.
          runbook: docs/runbook.md#aspectdlaggrowing

      - alert: AspectdDeadLetters
        expr: |
          (sum by (namespace, job) (increase(aspectd_dead_letters_total[15m])) >= 10)
          / (
            sum by (namespace, job) (increase(aspectd_dead_letters_total[15m]))
            + sum by (namespace, job) (increase(aspectd_reviews_total[15m]))
          ) > 0.05
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the records become dead letters."
          runbook: docs/runbook.md#aspectddeadletters

      - alert: AspectdReviewsExpired
        # The loss often comes just after a start, before the first scrape has seen a zero.
        expr: |
          sum by (namespace, job) (
            increase(aspectd_expired_records_total[1h]) > 0
            or (aspectd_expired_records_total > 0 unless aspectd_expired_records_total offset 1h)
          )
        labels:
          severity: critical
        annotations:
          summary: Retention has deleted records before they were read.
          runbook: docs/runbook.md#aspectdreviewsexpired

  - name: aspectd-model
    rules:
      - alert: AspectdSwapRefused
        expr: sum by (namespace, job) (aspectd_model_refused) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The registry's live version is refused by {{ $value }} of the replicas.
          runbook: docs/runbook.md#aspectdswaprefused

      - alert: AspectdModelsDiffer
        expr: count by (namespace, job, route) (count by (namespace, job, route, version) (aspectd_route_info)) > 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The replicas serve {{ $value }} different models.
          runbook: docs/runbook.md#aspectdmodelsdiffer

      - alert: AspectdRegistryUnreachable
        expr: sum by (namespace, job) (rate(aspectd_registry_errors_total[5m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Reads of the model registry keep failing.
          runbook: docs/runbook.md#aspectdregistryunreachable

      - alert: AspectdCpuFallback
        expr: sum by (namespace, job) (aspectd_cpu_fallback) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A GPU is there and unused on {{ $value }} of the replicas.
          runbook: docs/runbook.md#aspectdcpufallback

  # Every replica exports the same retraining figures from the registry, hence max.
  - name: aspectd-retraining
    rules:
      # A timestamp of 0 means never. Until a cycle has succeeded, the last run stands in.
      - alert: AspectdRetrainingStale
        expr: |
          time() - (
            max by (namespace, job) (aspectd_retrain_last_success_timestamp_seconds) != 0
            or max by (namespace, job) (aspectd_retrain_last_run_timestamp_seconds) != 0
          ) > 8 * 86400
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: No retraining cycle has succeeded for over 8 days.
          runbook: docs/runbook.md#aspectdretrainingstale

      - alert: AspectdRetrainingFailed
        expr: max by (namespace, job) (aspectd_retrain_last_outcome{outcome="failed"}) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The latest retraining cycle failed.
          runbook: docs/runbook.md#aspectdretrainingfailed

      - alert: AspectdRetrainingRejected
        expr: max by (namespace, job) (aspectd_retrain_last_outcome{outcome="rejected"}) == 1
        for: 15m
        labels:
          severity: info
        annotations:
          summary: The gate rejected the latest candidate model.
          runbook: docs/runbook.md#aspectdretrainingrejected

  # These compare the last hour with the day before it. They use shares, which a busy hour or a
  # backlog leaves alone, and each period needs a minimum volume.
  - name: aspectd-reviews
    rules:
      - alert: AspectdNegativeSpike
        expr: |
          (sum by (namespace, job, category) (increase(aspectd_category_aspects_total{category!="none", polarity="negative"}[1h])) >= 30)
          / sum by (namespace, job, category) (increase(aspectd_category_aspects_total[1h]))
          >
          0.2 + sum by (namespace, job, category) (increase(aspectd_category_aspects_total{polarity="negative"}[1d] offset 1h))
          / (sum by (namespace, job, category) (increase(aspectd_category_aspects_total[1d] offset 1h)) >= 100)
        for: 10m
        labels:
          severity: info
        annotations:
          summary: "{{ $value | humanizePercentage }} of the mentions of {{ $labels.category }} are negative, far more than usual."
          runbook: docs/runbook.md#aspectdnegativespike

      - alert: AspectdDrift
        expr: |
          (
            sum by (namespace, job) (increase(aspectd_reviews_without_aspects_total[1h]))
            / (sum by (namespace, job) (increase(aspectd_reviews_total[1h])) >= 500)
            -
            sum by (namespace, job) (increase(aspectd_reviews_without_aspects_total[1d] offset 1h))
            / (sum by (namespace, job) (increase(aspectd_reviews_total[1d] offset 1h)) >= 500)
          ) > 0.15
          or
          (
            sum by (namespace, job) (increase(aspectd_aspect_confidence_ratio_sum[1d] offset 1h))
            / (sum by (namespace, job) (increase(aspectd_aspect_confidence_ratio_count[1d] offset 1h)) >= 500)
            -
            sum by (namespace, job) (increase(aspectd_aspect_confidence_ratio_sum[1h]))
            / (sum by (namespace, job) (increase(aspectd_aspect_confidence_ratio_count[1h])) >= 500)
          ) > 0.1
        for: 30m
        labels:
          severity: info
        annotations:
          summary: The model finds fewer aspects, or is less sure of them, than in the day before.
          runbook: docs/runbook.md#aspectddrift

  # These come from `collect`, and from a `run` that serves its page.
  - name: aspectd-store
    rules:
      - alert: AspectdComplaintRising
        expr: max by (namespace, job, complaint, field, value) (aspectd_rising_complaint_ratio) > 0
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.complaint }} has risen to {{ $value | humanizePercentage }} of the reviews{{ with $labels.value }} of {{ . }}{{ end }}."
          runbook: docs/runbook.md#aspectdcomplaintrising

      - alert: AspectdStoreStale
        expr: |
          min by (namespace, job) (aspectd_store_failing) > 0
          or max by (namespace, job) (max_over_time(aspectd_store_failing[1d]))
          unless max by (namespace, job) (aspectd_store_failing)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: No collector is filling the store.
          runbook: docs/runbook.md#aspectdstorestale
