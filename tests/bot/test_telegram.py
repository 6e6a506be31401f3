import json
import re

import pytest

from poetcore import check
from tests.support.bot_api import BAD_GATEWAY, BOT, eventually, person, throttled
from tests.support.replies import lines_of, theme_of
from tests.support.shared import SHARED, STORK_TOWER, crescent_moon, needs_shared

pytestmark = pytest.mark.usefixtures("server")


def all_replies(telegram, chat):
    """Everything sent to the chat, once a later request has been answered too."""
    last = telegram.ask(chat, text="/poem 梅花")
    return [call for call in telegram.sent(chat) if call is not last]


def test_plain_words_in_private_become_a_poem(telegram, chat):
    assert theme_of(telegram.ask(chat, text="想家了")) == "思乡"
    assert eventually(lambda: telegram.made("sendChatAction", chat_id=chat))


def test_a_greeting_keeps_its_name_and_despair_gets_a_kind_word(telegram, chat):
    greeting, despair = (
        telegram.ask(chat, text=text).result for text in ("祝沈晓玥生日快乐", "我真的不想活了")
    )
    assert "沈晓玥" in greeting["caption"].splitlines()[0]
    assert ("12356" in greeting["caption"], "12356" in despair["caption"]) == (False, True)


def test_a_photo_is_fetched_at_the_smallest_size_that_serves(telegram, chat):
    def fetched_and_sent():
        sizes = telegram.photo(crescent_moon())
        reply = telegram.ask(chat, photo=sizes)
        assert "月" in theme_of(reply)
        [size] = [s for s in sizes if telegram.made("getFile", file_id=s["file_id"])]
        return size["width"], reply.method

    assert fetched_and_sent() == (800, "sendPhoto")
    telegram.press(telegram.ask(chat, text="/settings"), chat, "Text only")
    assert fetched_and_sent() == (320, "sendMessage")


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


@pytest.mark.parametrize("text", ["/acrostic 春 夏 秋 冬 五绝", "/poem 五言藏头诗：春夏秋冬"])
def test_an_acrostic_is_asked_for_by_command_or_in_words(telegram, group, text):
    lines = lines_of(telegram.ask(group, text=text))
    assert ("".join(line[0] for line in lines), len(lines[0])) == ("春夏秋冬", 5)


def test_a_first_line_is_continued_and_a_reply_rewrites_a_line(telegram, group):
    reply = telegram.ask(group, text="/continue 独坐小窗前 新韵 繁体")
    before = lines_of(reply)
    after = lines_of(telegram.ask(group, text="/rewrite 第三句", reply_to_message=reply.result))
    assert before[0] == "獨坐小窗前"
    assert [old == new for old, new in zip(before, after, strict=True)] == [True, True, False, True]
    assert check("\n".join(after), "新韵").ok
    assert lines_of(telegram.ask(group, text=f"/rewrite 1 {STORK_TOWER}"))[1] == "黄河入海流"


def test_chatter_edits_and_other_bots_commands_get_no_answer(telegram, group):
    telegram.say(group, text="明月")
    telegram.say(group, photo=telegram.photo(crescent_moon()))
    telegram.say(group, text="/poem@other_bot 明月")
    telegram.say(group, text="/weather")
    telegram.say(group, text=f"@{BOT['username']}_two 明月")
    telegram.say(group, text=f"/kick@other_bot @{BOT['username']}")
    telegram.say(group, text="好诗", reply_to_message=telegram.message(group, BOT, text="《诗》"))
    captioned = {"photo": telegram.photo(crescent_moon()), "caption": "/poem 明月"}
    for content in ({"text": "/poem 明月"}, captioned):  # left from before the bot chose its kinds
        edit = telegram.message(group, **content)
        telegram.deliver([{"update_id": telegram.new_id(), "edited_message": edit}])
    assert all_replies(telegram, group) == []


def test_a_message_delivered_three_times_is_answered_once(telegram, chat):
    message = telegram.message(chat, text="明月")
    telegram.push({"message": message}, {"message": message})
    telegram.reply_to(message)
    telegram.push({"message": message})
    assert len(all_replies(telegram, chat)) == 1


@pytest.mark.parametrize("captioned", [None, 0, 1, 2])
def test_an_album_gets_one_poem_steered_by_its_caption(telegram, chat, captioned):
    parts = [
        telegram.message(chat, photo=telegram.photo(crescent_moon()), media_group_id="album")
        | ({"caption": "思乡"} if at == captioned else {})
        for at in range(3)
    ]
    telegram.push({"message": parts[0]})
    eventually(lambda: not telegram.updates)
    telegram.push(*({"message": part} for part in parts[1:]))
    assert ("思乡" in theme_of(telegram.reply_to(parts[captioned or 0]))) == (captioned is not None)
    assert len(all_replies(telegram, chat)) == 1


@needs_shared
def test_every_ordinary_format_sent_as_a_file_gets_a_card(telegram):
    paths = [path for path in (SHARED / "image-formats").iterdir() if path.suffix != ".tsv"]
    files = [telegram.file(path.read_bytes()) for path in paths]
    asked = [telegram.say(telegram.new_id(), document=file) for file in files]
    assert [telegram.reply_to(message).method for message in asked] == ["sendPhoto"] * len(paths)


def test_a_still_sticker_is_a_picture(telegram, chat):
    fields = {
        "type": "regular",
        "width": 512,
        "height": 512,
        "is_animated": False,
        "is_video": False,
    }
    assert "月" in theme_of(telegram.ask(chat, sticker=telegram.file(crescent_moon(), **fields)))


def test_a_mention_asks_for_a_poem(telegram, group):
    assert theme_of(telegram.ask(group, text=f"@{BOT['username'].upper()}写一首梅花")) == "梅花"
    said = telegram.message(group, text="想家了")
    assert (
        theme_of(telegram.ask(group, text=f"@{BOT['username']}", reply_to_message=said)) == "思乡"
    )


@pytest.mark.parametrize(
    ("command", "answer", "begins"),
    [("poem", "梅花", ""), ("acrostic", "山水", "山"), ("continue", "独坐小窗前", "独坐小窗前")],
)
def test_a_bare_command_asks_and_takes_the_reply(telegram, group, command, answer, begins):
    prompt = telegram.ask(group, person(5, "zh-hans"), text=f"/{command}")
    assert prompt["reply_markup"] == {"force_reply": True, "selective": True}
    poem = telegram.ask(group, text=answer, reply_to_message=prompt.result)
    assert theme_of(poem)
    assert lines_of(poem)[0].startswith(begins)


def test_a_reply_to_a_long_text_takes_it_as_the_theme_and_keeps_the_options(telegram, group):
    said = telegram.message(group, text="梅花" + "啊" * 300)
    poem = telegram.ask(group, text="/poem 五绝 新韵", reply_to_message=said)
    assert ("Theme: 梅花" in poem.text, len(lines_of(poem)[0])) == (True, 5)
    assert "中华新韵" in telegram.ask(group, text="/check", reply_to_message=poem.result).text
    prompt = telegram.ask(group, text="/poem")
    assert telegram.ask(group, text="/poem", reply_to_message=prompt.result).text == prompt.text


def test_messages_follow_the_users_language(telegram, chat):
    chinese = person(chat, "zh-hant")
    poem = telegram.ask(chat, chinese, text="明月")
    assert ("主题：明月" in poem.text, poem.buttons[1][0]) == (True, "再来一首")
    assert "不是图片" in telegram.ask(chat, chinese, document=telegram.file(b"text")).text
    faulty = telegram.ask(chat, chinese, text="/check " + STORK_TOWER.replace("楼", "台")).text
    assert "上平十灰，而全诗押下平十一尤" in faulty
    assert not re.search("[a-z]", faulty)


def test_the_menus_suit_each_kind_of_chat_in_both_languages(telegram):
    eventually(lambda: len(telegram.made("setMyCommands")) >= 6)
    menus = {
        (call["scope"]["type"], call.parameters.get("language_code")): {
            entry["command"]: entry["description"] for entry in call["commands"]
        }
        for call in telegram.made("setMyCommands")
    }
    assert menus["all_private_chats", "zh"]["acrostic"] == "藏头诗"
    assert "settings" in menus["all_chat_administrators", None]
    assert "settings" not in menus["all_group_chats", None]


def test_a_group_that_forbids_photos_gets_the_text(telegram, group):
    refusal = {"error_code": 400, "description": "Bad Request: not enough rights to send photos"}
    telegram.failures["sendPhoto", group] = [refusal]
    reply = telegram.ask(group, text="/poem 明月")
    assert (reply.method, theme_of(reply)) == ("sendMessage", "明月")


def test_only_a_forum_topics_thread_is_answered_in(telegram, group):
    in_topic = telegram.ask(group, text="/poem 雪", message_thread_id=5, is_topic_message=True)
    in_chain = telegram.ask(group, text="/poem 雪", message_thread_id=5)
    assert in_topic["message_thread_id"] == 5
    assert "message_thread_id" not in in_chain.parameters


def test_bad_input_gets_its_cause(telegram, chat):
    def answer(**content):
        return telegram.ask(chat, **content).text

    assert "What shall I write" in answer(text="/poem")
    assert "too long" in answer(text="月" * 201)
    assert "only punctuation" in answer(text="？？")
    assert "not a picture" in answer(document=telegram.file(b"plain text", mime_type="image/png"))
    assert "cut short" in answer(document=telegram.file(crescent_moon()[:2000]))
    assert "20 MB" in answer(document=telegram.file(b"x") | {"file_size": 30_000_000})
    assert "photos and words" in answer(voice=telegram.file(b"x", duration=1))
    assert "/acrostic 春夏秋冬" in answer(text="/unknown")
    assert f"/rewrite@{BOT['username']} 3" in answer(text="/rewrite")


@pytest.mark.parametrize(("failures", "answer"), [(2, "《"), (3, "could not download")])
def test_a_failed_download_is_tried_again_and_then_reported(telegram, chat, failures, answer):
    telegram.failures["getFile", None] = [BAD_GATEWAY] * failures
    assert answer in telegram.ask(chat, photo=telegram.photo(crescent_moon())).text


def test_a_file_that_did_not_give_its_size_is_refused_before_it_is_downloaded(telegram, chat):
    file = telegram.file(bytes(21 << 20))
    telegram.stalled.add(file["file_id"])
    del file["file_size"]
    assert "20 MB" in telegram.ask(chat, document=file).text


def test_what_is_wrong_with_an_albums_caption_is_said_in_place_of_its_poem(telegram, chat):
    telegram.say(chat, photo=telegram.photo(crescent_moon()), media_group_id="album")
    telegram.say(
        chat, photo=telegram.photo(crescent_moon()), media_group_id="album", caption="月" * 201
    )
    eventually(lambda: telegram.sent(chat))
    assert ["too long" in reply.text for reply in all_replies(telegram, chat)] == [True]
    assert "Poems: 1 " in telegram.ask(chat, text="/stats").text


def test_a_video_in_an_album_does_not_cost_the_photo_its_poem(telegram, chat):
    video = telegram.file(b"x", width=1, height=1, duration=1)
    telegram.say(chat, video=video, media_group_id="album")
    photo = telegram.say(chat, photo=telegram.photo(crescent_moon()), media_group_id="album")
    only_video = telegram.say(chat, video=video, media_group_id="another")
    assert "photos and words" in telegram.reply_to(only_video).text
    assert ("月" in theme_of(telegram.reply_to(photo)), len(telegram.sent(chat))) == (True, 2)


def test_an_update_that_cannot_be_read_holds_up_no_other(telegram, chat):
    telegram.updates.append({"update_id": telegram.new_id(), "message": {"text": "雪"}})
    assert theme_of(telegram.ask(chat, text="明月")) == "明月"


def test_the_longest_theme_still_has_buttons_that_fit(telegram, chat):
    assert telegram.ask(chat, text="明月" * 100).buttons[0] == ["👍", "👎"]


def test_a_throttled_chat_waits_its_time_and_holds_up_no_other(telegram, chat, group):
    telegram.failures["sendPhoto", chat] = [throttled(3), BAD_GATEWAY]
    message = telegram.say(chat, text="明月")
    [refused] = eventually(lambda: telegram.made("failed sendPhoto", chat_id=chat))
    other, poem = telegram.ask(group, text="/help"), telegram.reply_to(message)
    assert other.at < poem.at
    assert telegram.made("failed sendPhoto", chat_id=chat)[1].at >= refused.at + 3
    assert len(all_replies(telegram, chat)) == 1


def test_a_poem_follows_a_group_that_became_a_supergroup(telegram, group):
    new = group - 10**12
    moved = {
        "error_code": 400,
        "description": "Upgraded",
        "parameters": {"migrate_to_chat_id": new},
    }
    telegram.failures["sendPhoto", group] = [moved]
    telegram.say(group, text="/poem 明月")
    [poem] = eventually(lambda: telegram.sent(new))
    assert "Thank you" in telegram.press(poem, 1, "👍")
    assert "Poems: 1 (100% rated)" in telegram.ask(new, text="/stats").text


def test_a_groups_poems_stay_with_it_when_its_id_changes(telegram, group):
    telegram.ask(group, text="/poem 明月")
    telegram.say(new := group - 10**12, migrate_from_chat_id=group)
    assert "Poems: 1 " in telegram.ask(new, text="/stats").text


def test_check_and_segment_answer_in_chat(telegram, group):
    def answer(text, **content):
        return telegram.ask(group, text=text, **content).text

    assert "合律: it keeps the rules\n五绝 · 仄起不入韵 · 平水韵" in answer(f"/check {STORK_TOWER}")
    assert "中华新韵" in answer(f"/check 新韵 {STORK_TOWER}")
    faulty = telegram.message(group, text=STORK_TOWER.replace("楼", "台"))
    assert "出韵, line 4" in answer("/check", reply_to_message=faulty)
    assert "line 2 (黄河入海) has 4" in answer("/check " + STORK_TOWER.replace("流", ""))
    assert "Paste the poem" in answer("/check")
    assert answer("/segment 白日依山尽") == "白日/依山/尽"


def test_the_stats_command_adds_up_every_chat(telegram, server, chat):
    before = json.loads(server.run("stats", "--json").stdout)
    telegram.press(telegram.ask(chat, text="明月"), chat, "👎")
    after = json.loads(server.run("stats", "--json").stdout)
    assert (after["poems"] - before["poems"], after["down"] - before["down"]) == (1, 1)


def test_a_reply_to_a_deleted_message_is_still_sent(telegram, chat):
    telegram.deleted.add((message := telegram.message(chat, text="/help"))["message_id"])
    telegram.push({"message": message})
    assert "/acrostic" in telegram.reply_to(message).text


def test_commands_read_the_quote_of_a_message_in_another_chat(telegram, group):
    def answer(command, quote):
        origin = {"type": "user", "date": 1, "sender_user": person(3)}
        quoted = {"external_reply": {"origin": origin}, "quote": {"text": quote, "position": 0}}
        return telegram.ask(group, text=command, **quoted)

    assert theme_of(answer("/poem 五绝", "想家了")) == "思乡"
    assert "合律: it keeps" in answer("/check", STORK_TOWER).text
    assert answer("/segment", "黄河入海流").text.startswith("黄河/")
    assert lines_of(answer("/continue", "独坐小窗前"))[0] == "独坐小窗前"
    assert lines_of(answer("/rewrite 1", STORK_TOWER))[1] == "黄河入海流"
    assert [line[0] for line in lines_of(answer("/acrostic", "江山如画"))] == list("江山如画")


def test_the_bots_card_quoted_from_another_chat_is_read_as_its_poem(telegram, chat, group):
    card = telegram.ask(chat, text="五绝 雪").result
    origin = {"type": "user", "date": 1, "sender_user": BOT}
    quoted = {
        "external_reply": {"origin": origin, "photo": card["photo"]},
        "quote": {"text": card["caption"], "position": 0},
    }
    assert "合律: it keeps" in telegram.ask(group, text="/check", **quoted).text
    assert theme_of(telegram.ask(group, text="/poem 五绝 梅花", **quoted)) == "梅花"
    assert not telegram.made("getFile", file_id=card["photo"][0]["file_id"])


def test_a_channels_direct_messages_are_answered_in_their_topic_and_kept_apart(telegram, group):
    def ask(subscriber, text):
        topic = {"topic_id": subscriber, "user": person(subscriber)}
        return telegram.ask(group, person(subscriber), text=text, direct_messages_topic=topic)

    assert "Saved" in telegram.press(ask(8, "/settings"), 8, "Text only")
    poems = [ask(subscriber, "/poem 五绝 雪") for subscriber in (8, 9)]
    assert [poem.method for poem in poems] == ["sendMessage", "sendPhoto"]
    replies = [*poems, telegram.press_for_reply(poems[1], 9, "Why"), ask(9, "/poem")]
    assert [reply["direct_messages_topic_id"] for reply in replies] == [8, 9, 9, 9]

    press = telegram.button_press(poems[1], 9, "👍")
    old = {name: poems[1].result[name] for name in ("chat", "message_id")} | {"date": 0}
    press["callback_query"]["message"] = old  # Telegram no longer has it, or its topic
    telegram.push(press)
    assert "Thank you" in telegram.answer_to(press)
    assert [lines_of(poems[1])[0] in ask(who, "/top").text for who in (8, 9)] == [False, True]


def test_an_admin_who_cannot_be_looked_up_is_asked_to_try_again(telegram, group):
    telegram.admins.add((group, 1))
    menu = telegram.ask(group, person(1), text="/settings")
    telegram.failures["getChatMember", group] = [BAD_GATEWAY, throttled(30)]
    assert "try again" in telegram.ask(group, person(1), text="/settings").text
    assert "try again" in telegram.press(menu, 1, "五绝")
    assert telegram.press(menu, 1, "五绝") == "Saved."


def test_a_slow_update_is_not_confirmed_and_holds_up_only_its_chat_and_an_erasure(
    telegram, chat, group
):
    question, other = telegram.ask(chat, text="/forget"), telegram.new_id()
    telegram.failures["getChatMember", group] = ["hang"]
    slow, slow_id = telegram.message(group, person(1), text="/settings"), telegram.new_id()
    telegram.deliver([{"update_id": slow_id, "message": slow}])
    eventually(lambda: telegram.made("getUpdates", offset=slow_id))
    telegram.say(group, person(chat), text="/poem 七律 雪")
    telegram.push(telegram.button_press(question, chat, "erase"))
    telegram.ask(other, text="/help")
    assert telegram.updates[0]["message"] == slow
    assert "try again" in telegram.reply_to(slow).text
    eventually(lambda: telegram.replies_to(question.result))
    telegram.ask(group, text="/poem 五绝 梅花")
    assert "no poems here" in telegram.ask(group, person(chat), text="/history").text
