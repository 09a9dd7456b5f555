"""What the tests of the page and the report share. SCREENSHOTS names a folder for pictures."""

import json
import os
import random
from datetime import date, timedelta
from pathlib import Path

IMAGE = '<img src=x onerror="document.title=1">'
MARKUP = f"{IMAGE}</script></style><h5>"
PHONE = {"width": 340, "height": 700}

USUAL = [
    ("en", "negative", "The [staff] were {rude}."),
    ("fr", "negative", "Le [petit-déjeuner] était {froid}."),
    ("ar", "negative", "[الإنترنت] {بطيء} جدا!"),
    ("de", "positive", "Die [Lage] ist {zentral}."),
    ("es", "positive", "La [cama] es muy {cómoda}."),
]
DAMP = [
    ("en", "negative", "The [room] was {damp}."),
    ("fr", "negative", "[Chambre] {humide}, dommage."),
    ("de", "negative", "{Feuchtes} [Zimmer]."),
]


def event(number, said, day, **meta):
    """The target is in brackets, and the opinion words in braces."""
    lang, polarity, marked = said
    text = marked.translate(dict.fromkeys(map(ord, "[]{}")))

    def span(opening, closing):
        term = marked.partition(opening)[2].partition(closing)[0]
        return {"term": term, "start": text.index(term), "end": text.index(term) + len(term)}

    sentence = {"start": 0, "end": len(text), "text": text}
    aspect = span("[", "]") | {"polarity": polarity, "sentence": sentence}
    return {
        "schema": "aspectd.review/1",
        "event_id": f"{number:032x}",
        "review_id": f"r{number}",
        "lang": lang,
        "timestamp": f"{date(2026, 1, 1) + timedelta(day)}T12:00:00Z",
        "meta": meta,
        "aspects": [aspect | {"opinions": [span("{", "}")]}],
    }


def hotels():
    """Sixty days of 21 hotels. At lyon-2 the rooms turn damp, and nice-1 has only blame."""
    choose, events = random.Random(1), []
    for number in range(1500):
        day, hotel = number // 25, choose.choice(["lyon-2"] * 4 + [f"h{it}" for it in range(19)])
        is_damp = hotel == "lyon-2" and choose.random() < (0.5 if day >= 45 else 0.03)
        said = choose.choice(DAMP if is_damp else USUAL + USUAL[3:])
        stars = choose.choice([4, 5] if said[1] == "positive" else [1, 2, 3])
        events.append(event(number, said, day, hotel=hotel, rating=stars))
    return events + [event(2000 + it, USUAL[0], 5 * it, hotel="nice-1") for it in range(10)]


def saved(events, folder):
    file = folder / "events.jsonl"
    file.write_text("".join(json.dumps(event) + "\n" for event in events))
    return file


def picture(page, name, **options):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=True, **options)


def assert_fits_a_phone(page, name):
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.emulate_media(color_scheme="dark")
    picture(page, f"{name}-phone")


def assert_no_markup_ran(page, title):
    assert (page.locator("img, h5").count(), page.title()) == (0, title)
