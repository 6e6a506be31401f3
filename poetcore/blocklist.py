"""Words that an operator will not have asked for or written."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

from poetcore.errors import InputError
from poetcore.script import HAN, has_chinese, normalise

_BETWEEN_LETTERS = r"[\W_]*"
_CELL_BREAK = re.compile(r"[,、;|/\t。]")
# Spaces part Chinese words, but not the words of an English phrase.
_WORD_BREAK = re.compile(rf"(?<=[{HAN}])\W* \W*(?=\w)|(?<=\w)\W* \W*(?=[{HAN}])")
_NUMBERING = re.compile(
    r"(?:^|(?<=[\s,;]))\(?(?:\d+|[一二三四五六七八九十]+(?=[、)]))[.、):](?!\d)"
)
_FIRST_NUMBER = re.compile(r"^\d{1,9}(?=[\s,])")
_REMARK = re.compile(r"\w\s*[:=(\[【]|[)\]】]\s*\w")


class _UnclearRowError(Exception):
    """Holds the row's number and the cause."""


def _counts_up(rows: Iterable[str]) -> bool:
    """Tell whether the bare numbers that open rows count them. If not, they are words to block."""
    firsts = [int(found[0]) for row in rows if (found := _FIRST_NUMBER.match(row))]
    return len(firsts) > 1 and all(b == a + 1 for a, b in pairwise(firsts))


def _entries(rows: dict[int, str], is_sheet: bool) -> Iterator[str]:
    """Yield the words of a list's rows, which are listed by number."""
    is_numbered = _counts_up(rows.values())
    rows = {
        number: _NUMBERING.sub(" ", _FIRST_NUMBER.sub("", row) if is_numbered else row)
        for number, row in rows.items()
    }
    cells = {
        number: [
            word.strip()
            for cell in _CELL_BREAK.split(row)
            for word in _WORD_BREAK.split(cell)
            if word.strip(" -*•[]{}\"'")
        ]
        for number, row in rows.items()
    }
    wide = {number: own for number, own in cells.items() if own[1:]}
    lasts = [own[-1] for own in wide.values()]
    # A second column would be categories or counts, which must not be blocked.
    is_column = len(set(lasts)) < len(lasts) or all(map(str.isdigit, lasts))
    if lasts[1:] and (is_sheet or is_numbered or is_column):
        raise _UnclearRowError(min(wide), "has several columns")
    for number, own in cells.items():
        if has_chinese(rows[number]) and _REMARK.search(rows[number]):
            raise _UnclearRowError(number, "has a label or remark")
        if re.fullmatch(f"[{HAN}]( [{HAN}])+", rows[number].strip()):
            raise _UnclearRowError(number, "could be one word or several")
        yield from own


class Blocklist:
    """A word is found in either script and any case, and with spaces or marks inside it."""

    def __init__(self, words: Iterable[str] = ()) -> None:
        self.words = sorted(
            {re.sub(r"[\W_]", "", normalise(word).lower()) or word for word in words}
        )
        # A Latin word counts only whole: "ass" is not in "class".
        patterns = [
            f"(?<![a-z]){spelled}(?![a-z])" if word.isascii() else spelled
            for word in self.words
            for spelled in [_BETWEEN_LETTERS.join(map(re.escape, word))]
        ]
        self._pattern = re.compile("|".join(patterns)) if patterns else None

    @classmethod
    def read(cls, path: Path) -> "Blocklist":
        """Read a list of words, refusing a layout in which it is unclear what to block."""
        try:
            text = path.read_text(encoding="utf-8-sig")
        except (OSError, UnicodeDecodeError) as error:
            raise InputError(f"Cannot read the blocklist {path} as UTF-8 text: {error}") from error
        rows = {
            number: row
            for number, line in enumerate(text.splitlines(), 1)
            if (row := unicodedata.normalize("NFKC", line).partition("#")[0].strip())
        }
        try:
            return cls(_entries(rows, is_sheet=path.suffix.lower() in (".csv", ".tsv")))
        except _UnclearRowError as error:
            number, cause = error.args
            raise InputError(
                f"Row {number} of the blocklist {path} {cause}: {rows[number][:40]}. "
                "Put one word or phrase on each row, and nothing else."
            ) from None

    def holds(self, text: str) -> bool:
        return bool(self._pattern and self._pattern.search(normalise(text).lower()))

    def holds_poem(self, lines: list[str]) -> bool:
        """Read across its lines, and down their first characters."""
        return bool(self._pattern) and any(
            map(self.holds, ["".join(lines), "".join(line[:1] for line in lines)])
        )
