"""Readies a network for writing on a CPU.

A search multiplies few rows by each matrix, and the general product spends most of its time laying
the matrix out. oneDNN can do that once, which halves a step.
"""

import torch
from torch import Tensor, nn

from poetcore.network.model import PoemNetwork

_USUAL_ROWS = 64


class _PackedLinear(nn.Module):
    """The operators are those that torch's own compiler emits for frozen weights."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight, self.bias = weight, bias
        self._packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), _USUAL_ROWS)

    def forward(self, inputs: Tensor) -> Tensor:
        product = torch.ops.mkldnn._linear_pointwise
        outputs: Tensor = product(inputs, self._packed, self.bias, "none", [], "")
        return outputs


def pack_for_writing(network: PoemNetwork) -> None:
    """It cannot be trained or saved afterwards."""
    network.requires_grad_(False)
    if network.device.type == "cpu" and torch.backends.mkldnn.is_available():  # type: ignore[no-untyped-call]
        for name, module in list(network.named_modules()):
            if isinstance(module, nn.Linear):
                network.set_submodule(name, _PackedLinear(module.weight, module.bias))
        network.logits = _PackedLinear(network.embedding.weight, network.output_bias).forward  # type: ignore[method-assign,assignment]
