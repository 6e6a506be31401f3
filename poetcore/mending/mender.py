"""Mends a poem: plans the fewest changes, has them written, and keeps the best that is regular."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, islice, pairwise, starmap
from typing import NamedTuple

from poetcore.bundle import SYNONYMS
from poetcore.intent.topic import Topic
from poetcore.mending.changes import Change, Reason
from poetcore.mending.plans import Plan, Planner, Repair, Source
from poetcore.mending.refill import Choice, Refiller
from poetcore.mending.sense import Sense
from poetcore.prosody.checker import TONE_MARKS
from poetcore.prosody.findings import Report
from poetcore.prosody.repeats import count_repeats
from poetcore.request import Request
from poetcore.script import normalise
from poetcore.writing.draft import Brief
from poetcore.writing.slot_writer import SlotWriter

_PLANS_AT_ONCE, _ROUNDS = 3, 4
_DEARER = 1.6  # how much more than a round's cheapest plan another may cost
_ORDER = 4.0  # turns the cost of moving lines into log probability
_VERSE_USES = 20  # in the corpus, for a word that has been turned round
_MOST_OPTIONS = 5
_TONES = {mark: tones for tones, mark in TONE_MARKS.items()}


class Mended(NamedTuple):
    lines: list[str]
    changes: list[Change]


def kept_share(before: Sequence[str], after: Sequence[str]) -> float:
    """Return the share of a poem's characters that are still in it."""
    old, new = (Counter(normalise("".join(lines))) for lines in (before, after))
    return (old & new).total() / old.total()


def _places(words: Sequence[str]) -> tuple[range, ...]:
    return tuple(starmap(range, pairwise([0, *accumulate(map(len, words))])))


class Mender:
    def __init__(self, writer: SlotWriter) -> None:
        self._writer = writer

    @cached_property
    def _sense(self) -> Sense:
        synonyms = json.loads(self._writer.bundle.file(SYNONYMS).read_bytes())
        return Sense(self._writer.large, synonyms, self._writer.segmenter.statistics.uses)

    def mend(
        self, request: Request, topic: Topic, typed: Sequence[str], convert: Callable[[str], str]
    ) -> Mended | None:
        """Return the nearest regular poem to some lines in the request's form, or None.

        The request's acrostic and given lines do not change, and a given line's own faults are
        let be. `convert` puts a new line into the poem's script.
        """
        brief = self._writer.brief(request, topic)
        job = _Job(self._writer, brief, typed, convert)
        if job.is_regular(job.report):
            return Mended(list(typed), [])
        plans, refiller = job.plans(), Refiller(self._writer.large, self._sense)
        for _ in range(_ROUNDS):
            tried = [p for p in plans[:_PLANS_AT_ONCE] if p.cost <= plans[0].cost + _DEARER]
            choices, plans = refiller.choices(brief, job.lines, tried), plans[len(tried) :]
            if found := [own for plan in tried if (own := job.carry_out(plan, choices))]:
                _, plan, lines = max(found, key=lambda own: own[0])
                return Mended(
                    job.spelled(plan, lines), list(job.changes(plan, lines, choices, self._sense))
                )
        return None


class _Job:
    """One poem that is being mended."""

    def __init__(
        self,
        writer: SlotWriter,
        brief: Brief,
        typed: Sequence[str],
        convert: Callable[[str], str],
    ) -> None:
        self._reader, self._blocklist, self._brief = writer.reader, writer.blocklist, brief
        self._typed, self._convert, self._book = typed, convert, brief.masks.book
        [self.report] = self._check([typed])
        texts = normalise(" ".join(typed)).split(" ")
        self.lines = [
            Source(text, _places(words), tuple(map(_TONES.__getitem__, tones)), len(kept))
            for text, words, tones, kept in zip(
                texts, self.report.words, self.report.tones, brief.kept, strict=True
            )
        ]

    def _check(self, poems: Sequence[Sequence[str]]) -> list[Report]:
        return self._reader.check(poems, self._book.name, regulated=True)

    def _faulty_lines(self, report: Report) -> set[int]:
        return {own.line - 1 for own in report.faults if self._brief.is_open(own.line - 1)}

    def is_regular(self, report: Report) -> bool:
        asked = [self._book.group_names[group] for group in self._brief.groups]
        return not self._faulty_lines(report) and (len(asked) > 1 or report.rhyme in asked)

    def plans(self) -> list[Plan]:
        ends = "".join(self._book.listed.groups.get(line.text[-1], "") for line in self.lines)
        # The brief has the rhyme that was asked for, or else some that are wide enough.
        asked = sorted(self._brief.groups)
        groups = dict.fromkeys([*ends, *asked[:2]] if asked[1:] else asked)
        uses = self._reader.segmenter.statistics.uses
        planner = Planner(self._book, self.lines, lambda word: uses(word) >= _VERSE_USES)
        return planner.plans(self._brief.form, groups)

    def spelled(self, plan: Plan, lines: Sequence[str]) -> list[str]:
        """Spell each character that was in its line as it was typed."""
        spelled = []
        for repair, line in zip(plan.repairs, lines, strict=True):
            old, typed = self.lines[repair.source].text, self._typed[repair.source]
            forms = zip(line, self._convert(line), old, typed, strict=True)
            spelled.append(
                "".join(
                    own if new == was else typed[old.index(new)] if new in old else converted
                    for new, converted, was, own in forms
                )
            )
        return spelled

    def _is_allowed(self, lines: Sequence[str]) -> bool:
        """Tell whether the changes have added no repeat, and no word that is ruled out."""
        before, find = [line.text for line in self.lines], self._brief.unwanted.findall
        return (
            count_repeats(lines) <= count_repeats(before)
            and Counter(find(" ".join(lines))) <= Counter(find(" ".join(before)))
            and not self._blocklist.holds_poem(list(lines))
        )

    def carry_out(
        self, plan: Plan, choices: dict[Repair, list[Choice]]
    ) -> tuple[float, Plan, list[str]] | None:
        """Take each line's best choice, and pass over any that the checker then faults."""
        waiting = {at: list(choices[own]) for at, own in enumerate(plan.repairs) if own.wrong}
        while True:
            lines = [self.lines[repair.source].text for repair in plan.repairs]
            for at, own in waiting.items():
                while own and not self._is_allowed([*lines[:at], own[0].text, *lines[at + 1 :]]):
                    del own[0]
                if not own:
                    return None
                lines[at] = own[0].text
            [report] = self._check([self.spelled(plan, lines)])
            if self.is_regular(report):
                gain = sum(own[0].gain for own in waiting.values())
                return gain - _ORDER * plan.order_cost, plan, lines
            if not (faulty := self._faulty_lines(report) & waiting.keys()):
                return None
            del waiting[min(faulty)][0]

    def _reason(self, plan: Plan, number: int, span: range) -> tuple[Reason, str]:
        repair = plan.repairs[number]
        tones = self.lines[repair.source].tones
        at = max(repair.wrong.intersection(span) or repair.wrong)
        if at == len(tones) - 1 and repair.group:
            return Reason.RHYME, self._book.group_names[repair.group]
        if not tones[at]:
            return Reason.UNKNOWN, ""
        return Reason.OBLIQUE if tones[at] == "P" else Reason.LEVEL, ""

    def _other_words(
        self, line: str, span: range, repair: Repair, choices: Sequence[Choice], sense: Sense
    ) -> Iterator[str]:
        """Yield the other choices' words, which are few if a line has several faults, and more."""
        old, new = (text[span.start : span.stop] for text in (self.lines[repair.source].text, line))
        yield from (own.text[span.start : span.stop] for own in choices)
        yield from sense.synonyms(old) + sense.synonyms(new)
        if repair.group and span.stop == len(line):
            rhymes = sense.endings(line, self._brief.masks.members(repair.group))
            yield from (new[:-1] + char for char in rhymes)

    def _options(
        self, plan: Plan, lines: list[str], number: int, span: range, words: Iterable[str]
    ) -> list[str]:
        """Return the first of the words that leave the poem regular."""
        line, start, end = lines[number], span.start, span.stop
        others = dict.fromkeys(line[:start] + word + line[end:] for word in words)
        poems = [[*lines[:number], own, *lines[number + 1 :]] for own in others if own != line]
        spelled = [self.spelled(plan, own) for own in filter(self._is_allowed, poems)]
        checked = zip(spelled, self._check(spelled) if spelled else (), strict=True)
        fitting = (poem[number][start:end] for poem, report in checked if self.is_regular(report))
        return list(islice(fitting, _MOST_OPTIONS))

    def changes(
        self, plan: Plan, lines: list[str], choices: dict[Repair, list[Choice]], sense: Sense
    ) -> Iterator[Change]:
        spelled = self.spelled(plan, lines)
        for number, repair in enumerate(plan.repairs):
            old, new = self._typed[repair.source], spelled[number]
            if repair.source != number:
                yield Change(number + 1, 1, old, old, Reason.MOVED, str(repair.source + 1))
            for span in _changed_words(self.lines[repair.source], lines[number], repair):
                was, now = (text[span.start : span.stop] for text in (old, new))
                reason, about = self._reason(plan, number, span)
                words = self._other_words(lines[number], span, repair, choices[repair], sense)
                options = self._options(plan, lines, number, span, words)
                yield Change(number + 1, span.start + 1, was, now, reason, about, options)


def _changed_words(source: Source, line: str, repair: Repair) -> list[range]:
    """Return the places of each word that differs. Words that changed places count as one."""
    changed = [own for own in source.words if any(line[at] != source.text[at] for at in own)]
    return [range(changed[0].start, changed[-1].stop)] if line in repair.swaps else changed
