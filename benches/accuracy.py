"""The model cards' figures. ASPECTD__MODEL__BUILTIN or ASPECTD__MODEL__PATH names the model."""

import csv
import gzip
import json
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import mean

from workload import ASPECTD, PROJECT, Json, analyze, find, main

CORPUS = PROJECT / "models/corpus"
OTHER_SOURCES = ["opener-*-hotels", "multibooked-*", "polish-aste-hotels", "norec-fine"]
REVIEWS_PER_RATING = 400


def scores(files: list[Path]) -> Json:
    result: Json = json.loads(subprocess.check_output([ASPECTD, "eval", "--json", *files]))
    return result


def lines_of(file: Path) -> list[Json]:
    with (gzip.open if file.suffix == ".gz" else open)(file, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def scores_by(key: str, examples: list[Json]) -> dict[str, Json]:
    groups = defaultdict(list)
    for example in examples:
        groups[example[key]].append(json.dumps(example) + "\n")
    found = {}
    for name, lines in sorted(groups.items()):
        with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
            file.writelines(lines)
            file.flush()
            found[name] = scores([Path(file.name)])
    return found


def show_exact(name: str, found: Json) -> None:
    print(f"{name}: mean F1 {found['mean_f1']:.1f}, calibration {found['calibration_error']:.3f}")
    for kind in ("languages", "polarities"):
        shown = (
            f"{key} {counts['f1']:.1f} ({counts['precision']:.0f}/{counts['recall']:.0f})"
            for key, counts in found[kind].items()
        )
        print("    " + ", ".join(shown))


def show_overlap(name: str, found: Json) -> None:
    print(
        f"{name:<24}targets {found['targets_by_overlap']['f1']:.1f}, "
        f"triplets {found['triplets']['overlap']['f1']:.1f}, "
        f"wholly right {found['wholly_right']:.1f}%, reversed {found['opposite_polarity']:.1f}%"
    )


def dev(data: Path) -> None:
    """exact F1 (precision/recall) on the dev sets of sources that only `default` was trained on"""
    languages = ("es", "fr", "nl", "ru")
    show_exact("SemEval", scores([data / f"xabsa/gold-{lang}-dev.txt" for lang in languages]))
    show_exact("M-ABSA", scores(find(data, "m-absa/[cfhlps]*/*/dev.txt")))


def domains(data: Path) -> None:
    """M-ABSA dev, a domain at a time"""
    for folder in find(data, "m-absa/[cfhlps]*"):
        found = scores(find(folder, "*/dev.txt"))
        print(
            f"{folder.name:<12}{found['mean_f1']:.1f}, calibration {found['calibration_error']:.2f}"
        )


def written(_: Path) -> None:
    """by overlap, on the model-labelled corpus's dev files"""
    for file in find(CORPUS, "*dev*.jsonl.gz"):
        show_overlap(file.name.removesuffix(".jsonl.gz"), scores([file]))
    for trade, found in scores_by("trade", lines_of(CORPUS / "dev-trades.jsonl.gz")).items():
        show_overlap(trade, found)


def sources(data: Path) -> None:
    """by overlap, on the dev sets of sources that were not trained on"""
    files = [file for name in OTHER_SOURCES for file in find(data, f"opinions/*/{name}/dev.jsonl")]
    all_found = [scores([file]) for file in files]
    for file, found in zip(files, all_found, strict=True):
        show_overlap(file.parent.name, found)
    targets = mean(found["targets_by_overlap"]["f1"] for found in all_found)
    triplets = mean(found["triplets"]["overlap"]["f1"] for found in all_found)
    print(f"{'mean':<24}targets {targets:.1f}, triplets {triplets:.1f}")


def stars(data: Path) -> None:
    """real shop reviews in which something is blamed, by their rating"""
    with find(data, "prdect-id/reviews.csv")[0].open(encoding="utf-8", newline="") as table:
        rows = [
            (row["Customer Review"], int(row["Customer Rating"])) for row in csv.DictReader(table)
        ]
    shops = {"prdect-id": rows}
    for file in find(data, "opinions/research/unlabelled/marc-*.jsonl"):
        shops[file.stem] = [(review["text"], review["rating"]) for review in lines_of(file)]
    for name, reviews in shops.items():
        for rating in (1, 5):
            texts = [text for text, given in reviews if given == rating]
            texts = texts[:: max(1, len(texts) // REVIEWS_PER_RATING)][:REVIEWS_PER_RATING]
            blamed = mean(
                any(one["polarity"] == "negative" for one in event["aspects"] + event["implicit"])
                for event in analyze({"text": text} for text in texts).events
            )
            print(f"{name:<12}{rating} of 5: {blamed:.1%} of {len(texts)}")


def test(data: Path) -> None:
    """the test sets, which are for a model that has already been chosen"""
    four = [data / f"semeval2016/restaurants-{lang}-test.xml" for lang in ("es", "fr", "nl", "ru")]
    found = scores(four)
    show_exact("SemEval-2016", found)
    print("    95% interval {low:.1f} to {high:.1f}".format(**found["f1_intervals"]["mean"]))
    show_exact("Its others", scores(sorted({*find(data, "semeval2016/*-test.xml")} - {*four})))
    triplets = {"ASTE 14res": scores(find(data, "opinions/research/aste-v2-14res/test.jsonl"))}
    triplets |= scores_by("domain", lines_of(find(data, "opinions/open/dmaste/test.jsonl")[0]))
    for name, found in triplets.items():
        exact, overlap = (found["triplets"][kind]["f1"] for kind in ("exact", "overlap"))
        print(f"{name:<12}exact triplets {exact:.1f}, by overlap {overlap:.1f}")


if __name__ == "__main__":
    main([dev, domains, written, sources, stars, test])
