"""From the evidence on each candidate to its weight, and to a confidence in their blend.

The numbers are in judge.json, which `./dev fit` makes from tasks with known truth.
"""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from ...data.arrays import Floats

FILE = Path(__file__).with_name("judge.json")
FARTHEST = 4.0  # deviations from the tasks fitted on, beyond which a figure says no more


@dataclass(frozen=True, eq=False)
class Judge:
    """A network with one hidden layer that rates candidates, and a logistic regression.

    Args:
        centres, spreads: Standardise each figure of the evidence.
        hidden, biases, outputs, direct: The network's weights. The last skip the hidden layer.
        trust: The regression's weights on the blend's mean figures, and then its intercept.
        bar: The confidence under which a run warns.
    """

    centres: Floats
    spreads: Floats
    hidden: Floats
    biases: Floats
    outputs: Floats
    direct: Floats
    trust: Floats
    bar: Floats

    def standardised(self, evidence: Floats) -> Floats:
        return np.clip((evidence - self.centres) / self.spreads, -FARTHEST, FARTHEST)

    def ratings(self, evidence: Floats) -> Floats:
        """Return the logarithm of each candidate's weight, up to a constant."""
        figures = self.standardised(evidence)
        return np.tanh(figures @ self.hidden + self.biases) @ self.outputs + figures @ self.direct

    def confidence(self, evidence: Floats, weights: Floats) -> float:
        """Return the chance that a blend with these weights has found a target."""
        odds = weights @ self.standardised(evidence) @ self.trust[:-1] + self.trust[-1]
        return float(0.5 + 0.5 * np.tanh(odds / 2))


@cache
def shipped_judge() -> Judge:
    """Return the judge that comes with Bagsight."""
    return Judge(**{key: np.array(value) for key, value in json.loads(FILE.read_bytes()).items()})
