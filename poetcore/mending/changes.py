"""Says what mending changed in a poem, and why. It needs no torch."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from poetcore.text import Text


class Reason(StrEnum):
    LEVEL = "level"
    OBLIQUE = "oblique"
    RHYME = "rhyme"
    UNKNOWN = "unknown"
    MOVED = "moved"


_REASONS = {
    Reason.LEVEL: Text("the pattern needs a level tone (平)"),
    Reason.OBLIQUE: Text("the pattern needs an oblique tone (仄)"),
    Reason.RHYME: Text("it needs a rhyme of its own in {about}"),
    Reason.UNKNOWN: Text("its tone is not known"),
    Reason.MOVED: Text("it was line {about}, and fits the pattern here"),
}


@dataclass(frozen=True)
class Change:
    line: int  # of the mended poem, from 1
    position: int  # of its first character, from 1
    old: str
    new: str
    reason: Reason
    about: str = ""  # the rhyme group, or the number that a moved line had
    options: list[str] = field(default_factory=list)  # other words that fit in place of `new`

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Change":
        fields = {name: value for name, value in stored.items() if name != "text"}
        return replace(cls(**fields), reason=Reason(stored["reason"]))

    @property
    def text(self) -> Text:
        why = Text(_REASONS[self.reason].template, about=self.about)
        if self.reason == Reason.MOVED:
            return Text("Line {line}, {new}: {why}.", line=self.line, new=self.new, why=why)
        told = Text(
            "Line {line}, {old} → {new}: {why}.",
            line=self.line,
            old=self.old,
            new=self.new,
            why=why,
        )
        others = "、".join(self.options)
        return Text("{told} These fit too: {others}.", told=told, others=others) if others else told
