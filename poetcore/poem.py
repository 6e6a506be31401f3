"""What comes back from the poet."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from poetcore.text import Text


class NoteKind(StrEnum):
    INSTEAD = "instead"
    UNSURE = "unsure"
    RULE = "rule"


_NOTES = {
    NoteKind.INSTEAD: Text("No theme fits exactly, so the poem is about {about}."),
    NoteKind.UNSURE: Text("Not sure what this is, so the poem is about {about}."),
    NoteKind.RULE: Text("Your characters are kept, and a rule gave way: {about}."),
}


@dataclass(frozen=True)
class Note:
    """Where the poem is not quite what was asked for."""

    kind: NoteKind
    about: str  # the themes, or the rules with their places

    @property
    def text(self) -> Text:
        return Text(_NOTES[self.kind].template, about=self.about)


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
    times: str = ""  # the seasons and hours that the request allowed
    # Its themes, then others that nearly fitted, each with phrases that line 1 could hold.
    choices: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Poem":
        notes = [Note(NoteKind(note["kind"]), note["about"]) for note in stored["notes"]]
        return replace(cls(**stored), notes=notes)

    def as_dict(self) -> dict[str, Any]:
        notes = [{"kind": n.kind.value, "about": n.about, "text": n.text} for n in self.notes]
        return vars(self) | {"notes": notes}

    def __str__(self) -> str:
        return "\n".join([f"《{self.title}》", *punctuate(self.lines)])
