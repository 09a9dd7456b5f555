# Exactly-once on CPUs, scaled on lag and monitored. Needs KEDA and the Prometheus Operator.
config:
  kafka:
    brokers: [kafka.kafka.svc:9092]
    delivery: exactly-once
  input:
    topics: [reviews]
  model:
    device: cpu

keda:
  enabled: true
  minReplicas: 2

# kube-prometheus-stack selects these by the name of its own release.
serviceMonitor:
  enabled: true
  labels: {release: kube-prometheus-stack}
prometheusRule:
  enabled: true
  labels: {release: kube-prometheus-stack}
dashboard:
  enabled: true
