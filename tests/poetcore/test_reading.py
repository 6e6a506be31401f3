import pytest
from hypothesis import given
from hypothesis import strategies as st

from poetcore import InputError, check, segment
from poetcore.evaluation.segmentation import name_scores, read_segmented, score, strategies
from poetcore.reading.pasted import read_poem
from poetcore.reading.reader import shipped_reader
from poetcore.training.segmenter import LABELS, read_labels
from tests.support.shared import SHARED, STORK_TOWER, needs_shared

LINES = ["白日依山尽", "黄河入海流", "欲穷千里目", "更上一层楼"]
AUTUMN = (
    "空山新雨后，天气晚来秋。明月松间照，清泉石上流。"
    "竹喧归浣女，莲动下渔舟。随意春芳歇，王孙自可留。"
)
LONGING = "红豆生南国，春来发几枝。愿君多采撷，此物最相思。"
HEADERS = [
    "",
    "\ufeff",
    "登鹳雀楼\n王之涣\n",
    "《登鹳雀楼》 [唐] 王之涣\r\n\r\n",
    "登鹳雀楼作\n唐代：王之涣\n",
    "登楼·其一\n作者：王之涣（唐）\n",
    "《登鹳雀楼》",
    "春日登楼，有怀故人\n",
]


@given(
    st.sampled_from(HEADERS),
    st.lists(
        st.sampled_from(
            ["", " ", "\u3000", "，", ",", "。\n", ". ", "\r\n", "\n\n", "/", "！”", "、"]
        ),
        min_size=4,
        max_size=4,
    ),
    st.sampled_from(["", " ", "\u200b"]),
)
def test_a_poem_reads_the_same_however_it_is_pasted(header, breaks, spacing):
    text = header + "".join(
        spacing.join(line) + spacing + end for line, end in zip(LINES, breaks, strict=True)
    )
    assert read_poem(text) == LINES


def test_notes_and_a_signature_are_left_out():
    assert check(STORK_TOWER.replace("目", "目(一作：眼)") + "\n——王之涣") == check(STORK_TOWER)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no Chinese"),
        ("The white sun sets", "no Chinese"),
        (STORK_TOWER.replace("黄河", "河"), r"line 2 \(河入海流\) has 4"),
        (
            "登鹳雀楼\n王之涣\n" + STORK_TOWER.replace("更上", "更要上"),
            r"; line 4 \(更要上一层楼\) has 6",
        ),
        ("白日依山 黄河入海流流 欲穷千里目 更上一层楼", "line 1 .* has 4, line 2 .* has 6"),
        ("白日依山尽，黄河入海流。", "has 2 of 5"),
        ("明月松间照，清泉石上流。\n" + STORK_TOWER, "has 6 of 5"),
        ("明月松间照，" + STORK_TOWER, "has 5 of 5"),
        (AUTUMN.replace("空山", "山"), r"line 1 \(山新雨后\) has 4"),
        ("月" * 2001, "limit is 2,000"),
    ],
    ids=lambda value: value[:12],
)
def test_text_that_is_no_poem_says_which_line_has_what_length(text, cause):
    with pytest.raises(InputError, match=cause):
        check(text)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        (f"{STORK_TOWER}\n{AUTUMN}\n{LONGING}\n", 3),
        (f"{STORK_TOWER}\n{AUTUMN}\n\n{LONGING}\n{AUTUMN}\n", 4),
        (f"登楼\n\n{STORK_TOWER}\r\n\r\n山居\n王维\n" + AUTUMN.replace("。", "。\n"), 2),
        (f"{STORK_TOWER}\n{LONGING}", 2),
        (f"{AUTUMN[:24]}\n\n{AUTUMN[24:]}", 1),
        (AUTUMN.replace("。", "。\n\n"), 1),
    ],
    ids=range(6),
)
def test_a_file_is_parted_into_its_poems(text, count):
    poems = shipped_reader().split(text)
    assert [check(poem).ok for poem in poems] == [True] * count


def test_lines_are_cut_in_their_own_script():
    assert segment("白日依山尽，黄河入海流") == [["白日", "依山", "尽"], ["黄河", "入海", "流"]]
    assert segment("兩個黃鸝鳴翠柳") == [["兩個", "黃鸝", "鳴", "翠柳"]]
    assert segment("故人西辞黄鹤楼") == [["故人", "西辞", "黄鹤楼"]]
    assert segment("登鹳雀楼\n" + STORK_TOWER) == segment("".join(LINES))
    with pytest.raises(InputError, match=r"line 2 \(黄河入海\) has 4"):
        segment("白日依山尽，黄河入海")


def test_scores_are_the_papers():
    # Its own example: 2-1-2-1-1 against 2-2-2-1 has F1 4/7.
    scores = score([[["一二", "三", "四五", "六", "七"]]], [[["一二", "三四", "五六", "七"]]])
    assert scores == (pytest.approx(4 / 7), 2 / 4, 0)


def test_each_strategy_does_better_than_the_last_on_model_labelled_poems():
    segmenter = shipped_reader().segmenter
    table = strategies(segmenter, read_labels(LABELS / "test.txt"))
    order = ["completely random", "4 patterns, but random", "4 patterns + PMI", "poetcore"]
    assert sorted(order, key=lambda name: table[name].f1) == order
    right, found, labelled = name_scores(segmenter, read_labels(LABELS / "test-names.txt"))
    assert right / found > 0.75
    assert right / labelled > 0.5


@needs_shared
def test_the_anthology_is_cut_to_the_target():
    wanted = read_segmented(SHARED / "segmented-poems.jsonl")
    ours = strategies(shipped_reader().segmenter, wanted)["poetcore"]
    assert ours.f1 >= 0.96
    assert ours.word_recovery >= 0.94
