"""Acrostics, continuing, rewriting, rhymes, script and the blocklist."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from poetcore import InputError, Poet, Request, check
from poetcore.blocklist import Blocklist
from poetcore.bundle import TRADITIONAL
from poetcore.prosody.rhymes import LEVEL_GROUPS
from poetcore.script import is_traditional, normalise
from poetcore.traditional import Traditional
from tests.support.shared import STORK_TOWER


def report(poem):
    return check("\n".join(poem.lines), poem.book)


def heads(poem):
    return "".join(line[0] for line in poem.lines)


@pytest.mark.parametrize(
    ("acrostic", "form", "written"),
    [
        ("李明", None, "七绝"),
        ("春夏秋冬", "五绝", "五绝"),
        ("祝你生日快乐", None, "七律"),
        ("海内知己天涯比邻", "五律", "五律"),
    ],
)
def test_an_acrostic_heads_the_lines_of_a_regular_poem(poet, acrostic, form, written):
    poem = poet.write(acrostic=acrostic, form=form, seed=0)
    assert heads(poem).startswith(acrostic)
    assert (poem.form, report(poem).ok, poem.notes) == (written, True, [])


@settings(max_examples=25)
@given(st.text(st.characters(min_codepoint=0x4E00, max_codepoint=0x9FA5), min_size=2, max_size=4))
def test_any_characters_are_kept_and_any_broken_rule_is_named(poet, acrostic):
    poem = poet.write("明月", acrostic=acrostic, form="五绝", seed=0, effort="fast")
    assert heads(poem).startswith(acrostic)
    assert report(poem).ok or poem.notes


def test_a_repeated_head_is_kept_and_explained(poet):
    poem = poet.write(acrostic="哈 哈，哈", seed=0, effort="fast")
    assert heads(poem).startswith("哈哈哈")
    assert "重字（哈）" in poem.notes[0].text


@pytest.mark.parametrize("line", ["独坐小窗前", "白日依山尽", "春风又绿江南岸", "朝辞白帝彩云间。"])
def test_the_users_first_line_sets_the_form_tones_and_rhyme(poet, line):
    poem = poet.write(first_line=line, seed=0)
    assert poem.lines[0] == line.rstrip("。")
    assert (report(poem).ok, poem.notes) == (True, [])
    assert not set(poem.lines) & {"黄河入海流", "明月何时照我还", "千里江陵一日还"}


def test_a_first_line_that_breaks_the_metre_is_kept_and_the_rule_named(poet):
    poem = poet.write(first_line="我在上海等你来", seed=0)
    assert poem.lines[0] == "我在上海等你来"
    assert {fault.line for fault in report(poem).faults} == {1}
    assert "出律（第1句" in poem.notes[-1].text


@pytest.mark.parametrize("form", ["五绝", "七律"])
def test_one_line_is_rewritten_and_the_rest_kept(poet, form):
    poem = poet.write("秋夜", form=form, seed=0, effort="fast")
    for number in (1, 2, 3, len(poem.lines)):
        again = poet.rewrite(poem, number, seed=0, effort="fast")
        changed = [at for at, line in enumerate(again.lines, 1) if line != poem.lines[at - 1]]
        assert (changed, again.title, report(again).ok) == ([number], poem.title, True)


def test_a_rewrite_keeps_the_acrostic_book_and_script(poet):
    poem = poet.write(acrostic="龍馬精神", book="新韵", seed=0)
    again = poet.rewrite(poem, 2, seed=1)
    assert (heads(again), again.book, again.script) == ("龍馬精神", "中华新韵", "traditional")
    assert report(again).ok


def test_a_pasted_poem_can_have_its_faulty_line_mended(poet):
    faulty = f"登鹳雀楼\n{STORK_TOWER.replace('楼', '台')}"
    poem = poet.answer(Request.of(poem=faulty, rewrite=4, seed=0))
    assert (poem.title, poem.lines[2], report(poem).rhyme) == (
        "登鹳雀楼",
        "欲穷千里目",
        "下平十一尤",
    )
    assert report(poem).ok


@pytest.mark.parametrize("book", ["平水韵", "中华新韵"])
def test_every_rhyme_group_can_be_chosen(poet, book):
    names = poet.reader.book(book).group_names
    assert len(names) == (len(LEVEL_GROUPS) if book == "平水韵" else 14)
    asked = [Request.of("春天", book=book, rhyme=name, seed=0, effort="fast") for name in names]
    for group, poem in zip(names, poet.write_all(asked), strict=True):
        rhymes = poem.lines[1][-1] + poem.lines[3][-1]
        assert group in poet.reader.book(book).listed.shared_groups(rhymes)
        assert report(poem).ok


@pytest.mark.parametrize("rhyme", ["尤", "十一尤", "下平十一尤韵", "樓"])
def test_a_rhyme_goes_by_its_name_or_by_a_character(poet, rhyme):
    assert report(poet.write("登楼", rhyme=rhyme, seed=0, effort="fast")).rhyme == "下平十一尤"


def test_traditional_script_is_the_same_poem(poet):
    simplified, traditional = (poet.write("思乡", seed=0, script=s) for s in ("简体", "繁體"))
    assert is_traditional("".join(traditional.lines))
    assert list(map(normalise, traditional.lines)) == simplified.lines


def test_a_merged_character_takes_the_form_that_its_phrase_has(poet):
    convert = Traditional.load(poet.bundle.file(TRADITIONAL)).convert
    assert convert("白发千里花发梦里") == "白髮千里花發夢裡"
    assert convert("北斗斗草栏干泪干") == "北斗鬥草欄干淚乾"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"words": "帮我写藏头诗"}, "has 0"),
        ({"words": "写一首藏头诗送给小明"}, "has 0"),
        ({"acrostic": "春"}, "2 to 8"),
        ({"acrostic": "一二三四五六七八九"}, "has 9"),
        ({"acrostic": "Li明"}, "not Li"),
        ({"acrostic": "祝你生日快乐", "form": "五绝"}, "too few"),
        ({"first_line": "床前明月"}, "5 or 7"),
        ({"first_line": "床前明月光，疑是地上霜"}, "one line"),
        ({"first_line": "床前明月光", "form": "七绝"}, "does not fit"),
        ({"first_line": "床前明月光", "acrostic": "春天"}, "does not begin"),
        ({"poem": STORK_TOWER, "rewrite": 5}, "from 1 to 4"),
        ({"poem": STORK_TOWER}, "line's number"),
        ({"words": "雪", "book": "广韵"}, "rhyme book"),
        ({"words": "雪", "rhyme": "月"}, "no level rhyme"),
        ({"words": "雪", "script": "pinyin"}, "script"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_impossible_request_names_the_cause(poet, arguments, cause):
    with pytest.raises(InputError, match=cause):
        poet.answer(Request.of(**arguments))


def test_a_blocked_word_is_found_however_it_is_typed(tmp_path):
    (path := tmp_path / "blocked.txt").write_bytes(
        "# ours\r\n賭博，ass\r\n\r\n".encode("utf-8-sig")
    )
    blocklist = Blocklist.read(path)
    assert all(map(blocklist.holds, ["赌博", "去賭 博", "赌-博", "ＡＳＳ!", "kick ass"]))
    assert not any(map(blocklist.holds, ["赌书", "class", "ours"]))
    assert blocklist.holds_poem(["赌书消得", "博山炉中"])


def test_the_blocklist_applies_to_requests_acrostics_and_output(poet, tmp_path):
    asked = [Request.of("明月", seed=seed, effort="fast") for seed in range(12)]
    free = poet.write_all(asked)
    blocked = {"赌博", "清", free[0].lines[2][:2], free[1].title} - {"明月"}
    (path := tmp_path / "blocked.txt").write_text("\n".join(blocked))
    strict = Poet.load(blocklist=path, device="cpu")
    for poem in strict.write_all(asked):
        assert not any(word in poem.title + "".join(poem.lines) for word in blocked)
    refused = [
        Request.of("賭 博之夜"),
        Request.of(acrostic="天天赌博"),
        Request.of(first_line="赌博到天明"),
        Request.rewriting(replace(free[0], title="赌博"), 1),
    ]
    assert all("does not write on that" in str(error) for error in strict.write_all(refused))


@pytest.mark.parametrize("line", ["竹色岂不好", "一株短短八九寸"])
def test_a_first_line_that_needs_repair_gets_it_in_the_next(poet, line):
    for seed in range(4):
        poem = poet.write(first_line=line, seed=seed, effort="fast")
        assert check("\n".join(poem.lines)).ok
        assert not poem.notes


def test_a_polyphone_that_ends_line_one_does_not_lead_a_rewrite_off_the_rhyme(poet):
    for seed in range(6):
        poem = "露冷夜凉重，庭空桐影斜。蛩声吟不尽，残月在窗纱。"
        assert report(poet.answer(Request.of(poem=poem, rewrite=2, seed=seed, effort="fast"))).ok
