"""The buttons under a poem, and the commands that list, set and erase."""

import re
import time
from itertools import cycle

import pytest

from poetcore import check
from tests.support.bot_api import eventually, person
from tests.support.replies import lines_of, theme_of
from tests.support.server import ADMIN_TOKEN
from tests.support.shared import crescent_moon
from worker.store.votes import DOUBLE_TAP_MS

pytestmark = pytest.mark.usefixtures("server")
ANONYMOUS = {"id": 1087968824, "is_bot": True, "first_name": "Group"}


def test_each_person_has_one_vote_to_change_or_take_back(telegram, group):
    def stats():
        return telegram.ask(group, text="/stats").text

    poem = telegram.ask(group, text="/poem 明月")
    assert "Poems: 1 (0% rated)\nVotes: 0" in stats()
    for voter in (1, 2, 3):
        telegram.press(poem, voter, "👍")
    telegram.press(poem, 3, "👎")
    assert "(👍 2 · 👎 1). Voters: 3\nSatisfaction: 67% (95% interval 21% to 94%)" in stats()

    time.sleep(DOUBLE_TAP_MS / 1000)
    assert "taken back" in telegram.press(poem, 1, "👍")
    assert "Votes: 2 (👍 1 · 👎 1)" in stats()

    def buttons():
        return telegram.made("editMessageReplyMarkup", chat_id=group)[-1].buttons[0]

    eventually(lambda: buttons() == ["👍 1", "👎 1"])
    assert "Poems: 0" in telegram.ask(group - 10**9, text="/stats").text


def test_a_double_tap_is_one_vote_though_telegram_refuses_the_edit_and_an_answer(telegram, chat):
    poem = telegram.ask(chat, text="明月")
    refusal = {"error_code": 400, "description": "Bad Request: message is not modified"}
    telegram.failures["editMessageReplyMarkup", chat] = [refusal]
    late = {"error_code": 400, "description": "Bad Request: query is too old"}
    telegram.failures["answerCallbackQuery", None] = [late]
    taps = [telegram.button_press(poem, chat, "👍") for _ in range(2)]
    telegram.push(*taps)
    answers = (
        telegram.made("answerCallbackQuery", callback_query_id=tap["callback_query"]["id"])
        for tap in cycle(taps)
    )
    assert "Thank you" in eventually(answers.__next__)[0].text
    assert "Votes: 1 " in telegram.ask(chat, text="/stats").text
    assert len(telegram.sent(chat)) == 2


def test_a_vote_counts_only_in_the_poems_own_chat(telegram, chat, group, server):
    poem = telegram.ask(chat, text="明月")
    press = telegram.button_press(poem, 1, "👍")
    press["callback_query"]["message"] = telegram.message(group)
    telegram.push(press)
    assert "no such poem" in telegram.answer_to(press)

    id_ = press["callback_query"]["data"].split(":")[1]
    assert server.http.get(f"/api/poems/{id_}").status_code == 404
    assert server.http.post(f"/api/poems/{id_}/votes", json={"value": 1}).status_code == 404


def test_a_dislike_offers_reasons_and_one_tap_gives_one(telegram, chat):
    poem = telegram.ask(chat, text="明月")
    assert "Dull" not in str(poem.buttons)
    telegram.press(poem, chat, "👎")
    [edit] = eventually(lambda: telegram.made("editMessageReplyMarkup", chat_id=chat))
    assert edit.buttons[1] == ["Off topic", "Reads badly", "Dull"]
    telegram.press(poem, chat, "Off topic")
    telegram.press(poem, chat, "Dull")
    stats = telegram.ask(chat, text="/stats").text
    assert ("Votes: 1 (👍 0 · 👎 1)" in stats, "Reasons for 👎: Dull 1\n" in stats) == (True, True)


def test_another_poem_form_or_line_needs_the_photo_no_more(telegram, chat):
    sizes = telegram.photo(crescent_moon())
    poem = telegram.ask(chat, photo=sizes)
    telegram.failures["getFile", None] = [{"error_code": 400, "description": "wrong file_id"}]
    another = telegram.press_for_reply(poem, chat, "Another")
    assert (theme_of(another), another.method) == (theme_of(poem), "sendPhoto")
    assert lines_of(another) != lines_of(poem)

    shorter = telegram.press_for_reply(poem, chat, "As 五绝")
    assert (theme_of(shorter), len(lines_of(shorter)[0])) == (theme_of(poem), 5)
    assert "As 七律" in shorter.buttons[1]
    changed = lines_of(telegram.press_for_reply(shorter, chat, "✎2"))
    same = [old == new for old, new in zip(lines_of(shorter), changed, strict=True)]
    assert same == [True, False, True, True]


def test_a_double_tap_on_another_gives_one_poem(telegram, chat):
    poem = telegram.ask(chat, text="五绝 雪")
    telegram.push(*(telegram.button_press(poem, chat, "Another") for _ in range(2)))
    telegram.ask(chat, text="五绝 梅花")
    assert "Poems: 3 " in eventually(
        lambda: telegram.replies_to(poem.result) and telegram.ask(chat, text="/stats").text
    )


def test_why_shows_themes_phrase_words_tones_rhyme_and_pinyin(telegram, chat):
    poem = telegram.ask(chat, text="/continue 白日依山尽")
    why, report = telegram.press_for_reply(poem, chat, "Why").text, check("\n".join(lines_of(poem)))
    assert "白日/依山/尽  仄仄平平仄\nbái rì yī shān jìn" in why
    assert f"Rhyme: {report.rhyme} ({report.lines[1][-1]}、{report.lines[3][-1]})" in why
    seen = telegram.press_for_reply(
        telegram.ask(chat, photo=telegram.photo(crescent_moon())), chat, "Why"
    )
    assert re.search(
        "Read from the photo.*月.*\nAlso considered.*\nKey phrase of line 1: ..", seen.text
    )


@pytest.mark.parametrize(
    "data", ["", "vote", "vote:{}:2", "vote:{}:-1:x", "line:{}:9", "set:form:x"]
)
def test_a_button_that_the_bot_never_made_does_nothing(telegram, chat, data):
    poem = telegram.ask(chat, text="五绝 雪")
    press = telegram.button_press(poem, chat, "Why")
    query = press["callback_query"]
    query["data"] = data.format(query["data"].partition(":")[2])
    telegram.push(press)
    assert re.search("no longer works|no such poem", telegram.answer_to(press))
    assert "Poems: 1 (0% rated)" in telegram.ask(chat, text="/stats").text


def test_settings_are_the_admins_and_words_override_them(telegram, group):
    telegram.admins.add((group, 1))
    assert "Only the group's admins" in telegram.ask(group, person(2), text="/settings").text
    menu = telegram.ask(group, person(1), text="/settings")
    assert "Only the group's admins" in telegram.press(menu, 2, "七律")
    assert [telegram.press(menu, 1, face) for face in ("五绝", "繁體", "新韵", "Text")] == [
        "Saved."
    ] * 4

    poem = telegram.ask(group, person(2), text="/poem 思乡")
    assert (poem.method, len(lines_of(poem)[0])) == ("sendMessage", 5)
    assert "中华新韵" in telegram.press_for_reply(poem, 2, "Why").text
    assert lines_of(telegram.ask(group, text="/acrostic 龙马风云万里"))[0][0] == "龍"
    assert len(lines_of(telegram.ask(group, text="/poem 七绝 思乡"))[0]) == 7
    chat = {"id": group, "type": "supergroup"}
    assert "✓ 五绝" in telegram.ask(group, ANONYMOUS, sender_chat=chat, text="/settings").buttons[0]


def test_history_and_top_show_only_this_chats_poems(telegram, chat, group):
    me = person(chat)
    private = telegram.ask(chat, text="五绝 暗恋")
    first, second = (
        telegram.ask(group, me, text=f"/poem 五绝 {words}") for words in ("雪", "梅花")
    )
    theirs = telegram.ask(group, person(1), text="/poem 五绝 秋风")
    for poem, voters in ((private, [chat]), (first, [1]), (theirs, [1, 2])):
        for voter in voters:
            telegram.press(poem, voter, "👍")

    def listed(command):
        text = telegram.ask(group, me, text=command).text
        found = [poem for poem in (private, first, second, theirs) if lines_of(poem)[0] in text]
        return sorted(found, key=lambda poem: text.index(lines_of(poem)[0]))

    assert listed("/history") == [second, first]
    assert listed("/top") == [theirs, first]


def test_forget_asks_first_and_then_erases_only_that_persons_things(telegram, chat, group):
    def stats():
        return telegram.ask(group, text="/stats").text

    mine, theirs = (telegram.ask(group, person(who), text="/poem 五绝 雪") for who in (chat, 1))
    for poem, voter in ((mine, 1), (theirs, 1), (theirs, chat)):
        telegram.press(poem, voter, "👍")
    telegram.press_for_reply(mine, 1, "Another")  # which has my words in it
    question = telegram.ask(group, person(chat), text="/forget")
    assert "someone else's" in telegram.press(question, 1, "erase")
    assert "Poems: 3 (67% rated)\nVotes: 3" in stats()
    assert "Erased" in telegram.press_for_reply(question, chat, "erase").text
    assert "Poems: 1 (100% rated)\nVotes: 1" in stats()
    assert "no such poem" in telegram.press(mine, 1, "Another")
    assert "no poems here" in telegram.ask(group, person(chat), text="/history").text


def test_forgetting_is_not_repeated_when_its_press_is_delivered_again(telegram, chat):
    question = telegram.ask(chat, text="/forget")
    telegram.push(press := telegram.button_press(question, chat, "erase"))
    telegram.ask(chat, text="五绝 雪")
    telegram.push(press)
    assert "Poems: 1 " in telegram.ask(chat, text="/stats").text


def test_an_anonymous_admins_poem_has_working_buttons(telegram, group):
    chat = {"id": group, "type": "supergroup"}
    poem = telegram.ask(group, ANONYMOUS, sender_chat=chat, text="/poem 五绝 雪")
    assert "Thank you" in telegram.press(poem, 1, "👍")
    question = telegram.ask(group, ANONYMOUS, sender_chat=chat, text="/forget")
    assert "admins" in telegram.press(question, 1, "删除")


def test_the_operator_deletes_a_poem_by_command_or_api(telegram, chat, server):
    poems = [telegram.ask(chat, text="五绝 雪") for _ in range(2)]
    first, second = (telegram.press_for_reply(p, chat, "Why").text.split()[-1] for p in poems)
    assert server.run("delete", first).returncode == 0
    assert "There is no poem" in server.run("delete", first).stderr
    assert server.http.delete(f"/api/poems/{second}").status_code == 401
    assert "Poems: 1 " in telegram.ask(chat, text="/stats").text
    admin = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
    assert server.http.delete(f"/api/poems/{second}", headers=admin).status_code == 204
    assert "Poems: 0 " in telegram.ask(chat, text="/stats").text
