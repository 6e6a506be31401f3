"""The training loss and held-out perplexity."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from poetcore.network.model import PoemNetwork
from poetcore.training.batches import Batch

_ALWAYS_SCORED = 1200
_SAMPLED = 550  # at least


def _setting(network: PoemNetwork, batch: Batch) -> Tensor:
    numbers = torch.arange(batch.form.lines, device=network.device)
    setting: Tensor = network.setting([batch.form], numbers, batch.labels)
    return setting


class _CrossEntropy(torch.autograd.Function):
    """torch's own takes four passes over the logits in float32, a quarter of a bfloat16 step."""

    @staticmethod
    def forward(context: Any, logits: Tensor, targets: Tensor) -> Tensor:
        errors, rows = logits.softmax(dim=1), torch.arange(len(targets), device=targets.device)
        right = errors[rows, targets]
        errors[rows, targets] = right - 1
        context.errors = errors
        return -right.float().log().mean()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.errors.mul_(gradient / len(context.errors)), None


def _sampled_cross_entropy(network: PoemNetwork, states: Tensor, targets: Tensor) -> Tensor:
    """Score the common characters and the targets exactly, and the rest by a weighted sample.

    The full output layer would be a third of a step's arithmetic.
    """
    exact = torch.arange(len(network.output_bias), device=network.device) < _ALWAYS_SCORED
    exact[targets] = True
    rest = (~exact).nonzero()[:, 0]
    # A round total, because oneDNN compiles a kernel for each new shape.
    count = _SAMPLED + -(int(exact.sum()) + _SAMPLED) % 128
    sample = rest[torch.randperm(len(rest), device=network.device)[:count]]
    scored = torch.cat([exact.nonzero()[:, 0], sample])
    bias = network.output_bias[scored] + ~exact[scored] * math.log(max(1, len(rest) / count))
    logits = functional.linear(states, network.embedding(scored), bias)
    loss: Tensor = _CrossEntropy.apply(logits, (exact.cumsum(0) - 1)[targets])
    return loss


def training_loss(network: PoemNetwork, batch: Batch) -> Tensor:
    states, targets = network.lessons(batch.lines, _setting(network, batch), batch.cues)
    return _sampled_cross_entropy(network, states, targets)


@torch.inference_mode()
def perplexity(network: PoemNetwork, batches: Iterable[Batch]) -> float:
    """Per character, every line read forward, over the whole vocabulary."""
    total, count = 0.0, 0
    for batch in batches:
        states = network.read(batch.lines, _setting(network, batch), batch.cues)
        logits = network.logits(states.flatten(0, 2))
        total += float(functional.cross_entropy(logits, batch.lines.flatten(), reduction="sum"))
        count += len(logits)
    return math.exp(total / count)
