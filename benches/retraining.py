"""Retraining and live swaps, under a light load on a broker that they start and stop."""

import itertools
import json
import random
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from pipeline import Pipeline, main_with_broker
from workload import ASPECTD, BUNDLE, Json, find, megabytes, semeval_texts

CORRECTIONS = 600
HELD_OUT = 400
SWAPS = 500
LONGEST_CYCLE = 3600


def models(environment: dict[str, str], *arguments: str | Path) -> str:
    return subprocess.check_output([ASPECTD, "models", *arguments], env=environment, text=True)


class Load:
    """Sends a review after each pause, and checks that each comes out."""

    def __init__(self, pipeline: Pipeline, texts: list[str], pause: float = 1) -> None:
        self.pipeline = pipeline
        self.pause = pause
        self.reviews: Iterator[tuple[int, str]] = enumerate(itertools.cycle(texts))
        self.waiting: set[str] = set()
        self.delivered = 0
        self.model = ""

    def until(self, is_done: Callable[[], bool]) -> None:
        started = time.monotonic()
        while not is_done():
            if time.monotonic() - started > LONGEST_CYCLE:
                raise SystemExit("waited in vain")
            number, text = next(self.reviews)
            self.pipeline.produce([{"id": number, "text": text}])
            self.waiting.add(str(number))
            time.sleep(self.pause)
            for event in self.pipeline.events(silence=0):
                self.waiting.discard(event["review_id"])
                self.model = event["model"]
            self.delivered = number + 1 - len(self.waiting)

    def until_served(self, version: str) -> None:
        self.until(lambda: self.model.startswith(version))

    def finish(self) -> None:
        sent = self.delivered + len(self.waiting)
        if self.waiting:
            list(self.pipeline.events_until(self.waiting))
        print(f"all {sent} reviews came out")


def show(report: Json) -> None:
    for name, scores in (report["dev"] | report["test"]).items():
        gain = scores["gain"]["mean"]
        change = f"{scores['live']['mean']:.1f} to {scores['candidate']['mean']:.1f}"
        interval = f"{gain['low']:+.1f} to {gain['high']:+.1f}"
        polarities = "{mended} mended, {broken} broken of {shared}".format(**scores["polarities"])
        print(f"  {name:<13} {change}: {gain['value']:+.2f} ({interval}); polarities {polarities}")
    print(f"  slowdown {report['slowdown']:.2f}; objections: {report['objections']}", flush=True)


def shuffled(examples: list[Json]) -> list[Json]:
    """The same spans, with their polarities dealt out anew."""
    polarities = [aspect["polarity"] for example in examples for aspect in example["aspects"]]
    random.Random(1).shuffle(polarities)
    return [
        example
        | {"aspects": [span | {"polarity": polarities.pop()} for span in example["aspects"]]}
        for example in examples
    ]


def retrain(environment: dict[str, str], load: Load, title: str) -> None:
    command: list[str | Path] = [ASPECTD, "retrain", "--force"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as cycle:
        load.until(lambda: cycle.poll() is not None)
        version = cycle.communicate()[0].decode().strip()
    print(f"{title}: exit status {cycle.returncode}")
    show(json.loads(models(environment, "show", version))["report"])


def laptops(data: Path) -> None:
    """Lap14 labels arrive as corrections; then shuffled ones, before and after a rollback"""
    [train], [test] = (find(data, f"semeval2014/laptops-en-{n}.xml") for n in ("train", "test"))
    lines = subprocess.check_output([ASPECTD, "data", "convert", train]).splitlines()
    examples = [json.loads(line) | {"id": str(number)} for number, line in enumerate(lines)]
    random.Random(0).shuffle(examples)
    held_out, corrections = examples[:HELD_OUT], examples[HELD_OUT : HELD_OUT + CORRECTIONS]
    with Pipeline() as pipeline, Pipeline() as labels, tempfile.TemporaryDirectory() as folder:
        Path(folder, "own.jsonl").write_text("".join(json.dumps(one) + "\n" for one in held_out))
        settings = {
            "model__registry": f"{folder}/registry",
            "train__data_dir": str(data),
            "retrain__corrections_topic": labels.topics[0],
            "retrain__held_out": f"{folder}/own.jsonl",
        }
        environment = pipeline.environment(**settings)
        texts = [example["text"] for example in examples[HELD_OUT + CORRECTIONS :]]
        pipeline.produce({"id": f"old-{n}", "text": text} for n, text in enumerate(texts[:1000]))
        load = Load(pipeline, texts[1000:])
        labels.produce(corrections)
        due = (int(time.time()) + 30) // 10 * 10
        schedule = time.strftime("%S %M %H * * *", time.gmtime(due))
        with pipeline.daemon(**settings, retrain__schedule=schedule, retrain__test=str(test)):
            load.until(Path(folder, "registry/default/cycles.json").exists)
            print(f"the cycle took {(time.time() - due) / 60:.1f} minutes")
            shown = json.loads(models(environment, "show"))
            show(shown["report"])
            load.until_served(shown["version"])
            print("the daemon has swapped")

            labels.produce(shuffled(corrections))
            retrain(environment, load, "shuffled labels")

            models(environment, "rollback")
            load.until_served("default-")
            print("the daemon has rolled back")
            retrain(environment, load, "shuffled labels, from the bundled model")
            load.finish()


def swaps(data: Path) -> None:
    """the daemon's resident memory as it swaps between two versions"""
    with Pipeline() as pipeline, tempfile.TemporaryDirectory() as folder:
        settings = {"model__registry": f"{folder}/registry", "model__poll_interval_ms": "100"}
        environment = pipeline.environment(**settings)
        manifest = shutil.copytree(BUNDLE, Path(folder, "bundle")) / "manifest.json"
        for version in "ab":
            manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": version}))
            models(environment, "publish", manifest.parent)
        texts = semeval_texts(data)
        load = Load(pipeline, texts, pause=0.2)
        with pipeline.daemon(**settings) as daemon:
            for number in range(SWAPS + 1):
                models(environment, "promote", "ab"[number % 2])
                load.until_served("ab"[number % 2])
                if number % 50 == 0:
                    now, peak = megabytes(daemon.pid, "VmRSS"), megabytes(daemon.pid)
                    print(f"{number:>3} swaps: {now:.0f} MB, peak {peak:.0f} MB", flush=True)
            load.finish()


if __name__ == "__main__":
    main_with_broker([laptops, swaps])
