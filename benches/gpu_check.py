"""Holds a GPU to the CPU's results, times it, and writes one file.

It runs from the pack of `scripts/gpu-check`, with Python's own library alone. A step that fails is
recorded, and the rest still run.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

PACK = Path(__file__).resolve().parent
MOST_F1_APART = 0.5
# Where NVIDIA's container runtime leaves its driver, which the loader does not search.
NVIDIA_DRIVER = "/usr/local/nvidia/share/vulkan/icd.d/nvidia_icd.json"

Json = dict[str, Any]


def aspectd(command: str, device: str, *arguments: str) -> str:
    variables = {
        "LD_LIBRARY_PATH": f"{os.environ.get('LD_LIBRARY_PATH', PACK / 'lib')}:{PACK / 'lib'}",
        "ASPECTD__MODEL__RUNTIME": str(PACK / "lib/libonnxruntime.so"),
        "ASPECTD__MODEL__REUSE_REPEATS": "false",
        "ASPECTD__KAFKA__MAX_IN_FLIGHT_RECORDS": "50000",
    }
    if os.path.exists(NVIDIA_DRIVER):
        variables["VK_ADD_DRIVER_FILES"] = NVIDIA_DRIVER
    call = [str(PACK / "aspectd"), command, f"--device={device}", f"--model={PACK / 'model'}"]
    return subprocess.run(
        [*call, *arguments], env=os.environ | variables, capture_output=True, text=True, check=True
    ).stdout


def agreement(file: Path) -> Json:
    """Each start also runs the golden examples."""
    cpu, gpu = (json.loads(aspectd("eval", on, "--json", str(file))) for on in ("cpu", "webgpu"))
    f1 = {"cpu": cpu["mean_f1"], "gpu": gpu["mean_f1"]}
    return {"f1": f1, "agrees": abs(f1["cpu"] - f1["gpu"]) <= MOST_F1_APART}


def analyze(file: Path, seconds: float) -> Json:
    """Ever more copies, until a run is long. A run of one sentence is taken off, for the start."""

    def timed(lines: list[str]) -> float:
        copies = file.with_name("copies.jsonl")
        copies.write_text("".join(lines), encoding="utf-8")
        started = time.perf_counter()
        aspectd("analyze", "webgpu", str(copies), f"--out={file.with_name('events.jsonl')}")
        return time.perf_counter() - started

    with file.open(encoding="utf-8") as lines:
        texts = [json.dumps({"text": json.loads(line)["text"]}) + "\n" for line in lines]
    start = timed(texts[:1])
    while (taken := timed(texts) - start) < seconds:
        texts *= 4
    return {"sentences": len(texts), "sentences_per_second": len(texts) / taken, "start_s": start}


def machine() -> Json:
    cards = subprocess.getoutput("nvidia-smi -L") if shutil.which("nvidia-smi") else None
    return {"cores": len(os.sched_getaffinity(0)), "nvidia_gpus": cards}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--sentences", type=int, help="fewer are quicker, but F1 is then noisy")
    parser.add_argument("--seconds", type=float, default=5, help="of each measurement")
    given = parser.parse_args()
    results: Json = {}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "sentences.jsonl")
        lines = (PACK / "sentences.jsonl").read_bytes().splitlines(keepends=True)
        file.write_bytes(b"".join(lines[: given.sentences]))
        bench = ["--json", f"--seconds={given.seconds}", str(file)]
        steps: dict[str, Callable[[], Json]] = {
            "machine": machine,
            "agreement": lambda: agreement(file),
            "bench": lambda: json.loads(aspectd("bench", "webgpu", *bench)),
            "analyze": lambda: analyze(file, given.seconds),
        }
        for name, step in steps.items():
            try:
                results[name] = step()
            except subprocess.CalledProcessError as error:
                results[name] = {"error": error.stderr[-2000:]}
            print(f"{name}: {json.dumps(results[name])}", flush=True)
            given.results.write_text(json.dumps(results, indent=2) + "\n")
    if any("error" in result for result in results.values()) or not results["agreement"]["agrees"]:
        raise SystemExit("the check has failed")


if __name__ == "__main__":
    main()
