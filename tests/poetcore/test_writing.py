import random
import re
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from poetcore import InputError, Poem, Poet, Request, check
from poetcore.blocklist import Blocklist
from poetcore.evaluation.poems import measure_poems, repeats_a_character
from poetcore.prosody.forms import FORMS
from poetcore.themes.finder import Topic
from poetcore.themes.lexicon import Lexicon, Theme
from poetcore.themes.scene import Scene
from tests.support.shared import SHARED, needs_shared

# The rules again, written out apart from the code that the masks and checker share.
LINES = {"a": ".Z.PZ", "A": ".ZZPP", "b": ".PPZZ|PPZPZ", "B": "PP.ZP|ZPPZP"}
PATTERNS = ("aBbAaBbA", "ABbAaBbA", "bAaBbAaB", "BAaBbAaB")


def fits(tones, kind):
    head = "" if len(tones) == 5 else ".P" if kind in "aA" else ".Z"
    return any(
        all(need == "." or need in has for need, has in zip(head + template, tones, strict=True))
        for template in LINES[kind].split("|")
    )


def keeps_the_rules(book, lines):
    tones = [[book.listed.tones[char] for char in line] for line in lines]
    return any(
        all(map(fits, tones, pattern))
        and book.listed.shared_groups(
            "".join(line[-1] for line, kind in zip(lines, pattern, strict=False) if kind.isupper())
        )
        for pattern in PATTERNS
    )


@pytest.mark.parametrize(("book", "count"), [("平水韵", 60), ("中华新韵", 16)])
def test_poems_of_all_forms_keep_the_rules_and_show_their_subjects(poet, book, count):
    figures = measure_poems(poet, list(poet.lexicon.themes), count, book=book)
    assert (len(figures.poems), figures.regular, figures.with_subjects) == (count,) * 3
    assert all(keeps_the_rules(poet.reader.book(book), poem.lines) for poem in figures.poems)
    assert {poem.form for poem in figures.poems} == set(FORMS)
    reports = poet.reader.check([poem.lines for poem in figures.poems], book)
    assert len({report.pattern for report in reports}) >= 3
    assert np.median([score for report in reports for score in report.parallelism]) > 0.8


def test_every_subject_has_a_line(poet):
    poem = poet.write("雪夜 梅花 思乡", seed=0)
    assert sorted(poem.themes) == ["思乡", "梅花", "雪夜"]
    for name in poem.themes:
        phrases = [name, *poet.lexicon.themes[name].key_phrases]
        assert any(phrase in line for phrase in phrases for line in poem.lines)


def test_words_that_read_as_a_title_are_the_title_and_a_sentence_is_not(poet):
    assert poet.write("秋江送别", seed=0, effort="fast").title == "秋江送别"
    assert poet.write("我好想家啊", effort="fast").title in poet.lexicon.themes["思乡"].titles


def test_the_measures_can_fail(poet):
    assert not keeps_the_rules(
        poet.reader.book(), ["白日依山尽", "黄河入海流", "欲穷千里目", "更上一层台"]
    )
    assert not repeats_a_character(["青青河畔草", "郁郁园中柳"])
    assert repeats_a_character(["青青河畔草", "草色入帘青"])


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("effort", ["fast", "best"])
def test_every_form_is_written_at_every_effort(poet, form, effort):
    poem = poet.write("送别", form=form.name, seed=0, effort=effort)
    assert [len(line) for line in poem.lines] == [form.width] * form.lines
    assert keeps_the_rules(poet.reader.book(), poem.lines)
    assert not repeats_a_character(poem.lines)


def test_the_same_seed_gives_the_same_poem_and_no_seed_a_new_one(poet):
    assert poet.write("明月", seed=1) == poet.write("明月", seed=1)
    poems = [poet.write("明月") for _ in range(3)]
    assert len({tuple(poem.lines) for poem in poems}) == 3
    assert poet.write("明月", seed=poems[0].seed) == poems[0]


def test_the_title_is_the_themes_most_relevant_one_outside_the_first_line(poet):
    titles = ["边塞", "荷花", "战马", "莲叶"]
    lexicon = Lexicon([Theme("夏", [], ["采莲"], ["荷花"], [], titles)])
    assert (
        Poet(poet.bundle, lexicon, poet.device, {}, Blocklist())
        .write("夏", form="五绝", seed=0)
        .title
        == "莲叶"
    )


def test_a_list_is_answered_in_order_and_a_bad_request_fails_alone(poet):
    requests = [Request.of("雪", form="五绝"), Request.of(photo=b"text"), Request.of("梅花")]
    snow, refusal, plum = poet.write_all(requests)
    assert (snow.themes, len(snow.lines[0]), plum.themes) == (["雪"], 5, ["梅花"])
    assert isinstance(refusal, InputError)


def test_all_forms_share_one_batch_and_each_poem_is_as_it_would_be_alone(poet, monkeypatch):
    requests = [Request.of("秋江", form=form, seed=3, effort="fast") for form in FORMS]
    requests.append(Request.of(first_line="独坐小窗前", seed=3, effort="fast"))
    alone, lines_begun = list(map(poet.answer, requests)), Mock(wraps=poet.desk.start_line)
    monkeypatch.setattr(poet.desk, "start_line", lines_begun)
    assert poet.write_all(requests) == alone
    assert [len(call.args[0]) for call in lines_begun.call_args_list] == [4, 5, 5, 5, 2, 2, 2, 2]


def test_the_half_precision_of_a_gpu_writes_regular_poems(monkeypatch):
    monkeypatch.setattr("poetcore.writing.desk.pack_for_writing", lambda network: network.half())
    requests = [Request.of("秋江", form=form, seed=0, effort="fast") for form in ("五绝", "七绝")]
    poems = Poet.load(device="cpu").write_all(requests)
    assert [check("\n".join(poem.lines)).ok for poem in poems] == [True, True]


@settings(max_examples=40)
@given(st.data())
def test_any_phrase_gives_a_regular_poem_or_a_refusal_and_never_a_dead_end(poet, data):
    chars = st.sampled_from(sorted(poet.desk.masks("平水韵").writable)) | st.sampled_from(
        "长重相为悠江"
    )
    phrase = data.draw(st.text(chars, min_size=2, max_size=4))
    form = data.draw(st.sampled_from(["五绝", "七绝"]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            poet._finder,
            "find",
            lambda *_: Topic([Theme("题", [], ["题"], [phrase], [], [])], "题", Scene(), []),
        )
        [poem] = poet.write_all([Request.of("题", form=form, seed=0, effort="fast")])
    if isinstance(poem, Poem):
        assert phrase in poem.lines[0]
        assert check("\n".join(poem.lines)).ok
    else:
        assert re.match("No phrase of the theme|No poem fits", str(poem))


def test_a_polyphone_is_placed_only_as_its_word_reads_it(poet):
    masks, groups = poet.desk.masks("平水韵"), set("寒")
    assert masks.admits("长安", 3, "xZZPP", groups)
    assert not masks.admits("长大", 3, "xZPPZ", groups)
    assert masks.admits("轻重", 0, "xZPPZ", groups)
    assert not masks.admits("轻重", 0, "xPPZZ", groups)

    chang, da, an = poet.desk.vocabulary.encode("长大安")
    level_first = torch.tensor(masks.line("xZPPZ", groups, np.zeros((5, 1))).pair_rule[4])
    banned = masks.pairs(backward=False).banned_after(torch.tensor(chang), level_first)
    assert da in banned
    assert an not in banned


@needs_shared
def test_shixuehanying_serves_in_place_of_the_lexicon():
    poet = Poet.load(lexicon=SHARED / "shixuehanying.txt", device="cpu")
    assert len(poet.lexicon.themes) > 1000
    for name in random.Random(0).sample(sorted(poet.lexicon.themes), 20):
        poem = poet.write(name, seed=0, effort="fast")
        assert poem.phrase in poet.lexicon.themes[name].phrases
        assert poem.phrase in poem.lines[0]
        assert check("\n".join(poem.lines)).ok
    assert "月" in poet.write("明月").themes[0]
    assert poet.recognize(min((SHARED / "photos" / "dog").iterdir()))[0].name == "犬"
