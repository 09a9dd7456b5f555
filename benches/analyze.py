"""Benchmarks of `aspectd analyze`."""

import hashlib
import json
import os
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


def short(data: Path) -> None:
    """the language of M-ABSA's sentences of 2 to 6 words, or of 4 to 12 letters if unspaced"""
    for split in ("dev", "train"):
        texts = []
        for file in find(data, f"m-absa/*/*/{split}.txt"):
            lang = file.parent.name
            for line in file.read_text(encoding="utf-8").splitlines():
                text = line.rpartition("####")[0]
                words = len(text) / 2 if lang in ("ja", "th", "zh") else len(text.split())
                texts += [(lang, text)] if 2 <= words <= 6 else []
        events = analyze({"text": text} for _, text in texts).events
        found = [(lang, event["lang"]) for (lang, _), event in zip(texts, events, strict=True)]
        right = sum(lang == given for lang, given in found) / len(found)
        unknown = sum(given == "und" for _, given in found) / len(found)
        shares = f"{right:.1%} right, {1 - right - unknown:.1%} wrong, {unknown:.1%} und"
        print(f"{split}: of {len(found)}, {shares}")


def export(_data: Path) -> None:
    """peak memory over a 1 GB export of 100,000 short reviews with a long column beside them"""
    row = {"review_id": "", "content": "Good soup.", "score": 5, "html": "x" * 10_000}
    with tempfile.TemporaryDirectory() as folder:
        shapes = {
            "a.csv": (",".join(row) + "\n", ",".join(map(str, row.values())), "\n", "\n"),
            "a.json": ('{"reviews": [', json.dumps(row), ",", "]}"),
        }
        for name, (start, record, between, end) in shapes.items():
            with Path(folder, name).open("w") as file:
                file.writelines([start + record, *[between + record] * 99_999, end])
            for out in ("out.jsonl", "out.parquet"):
                command = [str(ASPECTD), "analyze", f"{folder}/{name}", "--out", f"{folder}/{out}"]
                _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
                print(f"{name} to {out}: status {status}, {usage.ru_maxrss / 1024:.0f} MB")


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
    main([start, length, language, short, export, quantisation])
