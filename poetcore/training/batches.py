"""Draws training batches from the token file, each with a random choice of conditions."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from poetcore.network.conditions import Cue, Role, pack_cues
from poetcore.network.vocabulary import PAD
from poetcore.prosody.forms import FORMS, Form

_QUATRAIN_WEIGHT = 1.7  # quatrains are what most people ask for, and the smaller part of the text
_PLAIN_SHARE = 0.1  # poems given no conditions at all
_KEYWORD_COUNT_ODDS = (0.25, 0.3, 0.2, 0.15, 0.1)


@dataclass(frozen=True)
class Poems:
    """The poems of one form and split. In every label, 0 means "none"."""

    lines: NDArray[Any]  # [poems, lines, width]
    types: NDArray[Any]  # [poems, lines]
    rhymes: NDArray[Any]  # [poems]
    styles: NDArray[Any]  # [poems]
    titles: NDArray[Any]  # [poems, length]
    topics: NDArray[Any]  # [poems, words, length]: words of the title
    word_starts: NDArray[Any]  # [poems, lines]: bit n is set where a word starts at n


class Batch(NamedTuple):
    form: Form
    lines: Tensor  # [poems, lines, width]
    types: Tensor  # [poems, lines]
    rhymes: Tensor  # [poems, lines]
    styles: Tensor  # [poems, 1]
    cues: Tensor  # [poems, length, 2]


def read_split(token_file: Path, split: str) -> dict[Form, Poems]:
    with np.load(token_file) as stored:
        return {
            form: Poems(*(stored[f"{split}.{name}.{field.name}"] for field in fields(Poems)))
            for name, form in FORMS.items()
            if f"{split}.{name}.lines" in stored
        }


def _batch(form: Form, device: torch.device, *arrays: NDArray[Any]) -> Batch:
    return Batch(form, *(torch.from_numpy(array.astype(np.int64)).to(device) for array in arrays))


def plain_batches(tokens: dict[Form, NDArray[Any]], device: torch.device) -> Iterator[Batch]:
    """Every poem once, with nothing given but its form. Each array is [poems, lines, width]."""
    for form, poems in tokens.items():
        for start in range(0, len(poems), 100):
            lines = poems[start : start + 100]
            none = np.zeros(lines.shape[:2])
            yield _batch(form, device, lines, none, none, none[:, :1], pack_cues([[]] * len(lines)))


def _draw_word(poems: Poems, poem: int, line: int, rng: np.random.Generator) -> list[int]:
    tokens: list[int] = poems.lines[poem, line].tolist()
    starts = [at for at in range(len(tokens)) if poems.word_starts[poem, line] >> at & 1]
    if not starts:
        return []
    start, shape = starts[rng.integers(len(starts))], rng.random()
    if shape < 0.12:
        return [max(tokens[start : start + 2])]  # the rarer character
    if shape < 0.3 and start >= len(tokens) - 3:
        return tokens[-3:]
    return tokens[start : start + 2]


def _draw_cues(poems: Poems, poem: int, rng: np.random.Generator) -> list[Cue]:
    line_count = poems.lines.shape[1]
    cues = []
    if rng.random() < 0.65:
        cues.append(Cue([t for t in poems.titles[poem].tolist() if t != PAD], Role.TITLE))
    if rng.random() < 0.7:
        topic = [t for t in poems.topics[poem, int(rng.random() < 0.25)].tolist() if t != PAD]
        cues.append(Cue(topic or _draw_word(poems, poem, 0, rng), Role.THEME))
    count = rng.choice(len(_KEYWORD_COUNT_ODDS), p=_KEYWORD_COUNT_ODDS)
    for line in rng.permutation(line_count)[:count].tolist():
        role = Role.AIMED + line if rng.random() < 0.65 else Role.KEYWORD
        cues.append(Cue(_draw_word(poems, poem, line, rng), role))
    return [cue for cue in cues if cue.tokens]


def _draw_batch(
    form: Form, poems: Poems, chosen: NDArray[Any], rng: np.random.Generator, device: torch.device
) -> Batch:
    given = rng.random((len(chosen), 1)) >= _PLAIN_SHARE
    by_line = (len(chosen), form.lines)
    # While writing, the rhyme is open until line 1 or 2 has picked it.
    rhyme_odds = np.where(np.arange(form.lines) < 2, 0.4, 0.9)
    cues = [
        _draw_cues(poems, poem, rng) if is_given else []
        for poem, is_given in zip(chosen.tolist(), given[:, 0], strict=True)
    ]
    return _batch(
        form,
        device,
        poems.lines[chosen],
        poems.types[chosen] * (given & (rng.random(by_line) < 0.95)),
        poems.rhymes[chosen, None] * (given & (rng.random(by_line) < rhyme_odds)),
        poems.styles[chosen, None] * (given & (rng.random(given.shape) < 0.85)),
        pack_cues(cues),
    )


def training_batches(
    split: dict[Form, Poems], batch_chars: int, seen_chars: int, device: torch.device
) -> Iterator[Batch]:
    """Endless passes in shuffled order, one form to a batch, picking up after `seen_chars`."""
    weights = {
        form: poems.lines.size * (_QUATRAIN_WEIGHT if form.lines == 4 else 1)
        for form, poems in split.items()
    }
    shares = {form: weight / sum(weights.values()) for form, weight in weights.items()}
    read = {form: round(seen_chars * shares[form] / (form.lines * form.width)) for form in split}
    orders = {form: np.random.default_rng(0).permutation(len(split[form].lines)) for form in split}
    rng = np.random.default_rng(seen_chars)
    while True:
        form = min(split, key=lambda form: read[form] * form.lines * form.width / shares[form])
        count = max(1, batch_chars // (form.lines * form.width))
        chosen = orders[form].take(range(read[form], read[form] + count), mode="wrap")
        read[form] += count
        yield _draw_batch(form, split[form], chosen, rng, device)
