"""The store: its speed with millions of reviews, and how often its trends are right."""

import json
import os
import random
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

from workload import ASPECTD, Json, analyze, find, main, megabytes, run

REVIEWS = int(os.environ.get("STORE_REVIEWS", 5_000_000))
SHOPS, DAYS = 200, 730
ADDRESS = "127.0.0.1:19465"
PLANTED = ["The room was damp.", "Chambre humide.", "Feuchtes Zimmer.", "Our room smelt of mould."]


def texts(data: Path, pattern: str) -> list[str]:
    lines = (line for file in find(data, pattern) for line in file.read_text().splitlines())
    return [json.loads(line)["text"] for line in lines]


def day(number: int) -> str:
    return f"{date(2025, 1, 1) + timedelta(number)}T12:00:00Z"


def copies(events: list[Json]) -> Iterator[str]:
    """Each with its own id, day, shop and stars. One in four has a target that no other has."""
    choose = random.Random(1)
    ends = []
    for event in events:
        kept = {name: event[name] for name in ("schema", "lang", "aspects", "implicit")}
        ends.append(json.dumps(kept, ensure_ascii=False)[1:])
    for number in range(REVIEWS):
        end = choose.choice(ends)
        if number % 4 == 0:
            rare = f'{{"term": "x{number}", "polarity": "negative"}}'
            end = end.replace('"aspects": [{', f'"aspects": [{rare}, {{', 1)
        meta = f'{{"store": "shop-{choose.randrange(SHOPS)}", "rating": {choose.randint(1, 5)}}}'
        yield (
            f'{{"event_id": "{number:032x}", "review_id": "r{number}", "meta": {meta}, '
            f'"timestamp": "{day(number * DAYS // REVIEWS)}", {end}\n'
        )


def seconds_of(path: str) -> float:
    started = time.perf_counter()
    urllib.request.urlopen(f"http://{ADDRESS}/{path}").read()
    return time.perf_counter() - started


def ask(store: str) -> None:
    with subprocess.Popen(
        [ASPECTD, "report", "--store", store, "--serve", "--listen", ADDRESS]
    ) as page:
        # Its metrics ask a question of their own as it starts.
        time.sleep(10)
        # An answer is remembered, so each question differs in a date that leaves nothing out.
        first = [f"view?to=2030-01-0{number}" for number in range(1, 6)]
        print(f"the first screen: {seconds_of('view'):.2f} s")
        print("with dates:", ", ".join(f"{seconds_of(path):.2f}" for path in first), "s")
        for path in (
            "view?meta.store=shop-7",
            "view?list=true&polarity=negative",
            "view?search=lift",
        ):
            print(f"{path}: {seconds_of(path):.2f} s")
        print(f"the server's peak: {megabytes(page.pid):.0f} MB")
        page.terminate()


def speed(data: Path) -> None:
    """loads copies of real reviews' events into STORE_URL or a SQLite file, and asks about them"""
    sources = ["opinions/*/unlabelled/apps-en.jsonl", "opinions/*/unlabelled/amcd-de.jsonl"]
    sources += ["opinions/*/unlabelled/shopping-zh.jsonl", "opinions/*/roast-en-hotels/train.jsonl"]
    every = [text for pattern in sources for text in texts(data, pattern)]
    analysed = analyze(({"text": it} for it in random.Random(1).sample(every, 20_000)), "--quotes")
    events = analysed.events
    opinions = sum(len(event["aspects"] + event["implicit"]) for event in events) / len(events)
    print(f"analyze: {len(events) / analysed.seconds:.0f} reviews/s, {opinions:.1f} opinions each")
    with tempfile.TemporaryDirectory() as folder:
        file, store = (
            Path(folder, "events.jsonl"),
            os.environ.get("STORE_URL", f"{folder}/store.db"),
        )
        with file.open("w") as out:
            out.writelines(copies(events))
        loaded = run([str(ASPECTD), "collect", str(file), "--store", store], "")
        file.unlink()
        size = sum(part.stat().st_size for part in Path(folder).iterdir()) / 1e9
        print(f"collect: {REVIEWS / loaded.seconds:.0f} reviews/s, {loaded.peak_megabytes:.0f} MB")
        print(f"the file: {size:.1f} GB")
        for _ in range(3):
            report = run([str(ASPECTD), "report", "--store", store], "")
            print(f"report: {report.seconds:.2f} s, {report.peak_megabytes:.0f} MB")
        ask(store)


def answers(events: list[Json]) -> Json:
    lines = "".join(json.dumps(event) + "\n" for event in events)
    found: Json = json.loads(run([str(ASPECTD), "report", "-", "--json"], lines).output)
    return found


def trends(data: Path) -> None:
    """2,000 real hotel reviews with shuffled dates and shops, with and without a planted rise"""
    real = random.Random(1).sample(texts(data, "opinions/*/oats-hotels/train.jsonl"), 1000)
    real += random.Random(1).sample(texts(data, "opinions/*/roast-en-hotels/train.jsonl"), 1000)
    events = analyze({"text": text} for text in real + PLANTED).events
    events, planted = events[: len(real)], events[len(real) :]
    false_alarms = found = 0
    for seed in range(100):
        choose = random.Random(seed)
        days, shops = choose.choice([28, 90, 365]), choose.choice([5, 10, 20])
        choose.shuffle(events)
        dated = [
            event | {"timestamp": day(at * days // 2000), "meta": {"store": at % shops}}
            for at, event in enumerate(events)
        ]
        report = answers(dated)
        topics = report["complaints"] + report["praise"]
        false_alarms += any(topic["trend"] not in ("steady", None) for topic in topics)
        # Of all reviews, 1% of the first half and 5% of the second, all of one shop.
        for start, count in ((0, 10), (1000, 50)):
            for at in choose.sample(range(start, start + 1000, shops), count):
                dated[at] |= {"aspects": dated[at]["aspects"] + choose.choice(planted)["aspects"]}
        first = (answers(dated)["rising"] or [{"label": "", "rising_at": []}])[0]
        places = [rise["value"] for rise in first["rising_at"]]
        found += first["label"] == "room: damp" and places == ["0"]
    print(f"of 100 reports with no change, {false_alarms} flag anything")
    print(f"of 100 with the planted rise, {found} put it first, with its shop alone")


if __name__ == "__main__":
    main([speed, trends])
