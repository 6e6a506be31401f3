"""Counts what the segmenter learns without labels."""

import numpy as np
from scipy import sparse
from scipy.cluster.vq import kmeans2
from scipy.sparse.linalg import eigsh

from poetcore.prosody.forms import FORMS
from poetcore.reading.perceptron import Floats
from poetcore.reading.statistics import (
    COUNT_STEPS,
    PAPER_WEIGHTS,
    REESTIMATED_WEIGHTS,
    Ids,
    Place,
    VerseStatistics,
    weighted_pmi,
)
from poetcore.training.corpus import Verse
from poetcore.training.scansion import code_points

_MIN_CHAR_USES = 3
_MIN_PAIR_USES = 2  # not counting uses across a break
_REESTIMATIONS = 3
_PAIRING_DIM = 48
_WORD_CLASSES = 24


def _neighbours(poems: list[Ids], size: int) -> dict[Place, Ids]:
    """The pairs found at each place, as first id * size + second id."""
    found: dict[Place, list[Ids]] = {place: [] for place in Place if place != Place.CHOSEN}
    for array in poems:
        lines = array.reshape(-1, array.shape[-1])
        keys = lines[:, :-1] * size + lines[:, 1:]
        found[Place.OPENING].append(keys[:, :-2:2].ravel())
        found[Place.ACROSS].append(keys[:, 1:-2:2].ravel())
        found[Place.EARLY].append(keys[:, -2])
        found[Place.LATE].append(keys[:, -1])
    return {place: np.concatenate(parts) for place, parts in found.items()}


def _count_pairs(found: dict[Place, Ids], char_counts: Floats) -> tuple[Ids, Floats, Ids]:
    """The sorted pairs, their counts by place, and whether each line's ending was cut XY/Z."""
    pairs, rows = np.unique(np.concatenate(list(found.values())), return_inverse=True)
    ends = np.cumsum([len(keys) for keys in found.values()])
    by_place = dict(zip(found, np.split(rows, ends[:-1]), strict=True))
    counts = np.zeros((len(pairs), len(Place)), dtype=np.float32)
    for place, placed in by_place.items():
        counts[:, place] = np.bincount(placed, minlength=len(pairs))
    chars = char_counts[np.stack(np.divmod(pairs, len(char_counts)), axis=-1)]
    early_rows, late_rows = by_place[Place.EARLY], by_place[Place.LATE]
    for weights in [PAPER_WEIGHTS] + [REESTIMATED_WEIGHTS] * _REESTIMATIONS:
        scores = weighted_pmi(counts, chars, weights)
        early = scores[early_rows] > scores[late_rows]
        chosen = np.where(early, early_rows, late_rows)
        counts[:, Place.CHOSEN] = np.bincount(chosen, minlength=len(pairs))
    return pairs, counts, early.astype(np.int64)


def _habits(poems: list[Ids], early: Ids, size: int) -> Floats:
    """The log share of a character's uses in each role, and its log count."""
    tails = np.concatenate([array.reshape(-1, array.shape[-1])[:, -5:] for array in poems])
    heads = np.concatenate([array[..., :-5].reshape(-1, 2) for array in poems])
    roles = [*heads.T, *tails[:, :2].T, *tails[early == 1, 2:].T, *tails[early == 0, 2:].T]
    counts = np.stack([np.bincount(chars, minlength=size) for chars in roles], axis=1) + 1.0
    totals = counts.sum(axis=1, keepdims=True)
    return np.asarray(np.log(np.hstack([counts / totals, totals])), dtype=np.float32)


def _pairing(octaves: list[Ids], size: int) -> Floats:
    """Factorise the positive PMI of characters that face each other in middle couplets.

    Only positive eigenvalues are kept. They hold likeness of sense, while the opposition of tones
    falls in the negative ones.
    """
    upper, lower = (
        np.concatenate([array[:, lines].ravel() for array in octaves]) for lines in ([2, 4], [3, 5])
    )
    counts = sparse.csr_array((np.ones(len(upper)), (upper, lower)), shape=(size, size))
    counts = (counts + counts.T).tocoo()
    totals = counts.sum(axis=0)
    pmi = np.log(counts.data * totals.sum() / (totals[counts.row] * totals[counts.col]))
    counts.data = np.maximum(pmi, 0) * counts.data / (counts.data + 2)
    dim = min(_PAIRING_DIM, size - 1)
    values, vectors = eigsh(counts.tocsr(), dim, which="LA", v0=np.ones(size))
    vectors = vectors * np.sqrt(np.abs(values))
    vectors[0] = 0
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / (lengths + 0.1), dtype=np.float32)


def count_statistics(poems: list[Verse]) -> VerseStatistics:
    arrays = [code_points([p for p in poems if p.form == form], form) for form in FORMS.values()]
    uses = np.bincount(np.concatenate([array.ravel() for array in arrays]))
    known = np.concatenate([[0], np.flatnonzero(uses >= _MIN_CHAR_USES)])
    table = np.zeros(len(uses), dtype=np.int64)
    table[known] = np.arange(len(known))
    ids, size = [table[array] for array in arrays], len(known)

    char_counts = uses[known].astype(np.float32)
    pairs, counts, early = _count_pairs(_neighbours(ids, size), char_counts)
    kept = counts[:, [Place.OPENING, Place.EARLY, Place.LATE]].sum(axis=1) >= _MIN_PAIR_USES
    kept &= (pairs >= size) & (pairs % size > 0)
    pairing = _pairing([array for array in ids if array.shape[1] == 8], size)
    return VerseStatistics(
        code_points=known.astype(np.uint32),
        char_counts=char_counts,
        habits=_habits(ids, early, size),
        pairing=pairing,
        classes=kmeans2(pairing, _WORD_CLASSES, minit="++", seed=0)[1].astype(np.uint8),
        pairs=pairs[kept].astype(np.int32),
        pair_counts=np.round(np.log2(1 + counts[kept]) * COUNT_STEPS)
        .clip(max=255)
        .astype(np.uint8),
    )
