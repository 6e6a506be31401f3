import re
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import expect

from poetcore import check
from tests.support.server import ADMIN_TOKEN, BLOCKED
from tests.support.shared import FAULTY, STORK_TOWER, crescent_moon


@pytest.fixture
def page(browser, server):
    errors = []
    with browser.new_page(viewport={"width": 375, "height": 740}) as opened:
        opened.on("pageerror", lambda error: errors.append(error))
        opened.on("console", lambda said: "Content Security" in said.text and errors.append(said))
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


def test_despair_gets_a_kind_word_and_so_does_its_rewritten_line(page):
    page.fill("#theme", "活着太累了，想一了百了")
    page.press("#theme", "Enter")
    expect(page.locator("#notes")).to_contain_text("12356")
    before = page.locator("#lines p").all_inner_texts()
    page.get_by_label("Rewrite line 3").click()
    expect(page.locator("#lines p").nth(2)).not_to_have_text(before[2])
    expect(page.locator("#notes")).to_contain_text("12356")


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


@pytest.mark.parametrize("kind", ["drop", "paste"])
def test_a_photo_is_dropped_or_pasted_and_another_theme_chosen(page, kind):
    page.evaluate(
        """([kind, bytes]) => {
          const data = new DataTransfer();
          data.items.add(new File([new Uint8Array(bytes)], "<b>night</b>.jpg"));
          dispatchEvent(kind === "drop" ? new DragEvent(kind, {dataTransfer: data})
                                        : new ClipboardEvent(kind, {clipboardData: data}));
        }""",
        [kind, list(crescent_moon())],
    )
    expect(page.locator("#photo-name")).to_have_text("<b>night</b>.jpg")
    page.click("#submit")
    expect(page.locator("#card")).to_be_visible()
    other = page.locator("#choices .chips").last.locator("button").first
    name = other.inner_text()
    other.click()
    expect(page.locator("#themes")).to_contain_text(name)


def test_a_phone_can_take_a_photo(browser, server):
    with browser.new_page(has_touch=True, is_mobile=True) as phone:
        phone.goto(server.url)
        with phone.expect_file_chooser() as choosing:
            phone.tap("#take")
        assert choosing.value.element.get_attribute("capture") == "environment"
        choosing.value.set_files(
            {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": crescent_moon()}
        )
        expect(phone.locator("#preview")).to_be_visible()


def test_the_keyboard_alone_writes_dislikes_saves_and_explains(page, server):
    def tab_to(id_):
        for _ in range(80):
            if page.evaluate("document.activeElement.id || document.activeElement.value") == id_:
                return page.keyboard.press("Enter")
            page.keyboard.press("Tab")
        pytest.fail(f"Tab never reaches {id_}")

    before = server.http.get("/api/stats").json()["reasons"]["dull"]
    page.keyboard.insert_text("五绝 梅花")
    page.keyboard.press("Enter")
    expect(page.locator("#card")).to_be_visible()
    tab_to("down")
    expect(page.locator("#reasons")).to_be_visible()
    tab_to("dull")
    expect(page.locator("[value=dull]")).to_have_attribute("aria-pressed", "true")
    assert server.http.get("/api/stats").json()["reasons"]["dull"] == before + 1
    with page.expect_download() as saving:
        tab_to("download")
    assert saving.value.path().read_bytes().startswith(b"\xff\xd8")
    tab_to("explain")
    expect(page.locator("#marked ruby")).to_have_count(20)


def test_the_dashboard_needs_the_token_and_draws_the_figures(page, server):
    id_ = server.write(json={"theme": "五绝 荷花"})["id"]
    server.http.post(f"/api/poems/{id_}/votes", json={"value": 1})
    page.goto(f"{server.url}/dashboard#guess")
    expect(page.locator("#status")).to_contain_text("not the admin token")
    expect(page.locator("#report")).to_be_hidden()
    page.fill("#token", ADMIN_TOKEN)
    page.press("#token", "Enter")
    expect(page.locator("#poems-chart .bar")).to_have_count(30)
    expect(page.locator("#liked-chart .dot").last).to_be_visible()
    expect(page.locator("#tables")).to_contain_text("五绝")
    expect(page.locator("#tables section", has_text="Writer")).to_contain_text("bundle")
    assert "#" not in page.url


def test_a_page_of_another_origin_cannot_ask_for_a_poem(browser, server, tmp_path):
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as other, browser.new_page() as page:
        Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://localhost:{other.server_port}")
        other.shutdown()
        with page.expect_response("**/api/poems") as posting:
            page.evaluate(
                "url => { fetch(url, {method: 'POST', mode: 'no-cors', body: '{}'}) }",
                f"{server.url}/api/poems",
            )
        assert posting.value.status == 403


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


def test_a_faulty_check_is_mended_and_shows_what_changed(page):
    page.fill("#text", STORK_TOWER)
    page.click("#run-check")
    expect(page.locator("#verdict")).to_contain_text("It keeps")
    expect(page.locator("#mend")).to_be_hidden()
    page.fill("#text", FAULTY)
    page.click("#run-check")
    expect(page.locator("#mend")).to_be_visible()
    page.fill("#text", "typed since the check")
    page.click("#mend")
    expect(page.locator("#title")).to_be_focused()
    expect(page.locator("#changes")).to_be_in_viewport(ratio=1)
    new = page.inner_text("#lines mark")
    expect(page.locator("#changes li")).to_have_text(re.compile(f"台 → {new}: .* These fit too"))
    assert check(page.inner_text("#lines")).ok
    for hidden in ("#again", "#choices", "#writer", "#regular"):
        expect(page.locator(hidden)).to_be_hidden()

    page.get_by_label("Rewrite line 2").click()
    expect(page.locator("#again")).to_be_visible()
    expect(page.locator("#mending")).to_be_hidden()


def test_a_poem_that_cannot_be_mended_is_explained_beside_the_button(page):
    page.fill("#text", FAULTY.replace("白日", BLOCKED))
    page.click("#run-check")
    page.click("#mend")
    expect(page.locator("#mend-status")).to_contain_text("does not write on that")
    expect(page.locator("#mend-status")).to_be_in_viewport()
