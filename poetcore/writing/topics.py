"""Relevance between phrases, from the LDA model: equations 1 and 2."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


class TopicSpace:
    def __init__(self, words: Sequence[str], vectors: NDArray[np.float16]) -> None:
        """vectors [words, topics]: P(word | topic), each row scaled to unit length."""
        self._rows = {word: row for row, word in enumerate(words)}
        self._vectors, self._vector = vectors, lru_cache(maxsize=10_000)(self._find_vector)

    @classmethod
    def load(cls, path: Path) -> "TopicSpace":
        with np.load(path) as stored:
            return cls(stored["words"].tolist(), stored["vectors"])

    def save(self, path: Path) -> None:
        np.savez_compressed(path, words=np.array(list(self._rows)), vectors=self._vectors)

    def _find_vector(self, phrase: str) -> NDArray[np.float32]:
        """A phrase that the model lacks is the sum of its characters."""
        if phrase in self._rows:
            return np.asarray(self._vectors[self._rows[phrase]], dtype=np.float32)
        rows = [self._rows[char] for char in phrase if char in self._rows]
        total = self._vectors[rows].astype(np.float32).sum(axis=0)
        return np.asarray(total / max(float(np.linalg.norm(total)), 1e-6))

    def relevance(self, these: Sequence[str], those: Sequence[str]) -> NDArray[np.float32]:
        """[these, those], from 0.5 for unrelated phrases to 1."""
        left, right = (np.array([self._vector(word) for word in side]) for side in (these, those))
        return np.asarray(0.5 * (left @ right.T) + 0.5)
