"""The test server refuses and withholds what Telegram's does."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.bot_api import TOKEN
from tests.support.bot_types import violations
from tests.support.shared import needs_shared


@pytest.fixture
def call(own_telegram):
    with httpx.Client(base_url=f"{own_telegram.url}/bot{TOKEN}", trust_env=False) as client:
        yield lambda method, **data: client.post(f"/{method}", data=data).json()


def test_it_keeps_to_the_limits():
    assert violations("sendMessage", {"chat_id": 1, "text": "😀" * 2049}) == ["text length"]
    buttons = {"inline_keyboard": [[{"text": "x", "callback_data": "月" * 22}]]}
    assert violations("sendMessage", {"chat_id": 1, "text": "x", "reply_markup": buttons})


@needs_shared
def test_it_holds_calls_to_the_published_types():
    assert violations("sendMessage", {"text": "x", "colour": 1}) == ["chat_id", "colour"]


def test_an_offset_asked_again_at_once_gets_one_update(own_telegram, call):
    for chat in (1, 2, 3):
        own_telegram.say(chat, text="雪")
    assert len(call("getUpdates", offset=1)["result"]) == 3
    assert min(len(call("getUpdates", offset=1)["result"]) for _ in range(5)) == 1


def test_polling_conflicts_with_another_poller_and_with_a_webhook(call):
    with ThreadPoolExecutor(2) as pool:
        answers = pool.map(lambda offset: call("getUpdates", offset=offset, timeout=2), (1, 2))
    assert {answer.get("error_code") for answer in answers} == {409, None}
    call("setWebhook", url="https://poems.example")
    assert call("getUpdates")["error_code"] == 409


def test_a_send_must_name_a_place_that_exists(own_telegram, call):
    own_telegram.message(-1, direct_messages_topic={"topic_id": 9})
    own_telegram.deleted.add(5)
    assert call("sendMessage", chat_id=-1, text="雪", direct_messages_topic_id=9)["ok"]
    for place in (
        {"chat_id": -1},
        {"chat_id": -2, "message_thread_id": 3},
        {"chat_id": -2, "reply_parameters": '{"message_id": 5}'},
    ):
        assert call("sendMessage", text="雪", **place)["error_code"] == 400
    own_telegram.refused.clear()
