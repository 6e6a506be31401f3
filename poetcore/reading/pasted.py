"""Finds the lines of a poem in text as people paste it."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

from poetcore.errors import InputError
from poetcore.prosody.forms import FORMS
from poetcore.script import HAN
from poetcore.text import Text, listed

MAX_POEM_CHARS = 2000
_MAX_HEADER_CHARS = 40
_MIN_BODY_CHARS = 17  # a 五绝 that has lost a character or two is still not a title
_WIDTH_BY_LENGTH = {form.lines * form.width: form.width for form in FORMS.values()}

# □ stands for a lost character, which keeps its place in the line.
_PIECE = re.compile(f"([{HAN}〇□]+)[”’」』\"' ]*([,。.!?;]?)")
_ASIDE = re.compile(
    r"\([^()\n]{0,20}\)|\[[^\[\]\n]{0,4}\]|[\u200b-\u200f\u2060\ufe00-\ufe0f\ufeff]"
)
_SIGNATURE = re.compile(r"(?<=[。!?\s])[—–-]{1,4}[^\n,。—–-]{1,20}\s*\Z")
_BLANK_LINES = re.compile(r"\n\s*\n")


def _pieces(text: str) -> list[tuple[str, str]]:
    """Each run of characters, with the mark that ends a clause after it, if any."""
    if len(text) > MAX_POEM_CHARS:
        raise InputError(
            Text("The text is too long for one poem: the limit is {limit:,}.", limit=MAX_POEM_CHARS)
        )
    pieces = _PIECE.findall(_ASIDE.sub("", unicodedata.normalize("NFKC", text)))
    if not pieces:
        raise InputError("The text has no Chinese characters, so there is no poem to read.")
    return pieces


def _as_lines(runs: Sequence[str], width: int) -> list[str] | None:
    """Regroup runs as lines, unless one of them lies across the end of a line."""
    for run, end in zip(runs, accumulate(map(len, runs)), strict=True):
        start = end - len(run)
        if start // width != (end - 1) // width and (start % width or end % width):
            return None
    text = "".join(runs)
    return (
        None if len(text) % width else [text[at : at + width] for at in range(0, len(text), width)]
    )


def _is_header(pieces: Sequence[tuple[str, str]], width: int) -> bool:
    """A title may be as long as a line, but it is not punctuated like one, and stands alone."""
    like_lines = [mark for run, mark in pieces if len(run) % width == 0]
    punctuated = sum(bool(mark) for _, mark in pieces)
    return like_lines in ([], [""]) and not (punctuated and (pieces[-1][1] or like_lines))


def _find_poem(pieces: Sequence[tuple[str, str]]) -> list[str] | None:
    runs = [run for run, _ in pieces]
    total = sum(map(len, runs))
    for skipped, header in enumerate(accumulate(map(len, runs), initial=0)):
        if header > _MAX_HEADER_CHARS:
            break
        width = _WIDTH_BY_LENGTH.get(total - header)
        lines = _as_lines(runs[skipped:], width) if width else None
        if lines and _is_header(pieces[:skipped], len(lines[0])):
            return lines
    return None


def _poem_or_pieces(text: str) -> tuple[list[str] | None, list[str]]:
    pieces = _pieces(text)
    lines = _find_poem(pieces)
    if not lines and (signature := _SIGNATURE.search(text)):
        lines = _find_poem(_pieces(text[: signature.start()] or text))
    return lines, [run for run, _ in pieces]


def _misfit(runs: Sequence[str], widths: Sequence[int]) -> str:
    """Name the lines of the wrong length, leaving out a title and author above them."""
    first = next((at for at, run in enumerate(runs) if len(run) in widths), 0)
    header = min(first, max(0, len(runs) - (8 if len(runs) >= 8 else 4)))
    lines = runs[header if len(runs) - header in (4, 8) else 0 :]
    wrong = [
        Text("line {number} ({line}) has {count}", number=number, line=run[:12], count=len(run))
        for number, run in enumerate(lines, 1)
        if len(run) not in widths
    ]
    return listed(wrong[:4] + ["…"] * bool(wrong[4:]))


def read_poem(text: str) -> list[str]:
    """The lines of one 绝句 or 律诗, without punctuation, title or author."""
    lines, runs = _poem_or_pieces(text)
    if lines:
        return lines
    lengths = [len(run) for run in runs]
    width = max((5, 7), key=lengths.count)
    found = _misfit(runs, [width]) or Text(
        "this has {count} of {width} characters", count=len(runs), width=width
    )
    message = "A 绝句 has 4 lines and a 律诗 8, all of 5 or all of 7 characters; {found}."
    raise InputError(Text(message, found=found))


def read_title(text: str) -> str:
    """The title above a poem that `read_poem` accepts, or "" if it has none."""
    text, first = unicodedata.normalize("NFKC", text), read_poem(text)[0]
    if marked := re.search("《([^《》\n]{1,20})》", text):
        # The bot posts it, so it keeps no mark that could make a link or a mention.
        return " ".join(re.findall(r"[^\W_]+(?:·[^\W_]+)*", marked[1]))
    runs = [run for run, _ in _pieces(text)]
    return "" if (runs[0].startswith(first) or first.startswith(runs[0])) else runs[0]


def read_verse(text: str) -> list[str]:
    """The lines of a poem, or any number of lines of 5 or 7 characters."""
    lines, runs = _poem_or_pieces(text)
    if all(len(run) in (5, 7) for run in runs):
        return lines or runs
    if lines := lines or _as_lines(runs, 7) or _as_lines(runs, 5):
        return lines
    raise InputError(
        Text("A line of verse has 5 or 7 characters; {found}.", found=_misfit(runs, [5, 7]))
    )


def _is_poem(text: str) -> bool:
    try:
        return _poem_or_pieces(text)[0] is not None
    except InputError:
        return False


def _with_headers(parts: Sequence[str]) -> Iterator[str]:
    """Join each title or author to the part below it."""
    waiting, chars = [], 0
    for part in parts:
        waiting.append(part)
        own = sum(len(run) for run, _ in _PIECE.findall(part))
        chars += own
        if own >= _MIN_BODY_CHARS or chars > _MAX_HEADER_CHARS:
            yield "\n".join(waiting)
            waiting, chars = [], 0
    if chars:
        yield "\n".join(waiting)


def _parts(text: str) -> list[str]:
    """At its blank lines, or else into rows, if some row holds a whole poem."""
    blocks, rows = list(_with_headers(_BLANK_LINES.split(text))), text.splitlines()
    if len(blocks) == 1 and any(len(row) >= _MIN_BODY_CHARS and _is_poem(row) for row in rows):
        return list(_with_headers(rows))
    return blocks


def split_poems(text: str, same_rhyme: Callable[[list[str], list[str]], bool]) -> list[str]:
    """The text of each poem in a file.

    Two quatrains look like one 律诗. They are two if they stand apart and differ in rhyme.
    """
    parts = _parts(text) if "\n" in text.strip() else []
    if len(parts) < 2:
        return [text]
    if _is_poem(text):
        halves = [read_poem(part) for part in parts if _is_poem(part)]
        return parts if len(halves) == 2 and not same_rhyme(*halves) else [text]
    return [poem for part in parts for poem in split_poems(part, same_rhyme)]
