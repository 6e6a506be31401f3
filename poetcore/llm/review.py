"""Holds a large model's lines to every rule that the bundle's lines keep."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from poetcore.prosody.checker import UNKNOWN
from poetcore.prosody.findings import Finding
from poetcore.request import Request
from poetcore.script import normalise
from poetcore.writing.draft import Brief
from poetcore.writing.finalize import Copyist
from poetcore.writing.spelling import as_simplified
from poetcore.writing.writer import Writer

_NEW_CHARS = 3  # that a rewritten line must differ by
# A given line has one of these faults only through the lines that are written around it.
_BETWEEN_LINES = {"失对", "失粘", "出韵", "重韵", "大拗"}


class Review(NamedTuple):
    """What is wrong with a poem, in sentences for the model."""

    lines: list[str]  # as the user would see them
    breaches: list[str]  # which mending cannot put right
    faults: list[str]  # of metre
    excused: list[Finding]  # faults in the user's own characters

    @property
    def findings(self) -> list[str]:
        return self.breaches + self.faults


def is_copy(is_old: Sequence[bool], is_new: Sequence[bool]) -> bool:
    """Tell whether a poem recites, given the lines that the filter holds and those just written.

    The filter takes a few new lines in 100 for old ones, and poets do borrow a line. So it takes
    two old lines in a row, or half of the written ones.
    """
    recited = [old and new for old, new in zip(is_old, is_new, strict=True)]
    pairs = zip(pairwise(is_old), pairwise(recited), strict=True)
    return 2 * sum(recited) >= sum(is_new) or any(all(old) and any(own) for old, own in pairs)


class Reviewer:
    """Reviews the poems that are offered for one request."""

    def __init__(
        self, writer: Writer, copyist: Copyist, request: Request, brief: Brief, shunned: list[str]
    ) -> None:
        self._writer, self._copyist = writer, copyist
        self._request, self._brief, self._shunned = request, brief, shunned

    def shunned_in(self, text: str) -> list[str]:
        text = self._brief.topic.without_names(normalise(text))
        return [word for word in self._shunned if word in text]

    def review(self, lines: Sequence[str]) -> Review:
        if misfits := list(self._shape(lines)):
            return Review(list(lines), misfits, [], [])
        folded = [normalise(line) for line in lines]
        breaches = [*self._own_text(folded), *self._novelty(folded), *self._words(folded)]
        if not breaches:
            lines = self._copyist.spelled(self._request, list(map(as_simplified, lines)))
        return Review(list(lines), breaches, *self._metre(lines))

    def _shape(self, lines: Sequence[str]) -> Iterator[str]:
        form = self._brief.form
        if len(lines) != form.lines:
            yield f"A {form.name} has {form.lines} lines, and this has {len(lines)}."
        for number, (line, (width, _)) in enumerate(zip(lines, form.layout, strict=False), 1):
            if len(line) != width:
                yield f"Line {number} has {len(line)} characters, and needs {width}."

    def _own_text(self, lines: list[str]) -> Iterator[str]:
        brief, phrase = self._brief, self._request.phrase
        for at, (line, kept) in enumerate(zip(lines, brief.kept, strict=True)):
            if normalise(line[: len(kept)]) != normalise(kept):
                yield f"Line {at + 1} must {'begin with' if brief.is_open(at) else 'be'} {kept}."
        if normalise(phrase) not in lines[0]:
            yield f"Line 1 must hold {phrase}."

    def _novelty(self, lines: list[str]) -> Iterator[str]:
        brief, request = self._brief, self._request
        is_new = list(map(brief.is_open, range(len(lines))))
        is_old = self._writer.copies.holds(lines).tolist()
        if is_copy(is_old, is_new):
            old = (line for at, line in enumerate(lines) if is_old[at] and is_new[at])
            yield f"These seem to be from old poems, so write new lines: {' '.join(old)}."
        earlier = set(map(normalise, request.earlier))
        if 2 * sum(line in earlier for at, line in enumerate(lines) if is_new[at]) > sum(is_new):
            yield "This is the poem that they already have. Write a different one."
        changed = (a != b for a, b in zip(brief.replaced, lines[request.rewrite - 1], strict=False))
        if brief.replaced and sum(changed) < _NEW_CHARS:
            yield f"Line {request.rewrite} must be a new line."

    def _words(self, lines: list[str]) -> Iterator[str]:
        for at, (line, kept) in enumerate(zip(lines, self._brief.kept, strict=True)):
            if found := [word for word in self.shunned_in(line) if word not in kept]:
                yield f"Line {at + 1} may not hold {'、'.join(found)}."
        if self._writer.blocklist.holds_poem(lines):  # the list is not the endpoint's to know
            yield "It holds a word that is not allowed here. Write it afresh, in other words."

    def _metre(self, lines: Sequence[str]) -> tuple[list[str], list[Finding]]:
        request, brief, reader = self._request, self._brief, self._writer.reader
        poems = [lines, request.lines] if request.rewrite else [lines]
        report, *before = reader.check(poems, request.book, regulated=True)
        had = {(own.kind, own.line, own.position) for old in before for own in old.faults}

        def is_excused(fault: Finding) -> bool:
            if brief.is_open(fault.line - 1):
                return fault.kind == UNKNOWN and fault.position <= len(brief.kept[fault.line - 1])
            return (
                fault.kind not in _BETWEEN_LINES or (fault.kind, fault.line, fault.position) in had
            )

        faults = [
            f"{fault} As it stands, the line is {report.tones[fault.line - 1]}."
            for fault in report.faults
            if not is_excused(fault)
        ]
        asked = brief.masks.book.group_names[min(brief.groups)]
        if request.rhyme and report.rhyme != asked:
            faults.append(f"It must rhyme in {asked}.")
        return faults, list(filter(is_excused, report.faults))
