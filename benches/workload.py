"""What the benchmarks share: their command line, the reviews, and running aspectd."""

import argparse
import hashlib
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


def usable_cores() -> int:
    """Within the affinity mask and the quota of a container on cgroup v2."""
    cores, limit = len(os.sched_getaffinity(0)), Path("/sys/fs/cgroup/cpu.max")
    quota, period = limit.read_text().split() if limit.exists() else ("max", "")
    return cores if quota == "max" else max(1, min(cores, int(quota) // int(period)))


CORES = usable_cores()
# Benchmarks send the same reviews again, which would flatter aspectd. Those of repeats undo this.
os.environ["ASPECTD__MODEL__REUSE_REPEATS"] = "false"

Json = dict[str, Any]
# A start, an end and a polarity.
Span = tuple[int, int, str]


@dataclass
class Review:
    id: str
    lang: str
    sentences: list[str]
    spans: set[Span]

    def record(self) -> Json:
        return {"id": self.id, "text": " ".join(self.sentences)}


@dataclass
class Run:
    seconds: float
    peak_megabytes: float
    output: bytes

    @property
    def events(self) -> list[Json]:
        return [json.loads(line) for line in self.output.splitlines()]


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
            own, start = Review(f"{lang}-{number}", lang, [], set()), 0
            for sentence in review.iter("sentence"):
                if text := sentence.findtext("text"):
                    for opinion in (element.attrib for element in sentence.iter("Opinion")):
                        if opinion["target"] != "NULL" and opinion["polarity"] != "conflict":
                            first, end = (start + int(opinion[edge]) for edge in ("from", "to"))
                            own.spans.add((first, end, opinion["polarity"]))
                    own.sentences.append(text)
                    start += len(text) + 1
            reviews.append(own)
    return reviews


def semeval_texts(data: Path) -> list[str]:
    return [review.record()["text"] for review in semeval_reviews(data)]


def megabytes(pid: int, measure: str = "VmHWM") -> float:
    """Resident memory, by default at its peak. `wait4` would count this process's too."""
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        if line.startswith(f"{measure}:"):
            return int(line.split()[1]) * 1024 / 1e6
    return 0.0


def run(command: list[str], input: str, **variables: str) -> Run:
    """Times the whole process, from its start to its exit."""
    with tempfile.TemporaryFile("w+") as given, tempfile.TemporaryFile() as out:
        given.write(input)
        given.seek(0)
        started, peak = time.perf_counter(), 0.0
        child = subprocess.Popen(command, stdin=given, stdout=out, env=os.environ | variables)
        while child.poll() is None:
            peak = max(peak, megabytes(child.pid))
            time.sleep(0.02)
        seconds = time.perf_counter() - started
        if child.returncode != 0:
            raise SystemExit(f"{' '.join(command)} ended with {child.returncode}")
        out.seek(0)
        return Run(seconds, peak, out.read())


def analyze(records: Iterable[Json], *flags: str, **variables: str) -> Run:
    lines = "".join(json.dumps(record) + "\n" for record in records)
    return run([str(ASPECTD), "analyze", "--device=cpu", *flags], lines, **variables)


def with_transformers(job: str, model: Path | str, texts: list[str]) -> Run:
    """PyTorch is large, so the trainer's copy is used if there is one."""
    requirements = PROJECT / "src/training/trainer/requirements.txt"
    folder = cache() / f"trainer-{hashlib.sha256(requirements.read_bytes()).hexdigest()[:12]}/bin"
    if not (folder.parent / ".installed").exists():
        install = [PROJECT / "scripts/python-tools", requirements]
        folder = Path(subprocess.check_output(install, text=True).strip())
    command = [folder / "python", PROJECT / "benches/with_transformers.py", job, model]
    return run([*map(str, command)], json.dumps(texts), PYTHONPATH=str(requirements.parent))
