"""The chance that a map's background would give each of its peaks.

A quantile of the scores would count every target as a false alarm. Here the lower peaks are taken
to follow a Weibull tail, and the highest few, of unknown number, to lie beyond where it runs out.
"""

import numpy as np
from scipy.special import gammaln, ndtr, softmax

from ..data.arrays import Floats
from ..data.scores import Spread

PEAKS_WANTED = 20_000
TAIL_SHARE, WIDE_SHARE = 0.25, 0.9  # of the peaks, to which the tail is fitted
# So many peaks, each with a chance under SURE, are a crowd of targets. A few are kept in the fit.
CROWD, KEPT, SURE = 30, 10, 0.01
FEWEST_PEAKS, USUAL_PEAKS, PEAKS_PER_TARGET = 12, 500, 6
# The tail's exponent is 2 for Gaussian noise, 1 for exponential, and less for real clutter.
SHAPES = np.linspace(0.5, 4, 15)[:, None]
RUNS_OUT = 0.5  # the tail ends where it expects this many more peaks
ANY_TARGET_COST = 2.0  # in log-likelihood, so that plain noise is not credited with one


def false_alarm_chances(peaks: Floats, spread: Spread, pixels: int) -> Floats:
    """Return for each peak, from the highest down, the chance that it is background.

    `pixels` counts those of the map that have a score.
    """
    heights = _untied(peaks) - spread.median
    if not _can_fit(_tail(heights)):
        return _under_gaussian_noise(peaks - spread.median, spread.deviation, pixels)
    # A crowd of targets is not spread evenly, and its weaker ones would pass for a heavy tail. So
    # most of it is set aside, and the rest is judged again.
    aside = 0
    while True:
        sure = _count_sure(heights[aside:])
        if sure < CROWD or not _can_fit(_tail(heights[aside + sure :])):
            break
        aside += sure - KEPT
    tail = _tail(heights[aside:])
    chances = _chances(tail)
    # A long tail has room for many targets, but a short one fits its far end better.
    short = tail[: max(USUAL_PEAKS, int(PEAKS_PER_TARGET * (1 - chances).sum()))]
    if _can_fit(short):
        chances = _chances(short)
    chances = np.r_[np.zeros(aside), chances, np.ones(len(peaks) - aside - len(chances))]
    # Equal peaks get the mean of their chances.
    _, tie, counts = np.unique(peaks, return_inverse=True, return_counts=True)
    return (np.bincount(tie, chances) / counts)[tie]


def _untied(peaks: Floats) -> Floats:
    """Spread the equal peaks of a rounded map over their step, as an exponential tail would."""
    values, counts = np.unique(-peaks, return_counts=True)
    if len(values) < 2:
        return peaks
    last = np.repeat(np.cumsum(counts), counts) + 0.5
    first = last - np.repeat(counts, counts)
    down = np.log(np.arange(1, len(peaks) + 1) / first) / np.log(last / first)
    return peaks + np.diff(values).min() * (0.5 - down)


def _tail(heights: Floats, share: float = TAIL_SHARE) -> Floats:
    return heights[: int(share * len(heights)) + 1]


def _count_sure(heights: Floats) -> int:
    """Count the clear targets. Too many for the usual tail show only in a wide one."""

    def count_in(tail: Floats) -> int:
        return int(np.count_nonzero(_chances(tail) < SURE)) if _can_fit(tail) else 0

    wide = count_in(_tail(heights, WIDE_SHARE))
    return wide if wide > TAIL_SHARE / 2 * len(heights) else count_in(_tail(heights))


def _can_fit(tail: Floats) -> bool:
    return len(tail) > FEWEST_PEAKS and tail[len(tail) // 2] > tail[-1] > 0


def _chances(tail: Floats) -> Floats:
    """Weigh each count of targets, up to half the peaks, under each shape of the tail."""
    ratios = tail[:-1] / tail[-1]
    targets = np.arange(len(ratios) // 2 + 1)
    others = len(ratios) - targets

    def sum_of_others(values: Floats) -> Floats:
        sums_to_end = np.flip(np.cumsum(np.flip(values, -1), axis=-1), -1)
        return sums_to_end[..., targets]

    scales = sum_of_others(ratios**SHAPES - 1) / others
    fit = (SHAPES - 1) * sum_of_others(np.log(ratios)) + others * (np.log(SHAPES / scales) - 1)
    end = (1 + scales * np.log(others / RUNS_OUT)) ** (1 / SHAPES)
    # The targets are spread evenly from that end to a little over the highest.
    weakest = np.r_[np.inf, ratios][targets]
    span = ratios[0] * (1 + 1 / np.maximum(targets, 1)) - np.minimum(end, ratios[0])
    fit += gammaln(targets + 1) + gammaln(others + 1) - targets * np.log(span)
    fit[:, targets > 0] -= ANY_TARGET_COST
    chance_of_count = softmax(np.where(weakest >= end, fit, -np.inf)).sum(axis=0)
    return np.minimum(np.cumsum(chance_of_count), 1)


def _under_gaussian_noise(heights: Floats, deviation: float, pixels: int) -> Floats:
    """For a map with too few peaks: the chance that any pixel of noise would be as high."""
    if not deviation:
        return np.zeros(len(heights))
    return -np.expm1(-pixels * ndtr(-heights / deviation))
