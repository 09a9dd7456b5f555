"""aspectd beside the stacks that a user could assemble, on the same reviews, cores and weights."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from statistics import mean, stdev

import stock
import streaming
from pipeline import DELIVERIES, Pipeline, main_with_broker
from results import Result, Row, plot, print_table
from tagging import Tagging, token_counts
from workload import (
    ASPECTD,
    PROJECT,
    Json,
    Run,
    Span,
    analyze,
    run,
    semeval_reviews,
    semeval_texts,
    with_transformers,
)

ROUNDS = 3
PAIRS = 12
COPIES = 5
BATCH_TOKENS = (128, 256, 512, 1024)
LOADS = (0.1, 0.7)
LATENCY_SECONDS = 20


@dataclass
class Setup:
    """One way to run a runtime."""

    runtime: str
    graph: str
    variables: dict[str, str] = field(default_factory=dict)
    batch_tokens: int = 512


SETUPS = {
    "ONNX Runtime": [Setup("onnxruntime", "int8.onnx")],
    "OpenVINO": [Setup("openvino", "fp32.onnx"), Setup("openvino", "int8.xml")],
    "CTranslate2": [
        Setup("ctranslate2", "ct2", {"CT2_USE_MKL": "0"}),
        Setup("ctranslate2", "ct2", {"CT2_USE_MKL": "1", "CT2_USE_EXPERIMENTAL_PACKED_GEMM": "1"}),
    ],
}


def spans_of(event: Json) -> list[Span]:
    return [(aspect["start"], aspect["end"], aspect["polarity"]) for aspect in event["aspects"]]


class Peers:
    def __init__(self, data: Path, folder: Path) -> None:
        self.reviews, self.folder = semeval_reviews(data), folder
        self.texts = [review.record()["text"] for review in self.reviews]
        self.records = [{"id": str(n), "text": text} for n, text in enumerate(self.texts * COPIES)]
        (folder / "fp32.onnx").write_bytes(stock.fp32_graph().SerializeToString())
        stock.write_dynamic_int8(folder / "int8.onnx")
        stock.write_ctranslate2(folder / "ct2")
        tagging = Tagging()
        sample = [tagging.inputs(batch) for batch in tagging.batches(self.texts[::20], 128)]
        stock.write_openvino_int8(folder / "fp32.onnx", folder / "int8.xml", sample)
        (folder / "reviews.jsonl").write_text("".join(json.dumps(r) + "\n" for r in self.records))
        command = [ASPECTD, "bench", "--json", "--device=cpu", folder / "reviews.jsonl"]
        self.own = json.loads(subprocess.check_output([*map(str, command), "--seconds=3"]))
        self.padding = self.own["trials"][0]["padding_share"]
        self.tokens = token_counts(Tagging().batches(self.texts, 256))[0] / len(self.texts)

    def f1(self, found: list[list[Span]]) -> float:
        pairs = list(zip(self.reviews, map(set, found), strict=False))
        right = sum(len(review.spans & spans) for review, spans in pairs)
        return 200 * right / sum(len(review.spans) + len(spans) for review, spans in pairs)

    def analyze(self) -> Result:
        ran = analyze(self.records)
        rate, f1 = len(self.records) / ran.seconds, self.f1([*map(spans_of, ran.events)])
        return Result(rate, self.tokens, self.padding, ran.peak_megabytes, f1)

    def through_kafka(self, serve: streaming.Serve, tokens: float, padding: float) -> Result:
        rate, peak, events = streaming.drain(serve, self.records)
        events.sort(key=lambda event: int(event["review_id"]))
        return Result(rate, tokens, padding, peak, self.f1([*map(spans_of, events)]))

    def reported(self, ran: Run) -> Result:
        report = json.loads(ran.output)
        found = [
            [(start, end, polarity) for start, end, polarity in own] for own in report["spans"]
        ]
        (text, padding), count = report["tokens"], len(found)
        rate, f1 = count / report["seconds"], self.f1(found)
        return Result(rate, text / count, padding / (text + padding), ran.peak_megabytes, f1)

    def model_only(self, setup: Setup, texts: list[str]) -> Result:
        arguments = [setup.runtime, self.folder / setup.graph, setup.batch_tokens]
        command = [sys.executable, PROJECT / "benches/model_only.py", *arguments]
        variables = setup.variables | {"OPENBLAS_NUM_THREADS": "1"}
        return self.reported(run([*map(str, command)], json.dumps(texts), **variables))

    def fastest(self, setups: list[Setup]) -> Setup:
        def rate(setup: Setup) -> float:
            return self.model_only(setup, self.texts[::3]).rate

        best = max(setups, key=rate) if len(setups) > 1 else setups[0]
        best = max((replace(best, batch_tokens=size) for size in BATCH_TOKENS), key=rate)
        print(f"the fastest is {best}", flush=True)
        return best

    def measure(self) -> list[Row]:
        at_least_once, exactly_once = map(streaming.aspectd, DELIVERIES)
        best = {name: self.fastest(setups) for name, setups in SETUPS.items()}
        ort = best["ONNX Runtime"].batch_tokens
        consumer = streaming.python_consumer(self.folder / "int8.onnx", ort)
        # The consumer's padding, in polls that are full.
        polls = [self.texts[first : first + 128] for first in range(0, len(self.texts), 128)]
        tagging = Tagging()
        text, padding = token_counts([b for poll in polls for b in tagging.batches(poll, ort)])
        own, theirs = (
            (self.tokens, self.padding),
            (text / len(self.texts), padding / (text + padding)),
        )
        peers: dict[str, Callable[[], Result]] = {
            "aspectd analyze": self.analyze,
            **{
                f"{name}, model only": partial(self.model_only, setup, self.texts)
                for name, setup in best.items()
            },
            "aspectd run": lambda: self.through_kafka(at_least_once, *own),
            "aspectd run, exactly once": lambda: self.through_kafka(exactly_once, *own),
            "Python consumer": lambda: self.through_kafka(consumer, *theirs),
        }
        rows = {name: Row(name) for name in peers}
        streaming.warm_the_broker()
        # The peers take turns, so that a slow minute on the machine falls on all of them.
        for name in [*peers] * ROUNDS:
            rows[name].rounds.append(peers[name]())
            print(f"{name}: {rows[name].rounds[-1].rate:.0f} reviews/s", file=sys.stderr)
        self.add_latencies(rows["Python consumer"], consumer)
        with_transformers("save_student", self.folder / "student", [])
        student = with_transformers("tag", self.folder / "student", self.texts[::4])
        return [
            *rows.values(),
            Row("transformers pipeline", [replace(self.reported(student), f1=None)]),
        ]

    def add_latencies(self, row: Row, serve: streaming.Serve) -> None:
        with Pipeline() as pipeline, serve(pipeline) as processes:
            # This waits out the start.
            streaming.latency(pipeline, ["Good soup."], 100, 500)
            for rate in (load * row.rate for load in LOADS):
                count = int(rate * LATENCY_SECONDS)
                row.latencies.append(streaming.latency(pipeline, self.texts, rate, count))
            row.idle = streaming.share_of_a_core(processes, 10)


def speed(data: Path) -> None:
    """the SemEval-2016 restaurant test reviews; the plot goes to docs/speed.svg"""
    with tempfile.TemporaryDirectory() as folder:
        peers = Peers(data, Path(folder))
        rows = peers.measure()
    limit = (peers.own["limit_tokens_per_second"] or 0) / peers.tokens
    print(f"{peers.own['model']} on {peers.own['device']}")
    print_table(rows, limit, peers.tokens)
    plot(rows, limit, PROJECT / "docs/speed.svg")


def transactions(data: Path) -> None:
    """what exactly-once costs, over enough pairs of runs to show through a machine's noise"""
    texts = semeval_texts(data) * 3
    records = [{"id": str(n), "text": text} for n, text in enumerate(texts)]
    streaming.warm_the_broker()
    costs = []
    for pair in range(PAIRS):
        order = DELIVERIES[:: -1 if pair % 2 else 1]
        rates = {mode: streaming.drain(streaming.aspectd(mode), records)[0] for mode in order}
        costs.append(1 - rates["exactly-once"] / rates["at-least-once"])
    print(f"{mean(costs):.1%}, with a standard error of {stdev(costs) / PAIRS**0.5:.1%}")


def stages(data: Path) -> None:
    """every stage but the model, with criterion, on the same reviews"""
    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines(json.dumps(review.record()) + "\n" for review in semeval_reviews(data))
        file.flush()
        variables = os.environ | {"ASPECTD_BENCH_REVIEWS": file.name}
        command = ["cargo", "bench", "--locked", "--bench", "stages"]
        subprocess.run(command, cwd=PROJECT, env=variables, check=True)


if __name__ == "__main__":
    main_with_broker([speed, transactions, stages])
