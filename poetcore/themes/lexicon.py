"""Themes with their phrases, and how to find them in what a user typed."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from poetcore.errors import InputError
from poetcore.request import FORM_WORDS
from poetcore.script import HAN, normalise
from poetcore.themes.modern import cut_modern, suits_title

MAX_THEMES = 3
_LONGEST_TERM = 8
_PHRASE = re.compile(f"[{HAN}]{{2,4}}")
_ASKING = re.compile(
    "^(?:请你?|麻烦)?(?:[帮给]我)?(?:[写作来做]一?首|写个|写写)(?:关于|描写|有关)?|^关于|为题|(?<=..)的?诗$"
    r"|\b(?:please|write|me|an?|the|poem|about|on|for|my|of)\b"
)
# These set the scene in a sentence, and are its subject only when nothing else is.
_BACKGROUND = frozenset("今天 明天 昨天 自己 随便 问候 诗 写作 祝福".split())


@dataclass(frozen=True)
class Theme:
    name: str
    aliases: list[str]
    cue: str  # what old titles call the subject, which is the word that the network knows
    key_phrases: list[str]  # each names the subject, the most direct first
    related: list[str]  # found with it in poems, the closest first
    titles: list[str]
    favoured: str = ""  # characters that its poems use far more than others do
    avoided: str = ""  # and far less, such as 雪 for the lotus

    @property
    def phrases(self) -> list[str]:
        return self.key_phrases + self.related


def subject_of(words: str) -> str:
    """The words without "write a poem about", and with each emoji as its English name."""
    spelled = "".join(
        f" {unicodedata.name(char, '')} " if unicodedata.category(char) == "So" else char
        for char in words
    )
    text = normalise(spelled).lower().strip(" ,。.!?")
    return " ".join(_ASKING.sub(" ", FORM_WORDS.sub("", text)).split()).strip("的 ")


class Lexicon:
    def __init__(self, themes: Iterable[Theme]) -> None:
        self.themes = {theme.name: theme for theme in themes}
        aliases = {alias: theme for theme in self.themes.values() for alias in theme.aliases}
        self._by_name = aliases | self.themes

    @classmethod
    def load(cls, path: Path) -> "Lexicon":
        return cls(Theme(**theme) for theme in json.loads(path.read_bytes()))

    def save(self, path: Path) -> None:
        rows = (json.dumps(asdict(theme), ensure_ascii=False) for theme in self.themes.values())
        path.write_text("[\n" + ",\n".join(rows) + "\n]\n", encoding="utf-8")

    @classmethod
    def read_shixuehanying(cls, path: Path) -> "Lexicon":
        """Read 诗学含英: rows of number, theme and phrases, between <begin> and <end> rows."""
        try:
            rows = normalise(path.read_text(encoding="utf-8-sig")).splitlines()
        except (OSError, UnicodeDecodeError) as error:
            raise InputError(f"Cannot read the lexicon {path} as UTF-8 text: {error}") from error
        phrases: dict[str, list[str]] = {}
        for number, row in enumerate(rows, 1):
            match row.split():
                case [] | ["<begin>" | "<end>", *_]:
                    pass
                case [index, name, *found] if index.isdigit():
                    phrases.setdefault(name, []).extend(filter(_PHRASE.fullmatch, found))
                case _:
                    raise InputError(
                        f"Line {number} of {path} should hold a number, a theme and its phrases, "
                        "separated by tabs."
                    )
        themes = []
        for name, found in phrases.items():
            if found := sorted(dict.fromkeys(found), key=lambda p: set(p).isdisjoint(name)):
                themes.append(Theme(name, [], name, found, [], list(filter(suits_title, found))))
        if not themes:
            raise InputError(f"The lexicon {path} has no theme with a phrase.")
        return cls(themes)

    def with_aliases(self, synonyms: Iterable[Sequence[str]]) -> "Lexicon":
        """Where a theme goes by one of a set of names, let it go by them all."""
        added: dict[str, list[str]] = defaultdict(list)
        for names in synonyms:
            if known := [name for name in names if name in self.themes]:
                added[known[0]] += names
        return Lexicon(
            replace(theme, aliases=theme.aliases + added[name])
            for name, theme in self.themes.items()
        )

    @cached_property
    def _by_phrase(self) -> dict[str, Theme]:
        """A phrase goes to a theme whose name is in it, or else to the one that ranks it best."""
        ranked = sorted(
            (theme.name not in phrase, rank >= len(theme.key_phrases), rank, phrase, theme.name)
            for theme in self.themes.values()
            for rank, phrase in enumerate(theme.phrases)
        )
        return {phrase: self.themes[name] for *_, phrase, name in reversed(ranked)}

    def named(self, names: Sequence[str]) -> Theme | None:
        """The theme that goes by the earliest of these names, or else has it as a phrase."""
        indexes = (
            (self._by_name, self._by_phrase) if names[0] not in self.themes else (self.themes,)
        )
        return next((index[name] for index in indexes for name in names if name in index), None)

    def find(self, subject: str) -> list[Theme]:
        """The themes that the text names, best first. `subject` is from `subject_of`."""
        if subject in self._by_name:
            return [self._by_name[subject]]
        if subject in self._by_phrase:
            return [self._by_phrase[subject]]
        words = cut_modern(subject)
        found = self._named_in(subject, words) or [
            self._by_phrase[word]
            for word in words
            if word in self._by_phrase and word in self._by_phrase[word].key_phrases
        ]
        themes = list({theme.name: theme for theme in found}.values())
        return ([theme for theme in themes if theme.name not in _BACKGROUND] or themes)[:MAX_THEMES]

    def _named_in(self, subject: str, words: Sequence[str]) -> list[Theme]:
        """Longer names first. One character counts only where it is a word: not 道 in 知道."""
        found = []
        for length in range(_LONGEST_TERM, 1, -1):
            for start in range(len(subject) - length + 1):
                term = subject[start : start + length]
                if term in self._by_name and not term.isascii():
                    found.append(term)
                    subject = subject[:start] + "|" * length + subject[start + length :]
        english = re.findall("[a-z]+", subject)
        found += map("_".join, pairwise(english))
        # The last noun is the head: a cat in 橘猫 and in "orange cat".
        found += [form for word in reversed(english) for form in (word, word.removesuffix("s"))]
        found += [word for word in reversed(words) if len(word) == 1 and word in subject]
        return [self._by_name[term] for term in found if term in self._by_name]
