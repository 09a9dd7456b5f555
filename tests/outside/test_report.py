"""The report, opened as a file in headless Chromium, and printed."""

import os
import subprocess

import pytest
from browsing import (
    MARKUP,
    USUAL,
    assert_fits_a_phone,
    assert_no_markup_ran,
    event,
    hotels,
    picture,
    saved,
)
from playwright.sync_api import expect

# A4 less its margins, in the pixels of CSS.
PAPER = {"width": 718, "height": 1047}


@pytest.fixture
def open_report(page, binary, tmp_path):
    def open_report(events):
        file = tmp_path / "report.html"
        subprocess.run([binary, "report", saved(events, tmp_path), "--out", file], check=True)
        page.goto(file.as_uri())

    return open_report


def test_the_report_counts_each_review_once_and_a_stray_date_leaves_the_chart(page, open_report):
    open_report(hotels() * 2)
    expect(page.locator("header")).to_contain_text("Repeated events left out: 1,510")
    expect(page.locator("#rising li").first).to_contain_text("lyon-2")
    expect(page.locator("#meta-0 tbody th").first).to_contain_text("nice-1")
    expect(page.locator("a, script")).to_have_count(0)
    chart = page.locator("#time figure").inner_html()
    picture(page, "report")
    open_report([*hotels(), event(9999, USUAL[0], -3650)])
    assert page.locator("#time figure").inner_html() == chart
    page.get_by_text("As a table").press("Enter")
    expect(page.locator("#time tbody tr")).to_have_count(60)
    assert_fits_a_phone(page, "report")


def test_paper_has_every_day_and_every_shop(page, open_report):
    open_report(hotels() + [event(3000 + it, USUAL[3], it, hotel=f"x{it}") for it in range(20)])
    last_shop = page.locator("#meta-0 tbody tr").last
    expect(last_shop).to_be_hidden()
    page.set_viewport_size(PAPER)
    page.emulate_media(media="print")
    bars = page.locator("#time rect")
    expect(bars).to_have_count(60)
    box = bars.last.bounding_box()
    assert 0 < box["x"] + box["width"] <= PAPER["width"]
    assert last_shop.evaluate("row => row.checkVisibility()")
    if folder := os.environ.get("SCREENSHOTS"):
        page.pdf(path=f"{folder}/report.pdf", format="A4")


def test_the_report_shows_markup_as_text(page, open_report):
    aspect = {"term": "&lt;h5&gt;soup", "polarity": "positive", "category": MARKUP}
    found = {"schema": "aspectd.review/1", "event_id": "1", "lang": MARKUP, "aspects": [aspect]}
    open_report([found | {"meta": {MARKUP: MARKUP}}])
    for place in ["#categories", "#languages", "#meta-0 h2", "#meta-0 tbody", "#praise"]:
        expect(page.locator(place)).to_contain_text(MARKUP)
    expect(page.locator("#praised")).to_contain_text("<h5>soup")
    assert_no_markup_ran(page, "What the reviews say")
