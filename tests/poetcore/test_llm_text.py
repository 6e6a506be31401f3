"""What needs no poet: reading an answer, the guards, the rule for copies, and the breaker."""

import json

import pytest

from poetcore.errors import InputError
from poetcore.llm.answer import read_answer
from poetcore.llm.breaker import Breaker
from poetcore.llm.guards import plain_meaning, plain_title
from poetcore.llm.review import is_copy
from poetcore.llm.server import Server
from tests.support.endpoint import GOOD, LINES, MEANING

COUPLETS = "{}，{}。\n{}，{}。".format(*LINES)
AS_JSON = json.dumps({"title": "月夜", "lines": COUPLETS.split(), "meaning": MEANING})


@pytest.mark.parametrize(
    ("text", "title", "meaning"),
    [
        (GOOD, "月夜", MEANING),
        (AS_JSON, "月夜", MEANING),
        (f"```json\n{AS_JSON}\n```", "月夜", MEANING),
        (f"<think>《草稿》\n床前明月光，疑是地上霜。</think>{GOOD}", "月夜", MEANING),
        (f"月夜\n{COUPLETS}", "月夜", ""),
        (f"秋夜望月有所思\n{COUPLETS}", "秋夜望月有所思", ""),
        (f"《月夜》{COUPLETS}", "月夜", ""),
        (COUPLETS, "", ""),
        (
            f"好的，请看：\n\n## **月夜**\n\n{COUPLETS}\n\n**释义：** 想家了。\n\n还要吗？",
            "月夜",
            "想家了。",
        ),
        ("标题：月夜\n" + "\n".join(f"{n}. {own}" for n, own in enumerate(LINES, 1)), "月夜", ""),
    ],
)
def test_an_answer_is_read_in_any_ordinary_layout(text, title, meaning):
    assert read_answer(text, 4) == (title, LINES, meaning)


@pytest.mark.parametrize(
    "text",
    ["", "I cannot help.", '{"lines": 4}', '{"lines": [1]}', "{" * 9000 + "}", f"<think>{GOOD}"],
)
def test_an_answer_with_no_verse_has_no_lines(text):
    assert read_answer(text, 4).lines == []


@pytest.mark.parametrize(
    "added",
    [
        *"https://a.example spam.example t.me/x 例子.中国 spam。example spam．example".split(),
        *"@name ＠name /start #tag $ABC <b>x</b> [x](y) `x` mailto:x \u202e 🎉".split(),
        *["spam . com", "spam dot com", "138 0013 8000", "1.2.3.4"],
    ],
)
def test_a_meaning_that_is_more_than_prose_is_dropped(added):
    assert plain_meaning(f"Lovely moon, see {added} now.") == ""


def test_a_meaning_is_one_short_paragraph():
    for prose in (
        'She said, "Come home." It\'s 2026 (again)...',
        "愿妈妈60岁生日快乐——“福如东海”……",
    ):
        assert plain_meaning(prose) == prose
    assert plain_meaning("**One.**\n\nTwo.") == "One. Two."
    assert plain_meaning("The moon is up. " * 50) == ("The moon is up. " * 18).strip()


def test_a_title_is_a_few_chinese_characters():
    assert plain_title("《七绝·月夜》") == "七绝·月夜"
    assert not any(map(plain_title, ["月" * 13, "加微信abc", "电话13800", "<b>月</b>", "·", ""]))


@pytest.mark.parametrize(
    ("old", "written", "expected"),
    [
        ("0100", "1111", False),
        ("0110", "1111", True),
        ("1001", "1111", True),
        ("10010000", "11111111", False),
        ("00000011", "11111111", True),
        ("1000", "0111", False),
        ("1100", "0111", True),
        ("1101", "0010", False),
        ("0010", "0010", True),
    ],
)
def test_one_old_line_is_no_copy_but_a_couplet_is(old, written, expected):
    assert is_copy(*([bit == "1" for bit in bits] for bits in (old, written))) == expected


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def test_the_breaker_pauses_then_lets_one_trial_through_and_doubles_its_pause():
    breaker = Breaker(45, clock := Clock())
    for _ in range(3):
        assert breaker.allows()
        breaker.failed(clock.now)
    assert not breaker.allows()
    clock.now = 31
    assert [breaker.allows(), breaker.allows()] == [True, False]
    breaker.failed(31)
    clock.now = 90
    assert not breaker.allows()
    clock.now = 92
    assert breaker.allows()
    breaker.succeeded()
    assert [breaker.allows(), breaker.allows()] == [True, True]


def test_one_timeout_pauses_only_if_nothing_else_was_answered_meanwhile():
    breaker = Breaker(45, clock := Clock())
    clock.now = 40
    breaker.succeeded()
    clock.now = 45
    breaker.failed(0)
    assert breaker.allows()
    clock.now = 90
    for _ in range(20):  # calls that were waiting together count as one failure
        breaker.failed(45)
    assert not breaker.allows()
    clock.now = 121
    assert breaker.allows()


@pytest.mark.parametrize(
    "given",
    [
        {"url": "127.0.0.1:8000/secret"},
        {"url": "http://me:secret@127.0.0.1/v1"},
        {"url": "http://127.0.0.1/v1?key=secret"},
        {"url": "http://127.0.0.1:secret/v1"},
        {"key": "sk-secret\nx"},
        {"key": "sk-secret…"},
        {"grammar": "ollama"},
        {"seconds": 0},
    ],
)
def test_a_bad_option_is_refused_without_being_quoted(given):
    with pytest.raises(InputError) as caught:
        Server(**{"url": "http://127.0.0.1:8000/v1"} | given)
    assert "secret" not in str(caught.value)
