"""How MI-SMF guides eFUMI on a real scene: where to start, and when it has strayed."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..data.arrays import Flags, Floats, Indices
from ..data.background import Background
from ..data.bags import Bags
from ..progress import Progress
from .mi_target import best_direction
from .simplex import unmix

SETTLING_ITERATIONS = 20
MIN_BAG_SCORE = 0.1
# A positive pixel is likely above this quantile of the negatives' scores.
LIKELY_QUANTILE = 0.999
# A negative pixel is suspect above both this share of the picks' score and this quantile.
SUSPECT_SHARE = 0.25
SUSPECT_QUANTILE = 0.95


@dataclass(frozen=True, eq=False)
class Guess:
    """MI-SMF's view of the pixels.

    Of the positive ones: the best of each bag, every score, and which probably hold the target.
    Of the negative ones: which probably do not.
    """

    picks: Indices
    scores: Floats
    likely: Flags
    clean: Flags


def guess_pixels(bags: Bags, background: Background, progress: Progress) -> Guess:
    ascent = best_direction(bags, background, progress, cosine=False)
    weights = background.whitener @ ascent.direction
    zero = background.mean @ weights
    scores, negative = bags.positive_pixels @ weights - zero, bags.negative @ weights - zero
    # VCA would make a background endmember of any undiscovered target among the negatives.
    suspect = max(
        SUSPECT_SHARE * np.median(scores[ascent.picks]), np.quantile(negative, SUSPECT_QUANTILE)
    )
    likely = scores > np.quantile(negative, LIKELY_QUANTILE)
    likely[ascent.picks] = True
    return Guess(ascent.picks, scores, likely, clean=negative <= suspect)


def settle(others: Floats, negative: Floats, u: float, progress: Progress) -> Floats:
    """Fit the background endmembers to the negatives alone.

    VCA's corners are outliers and may not enclose the bulk of a real scene, whose pixels would
    then take the target for the background endmember that they lack.
    """
    proportions = None
    for step in progress.split(SETTLING_ITERATIONS):
        proportions = unmix(negative, others, step, start=proportions)
        left = proportions.T @ proportions + u * np.eye(len(others))
        others = np.linalg.solve(left, proportions.T @ negative + u * negative.mean(axis=0))
    return others


def bag_evidence(bags: Bags, background: Background, length: float) -> Callable[[Floats], float]:
    """Measure a target by the geometric mean, over the bags, of their best matched-filter score.

    `length` turns the target as fitted into a physical spectrum.
    """

    def evidence(target: Floats) -> float:
        weights = background.filter_weights(length * target - background.mean)
        scores = bags.positive_pixels @ weights - background.mean @ weights
        best = bags.stack.maxima(scores)
        return float(np.exp(np.log(np.maximum(best, MIN_BAG_SCORE)).mean()))

    return evidence


def guided_proportions(
    positive: Floats, likely: Flags, endmembers: Floats, progress: Progress
) -> Floats:
    """Unmix the likely pixels with the target, and the others without it."""
    mixed = np.zeros((len(positive), len(endmembers)))
    mixed[likely] = unmix(positive[likely], endmembers, progress.part(0, 0.5))
    mixed[~likely, 1:] = unmix(positive[~likely], endmembers[1:], progress.part(0.5, 1))
    return mixed
