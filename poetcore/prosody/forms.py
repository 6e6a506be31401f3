"""The four forms, the four line types and the tone patterns they make.

In a template P is a level tone (平), Z an oblique one (仄) and x either.
"""

from dataclasses import dataclass
from enum import IntEnum

MAX_LINES = 8
MAX_WIDTH = 7


@dataclass(frozen=True)
class Form:
    name: str
    lines: int
    width: int


FORMS = {
    form.name: form
    for form in (Form("五绝", 4, 5), Form("七绝", 4, 7), Form("五律", 8, 5), Form("七律", 8, 7))
}


class LineType(IntEnum):
    """Named by its ideal five-character tones. The network reads 0 as "not given"."""

    ZZPPZ = 1
    ZZZPP = 2
    PPPZZ = 3
    PPZZP = 4

    @property
    def rhymes(self) -> bool:
        return self.name.endswith("P")


# These leave out 孤平, 三平尾 and 三仄尾, and take in 孤平自救, 锦鲤翻波 and 小拗.
_TEMPLATES = {
    LineType.ZZPPZ: ("xZxPZ",),
    LineType.ZZZPP: ("xZZPP",),
    LineType.PPPZZ: ("xPPZZ", "PPZPZ"),
    LineType.PPZZP: ("PPxZP", "ZPPZP"),
}
_LEVEL_COUPLET = (LineType.PPPZZ, LineType.ZZZPP)
_OBLIQUE_COUPLET = (LineType.ZZPPZ, LineType.PPZZP)


def templates(line_type: LineType, width: int) -> tuple[str, ...]:
    """The tone strings that a line of this type may follow."""
    head = "" if width == 5 else "xP" if line_type.name[1] == "Z" else "xZ"
    return tuple(head + template for template in _TEMPLATES[line_type])


def pattern(first: LineType, lines: int) -> tuple[LineType, ...]:
    """The type of every line, which 对 and 粘 derive from the first."""
    opening, answer = _OBLIQUE_COUPLET, _LEVEL_COUPLET
    if first.name[1] == "P":
        opening, answer = answer, opening
    return (first, *((opening + answer) * 2)[1:lines])
