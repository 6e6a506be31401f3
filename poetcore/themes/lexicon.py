"""Themes, with their phrases and the names that they go by."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path

from poetcore.errors import InputError
from poetcore.script import HAN, normalise
from poetcore.themes.modern import suits_title
from poetcore.themes.scene import Mood

_PHRASE = re.compile(f"[{HAN}]{{2,4}}")


@dataclass(frozen=True)
class Theme:
    name: str
    aliases: list[str]
    cues: list[str]  # what the network knows the subject as
    key_phrases: list[str]  # each names the subject, the most direct first
    related: list[str]  # found with it in poems, the closest first
    titles: list[str]
    images: list[str] = field(default_factory=list)  # words that call it to mind
    favoured: str = ""  # characters that its poems use far more than others do
    avoided: str = ""  # and far less, such as 雪 for the lotus
    category: str = ""
    mood: str = Mood.PLAIN
    times: str = ""  # the seasons and hours that it can have; of either, none means any

    @property
    def phrases(self) -> list[str]:
        return self.key_phrases + self.related

    @property
    def is_backdrop(self) -> bool:
        return self.category in ("time", "season", "weather")

    @property
    def is_festive(self) -> bool:
        return self.mood == Mood.GLAD and self.category in (
            "occasion",
            "festival",
            "people",
        )

    def overlaps(self, other: "Theme") -> bool:
        """Whether the two are much the same thing, as 青山 and 雪山 are, or 鲜花 and 玫瑰."""
        both_flowers = self.category == other.category == "flower"
        return both_flowers or not set(self.name).isdisjoint(other.name)


class Lexicon:
    def __init__(self, themes: Iterable[Theme]) -> None:
        self.themes = {theme.name: theme for theme in themes}
        aliases = {alias: theme for theme in self.themes.values() for alias in theme.aliases}
        self.by_name = aliases | self.themes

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
                themes.append(Theme(name, [], [name], found, [], list(filter(suits_title, found))))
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
        indexes = (self.by_name, self._by_phrase) if names[0] not in self.themes else (self.themes,)
        return next((index[name] for index in indexes for name in names if name in index), None)
