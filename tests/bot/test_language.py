import json
from string import Formatter

import pytest

from bot.export import as_cell
from bot.language import catalogue, translate
from poetcore.text import Text
from tests.support.messages import user_messages


def fields(template):
    return {(name, spec) for _, name, spec, _ in Formatter().parse(template) if name}


def test_the_catalogue_has_every_message_and_no_other():
    assert set(catalogue()) == user_messages()
    for english, chinese in catalogue().items():
        assert fields(english) == fields(chinese), english


def test_a_stored_message_is_translated_and_a_users_words_are_not():
    found = Text("line {number} ({line}) has {count}", number=1, line="{x} Dull", count=8)
    text = Text("A line of verse has 5 or 7 characters; {found}.", found=found)
    stored = Text.from_json(json.loads(json.dumps(text.as_json())))
    assert translate(stored, "zh") == "每句应是五字或七字；第 1 句「{x} Dull」有 8 字。"
    assert translate(stored, "en") == text
    assert translate(Text("Theme: {themes}", themes="Dull"), "zh") == "主题：Dull"


@pytest.mark.parametrize(
    "text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "＝1", "3-8", "007", "'a"]
)
def test_a_cell_that_a_spreadsheet_would_read_is_marked_as_text(text):
    assert (as_cell(text), as_cell(f"月{text}"), as_cell(-1)) == (f"'{text}", f"月{text}", -1)
