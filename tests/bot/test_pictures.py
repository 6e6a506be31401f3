"""Pictures from Telegram: slow ones, covered ones, and ones whose sender asks to be forgotten."""

import pytest

from tests.support.bot_api import eventually, person
from tests.support.replies import theme_of
from tests.support.shared import crescent_moon

pytestmark = pytest.mark.usefixtures("server")


@pytest.fixture
def slow(telegram):
    """A picture that does not download until the test lets it."""
    file = telegram.file(crescent_moon())
    telegram.stalled.add(file["file_id"])
    yield file
    telegram.stalled.clear()


def test_a_slow_download_holds_up_no_other_chat_and_no_picture_is_fetched_twice(
    telegram, chat, group, slow
):
    waiting = telegram.say(chat, document=slow, caption="五绝")
    eventually(lambda: telegram.downloads[slow["file_id"]])
    for _ in range(120):  # more than Telegram shows beyond an unconfirmed update
        telegram.say(group, text="闲聊")
    second = telegram.file(crescent_moon())
    assert "月" in theme_of(telegram.ask(telegram.new_id(), document=second, caption="五绝"))
    assert telegram.replies_to(waiting) == []
    telegram.stalled.clear()
    assert "月" in theme_of(telegram.reply_to(waiting))
    assert telegram.downloads[second["file_id"]] == 1


def test_forgetting_reaches_a_picture_that_is_downloading_in_another_chat(
    telegram, chat, group, slow
):
    question = telegram.ask(chat, text="/forget")
    asked = telegram.say(group, person(chat), document=slow, caption="/poem 五绝")
    eventually(lambda: telegram.downloads[slow["file_id"]])
    assert "Erased" in telegram.press_for_reply(question, chat, "erase").text
    telegram.stalled.clear()
    telegram.ask(group, person(chat), document=slow, caption="/poem 五绝")
    assert "Poems: 1 " in telegram.ask(group, text="/stats").text
    assert telegram.replies_to(asked) == []


def is_covered(reply):
    assert reply.method == "sendPhoto"
    return reply.parameters.get("has_spoiler", False)


def test_a_spoiler_stays_covered_on_every_card_made_from_it(telegram, chat):
    photo = telegram.photo(crescent_moon())
    poem = telegram.ask(chat, photo=photo, caption="五绝", has_media_spoiler=True)
    another = telegram.press_for_reply(poem, chat, "Another")
    later = [telegram.press_for_reply(another, chat, face) for face in ("As ", "✎2")]
    later.append(telegram.ask(chat, text="/rewrite 1", reply_to_message=poem.result))
    assert all(map(is_covered, [poem, another, *later]))
    assert not is_covered(telegram.ask(chat, photo=photo, caption="五绝"))


def test_a_spoiler_stays_covered_in_a_group_by_caption_or_reply(telegram, group):
    covered = {"photo": telegram.photo(crescent_moon()), "has_media_spoiler": True}
    elsewhere = {"origin": {"type": "hidden_user", "date": 1, "sender_user_name": "Someone"}}
    ways = [
        {"caption": "/acrostic 山高月小 五绝", **covered},
        {"text": "/poem 五绝", "reply_to_message": telegram.message(group, person(7), **covered)},
        {"text": "/poem 五绝", "external_reply": elsewhere | covered},
    ]
    assert [is_covered(telegram.ask(group, **way)) for way in ways] == [True] * 3


@pytest.mark.parametrize("covered", [0, 1])
def test_an_albums_card_is_covered_if_the_picture_on_it_was(telegram, chat, covered):
    parts = [
        telegram.message(chat, photo=telegram.photo(crescent_moon()), media_group_id="album")
        for _ in range(2)
    ]
    parts[covered]["has_media_spoiler"], parts[1]["caption"] = True, "五绝"
    telegram.push(*({"message": part} for part in parts))
    assert is_covered(telegram.reply_to(parts[1])) == (covered == 1)


@pytest.fixture
def self_hosted(telegram):
    telegram.self_hosted = True
    yield
    telegram.self_hosted, telegram.local_folder = False, None


@pytest.mark.usefixtures("self_hosted")
def test_a_self_hosted_server_gives_pictures_in_local_mode_and_else_the_log_says_so(
    telegram, server, chat, tmp_path
):
    def answer(data):
        file = telegram.file(data)
        del file["file_size"]
        return telegram.ask(chat, document=file, caption="五绝")

    assert "could not download" in answer(crescent_moon()).text
    assert "must run with --local" in server.log
    telegram.local_folder = tmp_path
    assert "月" in theme_of(answer(crescent_moon()))
    assert "20 MB" in answer(bytes(21 << 20)).text
