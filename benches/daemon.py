"""Benchmarks of `aspectd run`, with default settings, on a broker that they start and stop."""

import time
from collections.abc import Iterator
from pathlib import Path

from pipeline import DELIVERIES, Pipeline, main_with_broker
from workload import Json, analyze, megabytes, semeval_reviews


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
    main_with_broker([agreement, backlog, restart])
