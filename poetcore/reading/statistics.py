"""What unlabelled verse says about characters and their neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from poetcore.reading.perceptron import Floats

Ids = NDArray[np.int64]
COUNT_STEPS = 16  # a count is stored in a byte, as this many times log2(1 + count)


class Place(IntEnum):
    """Where in a line two neighbouring characters were counted."""

    OPENING = 0  # one of the opening pairs, which is nearly always a word
    ACROSS = 1  # across the break after an opening pair
    EARLY = 2  # XY of the last three characters, XYZ
    LATE = 3  # YZ
    CHOSEN = 4  # the one of those two that re-estimated PMI took


# The paper's weights: sure of the opening pairs, even about the ending, and doubtful across.
PAPER_WEIGHTS = np.array([1.0, 0.05, 0.5, 0.5, 0.0], dtype=np.float32)
REESTIMATED_WEIGHTS = np.array([1.0, 0.0, 0.0, 0.0, 1.0], dtype=np.float32)
_SMOOTHING = 0.5
_MIN_DOUBLINGS = 10


def weighted_pmi(counts: Floats, char_counts: Floats, weights: Floats) -> Floats:
    """PMI, less a constant. counts [..., places]; char_counts [..., 2]."""
    expected = np.prod(char_counts + _SMOOTHING, axis=-1)
    return np.asarray(np.log2((counts @ weights + _SMOOTHING) / expected))


@dataclass(frozen=True)
class VerseStatistics:
    """Row 0 of each table by character stands for every unknown character."""

    code_points: NDArray[np.uint32]  # [chars], sorted
    char_counts: Floats  # [chars]
    habits: Floats  # [chars, features]: where in lines and words each character tends to stand
    pairing: Floats  # [chars, dim]: characters that answer each other in couplets lie close
    classes: NDArray[np.uint8]  # [chars]: word classes, as clusters of `pairing`
    pairs: NDArray[np.int32]  # [pairs], sorted: first id * chars + second id
    pair_counts: NDArray[np.uint8]  # [pairs, places]

    @cached_property
    def _ids(self) -> Ids:
        table = np.zeros(int(self.code_points[-1]) + 2, dtype=np.int64)
        table[self.code_points] = np.arange(len(self.code_points))
        return table

    def encode(self, texts: Sequence[str], width: int) -> Ids:
        """Normalised texts of one width → [texts, width]."""
        codes = np.frombuffer("".join(texts).encode("utf-32-le"), dtype=np.uint32)
        return self._ids.take(codes, mode="clip").reshape(-1, width)

    def counts(self, first: Ids, second: Ids) -> Floats:
        """[..., places]."""
        keys = (first * len(self.code_points) + second).astype(np.int32)
        rows = np.searchsorted(self.pairs, keys).clip(max=len(self.pairs) - 1)
        stored = self.pair_counts[rows] * (self.pairs[rows] == keys)[..., None]
        return np.asarray(np.exp2(stored / np.float32(COUNT_STEPS)) - 1)

    def pmi(self, first: Ids, second: Ids, weights: Floats) -> Floats:
        char_counts = self.char_counts[np.stack([first, second], axis=-1)]
        return weighted_pmi(self.counts(first, second), char_counts, weights)

    def uses(self, word: str) -> float:
        """How often poets have written a word. Of a longer one, the rarest pair counts."""
        ids = self.encode([word], len(word))[0]
        return float((self.counts(ids[:-1], ids[1:]) @ REESTIMATED_WEIGHTS).min())

    def doubled(self, chars: str) -> set[str]:
        """Those of the characters that poets often write twice over, as one word."""
        ids = self.encode(chars, 1)[:, 0]
        uses = self.counts(ids, ids) @ REESTIMATED_WEIGHTS
        return {char for char, count in zip(chars, uses, strict=True) if count >= _MIN_DOUBLINGS}

    def answering(self, upper: Ids, lower: Ids) -> Floats:
        """How well each character answers the one above it."""
        return np.asarray((self.pairing[upper] * self.pairing[lower]).sum(axis=-1))
