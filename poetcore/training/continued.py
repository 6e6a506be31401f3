"""Continues a bundle's network on an operator's own poems, until they have no more to teach."""

import copy
import logging
import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

import torch

from poetcore import bundle as files
from poetcore.bundle import Bundle
from poetcore.errors import InputError
from poetcore.network.design import Progress
from poetcore.network.storage import TrainedNetwork
from poetcore.reading.reader import Reader
from poetcore.themes.lexicon import Lexicon
from poetcore.themes.modern import cut_modern
from poetcore.training.batches import Split, cued_batches, read_split, training_batches
from poetcore.training.derived import derive
from poetcore.training.examples import Example, encode_examples
from poetcore.training.learner import BATCH_CHARS, Learner
from poetcore.training.loss import perplexity
from poetcore.training.own_poems import read_own_poems
from poetcore.training.recipe import Recipe
from poetcore.training.trainer import stop_requests
from poetcore.writing.copies import CopyFilter

MIN_POEMS = 20
_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.1, 500
_LEARNING_RATE = 3e-4
_DROPOUT = 0.1
_ROUND_STEPS = 20  # after each round, the held-out poems are read
_PATIENCE = 3  # rounds with no gain, or a whole pass if that is longer

log = logging.getLogger(__name__)


def _learn(trained: TrainedNetwork, split: Split, held_out: Split, recipe: Recipe) -> list[float]:
    """Leaves the weights at their best. Gives the held-out perplexity before, and at that point."""
    network, device = trained.network, trained.network.device
    before = best = perplexity(network, cued_batches(held_out, device))
    weights, best_round = copy.deepcopy(network.state_dict()), 0
    # A round reads few poems only once, or it would learn them by heart before anyone looked.
    chars = sum(poems.lines.size for poems in split.values())
    recipe = replace(recipe, batch=min(BATCH_CHARS["cpu"], chars // _ROUND_STEPS), dropout=_DROPOUT)
    patience = max(_PATIENCE, chars / (recipe.batch * _ROUND_STEPS))
    with stop_requests() as stop, Learner(trained, recipe) as learner:
        batches = training_batches(split, learner.part_chars, 0, device)
        for number in count(1):
            loss = torch.stack([learner.step(batches, _LEARNING_RATE) for _ in range(_ROUND_STEPS)])
            score = perplexity(network, cued_batches(held_out, device))
            log.info("Round %d: loss %.3f, held-out perplexity %.1f", number, loss.mean(), score)
            if score < best:
                best, weights, best_round = score, copy.deepcopy(network.state_dict()), number
            is_spent = recipe.share_used(trained.progress) >= 1
            if is_spent or stop.is_set() or number - best_round >= patience:
                break
    network.load_state_dict(weights)
    return [before, best]


def continue_on_poems(
    parent: Bundle, paths: Sequence[Path], out: Path, recipe: Recipe, device: torch.device
) -> Bundle:
    """The poems take the label of the style that the bot writes in, so that it writes like them."""
    step: dict[str, object] = {"on": "poems"}
    with derive(parent, out, step) as folder:
        trained, reader = TrainedNetwork.load(folder / files.NETWORK, device), Reader(parent)
        own = read_own_poems(paths, reader, trained.vocabulary)
        log.info("%s", own)
        if len(own.poems) < MIN_POEMS:
            raise InputError(
                f"Training needs {MIN_POEMS} usable poems; there are {len(own.poems)}."
            )
        examples = [Example(cut_modern(poem.title), poem) for poem in own.poems]
        random.Random(0).shuffle(examples)
        held = min(_MOST_HELD_OUT, round(_HELD_OUT_SHARE * len(examples)))
        arrays = encode_examples(
            {"train": examples[held:], "validation": examples[:held]},
            Lexicon.load(folder / files.LEXICON),
            trained.vocabulary,
            reader.book().usual,
            reader.segmenter,
        )
        trained.progress = Progress()
        split, held_out = read_split(arrays, "train"), read_split(arrays, "validation")
        before, after = _learn(trained, split, held_out, recipe)
        if after >= before:
            raise InputError("Training did not help on the held-out poems. Give it more of them.")
        log.info("Perplexity on %d held-out poems fell from %.1f to %.1f.", held, before, after)

        trained.save_for_bundle(folder / files.NETWORK)
        lines = [line for poem in own.poems for line in poem.lines]
        CopyFilter.load(folder / files.COPIES).adding(lines).save(folder / files.COPIES)
        step |= {"poems": len(own.poems), "perplexity": [round(before, 1), round(after, 1)]}
        step |= trained.progress.summary()
    return Bundle.open(out)
