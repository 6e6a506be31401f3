"""How the two writers appear to people and in the figures. The tests write the poems."""

import csv
import io
import json
import re
from contextlib import closing
from dataclasses import replace

import pytest
from playwright.sync_api import expect
from redis import Redis

from poetcore.mending.changes import Change, Reason
from poetcore.poem import Note, NoteKind, Poem
from tests.support.bot_api import eventually, person
from tests.support.jobs import WRITER, WRITTEN
from tests.support.server import ADMIN_TOKEN, Server, bare_redis
from tests.support.shared import FAULTY
from worker.jobs import Writer
from worker.store.claims import Claims, Written
from worker.store.layout import SHARED
from worker.store.sharing import Shared

LINES = ["白日依山尽", "黄河入海流", "欲穷千里目", "更上一层楼"]
PLAIN = Poem("登楼", LINES, ["楼"], "", "五绝", 1, choices={"楼": []})
MEANING = "=To see <b>further</b>, *climb* {higher}."
LARGE = replace(PLAIN, writer="llm", meaning=MEANING)
FALLBACK = replace(PLAIN, notes=[Note(NoteKind.FALLBACK, "timeout")])
CHINESE = {"Accept-Language": "zh-CN"}


@pytest.fixture(scope="module")
def telegram(module_telegram):
    return module_telegram


@pytest.fixture(scope="module")
def front(tmp_path_factory, telegram):
    """A front end with no worker, and no setting of a large model."""
    folder, command = tmp_path_factory.mktemp("front"), ["serve", "--no-worker"]
    with bare_redis() as url, Server(folder, telegram, command, REDIS_URL=url) as server:
        yield server
    assert "Traceback" not in server.log, server.log


@pytest.fixture
def claims(front):
    with closing(Claims(front.environment["REDIS_URL"])) as opened:
        opened.beat("test")
        yield opened


def answer(claims, poem, arm=""):
    """Write the waiting job's poem, and return its request."""
    [job] = eventually(lambda: claims.claim(1).jobs)
    claims.begin([job.id], writer := Writer("version", arm))
    claims.succeed(job.id, writer, Written(poem, ["lóu"] * 4, b"card", 1))
    return job.request


@pytest.mark.parametrize(
    ("language", "below"),
    [
        ("en", f"Meaning: {MEANING}\nTheme: 楼\nWritten by a large language model."),
        ("zh", f"大意：{MEANING}\n主题：楼\n这首由大语言模型所作。"),
    ],
)
def test_a_chat_gets_the_meaning_as_plain_text(telegram, claims, chat, language, below):
    asked = telegram.say(chat, person(chat, language), text="登楼")
    assert answer(claims, LARGE).language == language
    reply = telegram.reply_to(asked)
    assert reply.text == f"{LARGE}\n\n{below}"
    assert not {"parse_mode", "caption_entities"} & reply.parameters.keys()
    checked = telegram.ask(chat, text="/check", reply_to_message=reply.result)
    assert checked.text.startswith("合律")

    telegram.press(reply, chat, "✎2")
    assert answer(claims, LARGE).language == "en"  # of whoever pressed


def test_a_fallback_says_so_and_why_names_its_writer(telegram, claims, chat):
    asked = telegram.say(chat, text="登楼")
    answer(claims, FALLBACK)
    reply = telegram.reply_to(asked)
    assert reply.text.endswith("so the small one wrote this.")
    assert "own small model" in telegram.press_for_reply(reply, chat, "Why").text


def test_a_poem_that_is_being_written_shows_typing_and_no_place(front, telegram, claims, chat):
    asked = telegram.say(chat, text="登楼")
    [in_chat] = eventually(lambda: claims.claim(1, lease_seconds=60).jobs)
    path = f"/api/poems/{front.submit(json={'theme': '登楼'})}"
    assert not front.http.get(path).json()["writing"]
    [on_web] = claims.claim(1, lease_seconds=60).jobs
    assert front.http.get(path).json()["writing"]
    eventually(lambda: len(telegram.made("sendChatAction", chat_id=chat)) > 1)
    for job in (in_chat, on_web):
        claims.succeed(job.id, WRITER, WRITTEN)
    assert [telegram.reply_to(asked)] == telegram.made("sendMessage", chat_id=chat)


def test_changes_too_long_for_a_caption_all_come_as_text(telegram, claims, chat):
    changes = [Change(n, 1, "白日", "青天", Reason.LEVEL, "", ["红霞"] * 5) for n in range(24)]
    asked = telegram.say(chat, text=f"/mend {FAULTY}")
    answer(claims, replace(PLAIN, changes=changes))
    reply = telegram.reply_to(asked)
    assert (reply.method, reply.text.endswith(changes[-1].text)) == ("sendMessage", True)


def test_the_api_asks_in_the_clients_language_and_gives_writer_and_meaning(front, claims):
    id_ = front.submit(json={"theme": "登楼"}, headers=CHINESE)
    assert answer(claims, LARGE).language == "zh"
    assert {"writer": "llm", "meaning": MEANING}.items() <= front.outcome(id_).items()


def test_the_page_shows_the_meaning_as_text_and_who_wrote_the_poem(front, claims, browser):
    with browser.new_page() as page:
        page.goto(front.url)
        page.fill("#theme", "登楼")
        with page.expect_response("**/api/poems"):
            page.click("#submit")
        answer(claims, LARGE)
        expect(page.locator("#meaning")).to_have_text(MEANING)
        expect(page.locator("#writer")).to_contain_text("large language model")
        expect(page.locator("#privacy")).to_be_hidden()

        with page.expect_response("**/again"):
            page.click("#again")
        answer(claims, FALLBACK)
        expect(page.locator("#notes")).to_contain_text("the small one wrote this")
        expect(page.locator("#writer")).to_contain_text("small model")
        expect(page.locator("#meaning")).to_be_hidden()


def test_a_front_end_says_what_its_workers_send_away(front, telegram, claims, chat):
    def said():
        privacy = front.http.get("/api/privacy").json()
        start = telegram.ask(chat, text="/start").text
        assert start.endswith(privacy["notice"] or "/forget")
        return privacy["shared"], privacy["notice"].partition(" go to")[0]

    assert said() == ("nothing", "")
    claims.beat("other", Shared.WORDS)
    claims.beat("test")
    assert said() == ("words", "Requests leave this machine: your words")
    claims.beat("third", Shared.PHOTOS)
    assert said() == ("photos", "Requests leave this machine: your words and photos")
    assert "离开本机" in front.http.get("/api/privacy", headers=CHINESE).json()["notice"]

    with Redis.from_url(front.environment["REDIS_URL"]) as redis:
        for shared in Shared:  # all three stopped a day ago
            redis.zincrby(SHARED, -86_400_000, shared.value)
    assert said()[0] == "photos"
    claims.beat("test")
    assert said() == ("nothing", "")


def test_figures_split_by_writer_and_a_mended_poem_counts_for_none(front, claims):
    def figures():
        admin = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
        by = front.http.get("/api/stats", headers=admin).json()["by"]
        return {
            f"{name}:{row['value']}": (row["up"], row["down"])
            for name in ("input", "writer", "bundle", "arm")
            for row in by[name]
            if row["votes"]
        }

    ids = []
    for path, body, poem, arm, value in (
        ("poems", {"theme": "登楼"}, LARGE, "test/A", 1),
        ("poems", {"theme": "登楼"}, PLAIN, "test/B", -1),
        ("mend", {"text": FAULTY}, PLAIN, "test/B", 1),
        ("poems", {"poem": FAULTY, "rewrite": 4}, PLAIN, "test/A", 1),
    ):
        ids.append(front.submit(f"/api/{path}", json=body))
        answer(claims, poem, arm)
        front.http.post(f"/api/poems/{ids[-1]}/votes", json={"value": value})
    assert figures() == {
        "input:words": (1, 1),
        "input:mend": (1, 0),
        "input:rewrite": (1, 0),
        "writer:llm": (1, 0),
        "writer:bundle": (0, 1),
        "bundle:version": (2, 1),
        "arm:test/A": (2, 0),
        "arm:test/B": (0, 1),
    }
    assert re.search(r"\nWriter\n(  bundle .*\n)?  llm .* 100%", front.run("stats").stdout)
    rows = {row["id"]: row for row in map(json.loads, front.run("export").stdout.splitlines())}
    assert [rows[id_]["writer"] for id_ in ids] == ["llm", "bundle", "", ""]
    table = csv.DictReader(io.StringIO(front.run("export", "--format", "csv").stdout))
    assert {row["meaning"] for row in table} == {"", f"'{MEANING}"}
