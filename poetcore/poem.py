"""What comes back from the poet."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any


class NoteKind(StrEnum):
    INSTEAD = "instead"
    UNSURE = "unsure"
    RULE = "rule"


_NOTES = {
    NoteKind.INSTEAD: (
        "没有正好对应的题材，改写了相近的「{}」。",
        "No theme fits exactly, so the poem is about {}.",
    ),
    NoteKind.UNSURE: (
        "看不出图里是什么，这首诗写的是「{}」。",
        "Not sure what this is, so the poem is about {}.",
    ),
    NoteKind.RULE: (
        "保留了你的字，格律有所让步：{}。",
        "Your characters are kept, and a rule gave way: {}.",
    ),
}


@dataclass(frozen=True)
class Note:
    """Where the poem is not quite what was asked for."""

    kind: NoteKind
    about: str  # the themes, or the rules with their places

    @property
    def text(self) -> str:
        return " ".join(template.format(self.about) for template in _NOTES[self.kind])


def punctuate(lines: list[str]) -> list[str]:
    return [line + "，。"[number % 2] for number, line in enumerate(lines)]


@dataclass(frozen=True)
class Poem:
    title: str
    lines: list[str]  # without punctuation
    themes: list[str]  # what it is about, best first
    phrase: str  # the theme's phrase in the first line; empty if the line is the user's
    form: str
    seed: int  # give it again for the same poem
    book: str = "平水韵"
    script: str = "simplified"
    acrostic: str = ""
    notes: list[Note] = field(default_factory=list)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Poem":
        notes = [Note(NoteKind(note["kind"]), note["about"]) for note in stored["notes"]]
        return replace(cls(**stored), notes=notes)

    def as_dict(self) -> dict[str, Any]:
        notes = [{"kind": n.kind.value, "about": n.about, "text": n.text} for n in self.notes]
        return vars(self) | {"notes": notes}

    def __str__(self) -> str:
        return "\n".join([f"《{self.title}》", *punctuate(self.lines)])
