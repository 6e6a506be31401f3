"""Trains the segmenter: counts from all the verse, and classifiers from model-labelled lines."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from poetcore.reading.perceptron import Floats, Perceptron
from poetcore.reading.segmenter import (
    Segmenter,
    couplet_features,
    cut_line,
    ending_features,
    parallel_features,
    partners,
)
from poetcore.reading.statistics import Ids, VerseStatistics
from poetcore.training.corpus import Corpus, Verse
from poetcore.training.verse_statistics import count_statistics

LABELS = Path(__file__).parent / "labels"
_SELF_TAUGHT_POEMS = 40_000
_COUPLETS = 20_000


def read_labels(path: Path) -> list[list[list[str]]]:
    """The words of each line of each row."""

    def words(marked: str) -> list[str]:
        line = marked.replace("/", "")
        cut = cut_line(line, early=marked[-2] == "/")
        return cut if "/" in marked else [*cut[:-2], line[-3:]]

    rows = path.read_text(encoding="utf-8").splitlines()
    return [[words(marked) for marked in row.split()] for row in rows]


def fit(features: Floats, targets: Floats, units: int, steps: int, dropout: float) -> Perceptron:
    """Logistic loss on standardised features. The scaling is folded into the weights."""
    torch.manual_seed(0)
    mean, spread = features.mean(axis=0), features.std(axis=0) + 1e-3
    inputs, wanted = torch.from_numpy((features - mean) / spread), torch.from_numpy(targets).float()
    hidden, output = nn.Linear(inputs.shape[1], units), nn.Linear(units, 1)
    model = nn.Sequential(nn.Dropout(dropout / 2), hidden, nn.ReLU(), nn.Dropout(dropout), output)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=steps)
    for rows in torch.randint(len(inputs), (steps, 256)):
        optimizer.zero_grad()
        loss = functional.binary_cross_entropy_with_logits(model(inputs[rows])[:, 0], wanted[rows])
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        schedule.step()
    weights = hidden.weight.detach().numpy() / spread
    return Perceptron(
        np.ascontiguousarray(weights.T),
        hidden.bias.detach().numpy() - weights @ mean,
        output.weight.detach().numpy()[0],
        output.bias.detach().numpy()[0],
    )


def _tails(statistics: VerseStatistics, poems: list[list[str]]) -> Ids:
    return statistics.encode([line[-5:] for poem in poems for line in poem], 5)


def _fit_cutters(
    statistics: VerseStatistics, labelled: list[list[list[str]]], unlabelled: list[Verse]
) -> tuple[Perceptron, Perceptron]:
    """The classifier of a line alone, and the one that weighs it against its partner.

    The two label many more poems, from which the first is trained again. What it learns there is
    what each line's partner knew.
    """
    poems = [["".join(words) for words in poem] for poem in labelled]
    last_lengths = np.array([len(words[-1]) for poem in labelled for words in poem])
    cut, early = last_lengths < 3, (last_lengths == 1).astype(np.float32)
    tails = _tails(statistics, poems)
    features = ending_features(statistics, tails)

    # The couplet classifier must see logits as they are on lines that were not trained on.
    alone, folds = np.zeros(len(early), dtype=np.float32), np.arange(len(early)) * 3 // len(early)
    for fold in range(3):
        rows = cut & (folds != fold)
        alone[folds == fold] = fit(features[rows], early[rows], 128, 800, 0.4)(
            features[folds == fold]
        )
    paired = couplet_features(statistics, tails, alone, *partners(poems))
    couplet = fit(paired[cut], early[cut], 16, 800, 0.0)
    teacher = fit(features[cut], early[cut], 128, 1200, 0.4)

    more = [list(poem.lines) for poem in unlabelled]
    more_tails = _tails(statistics, more)
    more_features = ending_features(statistics, more_tails)
    logits = couplet(
        couplet_features(statistics, more_tails, teacher(more_features), *partners(more))
    )
    repeats = max(1, len(logits) // len(early) // 4)  # labelled lines stay a fifth of the mix
    ending = fit(
        np.vstack([more_features, *[features[cut]] * repeats]),
        np.hstack([(1 + np.tanh(logits / 2)) / 2, *[early[cut]] * repeats]),
        units=256,
        steps=6000,
        dropout=0.2,
    )
    return ending, couplet


def middle_couplets(poems: list[Verse]) -> tuple[list[tuple[str, ...]], list[tuple[str, ...]]]:
    """The middle couplets of the 律诗, and the same lines with their partners shuffled.

    Lines change places only with lines of the same width and number, so that length and the
    rhyme's tone give nothing away.
    """
    alike = defaultdict(list)
    for poem in poems:
        if len(poem.lines) == 8:
            for at in (2, 4):
                alike[len(poem.lines[0]), at].append(poem.lines[at : at + 2])
    real: list[tuple[str, ...]] = []
    shuffled: list[tuple[str, ...]] = []
    for couplets in alike.values():
        order = [couplets[at] for at in np.random.default_rng(0).permutation(len(couplets))]
        real += order
        shuffled += [(order[at - 1][0], couplet[1]) for at, couplet in enumerate(order)]
    return real, shuffled


def _fit_parallel(
    statistics: VerseStatistics, ending: Perceptron, poems: list[Verse]
) -> Perceptron:
    features, targets = [], []
    for target, couplets in zip((1.0, 0.0), middle_couplets(poems), strict=True):
        for width in (5, 7):
            if chosen := [couplet for couplet in couplets if len(couplet[0]) == width]:
                upper, lower = (
                    statistics.encode(side, width) for side in zip(*chosen, strict=True)
                )
                cuts = [
                    ending(ending_features(statistics, side[:, -5:])) for side in (upper, lower)
                ]
                features.append(parallel_features(statistics, upper, lower, *cuts))
                targets += [target] * len(chosen)
    return fit(np.vstack(features), np.array(targets, dtype=np.float32), 16, 1500, 0.0)


def train_segmenter(corpus: Corpus, labelled: list[list[list[str]]]) -> Segmenter:
    poems = [poem for poem in corpus.regular if corpus.anthology_lines.isdisjoint(poem.lines)]
    statistics = count_statistics(poems)
    shuffled = [poems[at] for at in np.random.default_rng(0).permutation(len(poems))]
    ending, couplet = _fit_cutters(statistics, labelled, shuffled[:_SELF_TAUGHT_POEMS])
    parallel = _fit_parallel(statistics, ending, shuffled[-_COUPLETS:])
    names = set((LABELS / "names.txt").read_text(encoding="utf-8").split())
    names |= {words[-1] for poem in labelled for words in poem if len(words[-1]) == 3}
    return Segmenter(statistics, frozenset(names), ending, couplet, parallel)
