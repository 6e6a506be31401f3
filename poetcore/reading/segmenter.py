"""Cuts lines of verse into words, and scores how parallel a couplet is.

A line opens with one or two pairs. That leaves its last three characters, XYZ, to be cut as XY/Z
or X/YZ, or kept whole as a name.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from poetcore.reading.perceptron import Floats, Perceptron
from poetcore.reading.statistics import PAPER_WEIGHTS, REESTIMATED_WEIGHTS, Ids, VerseStatistics

_BATCH_LINES = 20_000
_CLASSIFIERS = ("ending", "couplet", "parallel")


def cut_line(line: str, early: bool) -> list[str]:
    """Cut the opening pairs, then XY/Z if `early`, or else X/YZ."""
    split = -1 if early else -2
    opening = [line[:2], line[2:4]] if len(line) == 7 else [line[:2]]
    return [*opening, line[-3:split], line[split:]]


def partners(poems: Sequence[Sequence[str]]) -> tuple[Ids, Floats]:
    """For all lines in a row: the other line of each one's couplet, and whether the two must be
    parallel, as in the middle of a 律诗. A line with no partner is its own.
    """
    others: list[int] = []
    bound: list[bool] = []
    for poem in poems:
        start = len(others)
        for at, line in enumerate(poem):
            paired = at ^ 1 < len(poem) and len(poem[at ^ 1]) == len(line)
            others.append(start + (at ^ 1 if paired else at))
            bound.append(paired and 2 <= at < len(poem) - 2)
    return np.array(others, dtype=np.int64), np.array(bound, dtype=np.float32)


def ending_features(statistics: VerseStatistics, tails: Ids) -> Floats:
    """tails [lines, 5]: the last five characters of each line."""
    endings = tails[:, -3:]
    first, second = endings[:, :2], endings[:, 1:]
    columns = [
        np.log1p(statistics.counts(first, second)),
        statistics.pmi(first, second, PAPER_WEIGHTS),
        statistics.pmi(first, second, REESTIMATED_WEIGHTS),
        statistics.habits[endings],
        statistics.pairing[endings],
    ]
    return np.hstack([column.reshape(len(tails), -1) for column in columns])


def couplet_features(
    statistics: VerseStatistics, tails: Ids, alone: Floats, others: Ids, bound: Floats
) -> Floats:
    """`alone` [lines] is the logit of XY/Z from each line by itself."""
    paired = (others != np.arange(len(others))).astype(np.float32)
    answering = statistics.answering(tails, tails[others]) * paired[:, None]
    other = alone[others] * paired
    fit = answering.mean(axis=1)
    return np.column_stack([alone, other, other * bound, other * fit, bound, fit])


def parallel_features(
    statistics: VerseStatistics, upper: Ids, lower: Ids, upper_cut: Floats, lower_cut: Floats
) -> Floats:
    """upper and lower [couplets, width]; each cut [couplets] is that line's logit of XY/Z."""
    answering = statistics.answering(upper, lower)
    doubled = [line[:, 1:] == line[:, :-1] for line in (upper, lower)]
    columns = [
        answering[:, :2].mean(axis=1),
        answering[:, -3:].mean(axis=1),
        answering.mean(axis=1),
        answering.min(axis=1),
        (statistics.classes[upper] == statistics.classes[lower]).mean(axis=1),
        np.tanh(upper_cut / 2) * np.tanh(lower_cut / 2),
        ((upper == lower) & (upper > 0)).any(axis=1),
        (doubled[0] != doubled[1]).any(axis=1),
    ]
    return np.column_stack(columns).astype(np.float32)


@dataclass(frozen=True)
class Segmenter:
    """Every method takes normalised lines of 5 or 7 characters."""

    statistics: VerseStatistics
    names: frozenset[str]
    ending: Perceptron
    couplet: Perceptron
    parallel: Perceptron

    @classmethod
    def load(cls, path: Path) -> "Segmenter":
        with np.load(path) as stored:
            statistics = VerseStatistics(*(stored[field.name] for field in fields(VerseStatistics)))
            classifiers = [Perceptron.unpack(stored, name) for name in _CLASSIFIERS]
            return cls(statistics, frozenset(stored["names"].tolist()), *classifiers)

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {"names": np.array(sorted(self.names), dtype="U3")}
        arrays |= {f.name: getattr(self.statistics, f.name) for f in fields(VerseStatistics)}
        for name in _CLASSIFIERS:
            arrays |= getattr(self, name).pack(name)
        np.savez(path, **arrays)  # not compressed: inflating would be a tenth of a cold start

    def _alone(self, tails: Ids) -> Floats:
        batches = np.split(tails, range(_BATCH_LINES, len(tails), _BATCH_LINES))
        return np.hstack([self.ending(ending_features(self.statistics, part)) for part in batches])

    def cut(self, poems: Sequence[Sequence[str]]) -> list[list[list[str]]]:
        """The words of each line of each poem."""
        lines = [line for poem in poems for line in poem]
        if not lines:
            return [[] for _ in poems]
        tails = self.statistics.encode([line[-5:] for line in lines], 5)
        features = couplet_features(self.statistics, tails, self._alone(tails), *partners(poems))
        cuts = zip(lines, (self.couplet(features) > 0).tolist(), strict=True)
        words = (
            [*cut_line(line, early)[:-2], line[-3:]]
            if line[-3:] in self.names
            else cut_line(line, early)
            for line, early in cuts
        )
        return [[next(words) for _ in poem] for poem in poems]

    def parallelism(self, couplets: Sequence[Sequence[str]]) -> Floats:
        """From 0 to 1 for each pair of equally long lines."""
        logits = np.zeros(len(couplets), dtype=np.float32)
        for width in (5, 7):
            if rows := [at for at, couplet in enumerate(couplets) if len(couplet[0]) == width]:
                upper, lower = (
                    self.statistics.encode([couplets[at][side] for at in rows], width)
                    for side in (0, 1)
                )
                cuts = self._alone(upper[:, -5:]), self._alone(lower[:, -5:])
                logits[rows] = self.parallel(
                    parallel_features(self.statistics, upper, lower, *cuts)
                )
        return np.asarray((1 + np.tanh(logits / 2)) / 2)
