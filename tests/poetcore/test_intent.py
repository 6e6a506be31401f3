"""What a request is read to mean, and what follows from that for its poem."""

import json
import re
from dataclasses import replace

import pytest

from poetcore import InputError, Poem, Request
from poetcore.blocklist import Blocklist
from poetcore.intent.counts import false_counts
from poetcore.intent.occasion import RECIPIENTS, SITUATIONS, Intent, Occasion
from tests.support.shared import crescent_moon


def topic(poet, words, **options):
    return poet.brief(Request.of(words, **options)).topic


def written(poet, words, count=6):
    asked = [Request.of(words, seed=seed, effort="fast") for seed in range(count)]
    return " ".join(poem.title + " ".join(poem.lines) for poem in poet.write_all(asked))


@pytest.mark.parametrize(
    ("words", "occasion", "unwanted"),
    [
        ("失恋了，他跟别人结婚了", "setback", "贺 良缘"),
        ("我没有升职", "setback", "贺 荣升"),
        ("宝宝没保住，流产了", "mourning", "喜 贺 欢"),
        ("今天是妈妈的生日，她已经走了三年", "mourning", "寿 贺 喜 祝"),
        ("祝天堂的爸爸生日快乐", "mourning", "寿 乐 祝"),
        ("祝爷爷八十大寿", "greeting", "鹤归 死 愁 泪"),
        ("my cat died", "mourning", "喜 乐"),
    ],
)
def test_the_occasion_chooses_the_words_that_are_not_written(poet, words, occasion, unwanted):
    found, text = topic(poet, words), written(poet, words)
    assert found.intent.occasion == occasion
    assert set(unwanted.split()) <= set(found.forbidden)
    assert not [word for word in found.forbidden if word in text]


@pytest.mark.parametrize(
    ("words", "situation", "tag"),
    [
        ("同学的父亲去世了，想安慰他", "condolence", "悼慰问:"),
        ("宝宝没保住，流产了", "miscarriage", "悼流产:"),
        ("失恋了，他跟别人结婚了", "break_up", "忧分手:"),
        ("祝爷爷八十大寿", "birthday", "喜生日:"),
        ("雪夜访友", "", "雪夜"),
    ],
)
def test_the_networks_are_told_the_situation(poet, words, situation, tag):
    found = topic(poet, words)
    assert (found.intent.situation, found.prompt[: len(tag)]) == (situation, tag)


def test_a_condolence_does_not_mourn_the_living(poet):
    asked = [Request.of("王经理的母亲过世了，写诗慰问", seed=n, effort="fast") for n in range(4)]
    for poem in poet.write_all(asked):
        assert "王经理" in poem.title
        assert set("悼挽哭").isdisjoint(poem.title)


@pytest.mark.parametrize(
    ("asked", "true", "false"),
    [
        ("结婚25年", "廿五春秋 二十五年 一年 十里 三更", "廿年 五年 二十五旬 二十年 五十春"),
        ("妈妈六十岁", "六十春 六旬 千年", "七十 六十三 十载 六年"),
        ("走了两年", "两年 二载 一日", "三载 十二年"),
        ("生日快乐", "岁岁 三春 百年", "八十 三年 卅载"),
    ],
)
def test_only_the_requests_own_counts_may_be_written(asked, true, false):
    pattern = re.compile(false_counts(asked))
    assert not list(filter(pattern.search, true.split()))
    assert all(map(pattern.search, false.split()))


def test_a_personal_poem_invents_no_age_and_a_classical_one_may(poet):
    personal, classical = (
        poet.brief(Request.of(own)) for own in ("祝奶奶八十七岁生日快乐", "边塞")
    )
    assert (bool(personal.unwanted.search("九十")), classical.unwanted.search("十年")) == (
        True,
        None,
    )


def test_a_word_that_marks_another_relative_is_forbidden_unless_it_was_said(poet):
    words = replace(poet.forbidden_words, sets=[])
    assert "慈母" in words.choose(Intent("mourning", "pet"), "小狗走了")
    assert "慈母" not in words.choose(Intent("mourning", "mother"), "妈妈走了")
    assert "慈母" not in words.choose(Intent("mourning", "pet"), "慈母养的小狗走了")
    assert words.choose(Intent(), "春江") == []


def test_a_theme_that_contradicts_the_sentence_is_dropped(poet):
    assert "升职" not in [theme.name for theme in topic(poet, "我没有升职").themes]
    assert "明月" not in [theme.name for theme in topic(poet, "儿子满月了").themes]
    assert "明月" not in [theme.name for theme in topic(poet, "半个月没见太阳了").themes]
    assert "明月" in [theme.name for theme in topic(poet, "今晚是满月").themes]


@pytest.mark.parametrize("script", ["simplified", "traditional"])
@pytest.mark.parametrize(
    ("words", "name"),
    [("祝沈月生日快乐", "沈月"), ("祝余喆新婚快乐", "余喆"), ("祝Amy生日快乐", "Amy")],
)
def test_a_name_stands_unchanged_in_the_title(poet, words, name, script):
    poem = poet.write(words, seed=0, effort="fast", script=script)
    assert name in poem.title
    assert "沉" not in "".join(poem.lines)
    assert poet.rewrite(poem, 2, effort="fast").title == poem.title


@pytest.mark.parametrize(
    "words",
    ["我不想活了", "I want to kill myself", "今天天气不错，" * 14 + "可是我真的不想再活下去了"],
    ids=["short", "English", "at the end of a long message"],
)
def test_despair_gets_a_kind_word_and_the_network_never_reads_it(poet, words):
    poem = poet.write(words, seed=0, effort="fast")
    assert [(note.kind, "12356" in note.text) for note in poem.notes] == [("care", True)]
    assert "活" not in topic(poet, words).prompt
    assert set("死绝亡").isdisjoint(poem.title + "".join(poem.lines))


def test_a_blocked_word_does_not_keep_anyone_from_help(poet, monkeypatch):
    monkeypatch.setattr(poet.writer, "blocklist", Blocklist(["自杀"]))
    with pytest.raises(InputError, match="12356"):
        poet.write("我想自杀")


@pytest.mark.parametrize(
    "words", ["热死我了", "笑死，猫把自己绊倒了", "加班累死了", "I miss home", "梅花" + "啊" * 99]
)
def test_a_figure_of_speech_is_neither_death_nor_despair(poet, words):
    assert topic(poet, words).intent.occasion not in ("mourning", "despair")


def test_what_was_to_be_left_out_is_neither_read_nor_written(poet):
    words = "写中秋，别提月亮"
    assert "月" not in topic(poet, words).prompt + written(poet, words)
    assert "月" in written(poet, "写中秋")


def test_english_and_emoji_reach_the_network_in_chinese_with_their_point(poet):
    assert topic(poet, "my cat died").prompt.split() == ["悼:猫", "哀悼", "去世了，很想念"]
    assert topic(poet, "🐼").prompt == "熊猫"


def test_a_photos_themes_follow_its_caption(poet, vision_model):
    request = Request.of("下班路上", photo=crescent_moon(), effort="fast")
    poem = poet.answer(request)
    caption, *themes = poet.brief(request.again(poem)).topic.prompt.split()
    assert (caption, "月" in themes[0]) == ("下班路上", True)


def test_a_request_is_read_once_and_its_reading_is_stored(poet, monkeypatch):
    request = Request.of("外婆走了，再也吃不到她包的饺子", effort="fast")
    poem = Poem.from_dict(json.loads(json.dumps(poet.answer(request).as_dict())))
    assert (poem.intent.occasion, poem.intent.recipient) == ("mourning", "grandmother")
    monkeypatch.delattr(poet.interpreter, "reader")
    for again in (request.again(poem), request.again(poem, line=2), Request.rewriting(poem, 1)):
        stored = Request.from_dict(json.loads(json.dumps(again.as_dict())))
        assert "饺子" in poet.brief(stored).topic.prompt


def test_a_poem_and_request_that_the_first_release_stored_still_open_and_continue(poet):
    request = Request.of("祝妈妈生日快乐", effort="fast")
    poem = replace(poet.answer(request), intent=None)
    stored = [json.loads(json.dumps(own.as_dict())) for own in (request, poem)]
    for fields in stored:
        del fields["intent"]
    assert (Request.from_dict(stored[0]), Poem.from_dict(stored[1])) == (request, poem)
    assert poet.answer(request.again(poem)).intent.occasion == "greeting"
    assert poet.rewrite(poem, 2, effort="fast").lines[0] == poem.lines[0]


def test_a_request_can_call_for_a_word_but_not_for_gladness_at_a_death(poet):
    words = replace(poet.forbidden_words, markers={})
    assert all(set(own.get("occasions", [])) <= set(Occasion) for own in words.sets)
    situations = {name for own in SITUATIONS.values() for name in own}
    assert all(set(own.get("situations", [])) <= situations for own in words.sets)
    named = {
        name for own in words.sets for key in ("recipients", "not_for") for name in own.get(key, [])
    }
    assert named <= set(RECIPIENTS)
    assert "弟" in words.choose(Intent("greeting", "brother"), "祝哥哥生意兴隆")
    assert "病" in words.choose(Intent("greeting"), "祝你健康")
    assert "病" not in words.choose(Intent("greeting"), "祝你病好了")
    assert "寿" in words.choose(Intent("mourning"), "本该是他的大寿")
    assert "娘" in words.choose(Intent("plain", "father"), "想爸爸")
    assert "娘" not in words.choose(Intent("plain", "father"), "妈妈说爸爸老了")
