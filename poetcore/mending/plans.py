"""Finds the line orders, tone patterns and rhymes that need the fewest changes to a poem."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple

from poetcore.prosody.forms import Form, Line, Pattern, stressed_places
from poetcore.prosody.rhymes import RhymeBook
from poetcore.prosody.tones import allowed_templates, misfits

# What each change costs, as against one character of another tone.
_NEW_ENDING = 1.5
_LINE_SWAP, WORD_SWAP = 2.5, 1.2
_LOCKED = 100.0


class Source(NamedTuple):
    """A line of the poem that is being mended."""

    text: str  # normalised
    words: tuple[range, ...]  # the places of each
    tones: tuple[str, ...]  # for each character "P", "Z", "PZ", or "" if it is unknown
    locked: int  # how many of its first characters may not change


class Repair(NamedTuple):
    """What must change for a line to stand in one place of a pattern."""

    source: int  # the line's number in the original, from 0
    templates: tuple[str, ...]  # those that need the fewest changes
    wrong: frozenset[int]  # the places that misfit any of them
    group: str  # that its end must rhyme in, if it is to change
    swaps: tuple[str, ...]  # orders of its own characters that fit as they are
    cost: float

    def fits(self, line: str, source: Source, book: RhymeBook) -> bool:
        """Tell whether a rewording has the tones and the rhyme, by the usual readings."""
        tones = [
            own if new == old else book.usual.tones.get(new, "")
            for new, old, own in zip(line, source.text, source.tones, strict=True)
        ]
        is_old_end = line[-1] == source.text[-1]
        rhymes = (
            len(line) - 1 not in self.wrong
            if is_old_end
            else self.group in book.usual.groups.get(line[-1], "")
        )
        return all(tones) and rhymes and not all(misfits(tones, own) for own in self.templates)


@dataclass(frozen=True)
class Plan:
    group: str
    repairs: tuple[Repair, ...]  # in the new order of the lines
    order_cost: float

    @property
    def cost(self) -> float:
        return self.order_cost + sum(repair.cost for repair in self.repairs)


def _line_orders(form: Form) -> Iterator[tuple[list[int], int]]:
    """Yield each order with its number of swaps: within couplets, or of the middle two."""
    usual = [(at, at + 1) for at in range(0, form.lines, 2)]
    orders = [(usual, 0)]
    if len(form.couplets) == 2:
        orders.append(([usual[0], usual[2], usual[1], usual[3]], 1))
    for (couplets, moved), turns in product(orders, product((1, -1), repeat=len(usual))):
        order = [at for own, turn in zip(couplets, turns, strict=True) for at in own[::turn]]
        yield order, moved + turns.count(-1)


class Planner:
    def __init__(
        self, book: RhymeBook, lines: Sequence[Source], is_word: Callable[[str], bool]
    ) -> None:
        self._book, self._lines, self._is_word = book, lines, is_word
        self._repair = cache(self._find_repair)

    def _rhymes_in(self, char: str, group: str, may_borrow: bool) -> bool:
        own = self._book.listed.groups.get(char, "")
        return group in own or (may_borrow and self._book.are_neighbours(group, own))

    def _word_orders(self, source: Source) -> Iterator[list[int]]:
        """Yield the orders of places that turn one word round, or swap a line's first two."""
        places = list(range(len(source.text)))
        for at in (word.start for word in source.words if len(word) == 2):
            if at >= source.locked and self._is_word(source.text[at + 1] + source.text[at]):
                yield [*places[:at], at + 1, at, *places[at + 2 :]]
        if len(places) > 5 and not source.locked:
            yield [2, 3, 0, 1, *places[4:]]

    def _find_repair(
        self, number: int, line: Line, group: str, is_first: bool, taken: bool
    ) -> Repair:
        """`group` is empty if the line does not rhyme. `taken` says that its rhyme is used up."""
        source, last = self._lines[number], line.width - 1

        def wrong_places(order: Sequence[int], template: str) -> frozenset[int]:
            tones, end = [source.tones[at] for at in order], source.text[order[-1]]
            is_off = group and (
                not self._rhymes_in(end, group, is_first) or (taken and order[-1] == last)
            )
            unknown = (at for at, tone in enumerate(tones) if not tone)
            return frozenset([*misfits(tones, template), *unknown, *[last] * bool(is_off)])

        def price(wrong: Collection[int]) -> float:
            return sum(
                _LOCKED if at < source.locked else _NEW_ENDING if at == last else 1 for at in wrong
            )

        allowed = allowed_templates(line)
        found = {template: wrong_places(range(line.width), template) for template in allowed}
        first = min(found, key=lambda template: price(found[template]))
        if not (cost := price(found[first])) or source.locked == line.width:
            return Repair(number, (first,), frozenset(), "", (), cost)
        # The network is told the stressed tones, so the templates must agree in those.
        cheapest = tuple(
            template
            for template, wrong in found.items()
            if price(wrong) == cost
            and all(template[at] == first[at] for at in stressed_places(line.width))
        )
        swaps = tuple(
            "".join(source.text[at] for at in order)
            for order in self._word_orders(source)
            if not all(wrong_places(order, template) for template in allowed)
        )
        wrong = frozenset(at for own in cheapest for at in found[own] if at >= source.locked)
        # A swap may not make sense, so it counts at half its promise.
        cost = min(cost, (cost + WORD_SWAP) / 2) if swaps else cost
        return Repair(number, cheapest, wrong, group, swaps, cost)

    def _plan(self, order: Sequence[int], swaps: int, pattern: Pattern, group: str) -> Plan:
        repairs, rhymes = [], set[str]()
        # Of two lines with one rhyme, a locked one keeps it.
        for at in sorted(range(len(order)), key=lambda at: -self._lines[order[at]].locked):
            line, end = pattern[at], self._lines[order[at]].text[-1]
            own = group if line.rhymes else ""
            repairs.append((at, self._repair(order[at], line, own, not at, end in rhymes)))
            rhymes.update(end * line.rhymes)
        return Plan(group, tuple(own for _, own in sorted(repairs)), _LINE_SWAP * swaps)

    def plans(self, form: Form, groups: Collection[str]) -> list[Plan]:
        """Return every plan that rhymes in one of the groups, the cheapest first."""
        is_fixed = any(source.locked for source in self._lines)
        orders = [own for own in _line_orders(form) if not (is_fixed and own[1])]
        found = (
            self._plan(order, swaps, pattern, group)
            for (order, swaps), pattern, group in product(orders, form.patterns, groups)
        )
        return sorted(found, key=lambda plan: plan.cost)
