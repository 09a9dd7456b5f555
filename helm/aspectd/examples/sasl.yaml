# SCRAM over TLS, for the daemon and for KEDA, behind a NetworkPolicy. First:
#   kubectl create secret generic aspectd-kafka --from-file username --from-file password --from-file ca.crt
config:
  kafka:
    brokers: [kafka.kafka.svc:9093]
    properties:
      security.protocol: SASL_SSL
      sasl.mechanism: SCRAM-SHA-512
      ssl.ca.location: /run/secrets/kafka/ca.crt
    property_files:
      sasl.password: /run/secrets/kafka/password

secretFiles:
  kafka: aspectd-kafka
env:
  - name: ASPECTD__KAFKA__PROPERTIES__SASL_USERNAME
    valueFrom:
      secretKeyRef: {name: aspectd-kafka, key: username}

keda:
  enabled: true
  metadata: {sasl: scram_sha512, tls: enable}
  secretTargetRef:
    - {parameter: username, name: aspectd-kafka, key: username}
    - {parameter: password, name: aspectd-kafka, key: password}
    - {parameter: ca, name: aspectd-kafka, key: ca.crt}

networkPolicy:
  enabled: true
  egress:
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kafka}
      ports: [{port: 9093, protocol: TCP}]
