"""What held-out fields showed of a classifier: how right it is, and how far to believe a pixel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...data.accuracy import Z_95
from ...data.arrays import Floats
from ...data.stored import Part, amount, array, expect

# The classifier's odds are too bold in new fields. On nine scenes, powers of 0.5 to 0.75 had the
# lowest Brier score.
TEMPERING = 0.6
FADING = 6  # so that certainty has halved at nine tenths of a class's reach
LEAST_CHANCE, MOST_CHANCE = 0.01, 0.995


@dataclass(frozen=True)
class Expectation:
    """How much of a class, or of all, should be mapped rightly in fields that have no label.

    Args:
        accuracy, deviation: That share, and its standard error.
        fields: How many separate fields were labelled.
    """

    accuracy: float
    deviation: float
    fields: int

    @classmethod
    def from_dict(cls, part: Part) -> Expectation:
        expect(amount(part, "accuracy") <= 1 and amount(part, "fields") >= 1, "expected")
        return cls(amount(part, "accuracy"), amount(part, "deviation"), int(amount(part, "fields")))

    @classmethod
    def overall(cls, classes: Sequence[Expectation]) -> Expectation:
        """Every class weighs the same."""
        accuracy = np.mean([one.accuracy for one in classes])
        deviation = np.linalg.norm([one.deviation for one in classes]) / len(classes)
        return cls(float(accuracy), float(deviation), sum(one.fields for one in classes))

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of the accuracy."""
        margin = Z_95 * self.deviation
        return max(self.accuracy - margin, 0), min(self.accuracy + margin, 1)

    def lowered(self, share: float) -> Expectation:
        """Keep a share of the accuracy. What is lost is as unsure as it is large."""
        loss = (1 - share) * self.accuracy
        return Expectation(self.accuracy - loss, float(np.hypot(self.deviation, loss)), self.fields)

    def at_most(self, share: float) -> Expectation:
        """Expect no more than a share, since no more of the class is on the map."""
        if share >= self.accuracy:
            return self
        return Expectation(share, self.deviation * share / self.accuracy, self.fields)

    @property
    def need(self) -> float:
        """Ranks classes by what one more field would add.

        In 118 runs, a bag for the first class added 0.013 ± 0.006, and one for any class 0.006.
        """
        return (1.05 - self.accuracy) / self.fields**2


@dataclass(frozen=True)
class Calibration:
    """Turns a pixel's chances into its certainty: how likely its class is to be right.

    Args:
        shift: What is added to the tempered log odds.
        knows_background: Whether ground of no class was learned too. If not, a pixel gets no class
            only because it is unlike anything labelled.
        usual: The mean certainty of the scene that was learned on.
    """

    shift: float = 0.0
    knows_background: bool = False
    usual: float = 0.0

    @classmethod
    def from_dict(cls, part: Part) -> Calibration:
        shift = float(array(part, "shift"))
        return cls(shift, bool(part["knows_background"]), amount(part, "usual"))

    @classmethod
    def fit(
        cls, tops: Floats, weights: Floats, accuracy: float, knows_background: bool
    ) -> Calibration:
        """Make the mean certainty of held-out pixels, given their top chances, their accuracy."""
        from scipy.optimize import brentq

        wanted = np.clip(accuracy, LEAST_CHANCE, MOST_CHANCE)
        shift = brentq(lambda x: np.average(_tempered(tops, x), weights=weights) - wanted, -20, 20)
        return cls(float(shift), knows_background)

    def certainty(self, chances: Floats, remoteness: Floats) -> Floats:
        """The last axis of the chances runs over the classes."""
        top, rest = chances.max(axis=-1), 1 - chances.sum(axis=-1)
        familiarity = 1 - np.minimum(remoteness, 1) ** FADING
        familiarity[top <= rest] = 1 if self.knows_background else 0
        return _tempered(np.maximum(top, rest), self.shift) * familiarity


def _tempered(chances: Floats, shift: float) -> Floats:
    from scipy.special import expit

    chances = np.clip(chances, LEAST_CHANCE, MOST_CHANCE)
    return np.asarray(expit(TEMPERING * np.log(chances / (1 - chances)) + shift))
