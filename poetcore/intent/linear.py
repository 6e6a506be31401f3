"""Reads the occasion of a request by a linear model of its words.

It alone reads English, which the network sees only as letters. In Chinese it is a second opinion,
which remembers rare words such as 作古 better than the network does.
"""

import re
import zlib
from collections.abc import Sequence
from itertools import accumulate, pairwise

import torch
from torch import Tensor
from torch.nn import functional

from poetcore.script import has_chinese, simplify

TABLE = "linear.weight"  # in the intent adapter's file: [BUCKETS, occasions]
BUCKETS = 1 << 16
_STEM = 4  # letters


def _features(text: str) -> list[int]:
    """Hash the language, and each run of up to three characters, or each word, stem and pair."""
    plain = re.sub("['’]", "", simplify(text).lower())
    if has_chinese(plain):
        runs = (plain[at : at + size] for size in (1, 2, 3) for at in range(len(plain) - size + 1))
        found = {"chinese:", *(f"{run}:" for run in runs)}
    else:
        words = re.findall(r"[a-z]+|[^\w\s\x00-\x7f\ufe0f]", plain)
        found = {"", *words, *(f"{w[:_STEM]}-" for w in words), *map(" ".join, pairwise(words))}
    return sorted(zlib.crc32(feature.encode()) % BUCKETS for feature in found)


def bags(texts: Sequence[str]) -> tuple[Tensor, Tensor]:
    """Return the buckets of all the texts' features, and where each text's begin."""
    features = list(map(_features, texts))
    offsets = torch.tensor([0, *accumulate(map(len, features[:-1]))])
    return torch.tensor([bucket for own in features for bucket in own]), offsets


def occasion_logits(table: Tensor, buckets: Tensor, offsets: Tensor) -> Tensor:
    """Return [texts, occasions]."""
    return functional.embedding_bag(buckets, table, offsets, mode="sum")
