global:
  scrape_interval: 5s
  evaluation_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: aspectd
    static_configs:
      - targets: ["aspectd:9464"]
        # The alerts and the dashboard group by the labels that Kubernetes would give.
        labels: {namespace: compose, pod: aspectd}
