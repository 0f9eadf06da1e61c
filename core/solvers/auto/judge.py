"""Held-out scores of the candidates, and the weights that follow from them."""

from dataclasses import dataclass

import numpy as np

from ...data.arrays import Flags, Floats, unit_length
from .space import Space

POWER = 8
FLOOR = 0.5
SHARPNESS = 6.0
FORGIVEN = 0.01
DOUBTFUL, CONVINCING = 1.1, 1.4


@dataclass(frozen=True, eq=False)
class Judge:
    """Judges signatures in a `space` against `references`: samples of the scene and negatives."""

    space: Space
    references: list[Floats]

    def merits(self, signatures: Floats) -> Floats:
        """Return the log of how far each fold's bags stand out under its row of `signatures`.

        Scores are pooled by a high power mean, so that a bag gains from one clear pixel and a
        little from many, and the background loses from its worst. The floor keeps one wrong bag
        from deciding between candidates. The first row is strict. The second forgives the
        background its best pixels, which may be undiscovered targets.
        """
        positives, merits = self.space.positives, np.zeros((2, len(signatures)))
        for fold, signature in enumerate(unit_length(signatures)):
            scores = self.space.directions @ signature
            for reference in self.references:
                background = reference @ signature
                centre, cap = np.quantile(background, [0.5, 1 - FORGIVEN])
                usual = _peaked(np.minimum(background, [[np.inf], [cap]]) - centre).mean(axis=1)
                bags = positives.bags.sums(_peaked(scores - centre)) / positives.bags.sizes
                ratios = bags[positives.folds == fold] / np.maximum(usual, 1e-100)[:, None]
                merits[:, fold] += np.log(np.maximum(ratios ** (1 / POWER), FLOOR)).mean(axis=1)
        return merits / len(self.references)


def weigh(merits: Floats, is_safe: Flags) -> Floats:
    """Share out the vote by `merits` of (candidates, 2, folds): the more folds, the more sharply.

    If even leniently the winners do no better than noise, those flagged `is_safe` share it instead.
    """
    fallback = is_safe / is_safe.sum()
    if not merits.size:
        return fallback
    strict, lenient = merits.mean(axis=2).T
    weights = np.exp(SHARPNESS * merits.shape[2] ** 0.5 * (strict - strict.max()))
    weights /= weights.sum()
    trust = np.interp(np.exp(weights @ lenient), (DOUBTFUL, CONVINCING), (0, 1))
    return trust * weights + (1 - trust) * fallback


def _peaked(scores: Floats) -> Floats:
    return np.maximum(scores, 0) ** POWER
