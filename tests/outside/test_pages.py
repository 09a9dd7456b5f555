"""The live page and the report, in headless Chromium. SCREENSHOTS names a folder for pictures."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import PROJECT, eventually, free_port, get
from openapi_spec_validator import validate_url
from playwright.sync_api import expect, sync_playwright

REVIEWS = PROJECT / "tests/fixtures/restaurant-reviews.jsonl"
TAXONOMY = PROJECT / "config/restaurants.toml"
IMAGE = '<img src=x onerror="document.title=1">'
MARKUP = f"{IMAGE}</script></style><h5>"
PHONE = {"width": 340, "height": 700}

expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """Fails the test if the page throws, breaks its policy or asks another origin."""
    page = browser.new_page(viewport={"width": 1100, "height": 900})
    problems, requests = [], []
    page.on("pageerror", problems.append)
    page.on("console", lambda line: "Content Security" in line.text and problems.append(line))
    page.on("request", lambda request: requests.append(request.url))
    yield page
    assert problems == []
    assert len({url.split("/")[2] for url in requests}) == 1
    page.close()


@pytest.fixture
def serve(binary, start):
    def serve(reviews, **variables):
        address = f"127.0.0.1:{free_port()}"
        command = [binary, "demo", "--serve", "--listen", address, "--reviews", reviews]
        start(command, env=os.environ | variables, stdout=subprocess.DEVNULL)
        eventually("the demo is ready", lambda: get(f"http://{address}/readyz"))
        return f"http://{address}/"

    return serve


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


def analyse(page, text):
    page.get_by_label("Try a review").fill(text)
    page.keyboard.press("Control+Enter")
    expect(page.locator("#marked")).to_contain_text(text[-4:])


def test_the_page_marks_a_review_and_ranks_what_the_stream_says(page, serve):
    url = serve(REVIEWS)
    validate_url(url + "openapi.json")
    page.goto(url)
    expect(page.locator("#status")).to_contain_text("last 24 reviews")
    expect(page.locator("#praised summary").first).to_contain_text("food")
    expect(page.locator("#blamed summary").first).to_contain_text("service")
    expect(page.locator("#blamed blockquote mark").first).to_be_visible()
    newest = page.locator("#recent > li").first.locator("p")
    expect(newest).to_have_text("Wonderful atmosphere+ on a Sunday, though the coffee− was burnt.")

    page.keyboard.press("Tab")
    page.keyboard.type("🙂 The paella was superb, but our waiter was rude.")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#marked mark")).to_have_text(["paella+", "waiter−"])
    expect(page.locator("#aspects li").last).to_contain_text("negative")
    expect(page.locator("#aspects li").last).to_contain_text("% sure · service")

    page.get_by_role("button", name="Français").click()
    expect(page.locator("#marked")).to_contain_text("serveur")
    picture(page, "page", clip={"x": 0, "y": 0, "width": 1100, "height": 800})
    page.get_by_role("button", name="العربية").click()
    expect(page.locator("#marked")).to_have_css("direction", "rtl")
    assert_fits_a_phone(page, "page")


def test_the_page_asks_for_the_token_and_shows_markup_as_text(page, serve, tmp_path):
    # A block tag ends a sentence, so only the image is within the soup's quote.
    text = f"The soup {IMAGE} was delicious &amp; hot. {MARKUP}"
    (tmp_path / "markup.jsonl").write_text(json.dumps({"id": MARKUP, "text": text}))
    page.goto(serve(tmp_path / "markup.jsonl", ASPECTD__HTTP__TOKEN="s3cret"))
    expect(page.locator("#token")).to_be_focused()
    page.keyboard.type("wrong\n")
    expect(page.locator("#wrong-token")).to_have_text("That is not the token.")
    expect(page.locator("#recent > li")).to_have_count(0)
    page.locator("#token").fill("s3cret")
    page.keyboard.press("Enter")

    expect(page.locator("#recent > li small")).to_contain_text(MARKUP)
    expect(page.locator("#recent > li p").first).to_contain_text(IMAGE)
    analyse(page, text)
    expect(page.locator("#marked")).to_contain_text(f"{IMAGE} was delicious &amp; hot. {MARKUP}")
    assert_no_markup_ran(page, "aspectd")


def open_report(page, binary, events, folder):
    file = folder / "report.html"
    subprocess.run([binary, "report", "-", "--out", file], input=events, text=True, check=True)
    page.goto(file.as_uri())


def test_the_report_counts_each_event_once(page, binary, tmp_path):
    lines = subprocess.check_output([binary, "analyze", "--config", TAXONOMY, REVIEWS], text=True)
    aspects = [aspect for line in lines.splitlines() for aspect in json.loads(line)["aspects"]]
    service = [aspect["polarity"] for aspect in aspects if aspect["category"] == "service"]
    open_report(page, binary, lines * 2, tmp_path)

    expect(page.locator("header")).to_contain_text("Repeated events left out: 24")
    counts = [str(service.count(polarity)) for polarity in ["negative", "positive", "neutral"]]
    expect(page.locator("#categories tr", has_text="service").locator("td")).to_have_text(counts)
    expect(page.locator("#time svg g")).to_have_count(14)
    expect(page.locator("#languages")).to_contain_text("ru")
    expect(page.locator("section", has_text="By branch").locator("tbody tr")).to_have_count(3)
    expect(page.locator("#uncategorised")).to_contain_text("الطعام")
    picture(page, "report")
    page.get_by_text("As a table").press("Enter")
    expect(page.locator("#time table")).to_be_visible()
    assert_fits_a_phone(page, "report")


def test_the_report_shows_markup_as_text(page, binary, tmp_path):
    aspect = {"term": "&lt;h5&gt;soup", "polarity": "positive", "category": MARKUP}
    event = {"schema": "aspectd.review/1", "event_id": "1", "lang": MARKUP, "aspects": [aspect]}
    open_report(page, binary, json.dumps(event | {"meta": {MARKUP: MARKUP}}), tmp_path)
    for place in ["#categories", "#languages", "#meta-0 h2", "#meta-0 tbody"]:
        expect(page.locator(place)).to_contain_text(MARKUP)
    expect(page.locator("#praised")).to_contain_text("<h5>soup")
    assert_no_markup_ran(page, "What the reviews say")
