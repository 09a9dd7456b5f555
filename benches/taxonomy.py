"""How `config/restaurants.toml` sorts the terms that SemEval-2016's annotators marked."""

import subprocess
from collections import Counter, defaultdict
from pathlib import Path
from xml.etree import ElementTree

from workload import ASPECTD, PROJECT, find, main

OURS = {"food", "drinks", "service", "ambience", "location", "price"}


def labelled_terms(file: Path) -> list[tuple[str, set[str]]]:
    """Each span once, with all its categories. `FOOD#PRICES` is both food and price."""
    terms = []
    for sentence in ElementTree.parse(file).iter("sentence"):
        spans: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        for opinion in sentence.iter("Opinion"):
            entity, _, attribute = opinion.attrib["category"].lower().partition("#")
            term = " ".join(opinion.attrib["target"].split())
            if term not in ("NULL", ""):
                spans[term, opinion.attrib["from"]] |= {entity, attribute.removesuffix("s")} & OURS
        terms += [(term, categories) for (term, _), categories in spans.items()]
    return terms


def categories(data: Path) -> None:
    """coverage and accuracy on the marked terms of the training and test files"""
    total: Counter[str] = Counter()
    for lang in ("en", "es", "fr", "nl", "ru", "tr", "all"):
        counts = total if lang == "all" else count(data, lang)
        total = total + counts
        coverage = 100 * counts["covered"] / counts["in scope"]
        accuracy = 100 * counts["right"] / counts["covered"]
        left_alone = 100 * counts["left alone"] / counts["other"]
        print(
            f"{lang:<4}{counts['in scope']:>6} terms: {coverage:.1f}% covered, of which "
            f"{accuracy:.1f}% right; {counts['other']:>4} others: {left_alone:.1f}% left null"
        )


def count(data: Path, lang: str) -> Counter[str]:
    files = find(data, f"semeval2016/restaurants-{lang}-*.xml")
    terms = [term for file in files for term in labelled_terms(file)]
    settings = PROJECT / "config/restaurants.toml"
    lines = subprocess.check_output(
        [ASPECTD, "categorize", "--config", settings, "--lang", lang],
        input="".join(term + "\n" for term, _ in terms),
        text=True,
    )
    counts: Counter[str] = Counter()
    for (_, labelled), line in zip(terms, lines.splitlines(), strict=True):
        found = line.partition("\t")[0]
        if labelled:
            counts.update({"in scope": 1, "covered": found in OURS, "right": found in labelled})
        else:
            counts.update({"other": 1, "left alone": found not in OURS})
    return counts


if __name__ == "__main__":
    main([categories])
