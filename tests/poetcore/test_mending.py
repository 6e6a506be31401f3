"""Mending makes a poem regular, changes little, and says what it changed."""

import json
import random
from dataclasses import replace

import pytest

from poetcore import InputError, Poem, Request, check
from poetcore.blocklist import Blocklist
from poetcore.cli import main
from poetcore.mending.mender import kept_share
from poetcore.reading.pasted import read_poem
from poetcore.script import is_only_simplified
from tests.support.shared import STORK_TOWER

OFF_RHYME = STORK_TOWER.replace("楼", "台")
OFF_TONE = STORK_TOWER.replace("黄河", "黄水")
OLD_STYLE = "春眠不觉晓，处处闻啼鸟。夜来风雨声，花落知多少。"


def applied(text, poem):
    """The text, with the poem's changes made to it."""
    before = read_poem(text)
    lines = list(before)
    for change in poem.changes:
        at, start = change.line - 1, change.position - 1
        if change.reason == "moved":
            lines[at] = before[int(change.about) - 1]
        assert lines[at][start:].startswith(change.old)
        lines[at] = lines[at][:start] + change.new + lines[at][start + len(change.old) :]
    return lines


def test_a_regular_poem_comes_back_untouched(poet):
    poem = poet.mend(f"《登鹳雀楼》\n{STORK_TOWER}")
    assert (poem.title, poem.lines, poem.changes) == ("登鹳雀楼", read_poem(STORK_TOWER), [])


@pytest.mark.parametrize(
    ("text", "line", "reason"),
    [(OFF_TONE, 2, "level"), (STORK_TOWER.replace("千里", "千山"), 3, "oblique")],
)
def test_only_the_word_at_fault_changes_and_others_are_offered(poet, text, line, reason):
    poem = poet.mend(text, seed=1)
    [change] = poem.changes
    assert (change.line, change.reason, len(change.old)) == (line, reason, 2)
    assert (check(str(poem)).ok, applied(text, poem)) == (True, poem.lines)
    assert 2 <= len(change.options) <= 5
    for word in change.options:
        other = replace(poem, changes=[replace(change, new=word)])
        assert word != change.new
        assert check(" ".join(applied(text, other))).ok


def test_a_wrong_rhyme_is_offered_rhyme_words(poet):
    [change] = (poem := poet.mend(OFF_RHYME, seed=1, rhyme="尤")).changes
    assert (change.line, change.reason, change.about) == (4, "rhyme", "下平十一尤")
    endings = "".join(word[-1] for word in [change.new, *change.options])
    assert (len(endings) > 2, check(str(poem)).ok) == (True, True)
    assert "尤" in poet.reader.book().listed.shared_groups(endings)


def test_lines_change_places_where_that_is_the_smaller_change(poet):
    regular = read_poem("朝辞白帝彩云间，千里江陵一日还。两岸猿声啼不住，轻舟已过万重山。")
    poem = poet.mend(" ".join(regular[at] for at in (0, 1, 3, 2)), seed=1)
    assert poem.lines == regular
    assert [(c.line, c.reason, c.about) for c in poem.changes] == [
        (3, "moved", "4"),
        (4, "moved", "3"),
    ]


@pytest.mark.parametrize("book", ["平水韵", "中华新韵"])
def test_old_style_and_jumbled_verse_is_made_regular(poet, book):
    rng, chars = (
        random.Random(0),
        sorted(set("".join(read_poem(OLD_STYLE) + read_poem(STORK_TOWER)))),
    )
    jumbled = [
        " ".join("".join(rng.choices(chars, k=w)) for _ in range(n)) for n, w in ((4, 7), (8, 5))
    ]
    for text in (OLD_STYLE, *jumbled):
        poem = poet.mend(text, seed=1, book=book)
        assert (check(" ".join(poem.lines), book).ok, applied(text, poem)) == (True, poem.lines)
        assert kept_share(read_poem(text), poem.lines) >= 0.4


def test_a_traditional_poem_keeps_its_characters_and_script(poet):
    poem = poet.mend("白日依山盡，黃水入海流。欲窮千里目，更上一層樓。", seed=1)
    assert (poem.title, poem.lines[0], poem.lines[3]) == ("無題", "白日依山盡", "更上一層樓")
    offered = "".join(poem.lines + poem.changes[0].options)
    assert not any(map(is_only_simplified, offered))


def test_no_blocked_word_is_written_or_offered(poet, monkeypatch):
    [free] = poet.mend(OFF_TONE, seed=1).changes
    monkeypatch.setattr(poet.writer, "blocklist", Blocklist([free.new, free.options[0]]))
    [change] = poet.mend(OFF_TONE, seed=1).changes
    assert {free.new, free.options[0]}.isdisjoint([change.new, *change.options])


def test_an_acrostic_and_a_given_line_do_not_change(poet):
    lines = ["白日依山尽", "碧水入海流", "欲穷千里目", "更上一层台"]
    request = Request.of(acrostic="白碧欲更", first_line=lines[0], seed=1)
    mended = poet.mender.mend(request, poet.brief(request).topic, lines, str).lines
    assert (mended[0], "".join(line[0] for line in mended)) == (lines[0], "白碧欲更")
    assert check(" ".join(mended)).ok


def test_a_mended_poem_is_stored_whole_and_a_seed_repeats_it(poet):
    poem = poet.mend(OFF_RHYME, seed=3)
    assert Poem.from_dict(json.loads(json.dumps(poem.as_dict()))) == poem
    assert poet.mend(OFF_RHYME, seed=3) == poem


def test_a_pasted_title_cannot_become_a_link():
    assert Request.mending(f"《t.me/ads @某人》{OFF_TONE}").title == "t me ads 某人"


def test_a_format_1_bundle_mends_too(released_poet):
    assert check(str(released_poet.mend(OFF_TONE, seed=1))).ok


@pytest.mark.parametrize(
    ("text", "cause"), [("", "no Chinese"), ("白日依山尽，黄河入海", "4 lines")]
)
def test_what_is_no_poem_is_refused(poet, text, cause):
    with pytest.raises(InputError, match=cause):
        poet.mend(text)


def test_the_command_mends_each_poem_of_a_file(poet, monkeypatch, tmp_path, capsys):
    monkeypatch.setattr("poetcore.cli.mend.load_poet", lambda options: poet)
    (path := tmp_path / "poems.txt").write_text(
        f"{OFF_TONE}\n\n{STORK_TOWER[:-3]}\n\n{STORK_TOWER}"
    )
    with pytest.raises(SystemExit, match="2"):
        main(["mend", str(path), "--json"])
    first, broken, regular = map(json.loads, capsys.readouterr().out.splitlines())
    assert (check(" ".join(first["lines"])).ok, first["changes"][0]["old"]) == (True, "黄水")
    assert (broken["error"][:7], regular["changes"]) == ("Poem 2:", [])
