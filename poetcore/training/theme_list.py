"""Reads the model-written lists of themes, and of what else a photo can show."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from poetcore.script import normalise

_FOLDER = Path(__file__).parent / "themes"


@dataclass(frozen=True)
class ListedTheme:
    name: str
    category: str
    mood: str
    times: str
    aliases: list[str]  # what else people type for it
    cues: list[str]  # words in the titles of old poems about it, or about its nearest old subject
    marks: list[str]  # words of verse that name it
    images: list[str]  # and that call it to mind
    titles: list[str]
    english: list[str]  # what a photo of it shows; empty if it cannot be seen
    chinese: list[str]


class Answer(NamedTuple):
    """One way that an aspect of a photo, such as its hour, can be."""

    aspect: str
    theme: str  # "-" for none, and likewise for `times`
    times: str
    english: list[str]
    chinese: list[str]


def _rows(name: str) -> Iterator[dict[str, str]]:
    rows = normalise((_FOLDER / name).read_text(encoding="utf-8")).splitlines()
    return csv.DictReader(rows, delimiter="\t", quoting=csv.QUOTE_NONE)


def _scenes(row: dict[str, str]) -> list[list[str]]:
    return [row[key].split(" | ") if key in row else [] for key in ("english", "chinese")]


def read_theme_list() -> list[ListedTheme]:
    everyday = defaultdict(list, {row["theme"]: row["words"].split() for row in _rows("words.tsv")})
    themes = []
    for row in (*_rows("visible.tsv"), *_rows("verbal.tsv")):
        name, times = row["name"], row["times"].strip("-")
        aliases = row["aliases"].lower().split() + everyday[name]
        words = [row[column].split() for column in ("cues", "marks", "images", "titles")]
        themes.append(
            ListedTheme(name, row["category"], row["mood"], times, aliases, *words, *_scenes(row))
        )
    return themes


def read_aspects() -> list[Answer]:
    return [Answer(r["aspect"], r["theme"], r["times"], *_scenes(r)) for r in _rows("aspects.tsv")]
