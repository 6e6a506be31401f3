"""Starting, stopping and crashing. Each test has a service of its own."""

import json
import re
import socket

import psutil
import pytest
import redis

from poetcore.bundle import SHIPPED
from tests.support.bot_api import TOKEN, BotApi, eventually, person
from tests.support.server import Server
from tests.support.shared import crescent_moon
from worker.store import layout

pytestmark = pytest.mark.usefixtures("vision_model")
SECRET = TOKEN.partition(":")[2]


@pytest.fixture
def telegram():
    api = BotApi()
    yield api
    api.close()
    assert not api.refused


def gone(processes):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(map(alive, processes))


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


def test_every_request_is_answered_once_though_each_part_is_killed(tmp_path, telegram):
    with Server(tmp_path, telegram) as server:
        asked = [telegram.say(1, text="明月")]
        telegram.reply_to(asked[0])
        for part in ("pool", "worker", "redis"):
            victim = server.child(part)
            asked += [telegram.say(1, text="七律 秋风") for _ in range(4)]
            eventually(lambda: not telegram.updates)
            victim.kill()
            asked.append(telegram.say(1, text="雪"))
            assert all("《" in telegram.reply_to(message).text for message in asked)
        assert f"Poems: {len(asked)} " in telegram.ask(1, text="/stats").text
        assert len(telegram.sent(1)) == len(asked) + 1


def test_while_redis_is_frozen_no_update_is_confirmed_and_the_page_loads(tmp_path, telegram):
    with Server(tmp_path, telegram) as server:
        telegram.ask(2, text="雪")
        frozen, in_hand = server.child("redis"), telegram.say(2, text="七律 秋风")
        with redis.Redis(unix_socket_path=str(server.socket)) as store:
            eventually(lambda: store.exists("unacked"))
        frozen.suspend()
        try:
            message = telegram.say(1, text="明月")
            assert server.http.post("/api/poems", json={"theme": "雪"}).status_code == 503
            assert server.http.get("/readyz").status_code == 503
            assert server.http.get("/").status_code == 200
            assert telegram.updates[-1]["message"] == message
        finally:
            frozen.resume()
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
        asked = [telegram.say(-7, person(who), text="/poem 五绝 雪") for who in [*range(1, 25)] * 2]
        assert {telegram.reply_to(message).method for message in asked} == {"sendMessage"}
        assert "missing.ttf cannot be opened" in server.log

        token = re.search(r"/dashboard#(\S+)", server.log)[1]
        report = server.http.get("/api/stats", headers={"Authorization": f"Bearer {token}"}).json()
        assert sorted(row["value"] for row in report["by"]["arm"]) == ["quick/A", "quick/B"]
        assert "Experiment quick: too early to say" in server.run("stats").stdout
        poems = list(map(json.loads, server.run("export").stdout.splitlines()))
        assert (len(poems), len({(poem["author"], poem["arm"]) for poem in poems})) == (48, 24)
    with Server(tmp_path, arguments=["serve", "--no-worker"], **settings) as server:
        assert eventually(lambda: re.search(r"/dashboard#(\S+)", server.log))[1] == token


def test_a_separate_worker_serves_and_the_token_stays_out_of_logs_and_redis(
    tmp_path, telegram, redis_url
):
    (tmp_path / "worker").mkdir()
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
    assert "[token]" in server.log
    assert SECRET not in server.log + worker.log

    with redis.Redis.from_url(redis_url) as store:
        [poem] = store.keys(layout.POEM + "*")
        recorded = store.hgetall(poem)
        assert {b"bundle", b"input", b"form", b"queue_ms", b"write_ms", b"total_ms"} <= set(
            recorded
        )
        assert not store.keys(layout.PHOTO + "*") + store.keys(layout.CARD + "*")
        hashes = [(key, store.hgetall(key)) for key in store.scan_iter(_type="hash")]
        assert SECRET not in str(hashes)
        assert "987654321" not in str(hashes)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"POETBOT_PORT": "eighty"}, "POETBOT_PORT"),
        ({"REDIS_URL": "localhost:6379"}, "REDIS_URL"),
        ({"POETBOT_LEXICON": "missing.txt"}, "POETBOT_LEXICON"),
        ({"POETBOT_CHATS": "@my_group"}, "POETBOT_CHATS"),
        ({"POETBOT_CHATS": ","}, "POETBOT_CHATS"),
        ({"POETBOT_EFFORT_B": "best"}, "needs POETBOT_EXPERIMENT"),
        ({"POETBOT_BUNDLE": "."}, "is not a bundle"),
        ({"TELEGRAM_BOT_TOKEN": "1:wrong-secret"}, "rejected TELEGRAM_BOT_TOKEN"),
    ],
)
def test_a_wrong_setting_stops_start_up_with_its_name(tmp_path, telegram, settings, cause):
    result = Server(tmp_path, telegram, **settings).run("serve", "--no-worker")
    assert result.returncode == 1
    assert cause in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr
    assert "wrong-secret" not in result.stderr


def test_settings_are_read_from_a_dotenv_file_as_windows_saves_it(tmp_path):
    server = Server(tmp_path)
    del server.environment["POETBOT_PORT"]
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        (tmp_path / ".env").write_text(f"POETBOT_PORT={port}\r\nREDIS_URL=\r\n", "utf-8-sig")
        assert f"Cannot listen on 127.0.0.1 port {port}" in server.run("serve").stderr
