"""A whole service with a large model, in an experiment that sets it against the bundle."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.bot_api import person
from tests.support.endpoint import LINES, MEANING, Endpoint
from tests.support.replies import lines_of
from tests.support.server import ADMIN_TOKEN, Server
from tests.support.shared import FAULTY

NOTICE = "Requests leave this machine: your words go to"


@pytest.fixture(scope="module")
def telegram(module_telegram):
    return module_telegram


@pytest.fixture(scope="module")
def endpoint():
    with Endpoint() as running:
        yield running


@pytest.fixture(scope="module")
def server(tmp_path_factory, telegram, endpoint, vision_model):
    settings = {
        "POETBOT_LLM_URL": endpoint.url,
        "POETBOT_LLM_MODEL": "large",
        "POETBOT_EXPERIMENT": "writers",
        "POETBOT_WRITER_B": "bundle",
        "POETBOT_EFFORT": "fast",
    }
    with Server(tmp_path_factory.mktemp("large"), telegram, **settings) as running:
        yield running
    assert "Traceback" not in running.log, running.log


def test_start_and_the_page_say_that_requests_leave(server, telegram, chat, browser):
    assert NOTICE in telegram.ask(chat, text="/start").text
    with browser.new_page(viewport={"width": 375, "height": 740}) as page:
        page.goto(server.url)
        expect(page.locator("#privacy")).to_contain_text(NOTICE)
        expect(page.locator("#privacy")).to_be_in_viewport(ratio=1)


def test_each_person_has_one_writer_and_a_fallback_stays_in_its_arm(server, telegram, endpoint):
    large, small = [], []
    while not (large and small):
        reply = telegram.ask(who := telegram.new_id(), text="想家了")
        (large if lines_of(reply) == LINES else small).append(who)
        assert (MEANING in reply.text, "small one" in reply.text) == (who in large, False)
        telegram.press(reply, who, "👍" if who in large else "👎")
    telegram.ask(large[0], text=f"/mend {FAULTY}")
    assert len(endpoint.calls) == len(large)

    endpoint.default = 500
    assert "小模型所作" in telegram.ask(large[0], person(large[0], "zh"), text="homesick").text
    assert re.search("meaning in .*Chinese", endpoint.calls[-1].prompt)

    admin = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
    metrics = server.http.get("/metrics", headers=admin).text
    assert f'poetbot_llm_tokens_total{{kind="prompt"}} {300 * len(large)}.0' in metrics
    report = server.http.get("/api/stats", headers=admin)
    rows = {
        row["value"]: (row["poems"], row["satisfaction"])
        for name in ("arm", "writer", "bundle")
        for row in report.json()["by"][name]
    }
    assert (rows["writers/A"], rows["writers/B"]) == ((len(large) + 1, 1), (len(small), 0))
    assert (rows["llm"], rows["bundle"]) == ((len(large), 1), (len(small) + 1, 0))
    assert rows["llm:large"] == rows["llm"]
