"""Table 2 of Liu's "Onto Word Segmentation of the Complete Tang Poems", with more rows."""

import json
import random
from collections.abc import Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from poetcore.errors import InputError
from poetcore.reading.perceptron import Floats
from poetcore.reading.segmenter import Segmenter, cut_line, partners
from poetcore.reading.statistics import PAPER_WEIGHTS, REESTIMATED_WEIGHTS
from poetcore.script import cut_like, normalise
from poetcore.themes.modern import new_tokenizer
from poetcore.training.segmenter import LABELS, read_labels

Cut = list[list[list[str]]]  # poems, lines, words


class Scores(NamedTuple):
    f1: float  # of the breaks inside lines
    word_recovery: float
    perfect_poems: float


def score(found: Cut, wanted: Cut) -> Scores:
    def ends(poems: Cut) -> list[list[int]]:
        return [list(accumulate(map(len, line), initial=0)) for poem in poems for line in poem]

    ours, theirs = ends(found), ends(wanted)
    breaks, words = (
        [
            {(row, item) for row, line in enumerate(side) for item in pick(line)}
            for side in (ours, theirs)
        ]
        for pick in (lambda line: line[1:-1], pairwise)
    )
    return Scores(
        2 * len(breaks[0] & breaks[1]) / (len(breaks[0]) + len(breaks[1])),
        len(words[0] & words[1]) / len(words[1]),
        sum(a == b for a, b in zip(found, wanted, strict=True)) / len(wanted),
    )


def _joined(cut: Cut) -> list[list[str]]:
    return [["".join(line) for line in poem] for poem in cut]


def strategies(segmenter: Segmenter, wanted: Cut) -> dict[str, Scores]:
    poems, rng = _joined(wanted), random.Random(0)
    lines = [line for poem in poems for line in poem]
    endings = segmenter.statistics.encode([line[-3:] for line in lines], 3)
    others, bound = partners(poems)

    def regroup(cut: Sequence[list[str]]) -> Cut:
        rows = iter(cut)
        return [[next(rows) for _ in poem] for poem in poems]

    def margin(weights: Floats) -> Floats:
        pmi = segmenter.statistics.pmi(endings[:, :2], endings[:, 1:], weights)
        return np.asarray(pmi[:, 0] - pmi[:, 1])

    def by_margin(margins: Floats) -> Cut:
        return regroup(list(map(cut_line, lines, (margins > 0).tolist())))

    def at_random(line: str) -> list[str]:
        ends = [0, *(at for at in range(1, len(line)) if rng.random() < 0.5), len(line)]
        return [line[start:end] for start, end in pairwise(ends)]

    paper, tokenizer = margin(PAPER_WEIGHTS), new_tokenizer()
    cuts = {
        "completely random": regroup(list(map(at_random, lines))),
        "4 patterns, but random": regroup([cut_line(line, rng.random() < 0.5) for line in lines]),
        "4 patterns + PMI": by_margin(paper),
        "4 patterns + PMI + parallelism": by_margin(paper + paper[others] * bound),
        "4 patterns + re-estimated PMI": by_margin(margin(REESTIMATED_WEIGHTS)),
        "jieba": regroup([cut_like(line, tokenizer.lcut(line)) for line in lines]),
        "poetcore": segmenter.cut(poems),
    }
    return {name: score(cut, wanted) for name, cut in cuts.items()}


def name_scores(segmenter: Segmenter, wanted: Cut) -> tuple[int, int, int]:
    """How many three-character names were found rightly, found in all, and labelled."""
    ours, theirs = (
        [len(line[-1]) == 3 for poem in cut for line in poem]
        for cut in (segmenter.cut(_joined(wanted)), wanted)
    )
    return sum(a and b for a, b in zip(ours, theirs, strict=True)), sum(ours), sum(theirs)


def read_segmented(path: Path) -> Cut:
    poems = []
    try:
        rows = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot read {path} as UTF-8 text: {error}") from error
    for number, row in enumerate(rows, 1):
        if row.strip():
            try:
                poem = [cut_like(normalise("".join(w)), w) for w in json.loads(row)["lines"]]
            except (ValueError, KeyError, TypeError) as error:
                raise InputError(
                    f'Line {number} of {path} is not {{"lines": [[word, …], …]}}.'
                ) from error
            if not poem or any(sum(map(len, words)) not in (5, 7) for words in poem):
                raise InputError(
                    f"Line {number} of {path} has a line of neither 5 nor 7 characters."
                )
            poems.append(poem)
    if not poems:
        raise InputError(f"{path} holds no poem.")
    return poems


def segmentation_report(segmenter: Segmenter, path: Path | None) -> str:
    wanted = read_segmented(path) if path else read_labels(LABELS / "test.txt")
    rows = [
        f"{len(wanted)} poems of {path.name if path else 'the model-labelled test set'}\n",
        "| Strategy | F1 | Word recovery | Perfect poems |",
        "|---|---|---|---|",
    ]
    for name, scores in strategies(segmenter, wanted).items():
        rows.append(" | ".join([f"| {name}", *(f"{100 * value:.1f}" for value in scores)]) + " |")
    right, found, labelled = name_scores(segmenter, read_labels(LABELS / "test-names.txt"))
    rows.append(
        f"\nNames, on model-labelled lines: {right} of {labelled} found, and {found - right} false."
    )
    return "\n".join(rows)
