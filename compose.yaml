# A local trial: `docker compose up --build`, then open http://localhost:3000.
# Nothing here is secured or kept, so the ports are published on loopback only.
name: aspectd

services:
  kafka:
    image: &kafka-image apache/kafka:4.1.1
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:29092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INSIDE://kafka:29092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_NUM_PARTITIONS: 4
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    # Healthy means that the input topic exists.
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:29092 --create --if-not-exists --topic reviews
      interval: 30s
      timeout: 30s
      start_period: 2m

  # Sends the sample reviews over and over, two a second.
  feed:
    image: *kafka-image
    init: true
    depends_on:
      kafka: {condition: service_healthy}
    volumes: ["./config/sample-reviews.jsonl:/reviews.jsonl:ro"]
    entrypoint:
      - bash
      - -c
      - >-
        while cat /reviews.jsonl; do :; done
        | while read -r review && printf '%s\n' "$$review"; do sleep 0.5; done
        | /opt/kafka/bin/kafka-console-producer.sh --bootstrap-server kafka:29092 --topic reviews

  aspectd:
    build: {context: ., target: cpu}
    depends_on:
      kafka: {condition: service_healthy}
    ports: ["127.0.0.1:9464:9464"]
    environment:
      ASPECTD__KAFKA__BROKERS: kafka:29092
      ASPECTD__MODEL__WORKERS: 2
      ASPECTD__HTTP__API: "true"
      ASPECTD__CACHE_DIR: /tmp/aspectd
      ASPECTD__TAXONOMY__PRESET: restaurant
      # The port is published on the host's loopback alone.
      ASPECTD__HTTP__PUBLIC: "true"
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    restart: on-failure
    stop_grace_period: 40s

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./config/compose/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./helm/aspectd/files/alerts.yaml:/etc/prometheus/alerts.yaml:ro

  grafana:
    image: grafana/grafana:12.1.0
    depends_on: [prometheus]
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/aspectd.json
    volumes:
      - ./config/compose/grafana-datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ./config/compose/grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/aspectd.yaml:ro
      - ./helm/aspectd/files/dashboard.json:/etc/grafana/dashboards/aspectd.json:ro
