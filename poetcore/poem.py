"""What comes back from the poet."""

from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from typing import Any

from poetcore.intent.occasion import Intent
from poetcore.mending.changes import Change
from poetcore.prosody.forms import FORMS
from poetcore.text import Text

BUNDLE, LLM = "bundle", "llm"  # the writers: the bundle's networks, and a large model


class NoteKind(StrEnum):
    INSTEAD = "instead"
    UNSURE = "unsure"
    RULE = "rule"
    CARE = "care"
    FALLBACK = "fallback"


_NOTES = {
    NoteKind.INSTEAD: Text("No theme fits exactly, so the poem is about {about}."),
    NoteKind.UNSURE: Text("Not sure what this is, so the poem is about {about}."),
    NoteKind.RULE: Text("Your characters are kept, and a rule gave way: {about}."),
    NoteKind.CARE: Text(
        "That sounds very hard, and you need not carry it alone. Please talk to someone you trust "
        "today, or to a helpline: 12356 in mainland China, or findahelpline.com elsewhere. If you "
        "are in danger now, call your local emergency number."
    ),
    NoteKind.FALLBACK: Text("The large model gave no poem this time, so the small one wrote this."),
}


@dataclass(frozen=True)
class Note:
    """Something to tell the person: where the poem is not quite as asked, or where help is."""

    kind: NoteKind
    about: str  # the themes, the rules with their places, or the cause of a fallback

    @property
    def text(self) -> Text:
        return Text(_NOTES[self.kind].template, about=self.about)


def punctuate(lines: list[str], form: str) -> list[str]:
    return [line + mark for line, (_, mark) in zip(lines, FORMS[form].layout, strict=True)]


@dataclass(frozen=True)
class Poem:
    title: str
    lines: list[str]  # without punctuation
    themes: list[str]  # what it is about, best first
    phrase: str  # the theme's phrase in the first line; empty if it has none or is the user's
    form: str
    seed: int  # give it again for the same poem
    book: str = "平水韵"
    script: str = "simplified"
    acrostic: str = ""
    notes: list[Note] = field(default_factory=list)
    times: str = ""  # the seasons and hours that the request allowed
    # Its themes, then others that nearly fitted, each with phrases that line 1 could hold.
    choices: dict[str, list[str]] = field(default_factory=dict)
    intent: Intent | None = None  # how the request was read; some stored poems have none
    changes: list[Change] = field(default_factory=list)  # that mending made
    writer: str = BUNDLE  # or LLM
    meaning: str = ""  # in plain language, where a large model gave it

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Poem":
        notes = [Note(NoteKind(note["kind"]), note["about"]) for note in stored["notes"]]
        intent = stored.get("intent")
        changes = list(map(Change.from_dict, stored.get("changes", ())))
        return replace(
            cls(**stored), notes=notes, intent=intent and Intent(**intent), changes=changes
        )

    def as_dict(self) -> dict[str, Any]:
        notes = [{"kind": n.kind.value, "about": n.about, "text": n.text} for n in self.notes]
        changes = [asdict(change) | {"text": change.text} for change in self.changes]
        return asdict(self) | {"notes": notes, "changes": changes}

    def __str__(self) -> str:
        return "\n".join([f"《{self.title}》", *punctuate(self.lines, self.form)])
