"""Writes quatrains on themes drawn from the whole lexicon, and holds them to the rules."""

import random
from dataclasses import dataclass
from itertools import cycle, groupby

from poetcore.errors import InputError
from poetcore.poet import Poet
from poetcore.request import Poem, Request


def repeats_a_character(lines: list[str]) -> bool:
    """Other than as a 叠字."""
    runs = [(char, len(list(run))) for line in lines for char, run in groupby(line)]
    return len({char for char, _ in runs}) < len(runs) or any(length > 2 for _, length in runs)


@dataclass(frozen=True)
class PoemFigures:
    asked: int
    poems: list[Poem]
    regular: int
    with_phrase: int

    def __str__(self) -> str:
        return (
            f"Poems written: {len(self.poems)} of {self.asked}\n"
            f"With no fault, warning or repeated character: {self.regular}\n"
            f"With a phrase of the theme in the first line: {self.with_phrase}"
        )


def measure_poems(poet: Poet, count: int) -> PoemFigures:
    if count < 1:
        raise InputError("The count must be at least 1.")
    names = list(poet.lexicon.themes)
    random.Random(0).shuffle(names)
    asked = list(zip(range(count), cycle(names), cycle(("五绝", "七绝"))))
    results = poet.write_all([Request.of(name, form=form, seed=seed) for seed, name, form in asked])
    written = [
        (poet.lexicon.themes[name], poem)
        for (_, name, _), poem in zip(asked, results, strict=True)
        if isinstance(poem, Poem)
    ]
    poems = [poem for _, poem in written]
    regular = sum(
        report.ok
        and all(found.severity == "note" for found in report.findings)
        and not repeats_a_character(list(report.lines))
        for report in poet.reader.check([poem.lines for poem in poems])
    )
    with_phrase = sum(any(p in poem.lines[0] for p in theme.phrases) for theme, poem in written)
    return PoemFigures(count, poems, regular, with_phrase)
