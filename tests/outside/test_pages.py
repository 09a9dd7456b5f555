"""The live page, in headless Chromium."""

import csv
import json
import os
import signal
import subprocess

import pytest
from browsing import (
    IMAGE,
    MARKUP,
    assert_fits_a_phone,
    assert_no_markup_ran,
    hotels,
    picture,
    saved,
)
from conftest import PROJECT, eventually, free_port, get
from openapi_spec_validator import validate_url
from playwright.sync_api import expect

REVIEWS = PROJECT / "tests/fixtures/restaurant-reviews.jsonl"


@pytest.fixture
def serve(binary, start):
    """Gives the address, and keeps the process as its `process`."""

    def serve(*command, **variables):
        address = f"127.0.0.1:{free_port()}"
        command = [binary, *command, "--serve", "--listen", address]
        serve.process = start(command, env=os.environ | variables, stdout=subprocess.DEVNULL)
        eventually("the page is ready", lambda: get(f"http://{address}/readyz"))
        return f"http://{address}/"

    return serve


@pytest.fixture
def hotel_page(page, serve, tmp_path):
    store = ["--store", tmp_path / "store.db", "--taxonomy", "hotel"]
    page.goto(serve("collect", saved(hotels(), tmp_path), *store))
    expect(page.locator("#totals")).to_contain_text("1,510 reviews")
    return page


def analyse(page, text):
    page.get_by_label("Try a review").fill(text)
    page.keyboard.press("Control+Enter")
    expect(page.locator("#marked")).to_contain_text(text[-4:])


def test_the_first_screen_says_what_where_and_what_is_getting_worse(hotel_page):
    page = hotel_page
    rising, worst = page.locator("#rising li").first, page.locator("#meta-0 tbody th").first
    expect(rising).to_contain_text("room: damp")
    expect(rising).to_contain_text("At hotel lyon-2")
    expect(worst).to_contain_text("nice-1")
    for part in (page.locator("#complaints li").first, rising, worst):
        expect(part).to_be_in_viewport(ratio=1)
    expect(page.locator("#complaints li", has_text="service: rude")).to_contain_text(" stars")
    expect(page.locator("blockquote", has_text="بطيء")).to_have_css("direction", "rtl")
    expect(page.locator("#trial")).to_be_hidden()
    picture(page, "page", clip={"x": 0, "y": 0, "width": 1200, "height": 760})
    assert_fits_a_phone(page, "page")


@pytest.mark.parametrize("view", ["", "category=room&lang=fr", "from=2026-02-10&skip_repeats=true"])
def test_every_number_lists_as_many_reviews(hotel_page, view):
    page = hotel_page
    url = page.url
    page.goto("about:blank")
    page.goto(f"{url}#{view}")
    expect(page.locator("#totals")).to_be_visible()
    links = page.eval_on_selector_all("a.count", "all => all.map(a => [a.hash, a.textContent])")
    assert len(links) > 50
    for query, text in dict(links).items():
        listed = json.loads(get(f"{url}v1/reviews?{query[1:]}"))
        assert listed["total"] == int(text.split()[0].replace(",", "")), query


def test_a_view_is_chosen_by_keyboard_shared_by_address_and_downloaded(hotel_page, browser):
    page = hotel_page
    page.get_by_label("hotel").focus()
    page.keyboard.type("n")
    expect(page.locator("#totals")).to_contain_text("10 reviews, ")
    expect(page.get_by_label("hotel")).to_be_focused()
    page.get_by_label("Search").fill("RUDE")
    page.keyboard.press("Enter")
    page.wait_for_url("**search=RUDE")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").press("Enter")
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert [(row["label"], row["reviews"]) for row in rows] == [("service: rude", "10")]

    page.locator("#complaints .figure a").press("Enter")
    expect(page.locator("#reviews h2")).to_be_focused()
    other = browser.new_page()
    other.goto(page.url)
    expect(other.locator("#reviews h2")).to_have_text("10 reviews with the complaint service: rude")
    expect(other.locator("#reviews li", has_text="2026 hotel: nice-1")).to_have_count(10)
    assert_fits_a_phone(other, "reviews")
    other.close()
    page.go_back()
    expect(page.get_by_label("Search")).to_have_value("RUDE")
    page.goto(page.url + "&from=yesterday")
    expect(page.locator("#failure")).to_contain_text("from must be a date")
    expect(page.locator("#totals")).to_have_count(0)


def test_a_correction_changes_the_answers_at_once_and_can_be_undone(hotel_page):
    page = hotel_page
    page.get_by_role("link", name="nice-1").click()
    expect(page.locator("#totals")).to_contain_text("10 reviews, ")
    page.locator("#totals a").first.click()
    first = page.locator("#reviews li").first
    first.get_by_text("Correct").press("Enter")
    first.get_by_label("Category").fill("night porter")
    picture(page, "reviews")
    page.keyboard.press("Enter")
    expect(page.locator("#notice")).to_contain_text("retraining will read it")
    expect(first.get_by_text("Corrected")).to_be_focused()
    page.locator("#back").click()
    expect(page.locator("#complaints h3")).to_have_text(["service: rude", "night porter: rude"])
    page.locator("#complaints .figure a").last.click()
    page.get_by_text("Corrected").click()
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#reviews h2")).to_contain_text("0 reviews")


def test_a_frozen_daemon_gets_a_warning_and_an_analysis_a_busy_state(page, serve):
    url = serve("demo", "--reviews", REVIEWS, "--taxonomy", "restaurant")
    validate_url(url + "openapi.json")
    page.goto(url)
    expect(page.locator("#totals")).to_contain_text("24 reviews")
    analyse(page, "🙂 The paella was superb, but our waiter was rude.")
    expect(page.locator("#marked mark")).to_have_text(["paella+", "waiter−"])
    expect(page.locator("#aspects li").last).to_contain_text("% sure · service")

    serve.process.send_signal(signal.SIGSTOP)
    page.get_by_role("button", name="Français").click()
    expect(page.locator("#result")).to_have_text("Analysing…")
    expect(page.locator("#warning")).to_contain_text("does not answer. These figures are from")
    serve.process.send_signal(signal.SIGCONT)
    expect(page.locator("#warning")).to_be_empty()
    expect(page.locator("#marked")).to_contain_text("serveur")
    page.get_by_role("button", name="Back to my text").click()
    expect(page.locator("#marked")).to_contain_text("paella")

    analyse(page, "الطعام لذيذ جدا!\nThe waiter was rude!")
    edges = """marked => {
        const [last, range] = [marked.lastChild, document.createRange()];
        const left = (at) => {
            range.setStart(last, at), range.setEnd(last, at + 1);
            return range.getBoundingClientRect().left;
        };
        return [marked.firstElementChild.offsetLeft, left(last.length - 1), left(last.length - 2)];
    }"""
    arabic, mark, letter = page.locator("#marked").evaluate(edges)
    assert arabic > mark > letter


def test_the_page_asks_for_the_token_and_shows_markup_as_text(page, serve, tmp_path):
    # A block tag ends a sentence, so only the image is within the soup's quote.
    text = f"The soup {IMAGE} was delicious &amp; hot. {MARKUP}"
    review = {"id": MARKUP, "text": text, "meta": {MARKUP: MARKUP}}
    (tmp_path / "markup.jsonl").write_text(json.dumps(review))
    page.goto(serve("demo", "--reviews", tmp_path / "markup.jsonl", ASPECTD__HTTP__TOKEN="s3cret"))
    expect(page.locator("#token")).to_be_focused()
    page.keyboard.type("wrong\n")
    expect(page.locator("#wrong-token")).to_have_text("That is not the token.")
    expect(page.locator("#view > *")).to_have_count(0)
    page.locator("#token").fill("s3cret")
    page.keyboard.press("Enter")

    expect(page.locator("#meta-0 h2")).to_contain_text(MARKUP)
    assert_no_markup_ran(page, "aspectd")
    page.locator("#meta-0 a.count").first.click()
    expect(page.locator("#reviews li")).to_contain_text(f"id: {MARKUP}")
    expect(page.locator(".mention").first).to_contain_text(IMAGE)
    analyse(page, text)
    expect(page.locator("#marked")).to_contain_text(f"{IMAGE} was delicious &amp; hot. {MARKUP}")
    assert_no_markup_ran(page, "aspectd")
