"""Benchmarks of `aspectd run`, with default settings, on a broker that they start and stop."""

import json
import os
import subprocess
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic
from workload import ASPECTD, PROJECT, Json, analyze, main, peak_megabytes, semeval_reviews

BROKER = f"127.0.0.1:{os.environ.get('KAFKA_PORT', 19092)}"
PARTITIONS = 6
LONGEST_SILENCE = 120
DELIVERIES = ("at-least-once", "exactly-once")


class Pipeline:
    """Three new topics, and a `read_committed` reader of the events."""

    def __init__(self) -> None:
        self.name = f"bench-{uuid.uuid4().hex[:8]}"
        self.topics = [f"{self.name}-{kind}" for kind in ("reviews", "events", "dlq")]
        self.admin = AdminClient({"bootstrap.servers": BROKER})
        topics = [NewTopic(topic, PARTITIONS) for topic in self.topics]
        for created in self.admin.create_topics(topics).values():
            created.result()
        self.reader = Consumer({"bootstrap.servers": BROKER, "group.id": f"{self.name}-reader"})
        self.reader.assign([TopicPartition(self.topics[1], n, 0) for n in range(PARTITIONS)])

    def __enter__(self) -> "Pipeline":
        return self

    def __exit__(self, *_: object) -> None:
        self.reader.close()
        for deleted in self.admin.delete_topics(self.topics).values():
            deleted.result()

    def produce(self, records: Iterable[Json]) -> None:
        producer = Producer({"bootstrap.servers": BROKER, "enable.idempotence": True})
        for number, record in enumerate(records, 1):
            producer.produce(self.topics[0], json.dumps(record), str(record["id"]))
            if number % 10_000 == 0:
                producer.flush()
        producer.flush()

    def events(self, silence: float = LONGEST_SILENCE) -> Iterator[Json]:
        while (message := self.reader.poll(silence)) is not None:
            if message.error() is None:
                yield json.loads(message.value() or "")

    def events_until(self, ids: set[str]) -> Iterator[Json]:
        for event in self.events():
            yield event
            ids.discard(event["review_id"])
            if not ids:
                return
        raise SystemExit(f"{len(ids)} reviews never came out")

    @contextmanager
    def daemon(self, **kafka: str) -> Iterator["subprocess.Popen[bytes]"]:
        settings = {f"KAFKA__{key.upper()}": value for key, value in kafka.items()} | {
            "KAFKA__GROUP": self.name,
            "INPUT__TOPICS": self.topics[0],
            "OUTPUT__TOPIC": self.topics[1],
            "OUTPUT__DEAD_LETTER_TOPIC": self.topics[2],
        }
        variables = {f"ASPECTD__{key}": value for key, value in settings.items()}
        flags = ["--brokers", BROKER, "--listen", "127.0.0.1:0", "--device", "cpu"]
        environment = os.environ | variables | {"RUST_LOG": "error"}
        with subprocess.Popen([ASPECTD, "run", *flags], env=environment) as child:
            try:
                yield child
            finally:
                child.terminate()


def agreement(data: Path) -> None:
    """every SemEval-2016 restaurant test review through Kafka, compared with `analyze`"""
    records = [review.record() for review in semeval_reviews(data)]
    expected = {event["review_id"]: event["aspects"] for event in analyze(records).events}
    for delivery in DELIVERIES:
        with Pipeline() as pipeline:
            pipeline.produce(records)
            with pipeline.daemon(delivery=delivery):
                events = list(pipeline.events_until(set(expected)))
            events += pipeline.events(silence=2)
        equal = sum(event["aspects"] == expected[event["review_id"]] for event in events)
        aspects = sum(len(event["aspects"]) for event in events)
        counts = f"{len(records)} reviews, {len(events)} events, {equal} equal, {aspects} aspects"
        print(f"{delivery}: {counts}")
        if not len(records) == len(events) == equal:
            raise SystemExit("the daemon and `analyze` disagree")


def short_reviews(count: int) -> Iterator[Json]:
    """Records of a usual size whose text is short, so that a large backlog clears in minutes."""
    texts = ("Good soup.", "Service lent.", "Rude staff.", "好吃")
    return ({"id": n, "text": texts[n % 4], "other": "x" * 400} for n in range(count))


def backlog(_: Path) -> None:
    """the daemon's peak memory while it clears a backlog"""
    for count in (50_000, 500_000):
        with Pipeline() as pipeline:
            pipeline.produce(short_reviews(count))
            with pipeline.daemon() as daemon:
                events = sum(1 for _ in pipeline.events_until(set(map(str, range(count)))))
                print(f"{count:>7} reviews, {events} events: {peak_megabytes(daemon.pid):.0f} MB")


def restart(_: Path) -> None:
    """from `kill -9` under load until the events of every partition can be read again"""
    for protocol in ("classic", "consumer"):
        for delivery in DELIVERIES:
            for instance in ("", "replica-0"):
                kafka = {"delivery": delivery, "instance_id": instance}
                kafka["consumer_properties__group_protocol"] = protocol
                with Pipeline() as pipeline:
                    pipeline.produce(short_reviews(3000))
                    with pipeline.daemon(**kafka) as daemon:
                        next(pipeline.events())
                        daemon.kill()
                    killed = time.perf_counter()
                    # A hundred keys reach every partition.
                    later = {f"later-{n}" for n in range(100)}
                    pipeline.produce({"id": id, "text": "Good soup."} for id in later)
                    with pipeline.daemon(**kafka):
                        list(pipeline.events_until(later))
                        seconds = time.perf_counter() - killed
                member = "static" if instance else "dynamic"
                print(f"{protocol:<9} {delivery:<14} {member:<8} {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    subprocess.run([PROJECT / "scripts/kafka", "start"], check=True)
    try:
        main([agreement, backlog, restart])
    finally:
        subprocess.run([PROJECT / "scripts/kafka", "stop"], check=True)
