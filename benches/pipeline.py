"""A broker, three topics, and the daemon between them."""

import json
import math
import os
import subprocess
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec
from confluent_kafka.cimpl import NewTopic
from workload import ASPECTD, CORES, PROJECT, Json, main

BROKER = f"127.0.0.1:{os.environ.get('KAFKA_PORT', 19092)}"
# At least six, in equal shares for a consumer on each core.
PARTITIONS = CORES * math.ceil(6 / CORES)
LONGEST_SILENCE = 120
DELIVERIES = ("at-least-once", "exactly-once")


class Pipeline:
    """Three new topics, and a `read_committed` reader of the events."""

    def __init__(self, partitions: int = PARTITIONS) -> None:
        self.name = f"bench-{uuid.uuid4().hex[:8]}"
        self.topics = [f"{self.name}-{kind}" for kind in ("reviews", "events", "dlq")]
        self.admin = AdminClient({"bootstrap.servers": BROKER})
        stamped = {"message.timestamp.type": "LogAppendTime"}
        topics = [NewTopic(topic, partitions, config=stamped) for topic in self.topics]
        for created in self.admin.create_topics(topics).values():
            created.result()
        self.reader = Consumer({"bootstrap.servers": BROKER, "group.id": f"{self.name}-reader"})
        self.outputs = [TopicPartition(self.topics[1], n, 0) for n in range(partitions)]
        self.reader.assign(self.outputs)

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

    def written(self) -> int:
        """Events and the markers of transactions, so far."""
        ends = self.admin.list_offsets(dict.fromkeys(self.outputs, OffsetSpec.latest()))
        return sum(int(end.result().offset) for end in ends.values())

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

    def environment(self, **settings: str) -> dict[str, str]:
        """`kafka__delivery` stands for the setting `kafka.delivery`."""
        own = {
            "kafka__brokers": BROKER,
            "kafka__group": self.name,
            "input__topics": self.topics[0],
            "output__topic": self.topics[1],
            "output__dead_letter_topic": self.topics[2],
            "model__device": "cpu",
            "http__listen": "127.0.0.1:0",
        }
        variables = {f"ASPECTD__{key.upper()}": value for key, value in (own | settings).items()}
        return {"RUST_LOG": "error"} | os.environ | variables

    @contextmanager
    def daemon(self, **settings: str) -> Iterator["subprocess.Popen[bytes]"]:
        with subprocess.Popen([ASPECTD, "run"], env=self.environment(**settings)) as child:
            try:
                yield child
            finally:
                child.terminate()


def main_with_broker(parts: list[Callable[[Path], None]]) -> None:
    subprocess.run([PROJECT / "scripts/kafka", "start"], check=True)
    try:
        main(parts)
    finally:
        subprocess.run([PROJECT / "scripts/kafka", "stop"], check=True)
