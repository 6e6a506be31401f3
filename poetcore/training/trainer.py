"""Trains the network against a time budget, in slices that resume from a checkpoint.

It needs only torch, numpy and safetensors, so that it runs on a bare GPU machine:

    python -m poetcore.training.trainer FOLDER --minutes 60 --stop-after 9
"""

import argparse
import logging
import math
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from poetcore.network.model import EMBEDDING_STD, Design
from poetcore.network.storage import ARCHITECTURES, Progress, TrainedNetwork, best_device
from poetcore.network.transformer import Transformer
from poetcore.network.vocabulary import Vocabulary
from poetcore.prosody.forms import Form
from poetcore.training.batches import Poems, mixed, plain_batches, read_split, training_batches
from poetcore.training.learner import Learner
from poetcore.training.loss import perplexity

TOKEN_FILE = "tokens.npz"
EXAMPLES_FILE = "examples.npz"
CHECKPOINT_FILE = "checkpoint.safetensors"

_LEARNING_RATE = 2.5e-3
_DECAY_SHARE = 0.8  # the rate falls to zero over this last part of the budget
_EXAMPLES_EVERY = 31  # batches
_CHECKPOINT_SECONDS = 120
_VALIDATION_SECONDS = 600

log = logging.getLogger(__name__)


def _untrained(
    token_file: Path, split: dict[Form, Poems], design: Design, device: torch.device
) -> TrainedNetwork:
    with np.load(token_file) as stored:
        vocabulary, embeddings = Vocabulary(str(stored["vocabulary"])), stored["embeddings"]
    torch.manual_seed(0)
    network = ARCHITECTURES[design.architecture](len(vocabulary), design)
    lines = [torch.from_numpy(poems.lines.astype(np.int32)) for poems in split.values()]
    counts = 1 + torch.cat([text.flatten() for text in lines]).bincount(minlength=len(vocabulary))
    with torch.no_grad():
        network.embedding.weight.copy_(torch.from_numpy(embeddings) * EMBEDDING_STD)
        network.output_bias.copy_((counts / counts.sum()).log())
    if isinstance(network, Transformer):
        network.pairs.choose(lines)
    return TrainedNetwork(network.to(device), vocabulary, Progress())


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into a flag, so that the step ends and is saved."""
    stop = threading.Event()
    signals = (signal.SIGINT, signal.SIGTERM)
    before = [signal.signal(number, lambda *_: stop.set()) for number in signals]
    try:
        yield stop
    finally:
        for number, handler in zip(signals, before, strict=True):
            signal.signal(number, handler)


def train(
    folder: Path, minutes: float, design: Design, device: torch.device, stop_after: float = math.inf
) -> TrainedNetwork:
    """Train until the weights have had `minutes` in all, or this call has used `stop_after`.

    A checkpoint keeps its own design.
    """
    token_file, checkpoint = folder / TOKEN_FILE, folder / CHECKPOINT_FILE
    split = read_split(token_file, "train")
    validation = {form: poems.lines for form, poems in read_split(token_file, "validation").items()}
    examples, held_out_examples = (
        read_split(folder / EXAMPLES_FILE, name) if (folder / EXAMPLES_FILE).exists() else {}
        for name in ("train", "validation")
    )
    trained = (
        TrainedNetwork.load(checkpoint, device)
        if checkpoint.exists()
        else _untrained(token_file, split, design, device)
    )
    progress = trained.progress
    end, validated = min(minutes * 60, progress.seconds + stop_after * 60), progress.seconds
    with _stop_requests() as stop, Learner(trained) as learner:
        batches = training_batches(split, learner.part_chars, progress.chars, device)
        if examples:
            read = progress.chars // _EXAMPLES_EVERY
            taught = training_batches(examples, learner.part_chars, read, device)
            batches = mixed(batches, taught, _EXAMPLES_EVERY)
        while progress.seconds < end and not stop.is_set():
            losses: list[float] = []
            began = replace(progress)
            pause = min(end, began.seconds + _CHECKPOINT_SECONDS)
            while not losses or (progress.seconds < pause and not stop.is_set()):
                decay = (1 - progress.seconds / (minutes * 60)) / _DECAY_SHARE
                losses.append(learner.step(batches, _LEARNING_RATE * min(1, decay)))
            trained.save_checkpoint(checkpoint)
            log.info(
                "%.1f of %g minutes: loss %.3f, %.0f characters/s, %.1fM read",
                *(progress.seconds / 60, minutes, np.mean(losses)),
                (progress.chars - began.chars) / (progress.seconds - began.seconds),
                progress.chars / 1e6,
            )
            if validation and progress.seconds >= min(end, validated + _VALIDATION_SECONDS):
                validated = progress.seconds
                score = perplexity(trained.network, plain_batches(validation, device))
                log.info("Validation perplexity %.1f", score)
                if held_out_examples:  # if this rises, the examples are being learned by heart
                    sample = islice(training_batches(held_out_examples, 700, 0, device), 20)
                    log.info(
                        "On held-out examples, with cues: %.1f", perplexity(trained.network, sample)
                    )
    return trained


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the network from a token file.")
    parser.add_argument("folder", type=Path, help=f"holds {TOKEN_FILE} and the checkpoint")
    parser.add_argument("--minutes", type=float, required=True, help="the whole time budget")
    parser.add_argument("--stop-after", type=float, default=math.inf, help="minutes to run now")
    parser.add_argument("--architecture", choices=ARCHITECTURES, default=Design.architecture)
    parser.add_argument("--width", type=int, default=Design.width)
    parser.add_argument("--layers", type=int, default=Design.layers)
    parser.add_argument("--device", choices=["cpu", "cuda"])
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    design = Design(options.architecture, options.width, options.layers)
    train(options.folder, options.minutes, design, best_device(options.device), options.stop_after)


if __name__ == "__main__":
    main()
