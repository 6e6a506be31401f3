"""Counts the characters that a poem repeats (重字)."""

from collections import Counter
from collections.abc import Iterable
from itertools import groupby


def count_repeats(lines: Iterable[str]) -> Counter[str]:
    """Count each character's uses after its first. A 叠字 is one use."""
    uses = Counter(char for line in lines for char, _ in groupby(line))
    return uses - Counter(uses.keys())
