"""How the presets sort the terms that people have marked and given categories."""

import json
import re
import subprocess
import tempfile
import tomllib
from collections import Counter, defaultdict
from pathlib import Path
from xml.etree import ElementTree

from workload import ASPECTD, PROJECT, analyze, find, main

RESTAURANT = {"food", "drinks", "service", "ambience", "location", "price"}
LANGUAGES = ("en", "es", "fr", "nl", "ru", "tr")
FEW_EXAMPLES = {
    "food": ["pizza", "fish", "dessert", "menu"],
    "drinks": ["wine", "beer", "coffee"],
    "service": ["waiter", "staff", "wait"],
    "ambience": ["atmosphere", "decor", "music"],
    "location": ["view", "neighbourhood"],
    "price": ["bill", "value"],
}
# The hotel preset's categories that agree with each word of the sets' own names.
HOTEL = {
    "hotel": "hotel", "rooms": "room bed bathroom", "room_amenities": "room bed bathroom",
    "facilities": "facilities wifi parking", "food_drinks": "food", "location": "location",
    "service": "service", "prices": "price", "cleanliness": "cleanliness", "staff": "service",
    "reservation": "service", "bathroom": "bathroom", "beds": "bed", "breakfast": "food",
    "restaurant": "food", "interior": "ambience", "noisiness": "noise", "value-for-money": "price",
    "transportation": "location", "internet": "wifi", "parking": "parking",
    "pool": "facilities",
}  # fmt: skip

# A term's language, its text, and the categories that are right for it.
Labelled = tuple[str, str, set[str]]


def found_categories(terms: list[Labelled], taxonomy: str) -> list[str]:
    found: dict[tuple[str, str], str] = {}
    for lang in {lang for lang, _, _ in terms}:
        own = sorted({" ".join(term.split()) for of, term, _ in terms if of == lang})
        command = [str(ASPECTD), "categorize", "--taxonomy", taxonomy, "--lang", lang]
        lines = subprocess.check_output(command, input="\n".join(own), text=True).split("\n")
        found |= {(lang, it): line.partition("\t")[0] for it, line in zip(own, lines, strict=False)}
    return [found[lang, " ".join(term.split())] for lang, term, _ in terms]


def show(name: str, terms: list[Labelled], found: list[str]) -> None:
    counts: Counter[str] = Counter()
    for (_, _, right), category in zip(terms, found, strict=True):
        if right:
            counts.update({"all": 1, "covered": category != "none", "right": category in right})
        else:
            counts.update({"other": 1, "left": category == "none"})
    line = f"{name:<20}{counts['all']:>6} terms: {counts['covered'] / counts['all']:.1%} covered, "
    line += f"{counts['right'] / counts['covered']:.1%} of those right, "
    line += f"{counts['right'] / counts['all']:.1%} of all"
    if counts["other"]:
        line += f"; {counts['other']} others, {counts['left'] / counts['other']:.1%} left null"
    print(line)


def by_group(groups: dict[str, list[Labelled]], taxonomy: str) -> None:
    found = {name: found_categories(terms, taxonomy) for name, terms in groups.items()}
    for name, terms in groups.items():
        show(name, terms, found[name])
    show("all", sum(groups.values(), []), sum(found.values(), []))


def of_a_restaurant(category: str) -> set[str]:
    """`FOOD#PRICES` is both food and price."""
    entity, attribute = re.split("[# ]", category.lower(), maxsplit=1)
    return {entity, attribute.removesuffix("s")} & RESTAURANT


def marked(sentence: ElementTree.Element) -> dict[tuple[str, str], set[str]]:
    """Each term and start once, with all its categories."""
    spans: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for opinion in (element.attrib for element in sentence.iter("Opinion")):
        if opinion["target"].strip() not in ("NULL", ""):
            spans[opinion["target"], opinion["from"]] |= of_a_restaurant(opinion["category"])
    return spans


def semeval(data: Path, lang: str) -> list[Labelled]:
    return [
        (lang, term, categories)
        for file in find(data, f"semeval2016/restaurants-{lang}-*.xml")
        for sentence in ElementTree.parse(file).iter("sentence")
        for (term, _), categories in marked(sentence).items()
    ]


def opinions(file: Path, with_implicit: bool) -> list[tuple[str, str, list[str]]]:
    """Each target, or the words of an opinion with none, with its names of categories."""
    terms = []
    for review in map(json.loads, file.read_text().splitlines()):
        spans = defaultdict(list)
        for opinion in review["opinions"]:
            span = opinion["target"] or (with_implicit and opinion["expression"])
            if span and opinion["category"]:
                spans[tuple(span)].append(opinion["category"].lower())
        terms += [(review["lang"], review["text"][a:b], names) for (a, b), names in spans.items()]
    return [term for term in terms if term[1].strip()]


def hotel_sets(data: Path, part: str) -> dict[str, list[Labelled]]:
    def right(names: list[str]) -> set[str]:
        words = re.split("[# /]", " ".join(names))
        return {category for word in words for category in HOTEL.get(word, "").split()}

    sets = {
        file.parent.name: [(lang, term, right(names)) for lang, term, names in opinions(file, True)]
        for file in find(data, f"opinions/*/*hotel*/{part}.jsonl")
    }
    return {name: [term for term in terms if term[2]] for name, terms in sets.items() if terms}


def dev(data: Path) -> None:
    """the sets that the thresholds and the presets were chosen on"""
    by_group(hotel_sets(data, "dev"), "hotel")
    [file] = find(data, "opinions/*/memd-restaurant/dev.jsonl")
    terms = [
        (lang, term, set().union(*map(of_a_restaurant, names)))
        for lang, term, names in opinions(file, False)
    ]
    show("memd-restaurant", terms, found_categories(terms, "restaurant"))


def restaurants(data: Path) -> None:
    """the restaurant preset on the marked terms of SemEval-2016's training and test files"""
    by_group({lang: semeval(data, lang) for lang in LANGUAGES}, "restaurant")


def served(data: Path) -> None:
    """the same, on those terms of the test files that the model finds, with its opinion words"""
    terms, found = [], []
    for lang in LANGUAGES:
        [file] = find(data, f"semeval2016/restaurants-{lang}-test.xml")
        sentences = list(ElementTree.parse(file).iter("sentence"))
        records = ({"text": it.findtext("text") or "", "lang": lang} for it in sentences)
        events = analyze(records, "--taxonomy", "restaurant").events
        for sentence, event in zip(sentences, events, strict=True):
            spans = marked(sentence)
            for aspect in event["aspects"]:
                if (span := (aspect["term"], str(aspect["start"]))) in spans:
                    terms.append((lang, aspect["term"], spans[span]))
                    found.append(aspect["category"] or "none")
    show("all", terms, found)


def english(data: Path) -> None:
    """the other five languages, from the preset's English lists alone, and from 17 examples"""
    lists = tomllib.loads((PROJECT / "config/restaurants.toml").read_text())
    whole = {name: terms["en"] for name, terms in lists["taxonomy"]["categories"].items()}
    for categories in (whole, FEW_EXAMPLES):
        with tempfile.NamedTemporaryFile("w", suffix=".toml") as file:
            for name, terms in categories.items():
                print(f"taxonomy.categories.{name}.en = {json.dumps(terms)}", file=file, flush=True)
            by_group({lang: semeval(data, lang) for lang in LANGUAGES[1:]}, file.name)


def hotels(data: Path) -> None:
    """the hotel preset on test sets' targets, and on the words of opinions with no target"""
    by_group(hotel_sets(data, "test"), "hotel")


if __name__ == "__main__":
    main([dev, restaurants, served, english, hotels])
