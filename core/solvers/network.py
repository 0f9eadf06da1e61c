"""A small neural network, whose numbers `./dev fit` makes from tasks with known truth."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..data.arrays import Floats

if TYPE_CHECKING:
    from typing import Self

FARTHEST = 4.0  # deviations from the tasks fitted on, beyond which a figure says no more


@dataclass(frozen=True, eq=False)
class Network:
    """Rates rows of figures, through one hidden layer.

    Args:
        centres, spreads: Standardise each figure.
        hidden, biases, outputs, direct: The weights. The last skip the hidden layer.
    """

    centres: Floats
    spreads: Floats
    hidden: Floats
    biases: Floats
    outputs: Floats
    direct: Floats

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(**{key: np.array(value) for key, value in json.loads(path.read_bytes()).items()})

    def standardised(self, figures: Floats) -> Floats:
        return np.clip((figures - self.centres) / self.spreads, -FARTHEST, FARTHEST)

    def ratings(self, figures: Floats) -> Floats:
        plain = self.standardised(figures)
        return np.tanh(plain @ self.hidden + self.biases) @ self.outputs + plain @ self.direct
