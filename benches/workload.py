"""What the benchmarks share: their command line, the reviews, and running aspectd."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

PROJECT = Path(__file__).resolve().parent.parent
ASPECTD = Path(os.environ.get("CARGO_TARGET_DIR", PROJECT / "target")) / "release/aspectd"
BUNDLE = PROJECT / "models/default"

Json = dict[str, Any]


@dataclass
class Review:
    id: str
    lang: str
    sentences: list[str]

    def record(self) -> Json:
        return {"id": self.id, "text": " ".join(self.sentences)}


@dataclass
class Run:
    seconds: float
    peak_megabytes: float
    events: list[Json]


def cache() -> Path:
    return Path(subprocess.check_output(PROJECT / "scripts/cache-dir", text=True).strip())


def main(parts: list[Callable[[Path], None]]) -> None:
    """Runs the parts that the command line names, or all. Each is given the data folder."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser()
    parser.add_argument("--data", type=Path, default=cache() / "data", metavar="DIR")
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(by_name))
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(by_name):
        parser.error(f"there is no part {', '.join(unknown)}; there are {', '.join(by_name)}")
    # The first run on a machine may have to install ONNX Runtime.
    analyze([{"text": "Good soup."}])
    for name in arguments.parts or by_name:
        print(f"\n{name}: {by_name[name].__doc__}", flush=True)
        by_name[name](arguments.data)


def find(data: Path, pattern: str) -> list[Path]:
    files = sorted(data.glob(pattern))
    if not files:
        raise SystemExit(f"no {pattern} in {data}; run `aspectd data fetch`, or give --data")
    return files


def semeval_reviews(data: Path) -> list[Review]:
    reviews = []
    for file in find(data, "semeval2016/restaurants-*-test.xml"):
        lang = file.stem.split("-")[1]
        for number, review in enumerate(ElementTree.parse(file).iter("Review")):
            sentences = [text.text for text in review.iter("text") if text.text]
            reviews.append(Review(f"{lang}-{number}", lang, sentences))
    return reviews


def megabytes(pid: int, measure: str = "VmHWM") -> float:
    """Resident memory, by default at its peak. `wait4` would count this process's too."""
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        if line.startswith(f"{measure}:"):
            return int(line.split()[1]) * 1024 / 1e6
    return 0.0


def analyze(records: Iterable[Json]) -> Run:
    """Times the whole process, from its start to its exit."""
    with tempfile.TemporaryDirectory() as folder:
        reviews, events = Path(folder, "reviews.jsonl"), Path(folder, "events.jsonl")
        reviews.write_text("".join(json.dumps(record) + "\n" for record in records))
        with events.open("wb") as out:
            started, peak = time.perf_counter(), 0.0
            child = subprocess.Popen([ASPECTD, "analyze", "--device", "cpu", reviews], stdout=out)
            while child.poll() is None:
                peak = max(peak, megabytes(child.pid))
                time.sleep(0.01)
            seconds = time.perf_counter() - started
        if child.returncode != 0:
            raise SystemExit(f"aspectd analyze ended with {child.returncode}")
        return Run(seconds, peak, [json.loads(line) for line in events.read_bytes().splitlines()])
