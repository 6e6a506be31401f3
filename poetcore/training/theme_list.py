"""Reads the model-written list of themes."""

import csv
from dataclasses import dataclass
from pathlib import Path

from poetcore.script import normalise

_FOLDER = Path(__file__).parent / "themes"


@dataclass(frozen=True)
class ListedTheme:
    name: str
    aliases: list[str]  # what else people type for it
    cues: list[str]  # words in the titles of old poems about it, or about its nearest old subject
    marks: list[str]  # words of verse that name it
    english: list[str]  # what a photo of it shows; empty if it cannot be seen
    chinese: list[str]


def read_theme_list() -> list[ListedTheme]:
    themes = []
    for path in sorted(_FOLDER.glob("*.tsv"), reverse=True):
        rows = normalise(path.read_text(encoding="utf-8")).splitlines()
        for row in csv.DictReader(rows, delimiter="\t", quoting=csv.QUOTE_NONE):
            words = [row[column].lower().split() for column in ("aliases", "cues", "marks")]
            scenes = [row[key].split(" | ") if key in row else [] for key in ("english", "chinese")]
            themes.append(ListedTheme(row["name"], *words, *scenes))
    return themes
