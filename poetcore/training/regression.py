"""Logistic regression, for the small tables in a bundle."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional


def fit_table(
    shape: tuple[int, int], logits: Callable[[Tensor], Tensor], labels: Tensor, shrinkage: float
) -> Tensor:
    """Return the table [features, classes] whose `logits` [examples, classes] fit the labels."""
    table = torch.zeros(shape, requires_grad=True)
    optimizer = torch.optim.LBFGS([table], max_iter=60, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        errors = functional.cross_entropy(logits(table), labels, reduction="sum")
        torch.autograd.backward(total := errors + shrinkage * table.square().sum())
        return total

    if len(labels):
        optimizer.step(loss)  # type: ignore[no-untyped-call]
    return table.detach()
