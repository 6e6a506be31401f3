"""A Bloom filter of the corpus's lines, so that none is recited."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from poetcore.prosody.forms import MAX_WIDTH

# With these, a few new lines in a hundred are taken for old ones, and merely passed over.
_BITS_A_LINE, _PROBES = 8, 5
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def _probes(lines: Sequence[str], bits: int) -> NDArray[np.uint64]:
    """[probes, lines]. Python's own hash differs from run to run."""
    chars = np.array(lines, dtype=f"<U{MAX_WIDTH}").view("<u4").reshape(-1, MAX_WIDTH)
    mixed = np.zeros(len(lines), dtype=np.uint64)
    for column in chars.T:
        mixed = (mixed ^ column) * _MULTIPLIER
        mixed ^= mixed >> np.uint64(29)
    start, stride = np.divmod(mixed, np.uint64(1 << 32))
    return np.asarray((start + np.arange(_PROBES, dtype=np.uint64)[:, None] * stride) % bits)


class CopyFilter:
    def __init__(self, packed: NDArray[np.uint8]) -> None:
        self._packed = packed

    @classmethod
    def of(cls, lines: Sequence[str]) -> "CopyFilter":
        return cls(np.zeros(_BITS_A_LINE * max(1, len(lines)) // 8, dtype=np.uint8)).adding(lines)

    @classmethod
    def load(cls, path: Path) -> "CopyFilter":
        with np.load(path) as stored:
            return cls(stored["bits"])

    def save(self, path: Path) -> None:
        np.savez(path, bits=self._packed)

    def adding(self, lines: Sequence[str]) -> "CopyFilter":
        bits = np.unpackbits(self._packed, bitorder="little")
        bits[_probes(lines, len(bits))] = 1
        return CopyFilter(np.packbits(bits, bitorder="little"))

    def holds(self, lines: Sequence[str]) -> NDArray[np.bool_]:
        byte, bit = np.divmod(_probes(lines, 8 * len(self._packed)), 8)
        return np.asarray((self._packed[byte] >> bit & 1).all(axis=0))
