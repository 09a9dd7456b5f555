"""Benchmarks of `aspectd run`, with default settings, on a broker that they start and stop."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pipeline import DELIVERIES, Pipeline, main_with_broker
from workload import PROJECT, Json, analyze, megabytes, semeval_reviews


def agreement(data: Path) -> None:
    """every SemEval-2016 restaurant test review through Kafka, compared with `analyze`"""
    records = [review.record() for review in semeval_reviews(data)]
    expected = {event["review_id"]: event["aspects"] for event in analyze(records).events}
    for delivery in DELIVERIES:
        with Pipeline() as pipeline:
            pipeline.produce(records)
            with pipeline.daemon(kafka__delivery=delivery):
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
                print(f"{count:>7} reviews, {events} events: {megabytes(daemon.pid):.0f} MB")


@contextmanager
def broker_down() -> Iterator[None]:
    subprocess.run([PROJECT / "scripts/kafka", "kill"], check=True)
    try:
        yield
    finally:
        subprocess.run([PROJECT / "scripts/kafka", "start"], check=True)


def memory_in_outage(records: list[Json], minutes: int, **settings: str) -> None:
    with ExitStack() as stack:
        pipelines = {delivery: stack.enter_context(Pipeline()) for delivery in DELIVERIES}
        for pipeline in pipelines.values():
            pipeline.produce(records)
        daemons = {
            delivery: stack.enter_context(pipeline.daemon(kafka__delivery=delivery, **settings))
            for delivery, pipeline in pipelines.items()
        }

        def show(when: str, field: str = "VmRSS") -> None:
            sizes = (f"{name} {megabytes(one.pid, field):.0f} MB" for name, one in daemons.items())
            print(f"{when:<10}{', '.join(sizes)}", flush=True)

        waiting = {delivery: {str(record["id"]) for record in records} for delivery in DELIVERIES}
        for delivery, pipeline in pipelines.items():
            waiting[delivery].discard(next(pipeline.events())["review_id"])
        with broker_down():
            for minute in range(minutes):
                show(f"{minute} min")
                time.sleep(60)
            show(f"{minutes} min")
        for delivery, pipeline in pipelines.items():
            sum(1 for _ in pipeline.events_until(waiting[delivery]))
        show("cleared")
        show("peak", "VmHWM")


def outage(_: Path) -> None:
    """resident memory while the broker is down for ten minutes, in the middle of a backlog"""
    memory_in_outage(list(short_reviews(50_000)), 10)


def swollen(_: Path) -> None:
    """the same for a minute, with aspect events: 200 reviews of 400 aspects and 30 KB of `meta`"""
    review = {"text": "Good soup. Rude staff. " * 200, "photo": "x" * 30_000}
    records = [review | {"id": number} for number in range(200)]
    memory_in_outage(records, 1, output__events="aspect", input__meta_fields="photo")


def restart(_: Path) -> None:
    """from `kill -9` under load until the events of every partition can be read again"""
    for protocol in ("classic", "consumer"):
        for delivery in DELIVERIES:
            for instance in ("", "replica-0"):
                kafka = {"kafka__delivery": delivery, "kafka__instance_id": instance}
                kafka["kafka__consumer_properties__group_protocol"] = protocol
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
    main_with_broker([agreement, backlog, outage, swollen, restart])
