# The store and its page, on PostgreSQL. Without `postgres`, the store is a SQLite file on a volume.
#   kubectl create secret generic aspectd-page --from-literal token=…
#   kubectl create secret generic aspectd-store --from-literal url=postgres://…
collect:
  enabled: true
  replicaCount: 2
  postgres: {secretName: aspectd-store}
secretFiles: {page: aspectd-page}
config:
  http: {token_file: /run/secrets/page/token}
  taxonomy: {preset: hotel}
  metrics: {meta_fields: [store]}
  store: {retention_days: 730}
