"""The int8 graph on processors that this machine is not, emulated by Debian's qemu-user."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from workload import ASPECTD, PROJECT, analyze, cache, main

REVIEWS = PROJECT / "tests/fixtures/restaurant-reviews.jsonl"

# The golden examples on an Arm build of ONNX Runtime. It prints the largest mean difference.
ON_ARM = """
import json, sys, numpy as np, onnxruntime
folder, worst = sys.argv[1], 0
session = onnxruntime.InferenceSession(f"{folder}/cpu.onnx")
table = np.fromfile(f"{folder}/words.q4", np.uint8).reshape(-1, 12, 18)
for golden in json.load(open(f"{folder}/golden.json")):
    blocks = table[golden["ids"]]
    levels = np.concatenate([blocks[..., 2:] & 15, blocks[..., 2:] >> 4], 2).astype("f") - 8
    words = (levels * blocks[..., :2].copy().view("<f2")).reshape(1, len(blocks), -1)
    odds = np.exp(session.run(None, {"words": words})[0][0, 1:-1])
    worst = max(worst, abs(odds[:, 0] / odds.sum(1) - golden["outside"]).mean())
print(f"{worst:.4f}")
"""


def aspects(lines: bytes) -> set[tuple[int, int, int, str]]:
    events = enumerate(map(json.loads, lines.splitlines()))
    return {
        (n, a["start"], a["end"], a["polarity"]) for n, event in events for a in event["aspects"]
    }


def x86(_: Path) -> None:
    """aspectd itself, with AVX2 alone and with no AVX, against this machine's results"""
    records = [json.loads(line) for line in REVIEWS.read_text().splitlines()][:10]
    expected = aspects(analyze(records).output)
    given = "".join(json.dumps(record) + "\n" for record in records).encode()
    for processor, fused in (("Haswell", "true"), ("Haswell", "false"), ("Nehalem", "true")):
        command = ["qemu-x86_64", "-cpu", processor, str(ASPECTD), "analyze", "--device=cpu"]
        variables = os.environ | {"ASPECTD__MODEL__FUSED": fused, "ASPECTD__MODEL__WORKERS": "1"}
        ran = subprocess.run(command, input=given, env=variables, capture_output=True, check=True)
        found = aspects(ran.stdout)
        counts = f"{len(found & expected)} of {len(found | expected)} aspects equal"
        print(f"{processor}, model.fused = {fused}: {counts}", flush=True)


def arm(_: Path) -> None:
    """the golden examples on ONNX Runtime for Arm; aspectd refuses a difference over 0.03"""
    folder = cache() / "arm"
    if not (folder / "packages").exists():
        create = "micromamba create --yes --quiet --platform linux-aarch64 --override-channels"
        packages = "--channel conda-forge python=3.11 sysroot_linux-aarch64=2.28"
        subprocess.run([*f"{create} {packages}".split(), f"--prefix={folder}"], check=True)
        pins = re.findall(
            r"(?:numpy|onnxruntime)==.*", (PROJECT / "benches/requirements.txt").read_text()
        )
        pip = [
            "-m",
            "pip",
            "install",
            "--quiet",
            "--no-deps",
            "--no-compile",
            "--python-version",
            "3.11",
        ]
        wheels = [f"--platform=manylinux_2_{minor}_aarch64" for minor in (27, 28)]
        subprocess.run(
            [sys.executable, *pip, *wheels, f"--target={folder}/packages", *pins], check=True
        )
    variables = {"PYTHONPATH": f"{folder}/packages", "LD_LIBRARY_PATH": f"{folder}/lib"}
    root = folder / "aarch64-conda-linux-gnu/sysroot"
    (root / "proc").mkdir(exist_ok=True)
    for processor, part in (("cortex-a72", "0xd08"), ("neoverse-n1", "0xd0c"), ("max", "0xd40")):
        # ONNX Runtime crashes on this machine's own description. qemu looks under `root` first.
        core = "CPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x0\n"
        core += f"CPU part\t: {part}\nCPU revision\t: 0\n\n"
        cores = (f"processor\t: {number}\n{core}" for number in range(os.cpu_count() or 1))
        (root / "proc/cpuinfo").write_text("".join(cores))
        qemu = ["qemu-aarch64", "-cpu", processor, "-L", str(root)]
        python = [f"{folder}/bin/python", "-c", ON_ARM, str(PROJECT / "models/default")]
        worst = subprocess.check_output([*qemu, *python], env=os.environ | variables, text=True)
        print(f"{processor}: off by {worst.strip()} at most", flush=True)


if __name__ == "__main__":
    main([x86, arm])
