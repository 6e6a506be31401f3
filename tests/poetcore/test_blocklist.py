"""A blocklist's file blocks the words that it shows, or is refused."""

import pytest

from poetcore import InputError
from poetcore.blocklist import Blocklist


def read(tmp_path, text, name="list.txt"):
    (path := tmp_path / name).write_text(text, encoding="utf-8")
    return Blocklist.read(path)


@pytest.mark.parametrize(
    "text",
    [
        "赌场 毒品 bad word",
        "赌场　毒品　bad word",
        "赌场|毒品/bad word",
        "1. 赌场\n2. 毒品\n3. bad word",
        "1、赌场 2、毒品 3、bad word",
        "（1）赌场\n（2）毒品\n（3）bad word",
        "一、赌场\n二、毒品\n三、bad word",
        "1\t赌场\n2\t毒品\n3\tbad word",
        "- 赌场\n- 毒品\n* bad word",
        '[\n  "赌场",\n  "毒品",\n  "bad word"\n]',
        '"赌场" "毒品"\n"bad word"',
        "＃ 备注\n赌场，毒品；\nbad word  # English",
    ],
)
def test_an_ordinary_layout_blocks_its_words_and_no_others(tmp_path, text):
    assert read(tmp_path, text).words == ["badword", "毒品", "赌场"]


def test_a_number_that_counts_no_rows_is_a_word(tmp_path):
    assert read(tmp_path, "404\n38, 三八\n3.15").words == ["315", "38", "404", "三八"]


@pytest.mark.parametrize(
    ("text", "name", "cause"),
    [
        ("序号,词语,类别\n1,赌场,赌博\n2,毒品,违禁", "list.csv", "Row 1 .* columns"),
        ("序号,词语,类别\n1,赌场,赌博\n2,毒品,违禁", "list.txt", "Row 1 .* columns"),
        ("# ours\n赌场\t其他\n毒品\t其他", "list.txt", "Row 2 .* columns"),
        ("赌场 3\n毒品 5", "list.txt", "Row 1 .* columns"),
        ("赌场\n毒品（新增）", "list.txt", "Row 2 .* remark"),
        ("赌博类：赌场、彩票", "list.txt", "Row 1 .* label"),
        ("赌场\n\n毒 品", "list.txt", "Row 3 .* one word or several"),
    ],
)
def test_an_unclear_layout_is_refused_with_its_row(tmp_path, text, name, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text, name)
