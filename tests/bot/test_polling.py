"""Front ends that poll, with no worker."""

import pytest
import redis

from tests.support.bot_api import eventually, person
from tests.support.server import Server
from worker.store import layout


@pytest.fixture
def telegram(own_telegram):
    return own_telegram


def front_end(folder, telegram, redis_url):
    return Server(folder, telegram, ["serve", "--no-worker"], REDIS_URL=redis_url)


def test_a_download_outlives_its_front_end_unless_its_sender_is_forgotten(
    tmp_path, telegram, redis_url
):
    kept, forgotten = telegram.file(b"kept"), telegram.file(b"forgotten")
    telegram.stalled |= {kept["file_id"], forgotten["file_id"]}
    with front_end(tmp_path / "first", telegram, redis_url) as first:
        question = telegram.ask(2, text="/forget")
        telegram.say(1, document=kept)
        telegram.say(-5, person(2), document=forgotten, caption="/poem")
        eventually(lambda: len(telegram.downloads) == 2 and not telegram.updates)
        first.process.kill()
    with (
        front_end(tmp_path / "second", telegram, redis_url),
        redis.Redis.from_url(redis_url) as store,
    ):
        eventually(lambda: min(telegram.downloads.values()) == 2)
        telegram.press_for_reply(question, 2, "erase")
        telegram.stalled.clear()
        eventually(lambda: not store.exists(layout.DOWNLOADS))
        assert store.mget(store.keys(layout.PHOTO + "*")) == [b"kept"]
        assert len(store.keys(layout.POEM + "*")) == 1


def test_a_token_revoked_while_polling_stops_the_service_and_says_why(
    tmp_path, telegram, redis_url
):
    with front_end(tmp_path, telegram, redis_url) as server:
        telegram.failures["getUpdates", None] = [{"error_code": 404, "description": "Not Found"}]
        telegram.ask(1, text="/help")  # a proxy's 404 is waited out
        telegram.token = "123456:another"
        telegram.say(1, text="/help")
        assert server.process.wait(30) != 0
    assert "rejected TELEGRAM_BOT_TOKEN" in server.log.splitlines()[-1]
    assert "Traceback" not in server.log
