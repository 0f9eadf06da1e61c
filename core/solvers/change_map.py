"""How much each pixel changed, by IR-MAD, and which patches of such a map are worth listing.

The numbers here were set on Taizhou, and on the scenes that `./dev bench dates` calls tuned.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..data.arrays import Floats, Indices, neighbour_means, squared_lengths
from ..data.scorer import Scorer
from .change import DatePair, fit_pair

FEWEST_PIXELS = 50  # of the sample, that both dates of a pair must show
# Dates are never quite in register, nor their light quite linear. So the variance of no change
# grows by these shares of the contrast round a pixel, and of its squared distance from the mean,
# on the date that has less. They cut what is listed of two Slovenian dates, ten days apart, from
# 16% to 0.8%, and cost Taizhou's list 0.03 of its kappa.
CONTRAST_SHARE, DISTANCE_SHARE = 0.3, 0.1
# Change comes in patches, so the neighbours have a share in a score, which raised the AUC on
# Taizhou from 0.993 to 0.998. Each counts up to a bound, or strong change would grow a ring.
NEIGHBOURS_SHARE, NEIGHBOURS_BOUND = 0.45, 4.0
# A patch is outlined at this score. It is clear if its peak's height above that, times the root of
# its pixels, reaches the second figure. At a score of 2, Taizhou's kappa fell from 0.94 to 0.88.
CHANGED, CLEAR = 1.75, 3.0


@dataclass(frozen=True, eq=False)
class Comparison:
    """Two dates of a stack, by their places among its dates and the positions of their bands."""

    dates: tuple[int, int]
    bands: tuple[Indices, Indices]
    pair: DatePair


def compare_dates(pixels: Floats, bands: list[Indices]) -> list[Comparison]:
    """Compare each date with the one before and with the first, wherever a sample shows both.

    The first date shows slow change, and change that cloud hid when it came.

    Args:
        pixels: The sample, with NaN for what is missing.
        bands: The positions of each date's bands.
    """
    dates = {(earlier, date) for date in range(1, len(bands)) for earlier in (0, date - 1)}
    comparisons = []
    for earlier, later in sorted(dates):
        both = pixels[:, bands[earlier]], pixels[:, bands[later]]
        is_seen = ~np.isnan(both[0].sum(axis=1) + both[1].sum(axis=1))
        before, after = both[0][is_seen], both[1][is_seen]
        if len(before) >= FEWEST_PIXELS and np.ptp(before, 0).any() and np.ptp(after, 0).any():
            own = bands[earlier], bands[later]
            comparisons.append(Comparison((earlier, later), own, fit_pair(before, after)))
    return comparisons


def change_scorer(comparisons: list[Comparison], band_count: int) -> Scorer:
    """Return the largest change between any compared dates. Up to about 1 is usual.

    After its bands, a pixel must have a flag for each date, which is 1 if the date is missing.
    One that no comparison can see scores 0.
    """

    def of_pixels(pixels: Floats) -> Floats:
        features = [np.zeros((len(pixels), 1), pixels.dtype)]  # NaN here would mean nodata
        for one in comparisons:
            is_missing = pixels[:, band_count + np.array(one.dates)].any(axis=1, keepdims=True)
            for alteration, bands in zip((one.pair.before, one.pair.after), one.bands):
                features.append(np.where(is_missing, np.nan, alteration.variates(pixels[:, bands])))
        return np.hstack(features)

    counts = np.repeat([one.pair.before.projection.shape[1] for one in comparisons], 2)

    def of_image(image: Floats) -> Floats:
        scores, *variates = np.split(image, np.cumsum([1, *counts[:-1]]), axis=-1)
        for before, after in zip(variates[::2], variates[1::2]):
            scores = np.fmax(scores, _change(before, after))
        return scores

    return Scorer(of_pixels, of_image, margin=2)


def _change(before: Floats, after: Floats) -> Floats:
    """Return (rows, columns, 1) from two images of canonical variates."""
    contrasts, distances = zip(_contrast_and_distance(before), _contrast_and_distance(after))
    slack = CONTRAST_SHARE * np.minimum(*contrasts) + DISTANCE_SHARE * np.minimum(*distances)
    own = np.sqrt(squared_lengths(before - after) / (before.shape[-1] + slack))[..., None]
    around = neighbour_means(np.minimum(own, NEIGHBOURS_BOUND))
    return (1 - NEIGHBOURS_SHARE) * own + NEIGHBOURS_SHARE * np.where(np.isnan(around), own, around)


def _contrast_and_distance(image: Floats) -> tuple[Floats, Floats]:
    """Return the variance in each 3 x 3 square, and each pixel's squared length."""
    squares = squared_lengths(image)
    both = np.dstack([image, squares])
    means = (8 * neighbour_means(both) + both) / 9
    return np.fmax(means[..., -1] - squared_lengths(means[..., :-1]), 0), squares


def clearness(peaks: Floats, sizes: Indices) -> Floats:
    """Return how clearly each patch stands out, from 0 to 1. From 0.5 on, it is listed."""
    evidence = np.maximum(peaks - CHANGED, 0) ** 2 * sizes
    return np.asarray(evidence / (evidence + CLEAR**2))
