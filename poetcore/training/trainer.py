"""Trains the network against a time budget, in slices that resume from a checkpoint.

It needs only torch, numpy and safetensors, so that it runs on a bare GPU machine:

    python -m poetcore.training.trainer FOLDER --minutes 60 --stop-after 9
"""

import argparse
import logging
import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch

from poetcore.network.model import EMBEDDING_STD, Dimensions, PoemNetwork
from poetcore.network.storage import Progress, TrainedNetwork, best_device
from poetcore.network.vocabulary import Vocabulary
from poetcore.prosody.forms import Form
from poetcore.training.batches import Poems, plain_batches, read_split, training_batches
from poetcore.training.loss import perplexity, training_loss

TOKEN_FILE = "tokens.npz"
CHECKPOINT_FILE = "checkpoint.safetensors"

_BATCH_CHARS = {"cpu": 1600, "cuda": 16384}
_LEARNING_RATE = 2e-3
_WARM_UP_STEPS = 100
_DECAY_SHARE = 0.8  # the rate falls to zero over this last part of the budget
_CHECKPOINT_SECONDS = 60
_VALIDATION_SECONDS = 600

log = logging.getLogger(__name__)


def _untrained(token_file: Path, split: dict[Form, Poems], device: torch.device) -> TrainedNetwork:
    with np.load(token_file) as stored:
        vocabulary, embeddings = Vocabulary(str(stored["vocabulary"])), stored["embeddings"]
    torch.manual_seed(0)
    network = PoemNetwork(Dimensions(*embeddings.shape))
    counts = 1 + np.sum(
        [np.bincount(poems.lines.ravel(), minlength=len(vocabulary)) for poems in split.values()],
        axis=0,
    )
    with torch.no_grad():
        network.embedding.weight.copy_(torch.from_numpy(embeddings) * EMBEDDING_STD)
        network.output_bias.copy_(torch.from_numpy(np.log(counts / counts.sum())))
    return TrainedNetwork(network.to(device), vocabulary, Progress())


def _optimizer(trained: TrainedNetwork) -> torch.optim.AdamW:
    named = dict(trained.network.named_parameters())
    matrices = [name for name, weight in named.items() if weight.ndim > 1 and "bias" not in name]
    groups = [
        {"params": [named[name] for name in matrices], "weight_decay": 0.05},
        {"params": [named[name] for name in named if name not in matrices], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
    for key, value in trained.optimizer_state.items():
        name, _, moment = key.rpartition(".")
        optimizer.state[named[name]][moment] = value.to(trained.network.device, copy=True)
    return optimizer


def _save(trained: TrainedNetwork, optimizer: torch.optim.AdamW, path: Path) -> None:
    trained.optimizer_state = {
        f"{name}.{moment}": value
        for name, weight in trained.network.named_parameters()
        for moment, value in optimizer.state[weight].items()
    }
    trained.save(path)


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
    folder: Path, minutes: float, device: torch.device, stop_after: float = math.inf
) -> TrainedNetwork:
    """Train until the weights have had `minutes` in all, or this call has used `stop_after`."""
    token_file, checkpoint = folder / TOKEN_FILE, folder / CHECKPOINT_FILE
    split = read_split(token_file, "train")
    validation = {form: poems.lines for form, poems in read_split(token_file, "validation").items()}
    trained = (
        TrainedNetwork.load(checkpoint, device)
        if checkpoint.exists()
        else _untrained(token_file, split, device)
    )
    network, progress, optimizer = trained.network, trained.progress, _optimizer(trained)
    batches = training_batches(split, _BATCH_CHARS[device.type], progress.chars, device)
    steps = int(trained.optimizer_state.get("output_bias.step", 0))
    end = min(minutes * 60, progress.seconds + stop_after * 60)
    torch.manual_seed(progress.chars)

    def run_until(seconds: float) -> None:
        nonlocal steps
        losses, began = [], Progress(progress.seconds, progress.chars)
        while progress.seconds < seconds and not stop.is_set():
            started, batch = time.monotonic(), next(batches)
            steps += 1
            decay = (1 - progress.seconds / (minutes * 60)) / _DECAY_SHARE
            for group in optimizer.param_groups:
                group["lr"] = _LEARNING_RATE * min(1, steps / _WARM_UP_STEPS, decay)
            optimizer.zero_grad()
            loss = training_loss(network, batch)
            loss.backward()  # type: ignore[no-untyped-call]
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            losses.append(loss.item())
            progress.chars += batch.lines.numel()
            progress.seconds += time.monotonic() - started
        if losses:
            rate = (progress.chars - began.chars) / (progress.seconds - began.seconds)
            message = "%.1f of %g minutes: loss %.3f, %.0f characters/s, %.1fM read"
            log.info(
                message, progress.seconds / 60, minutes, np.mean(losses), rate, progress.chars / 1e6
            )

    validated = progress.seconds
    with _stop_requests() as stop:
        while progress.seconds < end and not stop.is_set():
            run_until(min(end, progress.seconds + _CHECKPOINT_SECONDS))
            _save(trained, optimizer, checkpoint)
            due = progress.seconds >= min(end, validated + _VALIDATION_SECONDS)
            if due and validation:
                validated = progress.seconds
                score = perplexity(network, plain_batches(validation, device))
                log.info("Validation perplexity %.1f", score)
    return trained


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the network from a token file.")
    parser.add_argument("folder", type=Path, help=f"holds {TOKEN_FILE} and the checkpoint")
    parser.add_argument("--minutes", type=float, required=True, help="the whole time budget")
    parser.add_argument("--stop-after", type=float, default=math.inf, help="minutes to run now")
    parser.add_argument("--device", choices=list(_BATCH_CHARS))
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    train(options.folder, options.minutes, best_device(options.device), options.stop_after)


if __name__ == "__main__":
    main()
