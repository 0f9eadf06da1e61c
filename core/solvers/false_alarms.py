"""Which of a map's highest peaks are background, judged from the map alone.

A quantile of the scores would count every target as a false alarm. Here the lower peaks are taken
to follow a Weibull tail, and the highest few, of unknown number, to lie beyond where it runs out.
"""

import numpy as np
from scipy.special import gammaln, ndtr

from ..data.arrays import Floats
from ..data.scores import Spread

PEAKS_WANTED = 20_000
TAIL_SHARE, WIDE_SHARE = 0.25, 0.9
CROWD, KEPT, SURE = 30, 10, 0.01
FEWEST_PEAKS, USUAL_PEAKS, PEAKS_PER_TARGET = 12, 500, 6
# The tail's exponent is 2 for Gaussian noise, 1 for exponential, and less for real clutter.
SHAPES = np.c_[np.linspace(0.5, 4, 15)]
RUNS_OUT = 0.5  # the tail ends where it expects this many more peaks
ANY_TARGET_COST = 2.0  # in log-likelihood, so that plain noise is not credited with one


def false_alarm_chances(peaks: Floats, spread: Spread, pixels: int) -> Floats:
    """Return for each peak, from the highest down, the chance that it is background."""
    heights = _untied(peaks) - spread.median
    if not _can_fit(_tail(heights)):
        return _under_gaussian_noise(peaks - spread.median, spread.deviation, pixels)
    # A crowd of targets is not spread evenly, and its weaker ones would pass for a heavy tail. So
    # most of it is set aside, and the rest is judged again.
    aside = 0
    while (sure := _sure(heights[aside:])) >= CROWD and _can_fit(_tail(heights[aside + sure :])):
        aside += sure - KEPT
    tail = _tail(heights[aside:])
    chances = _chances(tail)
    # A long tail has room for many targets, but a short one fits its far end better.
    short = tail[: max(USUAL_PEAKS, int(PEAKS_PER_TARGET * (1 - chances).sum()))]
    if _can_fit(short):
        chances = _chances(short)
    chances = np.r_[np.zeros(aside), chances, np.ones(len(peaks) - aside - len(chances))]
    _, tie, counts = np.unique(peaks, return_inverse=True, return_counts=True)
    return (np.bincount(tie, chances) / counts)[tie]


def within_budget(chances: Floats, false_alarms: float) -> int:
    """Return how many peaks to take, so that the false alarms expected come nearest a budget."""
    return int(np.count_nonzero(np.cumsum(chances) - chances / 2 <= false_alarms))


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


def _sure(heights: Floats) -> int:
    """Count the clear targets. Too many for the usual tail show only in a wide one."""
    usual, wide = (
        np.count_nonzero(_chances(tail) < SURE) if _can_fit(tail) else 0
        for tail in (_tail(heights), _tail(heights, WIDE_SHARE))
    )
    return int(wide if wide > TAIL_SHARE / 2 * len(heights) else usual)


def _can_fit(tail: Floats) -> bool:
    return len(tail) > FEWEST_PEAKS and tail[len(tail) // 2] > tail[-1] > 0


def _chances(tail: Floats) -> Floats:
    """Weigh each count of targets, up to half the peaks, under each shape of the tail."""
    ratios = tail[:-1] / tail[-1]
    targets = np.arange(len(ratios) // 2 + 1)
    others = len(ratios) - targets

    def sum_of_others(values: Floats) -> Floats:
        return np.cumsum(values[..., ::-1], axis=-1)[..., ::-1][..., targets]

    scales = sum_of_others(ratios**SHAPES - 1) / others
    fit = (SHAPES - 1) * sum_of_others(np.log(ratios)) + others * (np.log(SHAPES / scales) - 1)
    end = (1 + scales * np.log(others / RUNS_OUT)) ** (1 / SHAPES)
    # The targets are spread evenly from that end to a little over the highest.
    weakest = np.r_[np.inf, ratios][targets]
    span = ratios[0] * (1 + 1 / np.maximum(targets, 1)) - np.minimum(end, ratios[0])
    fit += gammaln(targets + 1) + gammaln(others + 1) - targets * np.log(span)
    fit = np.where(weakest >= end, fit - ANY_TARGET_COST * (targets > 0), -np.inf)
    weights = np.exp(fit - fit.max()).sum(axis=0)
    return np.minimum(np.cumsum(weights / weights.sum()), 1)


def _under_gaussian_noise(heights: Floats, deviation: float, pixels: int) -> Floats:
    """For a map with too few peaks: the chance that any pixel of noise would be as high."""
    if not deviation:
        return np.zeros(len(heights))
    return -np.expm1(-pixels * ndtr(-heights / deviation))
