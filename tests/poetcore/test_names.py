"""Names keep their characters, and a poem keeps to one script."""

import pytest

from poetcore import Request
from poetcore.script import is_only_simplified, is_only_traditional


@pytest.mark.parametrize(
    ("typed", "script", "heads"),
    [
        ("沈月平安", "traditional", "沈月平安"),
        ("沈月平安", "simplified", "沈月平安"),
        ("余光中", "traditional", "余光中"),
        ("岳云平安", "traditional", "岳雲平安"),
        ("朴真快乐", "traditional", "朴真快樂"),
        ("祝涂丽好", "traditional", "祝涂麗好"),
        ("钟楚红", "traditional", "鍾楚紅"),
        ("沈從文", "simplified", "沈从文"),
        ("陈昇平安", "simplified", "陈昇平安"),
        ("王喆", "traditional", "王喆"),
        # These are words, and no names.
        ("谷雨平安", "traditional", "穀雨平安"),
        ("余生有你", "traditional", "餘生有你"),
        ("恭喜发财", "traditional", "恭喜發財"),
    ],
)
def test_a_name_changes_only_with_the_script(poet, typed, script, heads):
    poem = poet.write(acrostic=typed, script=script, seed=1, effort="fast")
    assert (poem.acrostic, poem.notes) == (heads, [])
    assert poet.rewrite(poem, 1, seed=1, effort="fast").acrostic == heads


@pytest.mark.parametrize(
    ("typed", "script"),
    [
        ("李乾安康", "simplified"),
        ("陈汎快乐", "simplified"),
        ("李昇平安", "simplified"),
        ("陳小明生日快乐", "simplified"),
        ("陳國華生日快乐", "traditional"),
        ("白髮如新", "traditional"),
    ],
)
def test_a_poem_takes_the_script_of_most_of_its_acrostic(poet, typed, script):
    poem = poet.write(acrostic=typed, seed=1, effort="fast")
    is_foreign = is_only_traditional if script == "simplified" else is_only_simplified
    assert poem.script == script
    assert not any(map(is_foreign, poem.title + "".join(poem.lines)))


@pytest.mark.parametrize(
    ("words", "spelled"),
    [
        ("岳飞 繁体", "岳"),
        ("读沈从文", "沈从文"),
        ("访余光中故居 繁体", "余光"),
        ("祝王丽生日快乐 繁体", "王麗"),
    ],
)
def test_a_title_does_not_respell_the_users_words(poet, words, spelled):
    assert spelled in poet.write(words, seed=1, effort="fast").title


@pytest.mark.parametrize(
    ("line", "converted"),
    [
        ("春来发几枝", "春來發幾枝"),
        ("天涯占梦数", "天涯占夢數"),
        ("潘岳悼亡犹费词", "潘岳悼亡猶費詞"),
    ],
)
def test_a_line_takes_the_traditional_forms_of_verse(poet, line, converted):
    assert poet.write(first_line=line, script="繁体", effort="fast").lines[0] == converted


def test_a_greeting_makes_no_ill_word_of_a_name(poet):
    ill = {"沈痾", "沈疴", "沈沦", "涂炭", "余生", "黄泉", "白骨"}
    asked = [
        Request.of("生日快乐", acrostic=heads, seed=seed, effort="fast")
        for heads in ("沈涂余黄", "余白沈涂")
        for seed in range(12)
    ]
    assert ill - {"白骨"} <= set(poet.brief(asked[0]).topic.forbidden)
    for poem in poet.write_all(asked):
        assert ill.isdisjoint(line[:2] for line in poem.lines)
