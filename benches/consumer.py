"""A peer: a Python consumer on dynamic-int8 ONNX Runtime, at least once. One runs on each core.

Takes a graph, a batch's tokens and its own number as arguments, and the topics from aspectd's
variables.
"""

import json
import os
import sys

from confluent_kafka import Consumer, Producer, TopicPartition
from model_only import on_onnx_runtime
from pipeline import BROKER, PARTITIONS
from tagging import Tagging
from workload import CORES

MOST_RECORDS = 128


def main(graph: str, batch_tokens: str, number: str) -> None:
    run, tagging = on_onnx_runtime(graph), Tagging()
    keys = ("KAFKA__GROUP", "INPUT__TOPICS", "OUTPUT__TOPIC")
    group, reviews, events = (os.environ[f"ASPECTD__{key}"] for key in keys)
    broker = {"bootstrap.servers": BROKER}
    own = {"group.id": group, "enable.auto.commit": False, "fetch.wait.max.ms": 100}
    consumer = Consumer(broker | own)
    producer = Producer(broker | {"enable.idempotence": True, "linger.ms": 2})
    consumer.assign([TopicPartition(reviews, n, 0) for n in range(int(number), PARTITIONS, CORES)])
    while True:
        if (first := consumer.poll(1)) is None:
            continue
        messages = [m for m in [first, *consumer.consume(MOST_RECORDS - 1, 0)] if not m.error()]
        records = [json.loads(message.value() or "") for message in messages]
        found = tagging.analyse([record["text"] for record in records], int(batch_tokens), run)
        for message, record, spans in zip(messages, records, found, strict=True):
            aspects = [
                {
                    "term": record["text"][start:end],
                    "start": start,
                    "end": end,
                    "polarity": polarity,
                }
                for start, end, polarity in spans
            ]
            event = {"review_id": record["id"], "aspects": aspects}
            producer.produce(events, json.dumps(event), message.key())
        producer.flush()
        consumer.commit()


if __name__ == "__main__":
    main(*sys.argv[1:])
