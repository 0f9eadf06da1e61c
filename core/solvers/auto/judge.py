"""Held-out scores of the candidates, and the weights that follow from them."""

from dataclasses import dataclass

import numpy as np

from ...data.arrays import Floats, unit_length
from .space import Space

POWER = 8
FLOOR = 0.5
SHARPNESS = 6.0


@dataclass(frozen=True, eq=False)
class Judge:
    """`references` are samples of the scene and of the negatives, ready to score."""

    space: Space
    references: list[Floats]

    def merits(self, signatures: Floats) -> Floats:
        """Return the log of how far each fold's bags stand out under that fold's signature.

        Pixels' ACE scores are pooled by a high power mean, so that a bag gains from one clear pixel
        and a little from many, and the background loses from its worst. The floor keeps one wrong
        bag from deciding between candidates.
        """
        lesson, signatures = self.space.lesson, unit_length(signatures)
        merits = np.zeros(len(signatures))
        for fold, signature in enumerate(signatures):
            scores = self.space.directions @ signature
            for reference in self.references:
                background = reference @ signature
                centre = np.median(background)
                bags = lesson.bags.sums(_peaked(scores - centre)) / lesson.bags.sizes
                ratios = (bags / max(_peaked(background - centre).mean(), 1e-100)) ** (1 / POWER)
                merits[fold] += np.log(np.maximum(ratios[lesson.folds == fold], FLOOR)).mean()
        return merits / len(self.references)


def weigh(merits: Floats) -> Floats:
    """Share out the vote by merits of (candidates, folds): the more folds, the more sharply."""
    totals = SHARPNESS * merits.mean(axis=1) * merits.shape[1] ** 0.5
    weights = np.exp(totals - totals.max())
    return weights / weights.sum()


def _peaked(scores: Floats) -> Floats:
    return np.maximum(scores, 0) ** POWER
