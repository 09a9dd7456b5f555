# Cases for `promtool test rules`. Each job is one deployment, named after what happens to it. An
# expectation lists every alert of its name, so the jobs that it leaves out are the near misses, and
# must stay quiet. Series are a minute apart unless a case says otherwise.
rule_files:
  - ../../helm/aspectd/files/alerts.yaml
evaluation_interval: 1m

tests:
  - name: no replica up
    interval: 1m
    input_series:
      - {series: 'aspectd_build_info{namespace="a", job="gone", instance="0"}', values: 1+0x4 stale}
      - {series: 'aspectd_build_info{namespace="b", job="gone", instance="0"}', values: 1+0x20}
      - {series: 'aspectd_build_info{job="one-left", instance="0"}', values: 1+0x4 stale}
      - {series: 'aspectd_build_info{job="one-left", instance="1"}', values: 1+0x20}
      - {series: 'aspectd_build_info{job="back-soon", instance="0"}', values: 1+0x5 stale _x4 1+0x9}
    alert_rule_test:
      - {alertname: AspectdDown, eval_time: 9m, exp_alerts: []}
      - alertname: AspectdDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {namespace: a, job: gone, severity: critical}
            exp_annotations:
              summary: No replica answers Prometheus.
              runbook: docs/runbook.md#aspectddown

  - name: restarts
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="thrice", instance="0"}', values: 1 1 2 2 3 3 4 4}
      - {series: 'aspectd_build_info{job="thrice", instance="0"}', values: 1+0x7}
      - {series: 'process_start_time_seconds{job="twice", instance="0"}', values: 1 1 2 2 3 3 3 3}
      - {series: 'aspectd_build_info{job="twice", instance="0"}', values: 1+0x7}
      - {series: 'process_start_time_seconds{job="another-program", instance="0"}', values: 1+1x7}
    alert_rule_test:
      - {alertname: AspectdRestarting, eval_time: 5m, exp_alerts: []}
      - alertname: AspectdRestarting
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: thrice, severity: warning}
            exp_annotations:
              summary: A replica restarted 3 times in 30 minutes.
              runbook: docs/runbook.md#aspectdrestarting

  - name: no partitions
    interval: 1m
    input_series:
      - {series: 'aspectd_assigned_partitions{job="none", instance="0"}', values: 0+0x10}
      - {series: 'aspectd_assigned_partitions{job="spare-replica", instance="0"}', values: 0+0x10}
      - {series: 'aspectd_assigned_partitions{job="spare-replica", instance="1"}', values: 1+0x10}
    alert_rule_test:
      - {alertname: AspectdNoPartitions, eval_time: 9m, exp_alerts: []}
      - alertname: AspectdNoPartitions
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: none, severity: critical}
            exp_annotations:
              summary: No replica has a partition to read.
              runbook: docs/runbook.md#aspectdnopartitions

  - name: no progress
    interval: 1m
    input_series:
      - {series: 'aspectd_consumer_lag_records{job="one-stuck", instance="0", partition="0"}', values: 50+0x10}
      - {series: 'aspectd_reviews_total{job="one-stuck", instance="0", lang="en"}', values: 7+0x10}
      - {series: 'aspectd_consumer_lag_records{job="one-stuck", instance="1", partition="1"}', values: 50+0x10}
      - {series: 'aspectd_reviews_total{job="one-stuck", instance="1", lang="en"}', values: 0+1x10}
      - {series: 'aspectd_reviews_total{job="one-stuck", instance="1", lang="und"}', values: 0+0x10}
      - {series: 'aspectd_in_flight_records{job="cannot-write", instance="0"}', values: 1+0x10}
      - {series: 'aspectd_consumer_lag_records{job="marker", instance="0", partition="0"}', values: 1+0x10}
      - {series: 'aspectd_consumer_lag_records{job="marker", instance="0", partition="1"}', values: 1+0x10}
      - {series: 'aspectd_in_flight_records{job="marker", instance="0"}', values: 0+0x10}
      - {series: 'aspectd_in_flight_records{job="tombstones", instance="0"}', values: 5+0x10}
      - {series: 'aspectd_tombstones_total{job="tombstones", instance="0"}', values: 0+1x10}
      - {series: 'aspectd_in_flight_records{job="dead-letters", instance="0"}', values: 5+0x10}
      - {series: 'aspectd_dead_letters_total{job="dead-letters", instance="0", code="too_deep"}', values: 0+1x10}
    alert_rule_test:
      - {alertname: AspectdNoProgress, eval_time: 4m, exp_alerts: []}
      - alertname: AspectdNoProgress
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: one-stuck, severity: critical}
            exp_annotations: &stuck
              summary: Records wait and nothing is delivered on 1 of the replicas.
              runbook: docs/runbook.md#aspectdnoprogress
          - exp_labels: {job: cannot-write, severity: critical}
            exp_annotations: *stuck

  - name: growing lag
    interval: 1m
    input_series:
      # The partition moves to another replica, and nobody reports it for one scrape.
      - {series: 'aspectd_consumer_lag_records{job="growing", instance="0", topic="t", partition="0"}', values: 0+200x18 stale}
      - {series: 'aspectd_consumer_lag_records{job="growing", instance="1", topic="t", partition="0"}', values: _x20 4000+200x10}
      - {series: 'aspectd_consumer_lag_records{job="small", instance="0", topic="t", partition="0"}', values: 750+10x30}
      - {series: 'aspectd_consumer_lag_records{job="level", instance="0", topic="t", partition="0"}', values: 9000+0x30}
      - {series: 'aspectd_consumer_lag_records{job="burst", instance="0", topic="t", partition="0"}', values: 0+0x9 90000-100x20}
    alert_rule_test:
      - {alertname: AspectdLagGrowing, eval_time: 24m, exp_alerts: []}
      - alertname: AspectdLagGrowing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: growing, severity: warning}
            exp_annotations:
              summary: The lag is 5k records and keeps growing.
              runbook: docs/runbook.md#aspectdlaggrowing

  - name: dead letters
    interval: 1m
    input_series:
      - {series: 'aspectd_dead_letters_total{job="six-percent", code="invalid_json"}', values: 0+3x20}
      - {series: 'aspectd_dead_letters_total{job="six-percent", code="missing_text"}', values: 0+3x20}
      - {series: 'aspectd_reviews_total{job="six-percent", lang="en"}', values: 0+94x20}
      - {series: 'aspectd_dead_letters_total{job="four-percent", code="invalid_json"}', values: 0+4x20}
      - {series: 'aspectd_reviews_total{job="four-percent", lang="en"}', values: 0+96x20}
      - {series: 'aspectd_dead_letters_total{job="a-few", code="invalid_json"}', values: 0+0x9 8+0x10}
      - {series: 'aspectd_reviews_total{job="a-few", lang="en"}', values: 0+0x20}
    alert_rule_test:
      - {alertname: AspectdDeadLetters, eval_time: 6m, exp_alerts: []}
      - alertname: AspectdDeadLetters
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: six-percent, severity: warning}
            exp_annotations:
              summary: 6% of the records become dead letters.
              runbook: docs/runbook.md#aspectddeadletters

  - name: expired reviews
    interval: 1m
    input_series:
      - {series: 'aspectd_expired_records_total{job="from-the-start"}', values: 7+0x90}
      - {series: 'aspectd_expired_records_total{job="none"}', values: 0+0x90}
    alert_rule_test:
      - alertname: AspectdReviewsExpired
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: from-the-start, severity: critical}
            exp_annotations:
              summary: Retention has deleted records before they were read.
              runbook: docs/runbook.md#aspectdreviewsexpired
      - {alertname: AspectdReviewsExpired, eval_time: 80m, exp_alerts: []}

  - name: a refused model
    interval: 1m
    input_series:
      - {series: 'aspectd_model_refused{job="refused", instance="0"}', values: 1+0x5}
      - {series: 'aspectd_model_refused{job="refused", instance="1"}', values: 0+0x5}
      - {series: 'aspectd_model_refused{job="rolled-back", instance="0"}', values: 1+0x4 0}
    alert_rule_test:
      - {alertname: AspectdSwapRefused, eval_time: 4m, exp_alerts: []}
      - alertname: AspectdSwapRefused
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: refused, severity: warning}
            exp_annotations:
              summary: The registry's live version is refused by 1 of the replicas.
              runbook: docs/runbook.md#aspectdswaprefused

  - name: different models
    interval: 1m
    input_series:
      - {series: 'aspectd_route_info{route="default", job="split", instance="0", version="a", device="cpu"}', values: 1+0x15}
      - {series: 'aspectd_route_info{route="default", job="split", instance="1", version="b", device="cpu"}', values: 1+0x15}
      - {series: 'aspectd_route_info{route="default", job="late-swap", instance="0", version="b", device="cpu"}', values: 1+0x15}
      - {series: 'aspectd_route_info{route="default", job="late-swap", instance="1", version="a", device="cpu"}', values: 1+0x13 stale}
      - {series: 'aspectd_route_info{route="default", job="late-swap", instance="1", version="b", device="cpu"}', values: _x14 1 1}
      - {series: 'aspectd_route_info{route="default", job="two-devices", instance="0", version="a", device="cpu"}', values: 1+0x15}
      - {series: 'aspectd_route_info{route="default", job="two-devices", instance="1", version="a", device="cuda"}', values: 1+0x15}
      - {series: 'aspectd_route_info{route="default", namespace="a", job="apart", instance="0", version="a", device="cpu"}', values: 1+0x15}
      - {series: 'aspectd_route_info{route="default", namespace="b", job="apart", instance="0", version="b", device="cpu"}', values: 1+0x15}
      - {series: 'aspectd_route_info{route="other", job="two-devices", instance="0", version="c", device="cpu"}', values: 1+0x15}
    alert_rule_test:
      - {alertname: AspectdModelsDiffer, eval_time: 14m, exp_alerts: []}
      - alertname: AspectdModelsDiffer
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: split, route: default, severity: warning}
            exp_annotations:
              summary: The replicas serve 2 different models.
              runbook: docs/runbook.md#aspectdmodelsdiffer

  - name: registry errors
    interval: 1m
    input_series:
      - {series: 'aspectd_registry_errors_total{job="unreachable"}', values: 0+6x16}
      - {series: 'aspectd_registry_errors_total{job="short-outage"}', values: 0+6x9 54+0x6}
    alert_rule_test:
      - {alertname: AspectdRegistryUnreachable, eval_time: 15m, exp_alerts: []}
      - alertname: AspectdRegistryUnreachable
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: unreachable, severity: warning}
            exp_annotations:
              summary: Reads of the model registry keep failing.
              runbook: docs/runbook.md#aspectdregistryunreachable

  - name: CPU fallback
    interval: 1m
    input_series:
      - {series: 'aspectd_cpu_fallback{job="fell-back", instance="0"}', values: 1+0x5}
      - {series: 'aspectd_cpu_fallback{job="fell-back", instance="1"}', values: 0+0x5}
      - {series: 'aspectd_cpu_fallback{job="mended", instance="0"}', values: 1+0x4 0}
    alert_rule_test:
      - {alertname: AspectdCpuFallback, eval_time: 4m, exp_alerts: []}
      - alertname: AspectdCpuFallback
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: fell-back, severity: warning}
            exp_annotations:
              summary: A GPU is there and unused on 1 of the replicas.
              runbook: docs/runbook.md#aspectdcpufallback

  # The clock starts at 0, so the past is negative: -691200 is 8 days ago, and -604800 is 7.
  - name: stale retraining
    interval: 1m
    input_series:
      - {series: 'aspectd_retrain_last_success_timestamp_seconds{job="keeps-failing"}', values: -691200+0x16}
      - {series: 'aspectd_retrain_last_run_timestamp_seconds{job="keeps-failing"}', values: -3600+0x16}
      - {series: 'aspectd_retrain_last_success_timestamp_seconds{job="ran-once"}', values: 0+0x16}
      - {series: 'aspectd_retrain_last_run_timestamp_seconds{job="ran-once"}', values: -691200+0x16}
      - {series: 'aspectd_retrain_last_success_timestamp_seconds{job="weekly"}', values: -604800+0x16}
      - {series: 'aspectd_retrain_last_run_timestamp_seconds{job="weekly"}', values: -604800+0x16}
      - {series: 'aspectd_retrain_last_success_timestamp_seconds{job="first-rejected"}', values: 0+0x16}
      - {series: 'aspectd_retrain_last_run_timestamp_seconds{job="first-rejected"}', values: -3600+0x16}
      - {series: 'aspectd_retrain_last_success_timestamp_seconds{job="never-retrains"}', values: 0+0x16}
      - {series: 'aspectd_retrain_last_run_timestamp_seconds{job="never-retrains"}', values: 0+0x16}
    alert_rule_test:
      - {alertname: AspectdRetrainingStale, eval_time: 15m, exp_alerts: []}
      - alertname: AspectdRetrainingStale
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: keeps-failing, severity: warning}
            exp_annotations: &stale
              summary: No retraining cycle has succeeded for over 8 days.
              runbook: docs/runbook.md#aspectdretrainingstale
          - exp_labels: {job: ran-once, severity: warning}
            exp_annotations: *stale

  - name: failed and rejected retraining
    interval: 1m
    input_series:
      - {series: 'aspectd_retrain_last_outcome{job="failed", instance="0", outcome="failed"}', values: 1+0x15}
      - {series: 'aspectd_retrain_last_outcome{job="failed", instance="1", outcome="failed"}', values: 1+0x15}
      - {series: 'aspectd_retrain_last_outcome{job="failed", instance="0", outcome="rejected"}', values: 0+0x15}
      - {series: 'aspectd_retrain_last_outcome{job="rejected", instance="0", outcome="rejected"}', values: 1+0x15}
      - {series: 'aspectd_retrain_last_outcome{job="rejected", instance="1", outcome="rejected"}', values: 1+0x15}
      - {series: 'aspectd_retrain_last_outcome{job="rejected", instance="0", outcome="failed"}', values: 0+0x15}
      - {series: 'aspectd_retrain_last_outcome{job="retried", instance="0", outcome="failed"}', values: 1+0x13 0 0}
      - {series: 'aspectd_retrain_last_outcome{job="retried", instance="0", outcome="promoted"}', values: 0+0x13 1 1}
      - {series: 'aspectd_retrain_last_outcome{job="skipped", instance="0", outcome="skipped"}', values: 1+0x15}
    alert_rule_test:
      - {alertname: AspectdRetrainingFailed, eval_time: 14m, exp_alerts: []}
      - {alertname: AspectdRetrainingRejected, eval_time: 14m, exp_alerts: []}
      - alertname: AspectdRetrainingFailed
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: failed, severity: warning}
            exp_annotations:
              summary: The latest retraining cycle failed.
              runbook: docs/runbook.md#aspectdretrainingfailed
      - alertname: AspectdRetrainingRejected
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: rejected, severity: info}
            exp_annotations:
              summary: The gate rejected the latest candidate model.
              runbook: docs/runbook.md#aspectdretrainingrejected

  # Five usual hours, with a negative share of 20% unless noted, and then one more. Here the
  # categories are the near misses.
  - name: a spike in negative mentions
    interval: 5m
    input_series:
      - {series: 'aspectd_category_aspects_total{job="j", category="service", polarity="negative"}', values: 0+2x59 120+5x12}
      - {series: 'aspectd_category_aspects_total{job="j", category="service", polarity="positive"}', values: 0+8x59 480+5x12}
      # 37.5% is less than 20 points up.
      - {series: 'aspectd_category_aspects_total{job="j", category="slightly-worse", polarity="negative"}', values: 0+2x59 120+3x12}
      - {series: 'aspectd_category_aspects_total{job="j", category="slightly-worse", polarity="positive"}', values: 0+8x59 480+5x12}
      - {series: 'aspectd_category_aspects_total{job="j", category="busy", polarity="negative"}', values: 0+2x59 120+20x12}
      - {series: 'aspectd_category_aspects_total{job="j", category="busy", polarity="positive"}', values: 0+8x59 480+80x12}
      # All are negative, but there are only 24.
      - {series: 'aspectd_category_aspects_total{job="j", category="few", polarity="negative"}', values: 0+2x72}
      - {series: 'aspectd_category_aspects_total{job="j", category="few", polarity="positive"}', values: 0+8x59 480+0x12}
      - {series: 'aspectd_category_aspects_total{job="j", category="always-blamed", polarity="negative"}', values: 0+9x72}
      - {series: 'aspectd_category_aspects_total{job="j", category="always-blamed", polarity="positive"}', values: 0+1x72}
      # 60 mentions are too few to say what is usual.
      - {series: 'aspectd_category_aspects_total{job="j", category="new", polarity="negative"}', values: 0+0x59 0+5x12}
      - {series: 'aspectd_category_aspects_total{job="j", category="new", polarity="positive"}', values: 0+1x72}
      - {series: 'aspectd_category_aspects_total{job="j", category="none", polarity="negative"}', values: 0+2x59 120+5x12}
      - {series: 'aspectd_category_aspects_total{job="j", category="none", polarity="positive"}', values: 0+8x59 480+5x12}
    alert_rule_test:
      - {alertname: AspectdNegativeSpike, eval_time: 5h30m, exp_alerts: []}
      - alertname: AspectdNegativeSpike
        eval_time: 6h
        exp_alerts:
          - exp_labels: {job: j, category: service, severity: info}
            exp_annotations:
              summary: 50% of the mentions of service are negative, far more than usual.
              runbook: docs/runbook.md#aspectdnegativespike

  # Five hours in which 20% of reviews have no aspect and confidence is 0.8, and then the change.
  - name: drift
    interval: 5m
    input_series:
      - {series: 'aspectd_reviews_total{job="empty", lang="en"}', values: 0+100x78}
      - {series: 'aspectd_reviews_without_aspects_total{job="empty"}', values: 0+20x59 1200+40x18}
      - {series: 'aspectd_aspect_confidence_ratio_count{job="unsure"}', values: 0+100x78}
      - {series: 'aspectd_aspect_confidence_ratio_sum{job="unsure"}', values: 0+80x59 4800+65x18}
      - {series: 'aspectd_reviews_total{job="slight", lang="en"}', values: 0+100x78}
      - {series: 'aspectd_reviews_without_aspects_total{job="slight"}', values: 0+20x59 1200+34x18}
      - {series: 'aspectd_aspect_confidence_ratio_count{job="slight"}', values: 0+100x78}
      - {series: 'aspectd_aspect_confidence_ratio_sum{job="slight"}', values: 0+80x59 4800+71x18}
      - {series: 'aspectd_reviews_total{job="few", lang="en"}', values: 0+40x78}
      - {series: 'aspectd_reviews_without_aspects_total{job="few"}', values: 0+8x59 480+30x18}
      - {series: 'aspectd_aspect_confidence_ratio_count{job="few"}', values: 0+40x78}
      - {series: 'aspectd_aspect_confidence_ratio_sum{job="few"}', values: 0+32x59 1920+10x18}
    alert_rule_test:
      - {alertname: AspectdDrift, eval_time: 6h, exp_alerts: []}
      - alertname: AspectdDrift
        eval_time: 6h30m
        exp_alerts:
          - exp_labels: {job: empty, severity: info}
            exp_annotations: &drift
              summary: The model finds fewer aspects, or is less sure of them, than in the day before.
              runbook: docs/runbook.md#aspectddrift
          - exp_labels: {job: unsure, severity: info}
            exp_annotations: *drift

  - name: a complaint rises at one shop, and a collector fails or goes
    interval: 5m
    input_series:
      - {series: 'aspectd_rising_complaint_ratio{job="j", instance="0", complaint="room: damp", field="store", value="lyon-2"}', values: 0.25+0x9}
      - {series: 'aspectd_store_failing{job="failing", instance="0"}', values: 1+0x9}
      - {series: 'aspectd_store_failing{job="gone", instance="0"}', values: 0 stale}
      - {series: 'aspectd_store_failing{job="one-of-two", instance="0"}', values: 1+0x9}
      - {series: 'aspectd_store_failing{job="one-of-two", instance="1"}', values: 0+0x9}
    alert_rule_test:
      - {alertname: AspectdComplaintRising, eval_time: 10m, exp_alerts: []}
      - alertname: AspectdComplaintRising
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: j, complaint: "room: damp", field: store, value: lyon-2, severity: info}
            exp_annotations:
              summary: "room: damp has risen to 25% of the reviews of lyon-2."
              runbook: docs/runbook.md#aspectdcomplaintrising
      - {alertname: AspectdStoreStale, eval_time: 5m, exp_alerts: []}
      - alertname: AspectdStoreStale
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: failing, severity: warning}
            exp_annotations: &unfilled
              summary: No collector is filling the store.
              runbook: docs/runbook.md#aspectdstorestale
          - exp_labels: {job: gone, severity: warning}
            exp_annotations: *unfilled

  # Five busy hours, and then three without a record.
  - name: a healthy daemon that goes idle and never retrains
    interval: 5m
    input_series:
      - {series: 'aspectd_build_info{job="j", instance="0", version="1"}', values: 1+0x96}
      - {series: 'process_start_time_seconds{job="j", instance="0"}', values: 0+0x96}
      - {series: 'aspectd_assigned_partitions{job="j", instance="0"}', values: 1+0x96}
      - {series: 'aspectd_consumer_lag_records{job="j", instance="0", topic="t", partition="0"}', values: 0+0x96}
      - {series: 'aspectd_in_flight_records{job="j", instance="0"}', values: 0+0x96}
      - {series: 'aspectd_reviews_total{job="j", instance="0", lang="en"}', values: 0+100x59 6000+0x36}
      - {series: 'aspectd_reviews_without_aspects_total{job="j", instance="0"}', values: 0+20x59 1200+0x36}
      - {series: 'aspectd_aspect_confidence_ratio_count{job="j", instance="0"}', values: 0+100x59 6000+0x36}
      - {series: 'aspectd_aspect_confidence_ratio_sum{job="j", instance="0"}', values: 0+80x59 4800+0x36}
      - {series: 'aspectd_category_aspects_total{job="j", instance="0", category="food", polarity="negative"}', values: 0+20x59 1200+0x36}
      - {series: 'aspectd_category_aspects_total{job="j", instance="0", category="food", polarity="positive"}', values: 0+80x59 4800+0x36}
      - {series: 'aspectd_dead_letters_total{job="j", instance="0", code="invalid_json"}', values: 0+1x59 60+0x36}
      - {series: 'aspectd_tombstones_total{job="j", instance="0"}', values: 0+0x96}
      - {series: 'aspectd_model_info{job="j", instance="0", version="a", device="cpu"}', values: 1+0x96}
      - {series: 'aspectd_model_refused{job="j", instance="0"}', values: 0+0x96}
      - {series: 'aspectd_cpu_fallback{job="j", instance="0"}', values: 0+0x96}
      - {series: 'aspectd_registry_errors_total{job="j", instance="0"}', values: 0+0x96}
      - {series: 'aspectd_retrain_last_run_timestamp_seconds{job="j", instance="0"}', values: 0+0x96}
      - {series: 'aspectd_retrain_last_success_timestamp_seconds{job="j", instance="0"}', values: 0+0x96}
      - {series: 'aspectd_retrain_last_outcome{job="j", instance="0", outcome="failed"}', values: 0+0x96}
      - {series: 'aspectd_retrain_last_outcome{job="j", instance="0", outcome="rejected"}', values: 0+0x96}
    promql_expr_test:
      # Nothing was even pending, at any time.
      - {expr: 'count_over_time(ALERTS[8h])', eval_time: 8h, exp_samples: []}
