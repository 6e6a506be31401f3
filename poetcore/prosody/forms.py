"""The four forms, the four line types and the tone patterns they make.

In a template P is a level tone (平), Z an oblique one (仄) and x either.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from typing import NamedTuple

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
FORM_BY_SHAPE = {(form.lines, form.width): form for form in FORMS.values()}


class LineType(IntEnum):
    """Named by its ideal five-character tones. The network reads 0 as "not given"."""

    ZZPPZ = 1
    ZZZPP = 2
    PPPZZ = 3
    PPZZP = 4

    @property
    def rhymes(self) -> bool:
        return self.name.endswith("P")

    @property
    def opens_level(self) -> bool:
        """The tone of the second character of five, which 对 and 粘 compare."""
        return self.name[1] == "P"


class Shape(NamedTuple):
    template: str
    name: str = ""  # a departure from the ideal has one
    written: bool = True  # whether the generator may use it


# Everything that the checker recognises, best first. The decoder's masks come from the same rows.
_SHAPES = {
    LineType.ZZPPZ: (Shape("xZPPZ"), Shape("xZZPZ", "小拗"), Shape("xZxZZ", "大拗", False)),
    LineType.ZZZPP: (Shape("xZZPP"), Shape("xZPPP", "三平尾", False)),
    LineType.PPPZZ: (
        Shape("xPPZZ"),
        Shape("PPZPZ", "锦鲤翻波"),
        Shape("xPZZZ", "三仄尾", False),
        Shape("ZPZPZ", "特拗", False),
    ),
    LineType.PPZZP: (Shape("PPxZP"), Shape("ZPPZP", "孤平自救"), Shape("ZPZZP", "孤平", False)),
}
_LEVEL_COUPLET = (LineType.PPPZZ, LineType.ZZZPP)
_OBLIQUE_COUPLET = (LineType.ZZPPZ, LineType.PPZZP)


@cache
def shapes(line_type: LineType, width: int) -> tuple[Shape, ...]:
    head = "" if width == 5 else "xZ" if line_type.opens_level else "xP"
    return tuple(shape._replace(template=head + shape.template) for shape in _SHAPES[line_type])


def templates(line_type: LineType, width: int) -> tuple[str, ...]:
    """The tone strings that the generator may give a line of this type."""
    return tuple(shape.template for shape in shapes(line_type, width) if shape.written)


def stressed_places(width: int) -> set[int]:
    """The even places and the last, where poets hardly ever bend the tone."""
    return {*range(1, width, 2), width - 1}


def word_places(width: int) -> tuple[int, ...]:
    """Where a two-character word can start, in lines that break as (2-)2-2-1 or (2-)2-1-2."""
    return (0, 2, 3) if width == 5 else (0, 2, 4, 5)


def pattern(first: LineType, lines: int) -> tuple[LineType, ...]:
    """The type of every line, which 对 and 粘 derive from the first."""
    opening, answer = _OBLIQUE_COUPLET, _LEVEL_COUPLET
    if first.opens_level:
        opening, answer = answer, opening
    return (first, *((opening + answer) * 2)[1:lines])
