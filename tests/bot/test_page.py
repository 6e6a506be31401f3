import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from poetcore import check
from tests.support.shared import STORK_TOWER, crescent_moon

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-quic"])


@pytest.fixture
def page(browser, server):
    errors = []
    with browser.new_page(viewport={"width": 375, "height": 740}) as opened:
        opened.on("pageerror", lambda error: errors.append(error))
        opened.goto(server.url)
        yield opened
        assert opened.evaluate("document.documentElement.scrollWidth") <= 375
    assert not errors


def test_a_theme_is_written_and_voted_on(page, server):
    before = server.http.get("/api/stats").json()["votes"]
    page.fill("#theme", "明月")
    page.press("#theme", "Enter")
    expect(page.locator("#themes")).to_have_text("明月")
    assert check(page.inner_text("#lines")).ok

    for pressed, votes in (("true", before + 1), ("false", before)):
        page.click("#up")
        expect(page.locator("#up")).to_have_attribute("aria-pressed", pressed)
        expect(page.locator("#stats")).to_contain_text(f"Votes {votes} ")


def test_an_acrostic_is_written_and_a_line_of_it_rewritten(page):
    page.click("summary")
    page.fill("#acrostic", "哈哈")
    page.select_option("#script", "traditional")
    page.click("#submit")
    expect(page.locator("#notes")).to_contain_text("重字")
    before = page.locator("#lines p").all_inner_texts()
    page.get_by_label("Rewrite line 3").click()
    expect(page.locator("#lines p").nth(2)).not_to_have_text(before[2])
    expect(page.locator("#lines p").nth(1)).to_have_text(before[1])
    assert before[1].startswith("哈")


def test_a_photo_is_uploaded_and_can_be_removed(page):
    photo = {"name": "night.jpg", "mimeType": "image/jpeg", "buffer": crescent_moon()}
    page.set_input_files("#photo", photo)
    expect(page.locator("#preview")).to_be_visible()
    page.click("#submit")
    expect(page.locator("#themes")).to_contain_text("月")
    page.click("#drop-photo")
    page.click("#submit")
    expect(page.locator("#write-status")).to_contain_text("The theme is empty")


def test_a_file_that_is_no_picture_is_explained(page):
    page.set_input_files("#photo", {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": b"text"})
    page.click("#submit")
    expect(page.locator("#write-status")).to_contain_text("not a picture")


def test_a_fault_is_marked_on_its_character(page):
    page.fill("#text", STORK_TOWER.replace("楼", "台"))
    page.click("#run-check")
    expect(page.locator("#verdict")).to_contain_text("不合律")
    expect(page.locator("ruby.fault")).to_have_text("台平")
    page.fill("#text", "<b>白日依山尽</b>")
    page.click("#run-segment")
    expect(page.locator(".word")).to_have_text(["白日", "依山", "尽"])
