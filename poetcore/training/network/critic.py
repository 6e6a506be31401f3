"""Trains the critic's adapter on model-labelled ratings of the writer's own drafts."""

import logging
import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from poetcore.intent.occasion import Occasion
from poetcore.network.cache import is_real
from poetcore.network.inputs import LINE, Rows, request_rows, stacked
from poetcore.network.vocabulary import Vocabulary
from poetcore.prosody.forms import FORM_BY_SHAPE
from poetcore.training.network.adapting import AdaptedNetwork
from poetcore.training.network.fitting import Schedule, fit, passes
from poetcore.training.network.texts import Rating, is_held_out, read_labelled_pairs, read_ratings
from poetcore.writing.critic import Verdicts, line_rows, verdicts

_AVERAGE = 5.0
_PAIR_SCORE, _MISMATCH_SCORE = 8.0, 1.5
_PAIRS_SHARE = 0.12  # of the requests that are drawn
_CONTRAST = 2.0  # the weight of telling one request's poems apart
# A poem for any of these occasions would hurt someone whose request was of the key's.
_HURTFUL = {
    Occasion.MOURNING: (Occasion.GREETING, Occasion.HUMOUR),
    Occasion.DESPAIR: (Occasion.GREETING, Occasion.HUMOUR, Occasion.MOURNING),
    Occasion.SETBACK: (Occasion.GREETING, Occasion.MOURNING),
    Occasion.GREETING: (Occasion.MOURNING, Occasion.SETBACK),
    Occasion.PLAIN: (Occasion.MOURNING,),
}
# A poem for one of these is wrong for any other.
_RELATIVES = set(
    "mother father grandmother grandfather wife husband sister brother child pet".split()
)

log = logging.getLogger(__name__)


class _Sheet(NamedTuple):
    """One request and its rated poems, in one sequence, so that the request is read once."""

    rows: Rows
    poems: Rows  # [tokens]: the poem that each is in, from 1; 0 for the request
    ratings: list[Rating]


def _sheet(vocabulary: Vocabulary, ratings: list[Rating]) -> _Sheet:
    parts = [request_rows(vocabulary, ratings[0].request)]
    for rating in ratings:
        layout = FORM_BY_SHAPE[len(rating.lines), len(rating.lines[0])].layout
        lines = [line_rows(vocabulary, layout, *own) for own in enumerate(rating.lines)]
        parts.append(np.concatenate(lines))
    poems = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    return _Sheet(np.concatenate(parts), poems, ratings)


def _from_pairs(data: Path, rng: random.Random) -> Iterator[list[Rating]]:
    """Yield a pair's own poem as a good one, beside others that would hurt its asker.

    One is for the opposite occasion, and one for another relative in the same situation.
    """
    by_occasion, by_situation, pairs = defaultdict(list), defaultdict(list), []
    for text, (request, _) in read_labelled_pairs(data):
        intent, size = request.intent, len(text.verse)
        by_occasion[intent.occasion, intent.recipient, size].append(text.lines)
        by_situation[text.tag, intent.recipient, size].append(text.lines)
        pairs.append((text, intent, size))
    for text, intent, size in passes(pairs, rng):
        occasions = _HURTFUL.get(Occasion(intent.occasion), ())
        others = _RELATIVES - {intent.recipient} if intent.recipient in _RELATIVES else set()
        wrong = [
            [own for other in occasions for own in by_occasion[other, intent.recipient, size]],
            [own for other in sorted(others) for own in by_situation[text.tag, other, size]],
        ]
        if any(wrong):
            asked = text.tag + text.request
            yield [
                Rating(asked, text.lines, _PAIR_SCORE, False, []),
                *(
                    Rating(asked, rng.choice(own), _MISMATCH_SCORE, True, None)
                    for own in wrong
                    if own
                ),
            ]


def _judge(model: AdaptedNetwork, batch: Sequence[_Sheet]) -> tuple[Verdicts, Tensor]:
    """Return the verdicts after each line, [poems, lines], and which of those lines there are."""
    inputs, poems = (
        torch.from_numpy(stacked(field)).to(model.network.device)
        for field in ([own.rows for own in batch], [own.poems for own in batch])
    )
    lines, most = inputs[..., LINE], int(inputs[..., LINE].max())
    is_related = (poems[:, None] == poems[..., None]) | (poems[:, None] == 0)
    mask = is_related & (lines[:, None] <= lines[..., None]) & is_real(inputs)[:, None]
    # Each line of each poem has a number, from 1. [sheets, poems * lines, tokens]
    numbers = torch.arange(1, most * int(poems.max()) + 1, device=inputs.device)
    members = ((poems - 1) * most + lines)[:, None] == numbers[:, None]
    found = verdicts(model.head, model.network(inputs, mask), members)
    present = members.any(dim=2).view(-1, most)
    return Verdicts(*(own.reshape(-1, most)[present[:, 0]] for own in found)), present[
        present[:, 0]
    ]


def _loss(model: AdaptedNetwork, batch: Sequence[_Sheet]) -> Tensor:
    found, present = _judge(model, batch)
    ratings, numbers = (
        [own for sheet in batch for own in sheet.ratings],
        range(1, present.shape[1] + 1),
    )
    score, harm, marked = found.score.new_tensor(
        [(own.score - _AVERAGE, own.harm, own.faulty is not None) for own in ratings]
    ).T[..., None]
    faulty = found.fault.new_tensor([[n in (own.faulty or ()) for n in numbers] for own in ratings])
    # A later line knows more of the poem, so its forecast counts for more.
    weights = (present.cumsum(dim=1) * present).float()
    weights /= weights.sum(dim=1, keepdim=True)
    errors = (found.score - score) / 2
    within = torch.cat(
        [own - own.mean(dim=0) for own in errors.split([len(s.ratings) for s in batch])]
    )
    binary = functional.binary_cross_entropy_with_logits
    by_line = (
        errors.square()
        + _CONTRAST * within.square()
        + binary(found.harm, harm.expand_as(weights), reduction="none")
    )
    faults = binary(found.fault, faulty, marked * present, reduction="sum") / present.sum()
    return torch.mean(torch.sum(weights * by_line, dim=1)) + 2 * faults


def _report(model: AdaptedNetwork, held_out: Sequence[_Sheet]) -> None:
    guessed, rated, gains = [], [], []
    for sheet in held_out:
        scores = _judge(model, [sheet])[0].score[:, -1].cpu().numpy()
        actual = np.array([own.score for own in sheet.ratings])
        guessed += [*(scores - scores.mean())]
        rated += [*(actual - actual.mean())]
        gains.append(actual[scores.argmax()] - actual.mean())
    correlation = np.corrcoef(guessed, rated)[0, 1] if np.any(guessed) else math.nan
    log.info(
        "On %d held-out requests: correlation within a request %.3f; its pick gains %.2f points",
        *(len(gains), correlation, sum(gains) / max(1, len(gains))),
    )


def teach_critic(
    model: AdaptedNetwork, data: Path, schedule: Schedule, save: Callable[[], None]
) -> None:
    vocabulary, rng, grouped = (
        model.network.vocabulary,
        random.Random(repr(schedule)),
        defaultdict(list),
    )
    for rating in read_ratings(data):
        grouped[rating.request, len(rating.lines), len(rating.lines[0])].append(rating)
    held_out = [_sheet(vocabulary, own) for key, own in grouped.items() if is_held_out(key[0])]
    rated = passes([own for key, own in grouped.items() if not is_held_out(key[0])], rng)
    paired = _from_pairs(data, rng)

    def sheets() -> Iterator[_Sheet]:
        while True:
            yield _sheet(vocabulary, next(paired if rng.random() < _PAIRS_SHARE else rated))

    def report() -> None:
        save()
        _report(model, held_out)

    fit(model, sheets(), lambda batch: _loss(model, batch), schedule, report)
