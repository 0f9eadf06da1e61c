"""From the evidence on each candidate to its weight, and to a confidence in their blend.

The numbers are in judge.json, which `./dev fit judge` makes from tasks with known truth.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from ...data.arrays import Floats
from ..network import Network

FILE = Path(__file__).with_name("judge.json")


@dataclass(frozen=True, eq=False)
class Judge(Network):
    """Rates each candidate by the logarithm of its weight, and has a logistic regression too.

    Args:
        trust: The regression's weights on the blend's mean figures, and then its intercept.
        bar: The confidence under which a run warns.
    """

    trust: Floats
    bar: Floats

    def confidence(self, evidence: Floats, weights: Floats) -> float:
        """Return the chance that a blend with these weights has found a target."""
        odds = weights @ self.standardised(evidence) @ self.trust[:-1] + self.trust[-1]
        return float(0.5 + 0.5 * np.tanh(odds / 2))


@cache
def shipped_judge() -> Judge:
    """Return the judge that comes with Bagsight."""
    return Judge.read(FILE)
