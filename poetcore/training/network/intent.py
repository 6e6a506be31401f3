"""Trains the intent reader's adapter on model-labelled requests."""

import logging
import random
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from poetcore.intent import linear
from poetcore.intent.occasion import RECIPIENTS, Occasion
from poetcore.intent.reader import ALL_SITUATIONS, OCCASIONS, Logits, Tag, as_read, predict
from poetcore.network.inputs import Rows, request_rows, stacked
from poetcore.themes.subjects import SubjectReader
from poetcore.training.network.adapting import AdaptedNetwork
from poetcore.training.network.fitting import Schedule, batches, fit, passes
from poetcore.training.network.texts import (
    Labelled,
    is_held_out,
    read_labelled_pairs,
    read_labelled_requests,
)
from poetcore.training.regression import fit_table

_SHRINKAGE = 0.3
_UNLABELLED = -100  # which the loss ignores

log = logging.getLogger(__name__)


class _Example(NamedTuple):
    rows: Rows
    occasion: int
    recipient: int
    situation: int
    tags: Rows  # for each token after the first


def _example(model: AdaptedNetwork, subjects: SubjectReader, request: Labelled) -> _Example:
    words, intent = " ".join(unicodedata.normalize("NFKC", request.words).split()), request.intent
    rows = request_rows(model.network.vocabulary, as_read(words, subjects))
    tags = np.zeros(len(rows) - 1, dtype=np.int64)
    for tag, spans in ((Tag.NAME, intent.names), (Tag.LEAVE_OUT, intent.leave_out)):
        for found in (own for span in spans for own in re.finditer(re.escape(span), words)):
            tags[found.start() : found.end()] = tag
    occasion = OCCASIONS.index(Occasion(intent.occasion))
    situation = ALL_SITUATIONS.index(intent.situation) if intent.situation else _UNLABELLED
    return _Example(rows, occasion, RECIPIENTS.index(intent.recipient), situation, tags)


def _renamed(request: Labelled, names: Sequence[str], rng: random.Random) -> Labelled:
    """Half of the time, give a request another's name, so that a name is known by its place."""
    if len(request.intent.names) != 1 or rng.random() < 0.5:
        return request
    words = request.words.replace(request.intent.names[0], name := rng.choice(names))
    return Labelled(words, replace(request.intent, names=[name]))


def _run(model: AdaptedNetwork, batch: Sequence[_Example]) -> tuple[Logits, Logits]:
    """Return the predictions, and the labels in the same layout."""
    rows, occasions, recipients, situations, tags = zip(*batch, strict=True)
    inputs, *labels = (
        torch.tensor(field, device=model.network.device)
        for field in (stacked(rows), occasions, recipients, situations, stacked(tags))
    )
    return predict(model.network, model.head, inputs), Logits(*labels)


def _requests(data: Path) -> list[Labelled]:
    """Those written for the reader are harder than the pairs' requests, so they count twice."""
    asked = [request for _, own in read_labelled_pairs(data) for request in own]
    return read_labelled_requests(data) * 2 + asked


def fit_linear(data: Path) -> Tensor:
    """Fit the table of the linear model."""
    requests = [own for own in _requests(data) if not is_held_out(own.words)]
    bags, shape = linear.bags([own.words for own in requests]), (linear.BUCKETS, len(OCCASIONS))
    labels = torch.tensor([OCCASIONS.index(Occasion(own.intent.occasion)) for own in requests])
    return fit_table(shape, lambda table: linear.occasion_logits(table, *bags), labels, _SHRINKAGE)


def teach_intent(
    model: AdaptedNetwork,
    subjects: SubjectReader,
    data: Path,
    schedule: Schedule,
    save: Callable[[], None],
) -> None:
    requests = _requests(data)
    held_out = {own.words: own for own in requests if is_held_out(own.words)}
    taught = [own for own in requests if own.words not in held_out]
    names, rng = (
        [name for own in taught for name in own.intent.names],
        random.Random(repr(schedule)),
    )

    def loss_of(batch: Sequence[_Example]) -> Tensor:
        logits, labels = _run(model, batch)
        return (
            functional.cross_entropy(logits.occasion, labels.occasion, label_smoothing=0.02)
            + 0.5 * functional.cross_entropy(logits.recipient, labels.recipient)
            + functional.cross_entropy(logits.situation, labels.situation, reduction="none").mean()
            + 5 * functional.cross_entropy(logits.tags.transpose(1, 2), labels.tags)
        )

    def report() -> None:
        save()
        right, counts = torch.zeros(2, len(Logits._fields))
        for batch in batches(_example(model, subjects, own) for own in held_out.values()):
            for at, (logits, labels) in enumerate(zip(*_run(model, batch), strict=True)):
                right[at] += (logits.argmax(-1) == labels).view(len(batch), -1).all(1).sum().cpu()
                counts[at] += (labels != _UNLABELLED).view(len(batch), -1).all(1).sum().cpu()
        log.info(
            "Held out, right: occasion %.1f%%, recipient %.1f%%, situation %.1f%%, spans %.1f%%",
            *(100 * right / counts).tolist(),
        )

    examples = (_example(model, subjects, _renamed(own, names, rng)) for own in passes(taught, rng))
    fit(model, examples, loss_of, schedule, report)
