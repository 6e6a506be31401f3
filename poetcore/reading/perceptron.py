"""A small trained classifier that runs on numpy, so that reading a poem needs no torch."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


class Perceptron(NamedTuple):
    """One hidden layer of rectified units, and one logit."""

    hidden: Floats  # [features, units]
    hidden_bias: Floats  # [units]
    output: Floats  # [units]
    output_bias: Floats  # []

    @classmethod
    def unpack(cls, stored: Mapping[str, Any], name: str) -> "Perceptron":
        return cls(*(stored[f"{name}.{field}"] for field in cls._fields))

    def pack(self, name: str) -> dict[str, Floats]:
        return {f"{name}.{field}": array for field, array in self._asdict().items()}

    def __call__(self, features: Floats) -> Floats:
        """[rows, features] → [rows]."""
        units = np.maximum(features @ self.hidden + self.hidden_bias, 0)
        return np.asarray(units @ self.output + self.output_bias)
