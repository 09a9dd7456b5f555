# docs/deployment.md is the guide, and examples/ has values to start from.

# Build the Dockerfile's `cpu` or `cuda` target, and push it where the cluster can pull it.
image:
  repository: aspectd
  tag: ""  # the chart's appVersion by default; `0.1.0@sha256:…` pins a digest
  pullPolicy: IfNotPresent
imagePullSecrets: []
fullnameOverride: ""

# Replicas beyond the number of input partitions stay idle. Ignored with KEDA.
replicaCount: 1
# Makes the pod's name its kafka.instance_id. A restart then causes no rebalance, but the
# partitions of a pod that is gone wait for the session timeout, also after a scale-down.
staticMembership: true

# The settings of docs/settings.md, for the replicas, the collector and the retraining job.
# They go into a ConfigMap, so give secrets through `env`, `envFrom` or `secretFiles`.
config:
  kafka:
    brokers: [kafka:9092]
  http:
    listen: 0.0.0.0:9464
  log:
    format: json

# These five also apply to the collector and the retraining job.
env: []
envFrom: []
# FOLDER: SECRET mounts each key of an existing Secret at /run/secrets/FOLDER/KEY.
secretFiles: {}
extraVolumes: []
extraVolumeMounts: []

# The daemon starts a worker for each core of the CPU limit, or of the node if there is none.
# Memory doubles during a model swap.
resources:
  requests: {cpu: 1, memory: 768Mi}
  limits: {cpu: 2, memory: 1Gi}
runtimeClassName: ""
priorityClassName: ""
nodeSelector: {}
tolerations: []
# By default, replicas prefer different nodes.
affinity: {}
topologySpreadConstraints: []
podAnnotations: {}
podLabels: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

serviceAccount:
  create: true
  name: ""
  annotations: {}  # for workload identity

startupProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 2
  timeoutSeconds: 2
  failureThreshold: 150
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 5
  timeoutSeconds: 3
livenessProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 10
  timeoutSeconds: 5

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# The model registry's volume. For an object store, set config.model.registry instead.
registry:
  enabled: false  # implied by `existingClaim`, and by `retrain.enabled` without an object store
  existingClaim: ""
  storageClass: ""
  # The replicas and the job share it, so ReadWriteOnce suits a single node only.
  accessMode: ReadWriteMany
  size: 5Gi

# Runs `aspectd collect`, which keeps the store of docs/store.md. The events then carry their
# sentences, unless config.output.quotes is false.
collect:
  enabled: false
  # Serves the page and the API at the Service NAME-collect. It needs a token, as config.http.api does.
  page: true
  # A Secret's key that holds postgres://…. Without one, the store is a SQLite file on a volume.
  postgres: {secretName: "", key: url}
  # It outlives the release, and holds about 5 million reviews.
  volume: {storageClass: "", size: 10Gi}
  replicaCount: 1  # more need PostgreSQL
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {cpu: 2, memory: 1Gi}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  podAnnotations: {}
  podLabels: {}

retrain:
  enabled: false
  schedule: 0 3 * * 0
  timeZone: Etc/UTC
  suspend: false
  activeDeadlineSeconds: 21600
  # The Dockerfile's `trainer` target.
  image:
    repository: aspectd-trainer
    tag: ""
    pullPolicy: IfNotPresent
  # Labelled data, at /var/lib/aspectd/data.
  data:
    # Without a claim, the folder starts empty on each run.
    existingClaim: ""
    # Public sets to download first, if they are missing. These two are for non-commercial
    # use, and are left out with config.model.builtin=open.
    fetch: [semeval2016, xabsa]
  # Added to those above, such as credentials that may write to the registry.
  env: []
  envFrom: []
  serviceAccountName: ""  # the replicas' by default
  resources:
    requests: {cpu: 2, memory: 4Gi, ephemeral-storage: 2Gi}
    limits: {cpu: 4, memory: 6Gi}
  runtimeClassName: ""
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  podAnnotations: {}
  podLabels: {}

keda:
  enabled: false
  minReplicas: 1
  maxReplicas: 6
  # Waiting records for each replica: about 5 seconds of one-sentence reviews on two VNNI cores.
  lagThreshold: 5000
  # With a Prometheus that scrapes the replicas, also keep their workers this busy on average.
  # Latency rises with that share long before there is any lag.
  utilisation:
    prometheusUrl: ""
    target: 0.5
    # Added to the Prometheus trigger's metadata, or replacing its query.
    metadata: {}
    authenticationRef: {}
  # Each replica that leaves holds its partitions up, so they leave slowly.
  behavior:
    scaleUp:
      stabilizationWindowSeconds: 60
    scaleDown:
      stabilizationWindowSeconds: 600
      policies: [{type: Pods, value: 1, periodSeconds: 120}]
  # Added to the Kafka trigger's metadata, or replacing what the chart takes from `config`.
  metadata: {}
  # KEDA's credentials: either keys of Secrets, as {parameter, name, key}…
  secretTargetRef: []
  # …or an existing TriggerAuthentication, as {name, kind}.
  authenticationRef: {}

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  alertLabels: {}  # added to every alert, for routing
  disabledAlerts: []
# A ConfigMap for Grafana's sidecar. One release's dashboard shows all releases.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}

networkPolicy:
  enabled: false
  # The peers that may reach the HTTP port. An empty list admits none.
  from:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  # Egress rules for the replicas and the job, besides DNS. An empty list leaves egress open.
  egress: []
