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
    setting: Tensor = network.setting(batch.form, numbers, batch.types, batch.rhymes, batch.styles)
    return setting


def _sampled_cross_entropy(network: PoemNetwork, states: Tensor, targets: Tensor) -> Tensor:
    """Score the common characters and the targets exactly, and the rest by a weighted sample.

    The full output layer would be a third of a step's arithmetic.
    """
    exact = torch.arange(network.size.tokens, device=network.device) < _ALWAYS_SCORED
    exact[targets] = True
    rest = (~exact).nonzero()[:, 0]
    sample = rest[torch.randperm(len(rest), device=network.device)[:_SAMPLED]]
    scored = torch.cat([exact.nonzero()[:, 0], sample])
    bias = network.output_bias[scored] + ~exact[scored] * math.log(max(1, len(rest) / _SAMPLED))
    logits = functional.linear(states, network.embedding(scored), bias)
    return functional.cross_entropy(logits, (exact.cumsum(0) - 1)[targets])


def training_loss(network: PoemNetwork, batch: Batch) -> Tensor:
    """Every line read forward, and the first two read backward from a random place."""
    setting = _setting(network, batch)
    forward = network.read_forward(batch.form, batch.lines, setting, batch.cues)
    length = int(torch.randint(4, batch.form.width + 1, ()))
    heads = batch.lines[:, :2, :length].flatten(0, 1)
    backward = network.read_backward(heads, setting[:, :2].flatten(0, 1))
    states = torch.cat([forward.flatten(0, 2), backward.flatten(0, 1)])
    targets = torch.cat([batch.lines.flatten(), heads[:, :-1].flatten()])
    return _sampled_cross_entropy(network, states, targets)


@torch.inference_mode()
def perplexity(network: PoemNetwork, batches: Iterable[Batch]) -> float:
    """Per character, every line read forward, over the whole vocabulary."""
    total, count = 0.0, 0
    for batch in batches:
        states = network.read_forward(batch.form, batch.lines, _setting(network, batch), batch.cues)
        logits = network.logits(states.flatten(0, 2))
        total += float(functional.cross_entropy(logits, batch.lines.flatten(), reduction="sum"))
        count += len(logits)
    return math.exp(total / count)
