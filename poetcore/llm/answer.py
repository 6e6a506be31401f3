"""Finds the title, the lines and the meaning in what a large model said."""

import json
import re
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

from poetcore.script import HAN

_MOST_CHARS = 8000
_RUN = re.compile(f"[{HAN}]+")
_MARKUP = re.compile(r"^[\s#>-]*(?:\d[.、)]\s*)?|[*`]")
_MEANING = re.compile(
    r"^\W*(?:meaning|释义|釋義|[大诗詩含]意|意思|含[义義]|[译譯]文|白[话話]|解[释釋])\W*?[:：】]",
    re.IGNORECASE | re.MULTILINE,
)
_TITLE = re.compile(r"《(.*)》|^(?:title|[标標]?[题題]目?)\s*[:：](.*)", re.IGNORECASE)
# Lines a little too long or short count, so that the model can be told of them.
_VERSE = re.compile(f"(?:[{HAN}]{{4,8}}(?:[，。！？；、,.!?;/\\s]+|$))+")


class Answer(NamedTuple):
    title: str
    lines: list[str]  # none if it holds no verse
    meaning: str

    def __str__(self) -> str:
        return "\n".join([f"《{self.title}》", *self.lines])


def _from_json(text: str) -> Answer | None:
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        found = json.loads(text[text.index("{") : text.rindex("}") + 1], strict=False)
        lines, title, meaning = found["lines"], found.get("title"), found.get("meaning")
        return Answer(
            title if isinstance(title, str) else "",
            _RUN.findall(lines if isinstance(lines, str) else " ".join(lines)),
            meaning if isinstance(meaning, str) else "",
        )
    return None


def _from_rows(rows: list[str], count: int) -> tuple[str, list[str]]:
    """Take the longest stretch of verse, or of two the later, and the title above it."""
    stretches = groupby(range(len(rows)), lambda at: bool(_VERSE.fullmatch(rows[at])))
    verses = [list(own) for is_verse, own in stretches if is_verse]
    if not verses:
        return "", []
    best = max(reversed(verses), key=lambda own: sum(len(_RUN.findall(rows[at])) for at in own))
    above, lines = rows[: best[0]], _RUN.findall(" ".join(rows[at] for at in best))
    if marked := [found for row in above if (found := _TITLE.search(row))]:
        return marked[-1][1] or marked[-1][2] or "", lines
    if len(lines) == count + 1 and rows[best[0]] == lines[0]:
        return lines[0], lines[1:]
    return above[-1] if above else "", lines


def read_answer(text: str, count: int) -> Answer:
    """Read the layout that was asked for, a bare title and lines, or JSON.

    `count` is the number of lines that were asked for.
    """
    text = text.rpartition("</think>")[2].partition("<think>")[0][:_MOST_CHARS]
    if answer := _from_json(text):
        return answer
    verse, *meanings = _MEANING.split(text)
    rows = (_MARKUP.sub("", row).strip() for row in verse.replace("》", "》\n").splitlines())
    meaning = meanings[0].strip("* \n").split("\n\n")[0] if meanings else ""
    return Answer(*_from_rows(list(filter(None, rows)), count), meaning)
