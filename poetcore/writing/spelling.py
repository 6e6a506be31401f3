"""Puts the user's own words into the poem's script, without respelling a name."""

import re
import unicodedata
from collections.abc import Callable
from itertools import pairwise

from poetcore.script import (
    HAN,
    cut_like,
    is_only_simplified,
    is_only_traditional,
    is_traditional,
    modern_forms,
    normalise,
    simplify,
)
from poetcore.themes.modern import cut_modern, tag_of

# In a name these are no simplifications: 余 is not 餘, and 岳 is not 嶽.
_IN_NAMES = {char: char for char in "余岳朴涂谷范于姜郁游卜曲干咸占台丑里斗杰采志松征岩昆凌"} | {
    "钟": "鍾"
}
_PERSON = "nr"  # the start of jieba's tags for names
_VERSE_USES = 8


def as_simplified(typed: str) -> str:
    """Convert the traditional characters, and leave those such as 沈, 乾 and 昇."""
    return "".join(simplify(char) if is_only_traditional(char) else char for char in typed)


def _merged(typed: str, converted: str) -> str:
    """Take the converted characters, but not in place of one that is traditional already."""
    is_open = is_only_simplified if is_traditional(typed) else lambda c: normalise(c) == c
    return "".join(new if is_open(old) else old for old, new in zip(typed, converted, strict=True))


def _name_as_traditional(name: str) -> str:
    return _merged(name, "".join(_IN_NAMES.get(char) or modern_forms(char) for char in name))


class Speller:
    def __init__(self, verse_uses: Callable[[str], float]) -> None:
        """`verse_uses` says how often poets have written a word."""
        self._verse_uses = verse_uses

    def _is_name(self, word: str, usual: str) -> bool:
        """`usual` is the word as OpenCC converts it among its neighbours."""
        if len(word) == 1:  # unless a phrase has chosen its form, as 谷雨 chooses 穀
            return usual == modern_forms(word)
        # The dictionary takes 余生 for a name too, but poets use it as a word.
        is_in_verse = len(word) == 2 and self._verse_uses(word) >= _VERSE_USES
        return tag_of(word).startswith(_PERSON) and not is_in_verse

    def as_traditional(self, typed: str) -> str:
        """Convert words that may hold a name, such as an acrostic."""
        words = cut_modern(simplified := simplify(typed))
        converted = (
            _name_as_traditional(word) if self._is_name(word, usual) else usual
            for word, usual in zip(words, cut_like(modern_forms(simplified), words), strict=True)
        )
        return _merged(typed, "".join(converted))

    def spellings(self, words: str, names: list[str], traditional: bool) -> dict[str, str]:
        """Return how to spell the parts of a request that a title might respell.

        Each is listed by its normalised form, and a later one overrides an earlier.
        """
        chinese = " ".join(re.findall(f"[{HAN}]+", unicodedata.normalize("NFKC", words)))
        pairs = map("".join, pairwise(as_simplified(chinese)))
        own = [pair for pair in pairs if pair.isalpha() and normalise(pair) != pair]
        if not traditional:
            return {normalise(part): part for part in own + names}
        own = [word for word in cut_modern(simplify(chinese)) if word[1:]] + own
        return {normalise(part): self.as_traditional(part) for part in own} | {
            normalise(name): _name_as_traditional(name) for name in names
        }
