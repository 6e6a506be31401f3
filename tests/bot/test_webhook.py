from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.bot_api import eventually, person
from tests.support.server import Server, frozen
from tests.support.shared import crescent_moon
from worker.store import layout

SITE = "https://poems.example"


@pytest.fixture(scope="module")
def telegram(module_telegram):
    return module_telegram


@pytest.fixture(scope="module")
def server(tmp_path_factory, telegram, vision_model):
    folder, arguments = tmp_path_factory.mktemp("webhook"), ["--verbose", "serve"]
    settings = {"POETBOT_WEBHOOK_URL": SITE, "POETBOT_SEND_SPEED": "1", "POETBOT_EFFORT": "fast"}
    with Server(folder, telegram, arguments, **settings) as running:
        running.wait_for_worker()
        yield running
    assert not telegram.refused
    assert telegram.webhook["secret_token"] not in running.log


def update_of(telegram, *arguments, **content):
    return {"update_id": telegram.new_id(), "message": telegram.message(*arguments, **content)}


def test_it_is_registered_with_a_secret_and_takes_nothing_without_it(server, telegram, chat):
    update = update_of(telegram, chat, text="/help")
    assert eventually(lambda: telegram.webhook)["url"] == f"{SITE}/telegram"
    assert server.http.post("/telegram", json=update).status_code == 403
    assert telegram.post(server, update, telegram.webhook["secret_token"][:-1]) == 403
    assert telegram.post(server, later := update_of(telegram, chat, text="/stats")) == 200
    assert [telegram.reply_to(later["message"])] == telegram.sent(chat)
    assert not telegram.made("getUpdates")


def test_an_update_posted_three_times_gets_one_poem(server, telegram, chat):
    update = update_of(telegram, chat, photo=telegram.photo(crescent_moon()))
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(telegram.post, [server] * 3, [update] * 3)) == [200] * 3
    telegram.reply_to(update["message"])
    telegram.post(server, stats := update_of(telegram, chat, text="/stats"))
    assert "Poems: 1 " in telegram.reply_to(stats["message"]).text
    assert len(telegram.sent(chat)) == 2


@pytest.mark.parametrize(
    "update", [None, [], "x", {}, {"update_id": 1}, {"update_id": 1, "message": {"text": "雪"}}]
)
def test_an_unusable_update_is_confirmed(server, telegram, update):
    assert telegram.post(server, update) == 200


def test_an_update_is_not_confirmed_while_redis_is_away(server, telegram, chat):
    update = update_of(telegram, chat, text="明月")
    with frozen(server.child("redis")):
        assert telegram.post(server, update) == 503
    assert telegram.post(server, update) == 200
    assert "《" in telegram.reply_to(update["message"]).text


def test_a_noisy_person_is_refused_and_paced_and_holds_up_nobody(server, telegram, chat, group):
    flood = [update_of(telegram, chat, text="五绝 雪") for _ in range(layout.PERSON_SHARE + 6)]
    with frozen(server.child("pool")):
        assert {telegram.post(server, update) for update in flood} == {200}
        telegram.post(server, quiet := update_of(telegram, group, text="/poem 明月"))
    replies = [telegram.reply_to(update["message"]) for update in flood]
    assert sum("《" in reply.text for reply in replies) == layout.PERSON_SHARE
    assert sum("Please try again" in reply.text for reply in replies) == 6
    times = sorted(reply.at for reply in replies)
    assert times[-1] - times[0] >= len(times) - 3
    assert telegram.reply_to(quiet["message"]).at < times[-1]


def test_anonymous_admins_of_two_groups_have_separate_shares(server, telegram):
    def asked_in(group):
        as_group = {"sender_chat": {"id": group, "type": "supergroup"}, "text": "/poem 五绝 雪"}
        telegram.post(server, update := update_of(telegram, group, person(1087968824), **as_group))
        return update["message"]

    with frozen(server.child("pool")):
        first = [asked_in(-1) for _ in range(layout.PERSON_SHARE + 1)]
        second = asked_in(-2)
    assert "Too many requests" in telegram.reply_to(first[-1]).text
    assert "《" in telegram.reply_to(second).text
