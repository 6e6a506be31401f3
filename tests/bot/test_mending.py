"""Mending, in Telegram and through the API."""

import pytest

from poetcore import check
from tests.support.bot_api import eventually, person
from tests.support.replies import lines_of
from tests.support.server import BLOCKED, Server
from tests.support.shared import FAULTY, STORK_TOWER

pytestmark = pytest.mark.usefixtures("server")
NIGHT = "靜夜思\n床前明月光，疑是地上霜。舉頭望明月，低頭思故鄉。"


def is_mended(reply):
    lines = lines_of(reply)
    return check("\n".join(lines)).ok and lines[:3] == FAULTY.replace("。", "，").split("，")[:3]


def test_a_pasted_poem_is_mended_on_a_card_with_what_changed_and_why(telegram, chat):
    reply = telegram.ask(chat, text=f"/mend {FAULTY}")
    assert (reply.method, is_mended(reply)) == ("sendPhoto", True)
    assert f"台 → {lines_of(reply)[3][-1]}: it needs a rhyme" in reply.text
    assert "These fit too: " in reply.text
    assert "也可以用：" in telegram.ask(chat, person(chat, "zh"), text=f"/mend {FAULTY}").text


def test_a_mended_poem_takes_votes_and_a_new_line_and_offers_no_other(telegram, chat):
    reply = telegram.ask(chat, text=f"/mend {FAULTY}")
    assert reply.buttons == [["👍", "👎"], ["Why this?"], ["✎1", "✎2", "✎3", "✎4"]]
    assert "Thank you" in telegram.press(reply, chat, "👍")
    assert "Written by" not in telegram.press_for_reply(reply, chat, "Why").text
    changed = lines_of(telegram.press_for_reply(reply, chat, "✎2"))
    same = [old == new for old, new in zip(lines_of(reply), changed, strict=True)]
    assert same == [True, False, True, True]


def test_a_regular_poem_is_said_to_be_so_and_takes_no_vote(telegram, chat):
    reply = telegram.ask(chat, text=f"/mend 《登楼》{STORK_TOWER}")
    assert reply.text.replace("\n", "").startswith(f"《登楼》{STORK_TOWER}This poem is regular")
    assert "👍" not in str(reply.buttons)


def test_the_poem_can_be_replied_to_quoted_checked_or_asked_for(telegram, group):
    origin = {"type": "user", "date": 1, "sender_user": person(3)}
    checked = telegram.ask(group, text=f"/check {FAULTY}").result
    question = telegram.ask(group, text="/mend").result
    for content in (
        {"text": "/mend", "reply_to_message": telegram.message(group, person(3), text=FAULTY)},
        {"text": "/mend", "reply_to_message": checked},
        {"text": FAULTY, "reply_to_message": question},
        {
            "text": "/mend",
            "external_reply": {"origin": origin},
            "quote": {"text": FAULTY, "position": 0},
        },
    ):
        assert is_mended(telegram.ask(group, **content)), content


def test_what_cannot_be_mended_gets_its_cause(telegram, chat):
    causes = {
        "hello": "no Chinese characters",
        FAULTY.replace("流", ""): "line 2 (黄河入海) has 4",
        FAULTY.replace("流", "□"): "has a gap",
        FAULTY.replace("白日", BLOCKED): "does not write on that",
    }
    for text, cause in causes.items():
        assert cause in telegram.ask(chat, text=f"/mend {text}").text


def test_the_menus_and_the_help_have_it(telegram, chat):
    assert "/mend — " in telegram.ask(chat, text="/help").text
    eventually(lambda: len(telegram.made("setMyCommands")) >= 6)
    for menu in telegram.made("setMyCommands"):
        assert "mend" in [entry["command"] for entry in menu["commands"]]


def test_a_check_of_another_run_has_a_button_that_keeps_title_script_and_book(
    telegram, own_telegram, chat, tmp_path
):
    with Server(tmp_path, own_telegram, ["serve", "--no-worker"]):
        assert "reply_markup" not in own_telegram.ask(chat, text=f"/check {STORK_TOWER}").result
        checked = own_telegram.ask(chat, text=f"/check 新韵 {NIGHT}")
    reply = telegram.press_for_reply(checked, chat, "Mend")
    assert reply.text.startswith("《靜夜思》\n")
    assert "低頭思故鄉" in lines_of(reply)
    assert check("\n".join(lines_of(reply)), "新韵").ok
    assert "中华新韵" in telegram.press_for_reply(reply, chat, "Why").text


def test_a_double_tap_mends_once_and_the_poems_owner_can_erase_it(telegram, chat, group):
    checked = telegram.ask(group, person(chat), text=f"/check {FAULTY}")
    telegram.push(*(taps := [telegram.button_press(checked, 1, "Mend") for _ in range(2)]))
    assert sorted(map(telegram.answer_to, taps)) == ["", "Writing…"]
    assert is_mended(telegram.reply_to(checked.result))
    assert "Poems: 1 " in telegram.ask(group, text="/stats").text
    telegram.press_for_reply(telegram.ask(group, person(chat), text="/forget"), chat, "erase")
    assert "Poems: 0 " in telegram.ask(group, text="/stats").text


def test_the_button_needs_a_check_that_the_bot_made_and_can_read(telegram, chat):
    checked = telegram.ask(chat, text=f"/check {FAULTY}")
    lost = {"chat": checked.result["chat"], "message_id": checked.result["message_id"], "date": 0}
    for message in (lost, checked.result | {"from": person(chat)}):
        press = telegram.button_press(checked, chat, "Mend")
        press["callback_query"]["message"] = message
        telegram.push(press)
        assert "Send /mend" in telegram.answer_to(press)


def test_the_api_mends_with_options_a_card_and_reasons_in_the_readers_language(server):
    poem = server.mend(text=FAULTY, card=True, seed=3, book="xinyun")
    change = poem["changes"][-1]
    assert (poem["mended"], poem["book"], poem["seed"]) == (True, "中华新韵", 3)
    assert check("\n".join(poem["lines"]), "新韵").ok
    assert [change[name] for name in ("line", "position", "old", "reason")] == [4, 5, "台", "rhyme"]
    path = f"/api/poems/{poem['id']}"
    *_, chinese = server.http.get(path, headers={"Accept-Language": "zh"}).json()["changes"]
    assert chinese["text"].endswith(f"也可以用：{'、'.join(change['options'])}。")
    assert server.http.get(f"{path}/card").status_code == 200
    assert server.write(path=f"{path}/again", json={})["mended"]
    assert not server.write(path=f"{path}/again", json={"line": 1})["mended"]

    regular = server.mend(text=STORK_TOWER)
    assert (regular["changes"], regular["lines"][3]) == ([], "更上一层楼")


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({}, 400, "text"),
        ({"text": " "}, 400, "no Chinese"),
        ({"text": FAULTY[:12]}, 400, "4 lines"),
        ({"text": FAULTY, "form": "七绝"}, 400, "no field form"),
        ({"text": FAULTY, "seed": -1}, 400, "seed"),
        ({"text": "月" * 100_000}, 413, "too long"),
    ],
)
def test_a_bad_request_to_mend_gets_its_cause(server, body, status, cause):
    response = server.http.post("/api/mend", json=body)
    assert (response.status_code, cause in response.json()["error"]) == (status, True)
