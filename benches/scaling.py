"""What is left when the model costs next to nothing, because every text is a repeat."""

import re
import socket
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from urllib.request import urlopen

import streaming
from pipeline import DELIVERIES, Pipeline, main_with_broker
from workload import Json, analyze, semeval_reviews

PARTITIONS = 12
REUSE = {"model__reuse_repeats": "true"}
TEXTS = ("The soup was cold.", "Service lent, mais aimable.", "Rude staff.", "好吃")


def records(count: int) -> list[Json]:
    return [{"id": str(n), "text": TEXTS[n % len(TEXTS)]} for n in range(count)]


def plumbing(_: Path) -> None:
    """short reviews a second from Kafka to Kafka, with the broker on the same cores"""
    for delivery in DELIVERIES:
        serve = streaming.aspectd(delivery, **REUSE)
        # The first round warms the broker.
        rates = [streaming.drain_unread(serve, records(300_000)) for _ in range(4)][1:]
        print(f"{delivery}: {median(rates):,.0f} ({min(rates):,.0f} to {max(rates):,.0f})")


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def metric(address: str, name: str) -> int:
    try:
        text = urlopen(f"http://{address}/metrics").read().decode()
    except OSError:
        return 0
    return sum(map(int, re.findall(rf"^{name}\S* (\d+)$", text, re.MULTILINE)))


def replicas(_: Path) -> None:
    """the partitions and the reviews that each of 1, 2 and 4 replicas gets"""
    for count in (1, 2, 4):
        with Pipeline(PARTITIONS) as pipeline, ExitStack() as stack:
            addresses = [free_address() for _ in range(count)]
            for address in addresses:
                stack.enter_context(pipeline.daemon(http__listen=address, **REUSE))
            deadline, shares = time.monotonic() + 60, [0]
            while time.monotonic() < deadline and (sum(shares) != PARTITIONS or 0 in shares):
                time.sleep(5)
                shares = [metric(address, "aspectd_assigned_partitions") for address in addresses]
            sent = records(60_000)
            pipeline.produce(sent)
            events = sum(1 for _ in pipeline.events_until({record["id"] for record in sent}))
            time.sleep(1)
            reviews = [metric(address, "aspectd_reviews_total") for address in addresses]
            print(f"partitions {shares}, reviews {reviews}, {events} events", flush=True)


def repeats(data: Path) -> None:
    """`analyze` on five copies of the reviews, with `model.reuse_repeats` and without"""
    five = [review.record() for review in semeval_reviews(data)] * 5
    runs = [analyze(five, ASPECTD__MODEL__REUSE_REPEATS=reuse) for reuse in ("true", "false")]
    print(", ".join(f"{len(five) / run.seconds:.0f} reviews/s" for run in runs))
    if runs[0].output != runs[1].output:
        raise SystemExit("their events differ")


if __name__ == "__main__":
    main_with_broker([plumbing, replicas, repeats])
