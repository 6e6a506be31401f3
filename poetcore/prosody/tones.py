"""Finds the tone pattern that a poem comes closest to, and where it departs from it."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from poetcore.prosody.findings import Finding, Severity
from poetcore.prosody.forms import Line, LineType, Shape, shapes
from poetcore.text import Text

TONE_NAMES = {"P": Text("level (平)"), "Z": Text("oblique (仄)")}

# By shape: how it counts, the place it concerns (from the line's end), and what it is.
_DEPARTURES = {
    "小拗": (Severity.NOTE, -3, "拗救: an oblique tone here is allowed, and needs no repair."),
    "大拗": (Severity.NOTE, -2, "拗救: repaired by a level tone third from the next line's end."),
    "锦鲤翻波": (Severity.NOTE, -3, "拗救: this tone and the next change places, as is allowed."),
    "孤平自救": (Severity.NOTE, -3, "拗救: this level tone makes up for the oblique one before."),
    "三仄尾": (Severity.WARNING, -3, "The line ends in three oblique tones; some schools object."),
    "特拗": (Severity.WARNING, -5, "A line that ends 仄平仄 usually has a level tone here."),
    "三平尾": (Severity.FAULT, -3, "The line ends in three level tones; make this one oblique."),
    "孤平": (
        Severity.FAULT,
        -4,
        "This level tone is alone between oblique ones; make a neighbour of it level.",
    ),
}


class Scansion(NamedTuple):
    """One line read as one type."""

    type: LineType
    shape: Shape
    wrong: tuple[int, ...]  # the places that do not fit the shape
    cost: float


def allowed_templates(line: Line) -> tuple[str, ...]:
    """Return the templates that a line may follow, with those that draw only a warning."""
    named = shapes(line.type, line.width) if line.type else ()
    warned = (s for s in named if s.name and _DEPARTURES[s.name][0] == Severity.WARNING)
    return (*line.templates, *(shape.template for shape in warned))


def misfits(tones: Sequence[str], template: str) -> tuple[int, ...]:
    pairs = enumerate(zip(tones, template, strict=True))
    return tuple(at for at, (can, must) in pairs if can and must != "x" and must not in can)


@lru_cache(maxsize=1 << 16)
def _scan_line(tones: tuple[str, ...], line_type: LineType) -> Scansion:
    """`tones` has "P", "Z" or "PZ" for each character, or "" for an unknown one."""
    options = []
    for shape in shapes(line_type, len(tones)):
        wrong = misfits(tones, shape.template)
        if shape.written or not wrong:
            severity = _DEPARTURES[shape.name][0] if shape.name else None
            cost = {None: 0, Severity.NOTE: 0.01, Severity.WARNING: 0.1, Severity.FAULT: 0.9}
            options.append(Scansion(line_type, shape, wrong, len(wrong) + cost[severity]))
    return min(options, key=lambda option: option.cost)


def misfit(tones: tuple[str, ...], line_type: LineType) -> float:
    """About the number of faults in a line that is read as this type."""
    return _scan_line(tones, line_type).cost


def _breaks_link(number: int, above: LineType, below: LineType) -> bool:
    """Line `number` (from 0) opposes the line above inside a couplet, and echoes it across one."""
    return (above.opens_level == below.opens_level) == bool(number % 2)


def _unrepaired(above: Scansion, below: Scansion, tones: Sequence[str]) -> bool:
    repairs = below.type == LineType.PPZZP and tones[-3] != "Z"
    return above.shape.name == "大拗" and not repairs


_ENDING_LEVEL = (LineType.ZZZPP, LineType.PPZZP)
_ENDING_OBLIQUE = (LineType.ZZPPZ, LineType.PPPZZ)


def scan(tones: Sequence[tuple[str, ...]], first_rhymes: bool) -> list[Scansion]:
    """The reading with the fewest faults.

    A broken 对 or 粘 counts once, and the lines after it are read on from there.
    """
    paths = []
    for line_type in LineType:
        first = _scan_line(tones[0], line_type)
        # A polyphone at the end is read as level only where it rhymes.
        off_rhyme = line_type.rhymes and not first_rhymes
        paths.append((first.cost + 0.5 * off_rhyme, [first]))
    for number, line in enumerate(tones[1:], 1):
        extended = []
        for line_type in _ENDING_LEVEL if number % 2 else _ENDING_OBLIQUE:
            below = _scan_line(line, line_type)
            costs = [
                cost
                + _breaks_link(number, path[-1].type, line_type)
                + _unrepaired(path[-1], below, line)
                for cost, path in paths
            ]
            best = min(costs)
            extended.append((best + below.cost, [*paths[costs.index(best)][1], below]))
        paths = extended
    return min(paths, key=lambda path: path[0])[1]


def _link_fault(number: int, char: str, tone: str) -> Finding:
    """The second character of line `number` has `tone`, which breaks 对 or 粘."""
    other = number or 2  # counted from 1: the line above, or for line 1 the line below
    kind, message = "失对", "It is {tone}, and should oppose the second character of line {line}."
    if number and number % 2 == 0:
        kind, message = (
            "失粘",
            "It is {tone}, and should match the second character of line {line}.",
        )
    text = Text(message, tone=TONE_NAMES[tone], line=other)
    return Finding(kind, Severity.FAULT, number + 1, 2, char, text)


def tone_findings(
    lines: Sequence[str], tones: Sequence[tuple[str, ...]], scansions: Sequence[Scansion]
) -> Iterator[Finding]:
    for number, (line, scansion) in enumerate(zip(lines, scansions, strict=True)):
        shape = scansion.shape
        if number and _breaks_link(number, scansions[number - 1].type, scansion.type):
            yield _link_fault(number, line[1], shape.template[1])
        for at in scansion.wrong:
            if at == 1:
                yield _link_fault(number, line[at], tones[number][at])
            elif at < len(line) - 1 or number % 2 == 0:  # a wrong rhyme is reported as 出韵
                has, wanted = TONE_NAMES[tones[number][at]], TONE_NAMES[shape.template[at]]
                text: str = Text(
                    "It is {has}, where the pattern needs {wanted}.", has=has, wanted=wanted
                )
                yield Finding("出律", Severity.FAULT, number + 1, at + 1, line[at], text)
        if shape.name and not scansion.wrong:
            severity, at, text = _DEPARTURES[shape.name]
            if shape.name == "大拗" and _unrepaired(
                scansion, scansions[number + 1], tones[number + 1]
            ):
                severity = Severity.FAULT
                text = "It is oblique, which needs a level tone third from the next line's end."
            yield Finding(shape.name, severity, number + 1, len(line) + at + 1, line[at], text)
