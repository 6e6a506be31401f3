import json
import re
import time

import pytest

from poetcore import check
from tests.support.bot_api import BOT, eventually, person, violations
from tests.support.shared import SHARED, STORK_TOWER, crescent_moon, needs_shared
from worker.store.votes import DOUBLE_TAP_MS

pytestmark = pytest.mark.usefixtures("server")


@pytest.fixture
def chat(telegram):
    return telegram.new_id()


@pytest.fixture
def group(telegram):
    return -telegram.new_id()


def theme_of(reply):
    """Also checks that the reply is a titled poem in correct metre, with its two buttons."""
    verse, theme = reply["text"].split("\n\n")
    assert re.match("《.+》\n", verse)
    assert check(verse).ok
    assert [key["text"] for key in reply["reply_markup"]["inline_keyboard"][0]] == ["👍", "👎"]
    return theme.removeprefix("主题 Theme: ")


def all_replies(telegram, chat):
    """Everything sent to the chat, once a later request has been answered too."""
    last = telegram.ask(chat, text="/poem 梅花")
    return [call for call in telegram.made("sendMessage", chat_id=chat) if call is not last]


def test_plain_words_in_private_become_a_poem(telegram, chat):
    assert theme_of(telegram.ask(chat, text="想家了")) == "思乡"
    assert eventually(lambda: telegram.made("sendChatAction", chat_id=chat))


def test_a_photo_is_fetched_at_the_smallest_size_that_serves(telegram, chat):
    assert "月" in theme_of(telegram.ask(chat, photo=telegram.photo(crescent_moon())))


@needs_shared
def test_a_real_photo_becomes_a_poem_about_it(telegram, chat):
    photo = min((SHARED / "photos" / "cat").iterdir()).read_bytes()
    assert theme_of(telegram.ask(chat, photo=telegram.photo(photo))).startswith("猫")


@pytest.mark.parametrize(
    "text",
    ["/poem 明月", "/poem@Test_Poet_Bot 明月", "/poem明月", "/POEM\u3000明月 ", "／poem 月亮"],
)
def test_the_command_works_in_a_group_however_it_is_typed(telegram, group, text):
    assert theme_of(telegram.ask(group, text=text)) == "明月"


def test_the_command_can_reply_to_a_photo_or_be_its_caption(telegram, group):
    photo = telegram.photo(crescent_moon())
    posted = telegram.message(group, sender=person(7), photo=photo)
    assert "月" in theme_of(telegram.ask(group, text="/poem", reply_to_message=posted))
    themes = theme_of(telegram.ask(group, photo=photo, caption="/poem 思乡")).split("、")
    assert themes[0] == "思乡"
    assert "月" in themes[1]


def lines_of(reply):
    return [line.rstrip("，。") for line in reply["text"].split("\n\n")[0].splitlines()[1:]]


@pytest.mark.parametrize("text", ["/acrostic 春 夏 秋 冬 五绝", "/poem 五言藏头诗：春夏秋冬"])
def test_an_acrostic_is_asked_for_by_command_or_in_words(telegram, group, text):
    lines = lines_of(telegram.ask(group, text=text))
    assert ("".join(line[0] for line in lines), len(lines[0])) == ("春夏秋冬", 5)


def test_a_first_line_is_continued_and_a_reply_rewrites_a_line(telegram, group):
    reply = telegram.ask(group, text="/continue 独坐小窗前 新韵 繁体")
    shown = telegram.message(group, BOT, text=reply["text"], reply_markup=reply["reply_markup"])
    before = lines_of(reply)
    after = lines_of(telegram.ask(group, text="/rewrite 第三句", reply_to_message=shown))
    assert before[0] == "獨坐小窗前"
    assert [old == new for old, new in zip(before, after, strict=True)] == [True, True, False, True]
    assert check("\n".join(after), "新韵").ok
    assert lines_of(telegram.ask(group, text=f"/rewrite 1 {STORK_TOWER}"))[1] == "黄河入海流"


@pytest.mark.parametrize("command", ["acrostic", "continue", "rewrite"])
def test_a_bare_command_shows_how_to_use_it(telegram, group, command):
    assert f"/{command}@" in telegram.ask(group, text=f"/{command}")["text"]


def test_chatter_edits_and_other_bots_commands_get_no_answer(telegram, group):
    telegram.say(group, text="明月")
    telegram.say(group, photo=telegram.photo(crescent_moon()))
    telegram.say(group, text="/poem@other_bot 明月")
    telegram.say(group, text="/weather")
    telegram.push({"edited_message": telegram.message(group, text="/poem 明月")})
    assert all_replies(telegram, group) == []


def test_a_message_delivered_three_times_is_answered_once(telegram, chat):
    message = telegram.message(chat, text="明月")
    telegram.push({"message": message}, {"message": message})
    telegram.reply_to(message)
    telegram.push({"message": message})
    assert len(all_replies(telegram, chat)) == 1


def test_an_album_gets_one_poem(telegram, chat):
    parts = [
        telegram.message(chat, photo=telegram.photo(crescent_moon()), media_group_id="album")
        for _ in range(3)
    ]
    telegram.push(*({"message": part} for part in parts))
    telegram.reply_to(parts[0])
    assert len(all_replies(telegram, chat)) == 1


def test_only_a_forum_topics_thread_is_answered_in(telegram, group):
    in_topic = telegram.ask(group, text="/poem 雪", message_thread_id=5, is_topic_message=True)
    in_chain = telegram.ask(group, text="/poem 雪", message_thread_id=5)
    assert in_topic["message_thread_id"] == 5
    assert "message_thread_id" not in in_chain.parameters


def test_bad_input_gets_its_cause(telegram, chat):
    def answer(**content):
        return telegram.ask(chat, **content)["text"]

    assert "Give a theme" in answer(text="/poem")
    assert "too long" in answer(text="月" * 201)
    assert "only punctuation" in answer(text="？？")
    assert "not a picture" in answer(document=telegram.file(b"plain text", mime_type="image/png"))
    assert "cut short" in answer(document=telegram.file(crescent_moon()[:2000]))
    assert "20 MB" in answer(document=telegram.file(b"x") | {"file_size": 30_000_000})
    assert "photos and words" in answer(voice=telegram.file(b"x", duration=1))
    assert f"/poem@{BOT['username']}" in answer(text="/unknown")


def test_a_failed_download_is_reported(telegram, chat):
    telegram.failures["getFile", None] = [{"error_code": 502, "description": "Bad Gateway"}]
    reply = telegram.ask(chat, photo=telegram.photo(crescent_moon()))
    assert "could not download" in reply["text"]


def test_each_person_has_one_vote_to_change_or_take_back(telegram, group):
    def stats():
        return telegram.ask(group, text="/stats")["text"]

    poem = telegram.ask(group, text="/poem 明月")
    assert "Poems: 1\n投票 Votes: 0" in stats()
    for voter in (1, 2, 3):
        telegram.press(poem, voter, "👍")
    telegram.press(poem, 3, "👎")
    assert "Votes: 3 (👍 2 · 👎 1)\n满意度 Satisfaction: 67%" in stats()

    time.sleep(DOUBLE_TAP_MS / 1000)
    assert "taken back" in telegram.press(poem, 1, "👍")
    assert "Votes: 2 (👍 1 · 👎 1)" in stats()

    def buttons():
        edit = telegram.made("editMessageReplyMarkup", chat_id=group)[-1]
        return [key["text"] for key in edit["reply_markup"]["inline_keyboard"][0]]

    eventually(lambda: buttons() == ["👍 1", "👎 1"])
    assert "Poems: 0" in telegram.ask(group - 10**9, text="/stats")["text"]


def test_a_double_tap_is_one_vote_though_telegram_refuses_the_edit(telegram, chat):
    poem = telegram.ask(chat, text="明月")
    refusal = {"error_code": 400, "description": "Bad Request: message is not modified"}
    telegram.failures["editMessageReplyMarkup", chat] = [refusal]
    taps = [telegram.button_press(poem, chat, "👍") for _ in range(2)]
    telegram.push(*taps)
    assert all("Thank you" in telegram.answer_to(tap) for tap in taps)
    assert "Votes: 1 " in telegram.ask(chat, text="/stats")["text"]


def test_a_vote_counts_only_in_the_poems_own_chat(telegram, chat, group, server):
    poem = telegram.ask(chat, text="明月")
    press = telegram.button_press(poem, 1, "👍")
    press["callback_query"]["message"] = telegram.message(group)
    telegram.push(press)
    assert "not known" in telegram.answer_to(press)

    id_ = press["callback_query"]["data"].split(":")[1]
    assert server.http.get(f"/api/poems/{id_}").status_code == 404
    assert server.http.post(f"/api/poems/{id_}/votes", json={"value": 1}).status_code == 404


def test_a_throttled_chat_waits_its_time_and_holds_up_no_other(telegram, chat, group):
    throttle = {"error_code": 429, "description": "Too Many", "parameters": {"retry_after": 3}}
    telegram.failures["sendMessage", chat] = [throttle, {"error_code": 502, "description": "Bad"}]
    message = telegram.say(chat, text="明月")
    [refused] = eventually(lambda: telegram.made("failed sendMessage", chat_id=chat))
    other, poem = telegram.ask(group, text="/help"), telegram.reply_to(message)
    assert other.at < poem.at
    assert telegram.made("failed sendMessage", chat_id=chat)[1].at >= refused.at + 3
    assert len(all_replies(telegram, chat)) == 1


def test_a_poem_follows_a_group_that_became_a_supergroup(telegram, group):
    new = group - 10**12
    moved = {
        "error_code": 400,
        "description": "Upgraded",
        "parameters": {"migrate_to_chat_id": new},
    }
    telegram.failures["sendMessage", group] = [moved]
    telegram.say(group, text="/poem 明月")
    [poem] = eventually(lambda: telegram.made("sendMessage", chat_id=new))
    assert "Thank you" in telegram.press(poem, 1, "👍")
    telegram.say(new, text="/stats")
    [stats] = eventually(lambda: telegram.made("sendMessage", chat_id=new)[1:])
    assert "Poems: 1\n投票 Votes: 1" in stats["text"]


def test_check_and_segment_answer_in_chat(telegram, group):
    def answer(text, **content):
        return telegram.ask(group, text=text, **content)["text"]

    assert "合律: it keeps the rules\n五绝 · 仄起不入韵 · 平水韵" in answer(f"/check {STORK_TOWER}")
    assert "中华新韵" in answer(f"/check 新韵 {STORK_TOWER}")
    faulty = telegram.message(group, text=STORK_TOWER.replace("楼", "台"))
    assert "出韵, line 4" in answer("/check", reply_to_message=faulty)
    assert "line 2 (黄河入海) has 4" in answer("/check " + STORK_TOWER.replace("流", ""))
    assert "Paste the poem" in answer("/check")
    assert answer("/segment 白日依山尽") == "白日/依山/尽"


def test_the_test_server_refuses_what_telegram_would():
    assert violations("sendMessage", {"chat_id": 1, "text": "😀" * 2049}) == ["text length"]
    buttons = {"inline_keyboard": [[{"text": "x", "callback_data": "月" * 22}]]}
    assert violations("sendMessage", {"chat_id": 1, "text": "x", "reply_markup": buttons})


@needs_shared
def test_the_test_server_holds_calls_to_the_published_types():
    assert violations("sendMessage", {"text": "x", "colour": 1}) == ["chat_id", "colour"]


def test_the_stats_command_adds_up_every_chat(telegram, server, chat):
    before = json.loads(server.run("stats", "--json").stdout)
    telegram.press(telegram.ask(chat, text="明月"), chat, "👎")
    after = json.loads(server.run("stats", "--json").stdout)
    assert (after["poems"] - before["poems"], after["down"] - before["down"]) == (1, 1)
