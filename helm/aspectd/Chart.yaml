apiVersion: v2
name: aspectd
description: Streaming aspect-based sentiment analysis of customer reviews, from Kafka to Kafka
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [kafka, nlp, sentiment]
