"""Words that an operator will not have asked for or written."""

import re
from collections.abc import Iterable
from pathlib import Path

from poetcore.errors import InputError
from poetcore.script import normalise

_BETWEEN_LETTERS = r"[\W_]*"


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
        """A word or phrase on each row, or several between commas. # starts a comment."""
        try:
            text = path.read_text(encoding="utf-8-sig")
        except (OSError, UnicodeDecodeError) as error:
            raise InputError(f"Cannot read the blocklist {path} as UTF-8 text: {error}") from error
        entries = re.split(r"[\n,，、;；\t]", re.sub("#.*", "", text))
        return cls(filter(None, map(str.strip, entries)))

    def holds(self, text: str) -> bool:
        return bool(self._pattern and self._pattern.search(normalise(text).lower()))

    def holds_poem(self, lines: list[str]) -> bool:
        """Read across its lines, and down their first characters."""
        return bool(self._pattern) and any(
            map(self.holds, ["".join(lines), "".join(line[:1] for line in lines)])
        )
