"""Zhang et al.'s cross-lingual methods, on their data. Repeat the command to resume."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from workload import ASPECTD, PROJECT, cache, find, main

LANGUAGES = ("fr", "es", "nl", "ru")
ENCODERS = {
    "XLM-R": "FacebookAI/xlm-roberta-base",
    "mBERT": "google-bert/bert-base-multilingual-cased",
}


@dataclass
class Method:
    recipe: str
    # The paper's F1, from its tables 2 and 3, in the order of LANGUAGES. One figure is French's.
    published: tuple[float, ...]
    encoder: str = "XLM-R"

    def train(self, data: Path) -> Path:
        # The recipes share a work folder, so a stage that several have is trained once.
        work = cache() / "train/crosslingual"
        bundle = work / "bundles" / f"{self.recipe}-{self.encoder}"
        recipe = PROJECT / f"config/recipes/{self.recipe}.toml"
        folders: list[str | Path] = ["--data", data, "--work", work, "--out", bundle]
        command = [ASPECTD, "train", recipe, "--encoder", ENCODERS[self.encoder], *folders]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return bundle

    def scores(self, bundle: Path, data: Path) -> list[float]:
        languages = LANGUAGES[: len(self.published)]
        tests = [file for lang in languages for file in find(data, f"xabsa/gold-{lang}-test.txt")]
        summary = subprocess.check_output([ASPECTD, "eval", "--json", "--model", bundle, *tests])
        by_language = json.loads(summary)["f1_intervals"]["languages"]
        return [by_language[lang]["value"] for lang in languages]


def without_bias(bundle: Path, copy: Path) -> Path:
    """`train` tunes a bias on the O tag. The paper has no such step."""
    for file in bundle.iterdir():
        if file.name != "manifest.json":
            (copy / file.name).symlink_to(file.resolve())
    manifest = json.loads((bundle / "manifest.json").read_text())
    manifest["decoding"]["outside_bias"] = 0.0
    (copy / "manifest.json").write_text(json.dumps(manifest))
    return copy


def compare(data: Path, methods: list[Method]) -> None:
    for method in methods:
        bundle = method.train(data)
        with tempfile.TemporaryDirectory() as copy:
            ours = method.scores(without_bias(bundle, Path(copy)), data)
        pairs = zip(LANGUAGES, ours, method.published, strict=False)
        cells = "  ".join(f"{lang} {own:.1f} ({paper:.1f})" for lang, own, paper in pairs)
        average = f"mean {mean(ours):.2f} ({mean(method.published):.2f})"
        tuned = f"with the bias {mean(method.scores(bundle, data)):.2f}"
        print(f"{method.recipe:<15} {method.encoder}  {cells}  {average}  {tuned}", flush=True)


def multilingual(data: Path) -> None:
    """one model for four languages; the paper's F1 is in brackets"""
    papers_best = (62.17, 70.38, 65.98, 62.79)
    methods = [
        Method("zero-shot", (56.43, 67.10, 59.03, 56.80)),
        Method("mtl-af", (59.68, 68.20, 63.33, 61.02)),
        Method("mtl-acs", (59.19, 68.88, 63.06, 61.92)),
        Method("mtl-acs-d", papers_best),
        Method("mtl-ensemble", papers_best),
        Method("zero-shot", (45.60, 57.32, 42.68, 36.01), "mBERT"),
    ]
    compare(data, methods)


def bilingual(data: Path) -> None:
    """from English to French; the paper's F1 is in brackets"""
    methods = [
        Method("translation-af", (57.07,)),
        Method("bilingual-af", (57.91,)),
        Method("acs", (59.39,)),
        Method("acs-distill-s", (61.00,)),
        Method("acs-distill-m", (59.90,)),
    ]
    compare(data, methods)


def projection(data: Path) -> None:
    """the share of the English training sentences that keep their marks through a translator"""
    t5 = ["--hub-model", "google-t5/t5-small", "--prompt", "translate {from} to {to}: "]
    apertium = ["--command", "apertium -u eng-spa"]
    [english] = find(data, "xabsa/gold-en-train.txt")
    for flags in (["--to", "es", *apertium], ["--to", "fr", *t5]):
        print(" ".join(flags), flush=True)
        with tempfile.NamedTemporaryFile() as out:
            command: list[str | Path] = [ASPECTD, "data", "project", english, "--out", out.name]
            subprocess.run([*command, *flags], check=True)


if __name__ == "__main__":
    main([multilingual, bilingual, projection])
