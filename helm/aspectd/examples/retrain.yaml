# Weekly retraining on corrections from Kafka, with the registry on a shared volume.
replicaCount: 2

config:
  kafka:
    brokers: [kafka.kafka.svc:9092]
  retrain:
    corrections_topic: review-corrections

registry:
  storageClass: nfs  # any class that offers ReadWriteMany

retrain:
  enabled: true
  schedule: 0 3 * * 0
