# One NVIDIA GPU for each replica. The sizes are a starting point, and have not been measured.
image:
  repository: aspectd-cuda

config:
  kafka:
    brokers: [kafka.kafka.svc:9092]
    max_in_flight_records: 20000
    max_in_flight_bytes: 33554432
  model:
    device: cuda  # `auto` would fall back to the CPU

resources:
  requests: {cpu: 2, memory: 3Gi}
  limits: {cpu: 4, memory: 4Gi, nvidia.com/gpu: 1}
runtimeClassName: nvidia  # leave out where the nodes' default runtime handles GPUs
tolerations:
  - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
