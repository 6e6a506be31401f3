"""The last few minutes of training: the example poems, between Tang and Song quatrains.

It works on a copy. The checkpoint never sees the examples, which a long run would learn by heart.
"""

import logging
from dataclasses import fields, replace
from itertools import chain, islice
from pathlib import Path

import numpy as np
import torch
from tqdm import trange

from poetcore.network.conditions import Style
from poetcore.network.storage import TrainedNetwork
from poetcore.training.batches import Poems, read_split, training_batches
from poetcore.training.learner import Learner
from poetcore.training.loss import perplexity
from poetcore.training.trainer import CHECKPOINT_FILE, EXAMPLES_FILE, TOKEN_FILE

_PASSES = 2.0
_MOST_SHARE = 0.25  # of the training before it, so that a short run stays short
_LEARNING_RATE = 8e-4
_EXAMPLE_PARTS = 3  # to each part of old verse

log = logging.getLogger(__name__)


def _tang_and_song(poems: Poems) -> Poems:
    rows = np.isin(poems.styles, [Style.TANG, Style.SONG])
    return replace(poems, **{f.name: getattr(poems, f.name)[rows] for f in fields(poems)})


def polish(folder: Path, device: torch.device) -> TrainedNetwork:
    trained = TrainedNetwork.load(folder / CHECKPOINT_FILE, device)
    examples = read_split(folder / EXAMPLES_FILE, "train")
    old = read_split(folder / TOKEN_FILE, "train")
    old = {form: _tang_and_song(poems) for form, poems in old.items() if form.lines == 4}
    if not examples or not old:
        return trained
    chars = _PASSES * sum(poems.lines.size for poems in examples.values())
    chars = min(chars * (1 + 1 / _EXAMPLE_PARTS), _MOST_SHARE * trained.progress.chars)
    # It goes on from the averaged weights, and ends with its own last ones.
    for name in [name for name in trained.training_state if name.endswith(".live")]:
        del trained.training_state[name]
    with Learner(trained) as learner:
        new, replayed = (
            training_batches(split, learner.part_chars, 0, device) for split in (examples, old)
        )
        batches = chain.from_iterable([*islice(new, _EXAMPLE_PARTS), part] for part in replayed)
        steps = max(1, round(chars / learner.part_chars / learner.parts))
        for step in trange(steps, desc="Learning from the examples", disable=None):
            learner.step(batches, _LEARNING_RATE * min((step + 1) / 10, 1 - step / steps))
    trained.network = learner.live
    if held_out := read_split(folder / EXAMPLES_FILE, "validation"):
        score = perplexity(trained.network, islice(training_batches(held_out, 700, 0, device), 20))
        log.info("Perplexity on held-out examples, given their cues: %.1f", score)
    return trained
