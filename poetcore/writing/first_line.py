"""Stage 1: a first line around a phrase of the theme, written backward and then forward."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import torch

from poetcore.errors import InputError
from poetcore.prosody.forms import LineType, pattern, templates, word_places
from poetcore.writing.beam import Prompts, beam_search
from poetcore.writing.draft import Desk, Draft
from poetcore.writing.masks import LineMask

_RHYMED_OPENING_ODDS = {5: 0.4, 7: 6.0}  # as against an unrhymed one, by custom
_OWN_WORD_WEIGHT = 3.0
_HEADS = 4  # backward candidates that the forward model continues

T = TypeVar("T")


class _Placement(NamedTuple):
    draft: Draft
    at: int
    mask: LineMask  # with the phrase forced


def weighted_order(
    items: Sequence[T], weights: Sequence[float], rng: np.random.Generator
) -> list[T]:
    """A random order, in which an item comes first in proportion to its weight."""
    return [items[at] for at in np.argsort(rng.exponential(size=len(items)) / weights)]


def _places(phrase: str, width: int) -> tuple[int, ...]:
    """Where the phrase would not lie across a word break."""
    return {2: word_places(width), 3: (width - 3,), 4: (0,)}[len(phrase)]


def _ways(desk: Desk, draft: Draft, phrase: str, line_type: LineType) -> dict[int, str]:
    """Each place where the phrase can stand, with the most usual template that lets it."""
    width = draft.form.width
    return {
        at: template
        for template in reversed(templates(line_type, width))
        for at in _places(phrase, width)
        if desk.masks.admits(phrase, at, template, draft.groups)
    }


def choose_opening(desk: Desk, draft: Draft) -> None:
    """Draw a phrase of the theme, and a tone pattern whose first line can hold it."""
    theme, width = draft.themes[0], draft.form.width
    phrases = [p for p in theme.phrases if p in theme.key_phrases or p in draft.words]
    weights = [
        _OWN_WORD_WEIGHT if phrase in draft.words else 1 / rank
        for rank, phrase in enumerate(phrases, 1)
    ]
    odds = [_RHYMED_OPENING_ODDS[width] if line_type.rhymes else 1 for line_type in LineType]
    line_types = weighted_order(list(LineType), odds, draft.rng)
    for phrase in weighted_order(phrases, weights, draft.rng) + theme.related:
        for line_type in line_types:
            if _ways(desk, draft, phrase, line_type):
                draft.phrase = draft.keywords[0] = phrase
                draft.pattern = pattern(line_type, draft.form.lines)
                return
    raise InputError(f"No phrase of the theme {theme.name} can stand in a regulated line.")


def _placements(desk: Desk, draft: Draft) -> list[_Placement]:
    preference, tokens = desk.preference(draft), desk.vocabulary.encode(draft.phrase)
    masks = {
        at: desk.masks.line(template, draft.groups, draft.phrase, preference)
        for at, template in _ways(desk, draft, draft.phrase, draft.pattern[0]).items()
    }
    return [_Placement(draft, at, mask.forcing(tokens, at)) for at, mask in masks.items()]


def _write_heads(desk: Desk, placements: list[_Placement]) -> list[list[LineMask]]:
    """Write leftwards from each phrase. Returns its mask, with each of the best heads forced."""
    drafts = [placement.draft for placement in placements]
    lasts = [placement.at + len(placement.draft.phrase) - 1 for placement in placements]
    steps = max(lasts)
    places = (desk.tensor(lasts)[:, None] - 1 - desk.tensor(range(steps))).clamp(min=0)
    prompts = Prompts(
        start=desk.tensor([desk.vocabulary.encode(draft.phrase)[-1] for draft in drafts]),
        setting=desk.setting(drafts).take_along_dim(places[..., None], dim=1),
        options=[[p.mask.backward(last, steps)] for p, last in zip(placements, lasts, strict=True)],
    )
    network = desk.network
    found = beam_search(
        network, network.backward_decoder, prompts, desk.masks.backward_pairs, _HEADS
    )
    rows = zip(placements, lasts, found.tokens.tolist(), found.scores.tolist(), strict=True)
    return [
        [
            placement.mask.forcing(head[:last][::-1][: placement.at], 0)
            for head, score in zip(heads, scores, strict=True)
            if score > -torch.inf
        ]
        for placement, last, heads, scores in rows
    ]


def write_first_lines(desk: Desk, drafts: Sequence[Draft], beams: int) -> None:
    by_draft = [_placements(desk, draft) for draft in drafts]
    placements = [placement for found in by_draft for placement in found]
    owners = desk.tensor([at for at, found in enumerate(by_draft) for _ in found])
    found = desk.write_forward(
        [placement.draft for placement in placements],
        _write_heads(desk, placements),
        desk.remember_cues(drafts).select(owners),
        max(_HEADS, beams // 2),
    )
    # Each placement's best line, judged as the reader meets it: forward, and without the noise.
    lines = zip(found.tokens[:, 0].tolist(), found.fluency[:, 0].tolist(), strict=True)
    for draft, own in zip(drafts, by_draft, strict=True):
        candidates = [next(lines) for _ in own]
        desk.add_line(draft, *max(candidates, key=lambda line: desk.merit(draft, *line)))
