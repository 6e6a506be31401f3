"""The training loss and held-out perplexity."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn import functional

from poetcore.network.model import PoemNetwork
from poetcore.training.batches import Batch

_ALWAYS_SCORED = 1200
_SAMPLED = 600


def _setting(network: PoemNetwork, batch: Batch) -> Tensor:
    numbers = torch.arange(batch.form.lines, device=network.device)
    setting: Tensor = network.setting(batch.form, numbers, batch.labels)
    return setting


def _sampled_cross_entropy(network: PoemNetwork, states: Tensor, targets: Tensor) -> Tensor:
    """Score the common characters and the targets exactly, and the rest by a weighted sample.

    The full output layer would be a third of a step's arithmetic.
    """
    exact = torch.arange(len(network.output_bias), device=network.device) < _ALWAYS_SCORED
    exact[targets] = True
    rest = (~exact).nonzero()[:, 0]
    sample = rest[torch.randperm(len(rest), device=network.device)[:_SAMPLED]]
    scored = torch.cat([exact.nonzero()[:, 0], sample])
    bias = network.output_bias[scored] + ~exact[scored] * math.log(max(1, len(rest) / _SAMPLED))
    logits = functional.linear(states, network.embedding(scored), bias)
    return functional.cross_entropy(logits, (exact.cumsum(0) - 1)[targets])


def training_loss(network: PoemNetwork, batch: Batch) -> Tensor:
    states, targets = network.lessons(batch.form, batch.lines, _setting(network, batch), batch.cues)
    return _sampled_cross_entropy(network, states, targets)


@torch.inference_mode()
def perplexity(network: PoemNetwork, batches: Iterable[Batch]) -> float:
    """Per character, every line read forward, over the whole vocabulary."""
    total, count = 0.0, 0
    for batch in batches:
        states = network.read(batch.form, batch.lines, _setting(network, batch), batch.cues)
        logits = network.logits(states.flatten(0, 2))
        total += float(functional.cross_entropy(logits, batch.lines.flatten(), reduction="sum"))
        count += len(logits)
    return math.exp(total / count)
