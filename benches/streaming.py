"""Times a consumer from Kafka to Kafka, by the broker's clock."""

import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from statistics import linear_regression, quantiles
from threading import Thread

from confluent_kafka import Message, Producer
from pipeline import BROKER, DELIVERIES, LONGEST_SILENCE, Pipeline
from workload import CORES, PROJECT, Json, megabytes

# Starts a consumer on the pipeline, and gives its processes.
Serve = Callable[[Pipeline], AbstractContextManager[list[int]]]


def aspectd(delivery: str, **settings: str) -> Serve:
    @contextmanager
    def serve(pipeline: Pipeline) -> Iterator[list[int]]:
        with pipeline.daemon(kafka__delivery=delivery, **settings) as daemon:
            yield [daemon.pid]

    return serve


def python_consumer(graph: Path, batch_tokens: int) -> Serve:
    @contextmanager
    def serve(pipeline: Pipeline) -> Iterator[list[int]]:
        command = [sys.executable, str(PROJECT / "benches/consumer.py"), str(graph)]
        command.append(str(batch_tokens))
        environment = pipeline.environment() | {"TOKENIZERS_PARALLELISM": "false"}
        with ExitStack() as stack:
            children = [subprocess.Popen([*command, str(n)], env=environment) for n in range(CORES)]
            for child in children:
                stack.callback(stack.enter_context(child).terminate)
            yield [child.pid for child in children]

    return serve


def drain(serve: Serve, records: list[Json]) -> tuple[float, float, list[Json]]:
    """From a filled topic: reviews a second after the first tenth, peak megabytes, the events."""
    with Pipeline() as pipeline:
        pipeline.produce(records)
        with serve(pipeline) as processes:
            messages: list[Message] = []
            heard = time.monotonic()
            while len(messages) < len(records):
                # Reading seldom leaves the cores to the consumer.
                if more := [m for m in pipeline.reader.consume(100_000, 0.5) if not m.error()]:
                    messages, heard = messages + more, time.monotonic()
                if time.monotonic() - heard > LONGEST_SILENCE:
                    raise SystemExit("the consumer has stopped")
            peak = sum(map(megabytes, processes))
    # Events come in bursts, so a line through all of them is truer than one through two.
    times = sorted(message.timestamp()[1] / 1000 for message in messages)[len(messages) // 10 :]
    rate = linear_regression(times, range(len(times))).slope
    return rate, peak, [json.loads(message.value() or "") for message in messages]


def drain_unread(serve: Serve, records: list[Json]) -> float:
    """The same rate by the output's offsets, where reading the events would take the cores."""
    with Pipeline() as pipeline:
        pipeline.reader.unassign()
        pipeline.produce(records)
        with serve(pipeline):
            seen = [(time.monotonic(), 0)]
            while seen[-1][1] < len(records):
                time.sleep(0.2)
                if (written := pipeline.written()) > seen[-1][1]:
                    seen.append((time.monotonic(), written))
                if time.monotonic() - seen[-1][0] > LONGEST_SILENCE:
                    raise SystemExit("the consumer has stopped")
    times, counts = zip(*(one for one in seen[:-1] if one[1] > len(records) // 10), strict=True)
    return linear_regression(times, counts).slope


def warm_the_broker() -> None:
    """It shares the cores, and would otherwise compile its code while we measure."""
    for delivery in DELIVERIES:
        with (
            Pipeline() as pipeline,
            pipeline.daemon(kafka__delivery=delivery, kafka__transaction_interval_ms="0"),
        ):
            latency(pipeline, ["Good soup."], 400, 8000)


def latency(pipeline: Pipeline, texts: list[str], rate: float, count: int) -> tuple[float, float]:
    """p50 and p99 in ms, from when a review is due, at random, until a reader has its event."""
    producer = Producer({"bootstrap.servers": BROKER, "linger.ms": 0})
    producer.list_topics(pipeline.topics[0])
    draw, at, due = random.Random(1), time.perf_counter() + 0.5, {}
    for number in range(count):
        due[f"{rate}-{number}"] = at = at + draw.expovariate(rate)

    def produce() -> None:
        for id, at in due.items():
            record = json.dumps({"id": id, "text": draw.choice(texts)})
            time.sleep(max(0, at - time.perf_counter()))
            producer.produce(pipeline.topics[0], record, id)
        producer.flush()

    Thread(target=produce, daemon=True).start()
    events = pipeline.events_until(set(due))
    times = [1000 * (time.perf_counter() - due[event["review_id"]]) for event in events]
    cuts = quantiles(times, n=100)
    return cuts[49], cuts[98]


def share_of_a_core(processes: list[int], seconds: float) -> float:
    def used() -> int:
        fields = [Path(f"/proc/{pid}/stat").read_text().split()[13:15] for pid in processes]
        return sum(int(ticks) for pair in fields for ticks in pair)

    before = used()
    time.sleep(seconds)
    return (used() - before) / os.sysconf("SC_CLK_TCK") / seconds
