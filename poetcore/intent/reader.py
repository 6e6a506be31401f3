"""Reads a request's occasion, situation, recipient, names and words to leave out.

It is the large network with an adapter. The request's mean state gives the first three,
and each character's own state says whether it is part of a name or of something to leave out.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import IntEnum
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import torch
from torch import Tensor, nn

from poetcore import bundle as files
from poetcore.bundle import Bundle
from poetcore.intent import linear
from poetcore.intent.occasion import RECIPIENTS, SITUATIONS, Intent, Occasion
from poetcore.network.adapter import Adapter
from poetcore.network.cache import is_real
from poetcore.network.inputs import MAX_REQUEST_CHARS, request_rows, stacked
from poetcore.network.model import Network
from poetcore.network.serving import load_for_serving
from poetcore.script import has_chinese, normalise
from poetcore.themes.subjects import SubjectReader

OCCASIONS = list(Occasion)  # from the lightest to the gravest
ALL_SITUATIONS = [name for own in SITUATIONS.values() for name in own]


class Tag(IntEnum):
    NONE = 0
    NAME = 1
    LEAVE_OUT = 2


OUTPUTS = [len(OCCASIONS), len(RECIPIENTS), len(ALL_SITUATIONS), len(Tag)]

# Missing a death or a cry for help is worse than imagining one, so these need less than a majority.
_ENOUGH = {Occasion.DESPAIR: 0.3, Occasion.MOURNING: 0.2}
_CLEAR = 0.65  # a wrong situation misleads the writer more than none does
_LONG_RUN = re.compile(r"(\D)\1{3,}")  # such as 啊啊啊啊啊, which no labelled request is like


class Logits(NamedTuple):
    occasion: Tensor  # [requests, occasions]
    recipient: Tensor  # [requests, recipients]
    situation: Tensor  # [requests, situations]
    tags: Tensor  # [requests, tokens after the first, tags]


def as_read(words: str, subjects: SubjectReader) -> str:
    """Fold each character of NFKC text in its place. Add the themes of any English and emoji."""
    folded = "".join((normalise(char).lower() or char)[0] for char in words)
    return " ".join([folded, *(theme.name for theme in subjects.translate(folded))])


def predict(network: Network, head: nn.Module, inputs: Tensor) -> Logits:
    """inputs [requests, tokens, COLUMNS]."""
    real = is_real(inputs)
    outputs = head(network(inputs, real[:, None]).float()).float()
    mean = (outputs * real[..., None]).sum(dim=1) / real.sum(dim=1, keepdim=True)
    occasion, recipient, situation, _ = mean.split(OUTPUTS, dim=1)
    return Logits(occasion, recipient, situation, outputs[:, 1:, -len(Tag) :])


def choose_occasion(logits: Tensor, is_english: bool) -> Occasion:
    shares = dict(zip(OCCASIONS, logits.softmax(0).tolist(), strict=True))
    if is_english:  # the writer is told this occasion in so many words, so it needs a majority
        return next((occasion for occasion, share in shares.items() if share > 0.5), Occasion.PLAIN)
    grave = (occasion for occasion, enough in _ENOUGH.items() if shares[occasion] >= enough)
    return next(grave, max(shares, key=shares.__getitem__))


def _choose_situation(logits: Tensor, occasion: Occasion) -> str:
    names = list(SITUATIONS.get(occasion, ()))
    shares = logits[list(map(ALL_SITUATIONS.index, names))].softmax(0).tolist()
    return next((name for name, share in zip(names, shares, strict=True) if share >= _CLEAR), "")


def _spans(words: str, tags: Sequence[int], wanted: Tag) -> Iterator[str]:
    for tag, run in groupby(zip(tags, words, strict=False), key=itemgetter(0)):
        if tag == wanted and (span := "".join(char for _, char in run).strip()):
            yield span


def _intent(words: str, logits: Logits, is_english: bool) -> Intent:
    occasion, tags = choose_occasion(logits.occasion, is_english), logits.tags.argmax(1).tolist()
    return Intent(
        occasion.value,
        RECIPIENTS[int(logits.recipient.argmax())],
        [name for name in _spans(words, tags, Tag.NAME) if name[1:]],
        list(_spans(words, tags, Tag.LEAVE_OUT)),
        situation="" if is_english else _choose_situation(logits.situation, occasion),
    )


def _merged(parts: Sequence[Intent]) -> Intent:
    """Join the readings of a long request's parts. The gravest part gives the occasion."""
    gravest = max(parts, key=lambda part: OCCASIONS.index(Occasion(part.occasion)))
    names = dict.fromkeys(name for part in parts for name in part.names)
    leave_out = dict.fromkeys(word for part in parts for word in part.leave_out)
    return replace(gravest, names=list(names), leave_out=list(leave_out))


class IntentReader:
    def __init__(self, bundle: Bundle, device: torch.device, subjects: SubjectReader) -> None:
        adapter = Adapter.load(bundle.file(files.INTENT))
        self._network = load_for_serving(bundle, files.LARGE, device, adapter)
        self._head, self._subjects = adapter.head().to(device), subjects
        self._table = adapter.weights[linear.TABLE]

    @torch.inference_mode()
    def read(self, words: str) -> Intent:
        text = " ".join(unicodedata.normalize("NFKC", words).split())
        text = _LONG_RUN.sub(r"\1\1\1", text)
        size = MAX_REQUEST_CHARS * 3 // 4  # which leaves room for the themes
        parts = [text[at : at + size].strip() for at in range(0, len(text), size)]
        if not parts:
            return Intent()
        rows = [
            request_rows(self._network.vocabulary, as_read(own, self._subjects)) for own in parts
        ]
        inputs = torch.from_numpy(stacked(rows)).to(self._network.device)
        logits = predict(self._network, self._head, inputs)
        occasion = linear.occasion_logits(self._table, *linear.bags(parts))
        is_english = not has_chinese(text)
        if not is_english:
            occasion = (occasion + logits.occasion.cpu()) / 2
        logits = logits._replace(occasion=occasion)
        found = zip(parts, *logits, strict=True)
        return _merged([_intent(part, Logits(*own), is_english) for part, *own in found])
