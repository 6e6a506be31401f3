"""Starting, stopping and crashing. Each test has a service of its own."""

import json
import re
import socket

import psutil
import pytest
import redis

from poetcore.bundle import SHIPPED
from tests.support.bot_api import TOKEN, eventually, person
from tests.support.server import Server, frozen, gone
from tests.support.shared import crescent_moon
from worker.store import layout

pytestmark = pytest.mark.usefixtures("vision_model")
SECRET = TOKEN.partition(":")[2]


@pytest.fixture
def telegram(own_telegram):
    return own_telegram


def test_a_vote_outlives_a_restart_and_ctrl_c_leaves_nothing_running(tmp_path, telegram):
    with Server(tmp_path, telegram) as server:
        poem = telegram.ask(-5, text="/poem 明月")
        telegram.press(poem, 1, "👍")
        started = server.descendants()
        assert "Another `poetbot serve`" in server.run("serve").stderr
        assert server.stop() == 0
        assert len(started) >= 3
        assert gone(started)
        assert "Traceback" not in server.log

    missed = telegram.say(-5, text="/poem 梅花")
    with Server(tmp_path, telegram) as server:
        assert "梅" in telegram.reply_to(missed).text
        assert "Poems: 2 (50% rated)\nVotes: 1 (👍 1" in telegram.ask(-5, text="/stats").text
        telegram.press(poem, 1, "👎")
        assert "Votes: 1 (👍 0 · 👎 1)" in telegram.ask(-5, text="/stats").text
        assert "月" in telegram.press_for_reply(poem, 1, "Another").text
        started = server.descendants()
        server.process.kill()
        eventually(lambda: gone(started))


def test_while_redis_is_frozen_no_update_is_confirmed_and_the_page_loads(tmp_path, telegram):
    with Server(tmp_path, telegram) as server:
        telegram.ask(2, text="雪")
        in_hand = telegram.say(2, text="七律 秋风")
        with redis.Redis(unix_socket_path=str(server.socket)) as store:
            eventually(lambda: store.exists("unacked"))
        with frozen(server.child("redis")):
            message = telegram.say(1, text="明月")
            assert server.http.post("/api/poems", json={"theme": "雪"}).status_code == 503
            assert server.http.get("/readyz").status_code == 503
            assert server.http.get("/").status_code == 200
            assert telegram.updates[-1]["message"] == message
        assert all("《" in telegram.reply_to(asked).text for asked in (in_hand, message))
        assert server.write(json={"theme": "雪"})["status"] == "done"


def test_words_are_answered_while_the_vision_model_downloads(tmp_path):
    # A hub that takes the connection and says nothing, and then goes away.
    hub = socket.create_server(("127.0.0.1", 0))
    settings = {"HF_HOME": str(tmp_path / "hub"), "HF_HUB_CACHE": str(tmp_path / "hub")}
    settings |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}", "NO_PROXY": "127.0.0.1"}
    with hub, Server(tmp_path, HF_HUB_ETAG_TIMEOUT="60", **settings) as server:
        photo = server.submit(files={"photo": crescent_moon()})
        assert server.write(json={"theme": "明月"})["status"] == "done"
        assert server.http.get(f"/api/poems/{photo}?wait=1").json()["status"] == "queued"
        assert "Downloading google/siglip2" in server.log
        hub.close()
        assert "could not be downloaded" in server.outcome(photo)["error"]


def test_listed_chats_an_experiment_no_font_and_a_made_admin_token(tmp_path, telegram):
    settings = {"POETBOT_CHATS": "-7, 8", "POETBOT_FONT": "missing.ttf", "POETBOT_ADMIN_TOKEN": ""}
    settings |= {"POETBOT_EXPERIMENT": "quick", "POETBOT_EFFORT_B": "fast"}
    with Server(tmp_path, telegram, POETBOT_BUNDLE_B=str(SHIPPED), **settings) as server:
        assert "can add the id 9" in telegram.ask(9, text="明月").text
        for _ in range(2):
            asked = [telegram.say(-7, person(who), text="/poem 五绝 雪") for who in range(1, 25)]
            assert {telegram.reply_to(message).method for message in asked} == {"sendMessage"}
        assert "missing.ttf cannot be opened" in server.log

        token = server.run("dashboard").stdout.strip().partition("#")[2]
        report = server.http.get("/api/stats", headers={"Authorization": f"Bearer {token}"}).json()
        assert sorted(row["value"] for row in report["by"]["arm"]) == ["quick/A", "quick/B"]
        assert "Experiment quick: too early to say" in server.run("stats").stdout
        poems = list(map(json.loads, server.run("export").stdout.splitlines()))
        assert (len(poems), len({(poem["author"], poem["arm"]) for poem in poems})) == (48, 24)
    with Server(tmp_path, arguments=["serve", "--no-worker"], **settings) as server:
        link = server.run("dashboard", "https://poems.example/").stdout
        assert link == f"https://poems.example/dashboard#{token}\n"


def test_a_separate_worker_serves_and_the_token_stays_out_of_logs_and_redis(
    tmp_path, telegram, redis_url
):
    worker = Server(tmp_path / "worker", arguments=["worker"], REDIS_URL=redis_url)
    arguments = ["--verbose", "serve", "--no-worker"]
    with Server(tmp_path, telegram, arguments, REDIS_URL=redis_url) as server:
        message = telegram.say(987654321, photo=telegram.photo(crescent_moon()))
        assert server.http.get("/readyz").status_code == 503
        assert not server.descendants()
        assert "libtorch" not in str(psutil.Process(server.process.pid).memory_maps())
        [notice] = eventually(lambda: telegram.made("sendMessage"))
        assert "number 1 in the queue" in notice.text
        worker.launch()
        try:
            telegram.press(telegram.reply_to(message), 987654321, "👍")
        finally:
            worker.stop()
    assert "[secret]" in server.log
    assert SECRET not in server.log + worker.log

    with redis.Redis.from_url(redis_url) as store:
        [poem] = store.keys(layout.POEM + "*")
        recorded = store.hgetall(poem)
        assert {b"bundle", b"input", b"form", b"queue_ms", b"write_ms", b"total_ms"} <= set(
            recorded
        )
        assert not store.keys(layout.PHOTO + "*") + store.keys(layout.CARD + "*")
        hashes = [(key, store.hgetall(key)) for key in store.scan_iter(_type="hash")]
        texts = [store.get(key) for key in store.scan_iter(_type="string")]
        assert SECRET not in str(hashes + texts)
        assert "987654321" not in str(hashes)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"POETBOT_PORT": "eighty"}, "POETBOT_PORT"),
        ({"REDIS_URL": "localhost:6379"}, "REDIS_URL"),
        ({"REDIS_URL": "redis://:hunter2/x@localhost"}, "percent-encoded"),
        ({"POETBOT_LEXICON": "missing.txt"}, "POETBOT_LEXICON"),
        ({"POETBOT_CHATS": "@my_group"}, "POETBOT_CHATS"),
        ({"POETBOT_CHATS": ","}, "POETBOT_CHATS"),
        ({"POETBOT_EFFORT_B": "best"}, "needs POETBOT_EXPERIMENT"),
        ({"POETBOT_BUNDLE": "."}, "is not a bundle"),
        ({"POETBOT_WEBHOOK_URL": "example.org"}, "POETBOT_WEBHOOK_URL"),
        ({"POETBOT_QUEUE_LIMIT": "0"}, "POETBOT_QUEUE_LIMIT"),
    ],
)
def test_a_wrong_setting_stops_start_up_with_its_name(tmp_path, telegram, settings, cause):
    result = Server(tmp_path, telegram, **settings).run("serve", "--no-worker")
    [line] = result.stderr.splitlines()
    assert (result.returncode, cause in line, "hunter2" in line) == (1, True, False)


def test_a_rejected_token_stops_start_up_and_is_not_in_the_fullest_log(tmp_path, telegram):
    server = Server(tmp_path, telegram, TELEGRAM_BOT_TOKEN="1:wrong-secret")
    result = server.run("--verbose", "serve", "--no-worker")
    assert (result.returncode, "wrong-secret" in result.stderr) == (1, False)
    assert "rejected TELEGRAM_BOT_TOKEN" in result.stderr.splitlines()[-1]


def test_sigterm_finishes_and_sends_the_poem_in_hand(tmp_path, telegram):
    with Server(tmp_path, telegram, POETBOT_EFFORT="best") as server:
        message = telegram.say(1, text="七律 秋风")
        with redis.Redis(unix_socket_path=str(server.socket)) as store:
            eventually(
                lambda: [k for k in store.keys(layout.POEM + "*") if store.hget(k, "bundle")]
            )
        server.process.terminate()
        assert server.process.wait(60) == 0
    assert ["《" in reply.text for reply in telegram.replies_to(message)] == [True]
    [job] = set(re.findall(r"Job (\w+)", server.log))
    assert all(f"Job {job} {step}" in server.log for step in ("accepted", "written", "answered"))


def test_the_doctor_says_how_to_mend_each_thing(tmp_path, telegram, redis_url):
    def examine(server):
        result = server.run("doctor")
        rows = [row.split(maxsplit=2) for row in result.stdout.splitlines()]
        assert (result.returncode == 0) == all(state == "ok" for state, _, _ in rows)
        assert "wrong-secret" not in result.stdout + result.stderr
        return len(rows), {subject: text for state, subject, text in rows if state == "MEND"}

    with Server(tmp_path, telegram) as server:
        server.wait_for_worker()
        assert examine(server) == (7, {})
    assert "Is `poetbot serve` running?" in examine(server)[1]["Redis"]
    wrong = {"POETBOT_BUNDLE": ".", "POETBOT_FONT": "missing.ttf"}
    wrong |= {"TELEGRAM_BOT_TOKEN": "1:wrong-secret", "HF_HUB_CACHE": str(tmp_path / "none")}
    _, found = examine(Server(tmp_path, telegram, REDIS_URL=redis_url, **wrong))
    cures = {"Redis": "appendonly yes", "Workers": "poetbot worker"}
    cures |= {"Model": "not a bundle", "Vision": "poetcore download", "Font": "fonts-lxgw-wenkai"}
    assert all(cure in found[name] for name, cure in (cures | {"Token": "BotFather"}).items())
    assert "POETBOT_PORT" in examine(Server(tmp_path, POETBOT_PROT="1"))[1]["Settings"]


def test_settings_are_read_from_a_dotenv_file_as_windows_saves_it(tmp_path):
    server = Server(tmp_path)
    del server.environment["POETBOT_PORT"]
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        (tmp_path / ".env").write_text(f"POETBOT_PORT={port}\r\nREDIS_URL=\r\n", "utf-8-sig")
        assert f"Cannot listen on 127.0.0.1 port {port}" in server.run("serve").stderr
