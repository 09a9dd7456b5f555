"""Benchmarks of `aspectd analyze`."""

import hashlib
import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from statistics import median

import stock
from workload import ASPECTD, BUNDLE, analyze, find, main, semeval_reviews

ROUNDS = 3


def start(_: Path) -> None:
    """one review, from the start of the process to its exit"""
    seconds = [analyze([{"text": "The soup was cold."}]).seconds for _ in range(5)]
    print(f"{median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})")


def length(data: Path) -> None:
    """200,000 characters, cut into reviews of each length; linear time gives equal rows"""
    prose = " ".join(review.record()["text"] for review in semeval_reviews(data))
    shapes = {
        "prose": prose,
        "one sentence": "".join(c for c in prose if c.isalpha() or c == " "),
        "one word": "".join(c for c in prose if c.isalpha()),
        "unclosed markup": "<a b='&amp <!-- " * 1000,
    }
    for shape, text in shapes.items():
        text = (text * (200_000 // len(text) + 1))[:200_000]
        for size in (1000, 10_000, 100_000):
            run = analyze({"text": text[at : at + size]} for at in range(0, len(text), size))
            print(f"{shape:<16} {size:>7}: {run.seconds:5.1f} s, {run.peak_megabytes:.0f} MB")


def language(data: Path) -> None:
    """how often the detected language is right, and what detecting it costs"""
    reviews = semeval_reviews(data)
    detected, given = [], []
    for _ in range(ROUNDS):
        detected.append(analyze(review.record() for review in reviews))
        given.append(analyze(review.record() | {"lang": review.lang} for review in reviews))
    pairs = zip(detected[0].events, reviews, strict=True)
    right = sum(event["lang"] == review.lang for event, review in pairs)
    print(f"right for {right} of {len(reviews)} reviews")
    for name, runs in (("detected", detected), ("given", given)):
        print(f"language {name}: {min(run.seconds for run in runs):.2f} s at best")


def quantisation(data: Path) -> None:
    """the int8 graph's F1 on the dev sentences, against the same weights in fp32"""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(BUNDLE, folder, dirs_exist_ok=True)
        graph = stock.fp32_graph().SerializeToString()
        Path(folder, "cpu.onnx").write_bytes(graph)
        manifest = json.loads((BUNDLE / "manifest.json").read_text()) | {"version": "fp32"}
        # Both keep the decoder settings that were fitted to int8.
        manifest["files"]["cpu.onnx"] = hashlib.sha256(graph).hexdigest()
        Path(folder, "manifest.json").write_text(json.dumps(manifest))
        dev = find(data, "xabsa/gold-[efnr]?-dev.txt")
        subprocess.run([ASPECTD, "eval", "--device", "cpu", "--against", folder, *dev], check=True)


if __name__ == "__main__":
    main([start, length, language, quantisation])
