"""Judges a poem's tones and rhymes against one rhyme book."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from poetcore.prosody.findings import Finding, Report, Severity, Verdict
from poetcore.prosody.forms import FORM_BY_SHAPE
from poetcore.prosody.rhymes import KEPT_APART, RhymeBook
from poetcore.prosody.tones import Scansion, scan, tone_findings
from poetcore.script import cut_like
from poetcore.text import Text

UNKNOWN = "无法判断"
# Few real middle couplets score lower; docs/quality.md gives the share.
LOOSE_PARALLELISM = 0.1
_NOT_PARALLEL = "Lines {upper} and {lower} should be parallel, and seem not."
TONE_MARKS = {"P": "平", "Z": "仄", "PZ": "中", "": "？"}


class _Ending(NamedTuple):
    """The last character of a line."""

    line: int  # from 1
    char: str  # as written
    folded: str
    tones: str
    groups: str


def _read_line(
    book: RhymeBook, number: int, line: str, words: Sequence[str]
) -> tuple[tuple[str, ...], _Ending]:
    """Each character's possible tones in its word. `words` are normalised; `line` is not."""
    listed, folded = book.listed, "".join(words)
    keys = [
        char if char in KEPT_APART and char in listed.tones else fold
        for char, fold in zip(line, folded, strict=True)
    ]
    settled = "".join(book.word_tones.get(word) or "x" * len(word) for word in words)
    tones = [
        listed.tones.get(key, "") if tone == "x" else tone
        for key, tone in zip(keys, settled, strict=True)
    ]
    groups = "" if settled[-1] == "Z" else listed.groups.get(keys[-1], "")
    if groups and number % 2 == 0 and tones[-1] == "Z":
        tones[-1] = "PZ"  # a reading that survives only as a rhyme, such as 不 in 尤
    return tuple(tones), _Ending(number, line[-1], folded[-1], tones[-1], groups)


def _main_group(book: RhymeBook, endings: Sequence[_Ending]) -> str:
    """The group that most rhymes share. A tie goes to the one in which they are usually read."""
    opens_level = book.usual.tones.get(endings[0].folded) == "P"
    rhymes = [*endings[1::2], *endings[:opens_level]]
    votes = Counter(group for ending in rhymes for group in ending.groups)
    usual = Counter("".join(book.usual.groups.get(ending.folded, "") for ending in rhymes))
    candidates = [group for ending in endings[1::2] for group in ending.groups]
    return max(candidates, key=lambda group: (votes[group], usual[group]), default="")


def _rhyme_findings(
    book: RhymeBook, rhymes: Sequence[_Ending], group: str, width: int
) -> Iterator[Finding]:
    in_group = [ending for ending in rhymes if group and group in ending.groups]
    first_use: dict[str, int] = {}
    for ending in rhymes:
        said: list[tuple[str, Severity, str]] = []
        if first_use.setdefault(ending.folded, ending.line) != ending.line:
            text: str = Text(
                "It is already the rhyme of line {line}.", line=first_use[ending.folded]
            )
            said.append(("重韵", Severity.FAULT, text))
        if ending.tones == "Z":
            if ending.line > 1:  # line 1 need not rhyme, so there it is a fault of tone
                said.append(("出韵", Severity.FAULT, "It is oblique, and a rhyme must be level."))
        elif not ending.groups:
            if ending.tones:
                said.append(
                    (
                        UNKNOWN,
                        Severity.FAULT,
                        Text("Its {book} group is not known.", book=book.name),
                    )
                )
        elif ending not in in_group and group:
            its = "、".join(book.group_names[name] for name in ending.groups)
            text = Text(
                "It is in {its}, and the poem rhymes in {group}.",
                its=its,
                group=book.group_names[group],
            )
            near = book.are_neighbours(group, ending.groups)
            if near and ending.line == 1:
                said.append(
                    (
                        "邻韵",
                        Severity.NOTE,
                        Text("{fact} Line 1 may borrow a neighbour.", fact=text),
                    )
                )
            elif near and ending is rhymes[-1] and len(in_group) == len(rhymes) - 1 > 1:
                said.append(
                    (
                        "孤雁入群",
                        Severity.WARNING,
                        Text("{fact} Few allow a neighbour here.", fact=text),
                    )
                )
            else:
                said.append(("出韵", Severity.FAULT, text))
        for kind, severity, text in said:
            yield Finding(kind, severity, ending.line, width, ending.char, text)


def _rhymes_obliquely(book: RhymeBook, endings: Sequence[_Ending]) -> bool:
    rhymes = endings[1::2]
    first, *others = (set(book.oblique_rhymes.get(ending.folded, "")) for ending in rhymes)
    return any(ending.tones == "Z" for ending in rhymes) and bool(first.intersection(*others))


def _ignores_tones(findings: Sequence[Finding], lines: Sequence[str]) -> bool:
    """A soundly rhymed 五绝 with both a broken link and an irregular line is old style."""
    faults = [found for found in findings if found.severity == Severity.FAULT]
    kinds = {fault.kind for fault in faults}
    return (
        (len(lines), len(lines[0])) == (4, 5)
        and kinds.isdisjoint({"出韵", "重韵", UNKNOWN})
        and "出律" in kinds
        and not kinds.isdisjoint({"失对", "失粘"})
        and len({fault.line for fault in faults}) >= 2
    )


def _pattern_name(first: Scansion) -> str:
    opening = "平起" if first.shape.template[1] == "P" else "仄起"
    return opening + ("入韵" if first.type.rhymes else "不入韵")


def judge(
    book: RhymeBook,
    lines: Sequence[str],
    words: Sequence[Sequence[str]],
    parallelism: Sequence[float],
    regulated: bool = False,
) -> Report:
    """`lines` are as the poet wrote them, and `words` are the same lines normalised and cut.

    If `regulated`, the poem is never excused as old-style verse.
    """
    read = [
        _read_line(book, at, *line) for at, line in enumerate(zip(lines, words, strict=True), 1)
    ]
    tones, endings = [line for line, _ in read], [ending for _, ending in read]
    width, group = len(lines[0]), _main_group(book, endings)
    form = FORM_BY_SHAPE[len(lines), width]
    findings = [
        Finding(UNKNOWN, Severity.FAULT, number, at + 1, lines[number - 1][at], text)
        for text in [Text("Cannot judge: it is not in the {book} table.", book=book.name)]
        for number, line in enumerate(tones, 1)
        for at, tone in enumerate(line)
        if not tone
    ]
    findings += [
        Finding("今音", Severity.NOTE, number, at, char, text)
        for text in [
            Text(
                "The {book} table lacks it, so it is judged by its Mandarin reading.",
                book=book.name,
            )
        ]
        for number, line in enumerate(lines, 1)
        for at, char in enumerate(line, 1)
        if char in book.inferred_chars
    ]
    old_style = "古绝" if len(lines) == 4 else "古风"
    pattern = rhyme = None
    if not regulated and _rhymes_obliquely(book, endings):
        text = "The poem rhymes on oblique tones, as old-style verse may."
        findings.append(Finding(old_style, Severity.NOTE, 2, width, endings[1].char, text))
    else:
        opening = endings[0].groups
        scansions = scan(tones, group in opening or book.are_neighbours(group, opening))
        rhymes = endings[: scansions[0].type.rhymes] + endings[1::2]
        findings += tone_findings(lines, tones, scansions)
        findings += _rhyme_findings(book, rhymes, group, width)
        rhyme = book.group_names.get(group)
        if not regulated and _ignores_tones(findings, lines):
            text = "The poem follows no tone pattern. Its faults count only in regulated verse."
            findings.append(Finding(old_style, Severity.NOTE, 1, 1, lines[0][0], text))
        else:
            pattern = _pattern_name(scansions[0])
            findings += [
                Finding("对仗", Severity.WARNING, upper + 1, 1, lines[upper][0], text)
                for (upper, lower), score in zip(form.couplets, parallelism, strict=False)
                for text in [Text(_NOT_PARALLEL, upper=upper + 1, lower=lower + 1)]
                if score < LOOSE_PARALLELISM
            ]

    fault_kinds = {found.kind for found in findings if found.severity == Severity.FAULT}
    if fault_kinds == {UNKNOWN}:
        verdict = Verdict.CANNOT_JUDGE
    elif not pattern:
        verdict = Verdict.OLD_STYLE
    else:
        verdict = Verdict.FAULTY if fault_kinds else Verdict.REGULAR
    return Report(
        verdict=verdict,
        form=form.name if pattern else old_style,
        pattern=pattern,
        book=book.name,
        rhyme=rhyme,
        lines=tuple(lines),
        words=[cut_like(line, model) for line, model in zip(lines, words, strict=True)],
        tones=tuple("".join([TONE_MARKS[tone] for tone in line]) for line in tones),
        findings=tuple(sorted(findings, key=lambda found: (found.line, found.position))),
        parallelism=tuple(parallelism),
    )
