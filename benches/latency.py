"""From produce to event, with the broker and the clients on the daemon's cores."""

import json
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

import streaming
from pipeline import DELIVERIES, Pipeline, main_with_broker
from workload import ASPECTD, Json, find, semeval_texts

ROUNDS = 3
SECONDS = 15
# The load beside other work, in reviews a second.
LIGHT = 40


def show(name: str, pipeline: Pipeline, texts: list[str], rate: float) -> None:
    # Each rate names its reviews' ids, so the rounds differ a little.
    rates = (rate + round / 1000 for round in range(ROUNDS))
    rounds = [streaming.latency(pipeline, texts, own, int(own * SECONDS)) for own in rates]
    middles, tails = zip(*rounds, strict=True)
    spread = f"{min(tails):.0f} to {max(tails):.0f}"
    print(f"{name}: p50 {median(middles):.0f} ms, p99 {median(tails):.0f} ({spread})", flush=True)


def wait_out_the_start(pipeline: Pipeline) -> None:
    streaming.latency(pipeline, ["Good soup."], 100, 400)


def load(data: Path) -> None:
    """at a share of the rate at which a backlog clears"""
    texts = semeval_texts(data)
    records: list[Json] = [{"id": str(n), "text": text} for n, text in enumerate(texts * 3)]
    streaming.warm_the_broker()
    for delivery in DELIVERIES:
        rate = streaming.drain(streaming.aspectd(delivery), records)[0]
        with Pipeline() as pipeline, pipeline.daemon(kafka__delivery=delivery) as daemon:
            wait_out_the_start(pipeline)
            for share in (0.1, 0.5, 0.7):
                show(f"{delivery}, {share:.0%} of {rate:.0f}/s", pipeline, texts, share * rate)
            print(f"idle: {streaming.share_of_a_core([daemon.pid], 5):.1%} of a core")


def beside(data: Path) -> None:
    """a light load alone, during the daemon's evaluation, and during its retraining"""
    texts = semeval_texts(data)
    [train] = find(data, "semeval2014/laptops-en-train.xml")
    lines = subprocess.check_output([ASPECTD, "data", "convert", train]).splitlines()
    with Pipeline() as labels, tempfile.TemporaryDirectory() as folder:
        labels.produce(json.loads(line) | {"id": str(n)} for n, line in enumerate(lines[:600]))
        common = {"train__data_dir": str(data), "model__registry": f"{folder}/registry"}
        often = "*/2 * * * * *"
        others = {
            "alone": {},
            "during an evaluation": {"evaluate__schedule": often},
            "during a retraining": {
                "retrain__schedule": often,
                "retrain__corrections_topic": labels.topics[0],
            },
        }
        for name, settings in others.items():
            with Pipeline() as pipeline, pipeline.daemon(**common, **settings):
                wait_out_the_start(pipeline)
                time.sleep(20 * ("retrain__schedule" in settings))
                before = idle_share()
                show(name, pipeline, texts, LIGHT)
                idle, total = (now - then for now, then in zip(idle_share(), before, strict=True))
                print(f"    the machine was idle {idle / total:.0%} of the time")


def idle_share() -> tuple[int, int]:
    """Idle ticks and all ticks, since the machine started."""
    ticks = [int(count) for count in Path("/proc/stat").read_text().split()[1:9]]
    return ticks[3], sum(ticks)


if __name__ == "__main__":
    main_with_broker([load, beside])
