"""From a candidate's figures to the probability that it is a target, and from those to a count.

The numbers are in assessor.json, which `./dev fit assessor` makes from tasks with known truth.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from pandas import DataFrame
from scipy.optimize import brentq
from scipy.special import expit

from ...data.arrays import Flags, Floats
from ...data.estimate import Count
from ...data.options import LIKELY
from ..network import Network
from .figures import Search, figures_of

FILE = Path(__file__).with_name("assessor.json")
# How far all of a scene's log-odds may be off together, as a deviation. Verdicts measure that.
SHARED_ERROR = 1.5
# Where under ten candidates were as high as the bags, the entries of scenes that were left out
# of the fitting were right 0.09 more often than the network said. On other maps they were not.
SPARSE, SPARSE_BONUS = 13, 0.45
OF_THE_TASK = (
    "is home",
    "few bags",
    "radius",
    "confirmed",
    "spread of the bags",
    "bags over the roughness",
    "bags' rank, by merit",
    "mixture's count",
    "mixture's doubt",
)
FAINT = 0.08  # no confidence under this is listed unless a limit asks for it
BARS = 0.02, 0.1, 0.3


@dataclass(frozen=True, eq=False)
class Assessment:
    """What the assessor makes of one search.

    Args:
        odds: The log-odds that each candidate is a target.
        judged_places, judged_odds, is_confirmed: Of each reviewed detection that was learned from,
            the row and column, the log-odds that it had before its review, and the verdict.
        task: The figures `OF_THE_TASK`, and last the search's stride.
    """

    odds: Floats
    judged_places: Floats
    judged_odds: Floats
    is_confirmed: Flags
    task: Floats


@dataclass(frozen=True, eq=False)
class Assessor(Network):
    """Rates each candidate by its log-odds, less an `offset`, and counts the targets.

    Args:
        counts: Three rows of weights on `map_figures`. They give log(1 + count) at the low end of
            its interval, in the middle and at the high end.
        cut: Weights on the same figures, for the log-odds at which a list should end.
    """

    offset: Floats
    counts: Floats
    cut: Floats

    def assess(self, search: Search, figures: DataFrame | None = None) -> Assessment:
        figures = figures_of(search) if figures is None else figures
        odds, count = self.ratings(figures.to_numpy()) + self.offset, len(search.table)
        if search.is_here.any():
            odds += SPARSE_BONUS / (1 + (search.high / SPARSE) ** 3)
        task = np.append(figures[[*OF_THE_TASK]].to_numpy(float)[-1], search.stride)
        exemplars, is_judged = search.exemplars, search.is_judged
        judged = (
            exemplars.places[is_judged],
            odds[count:][is_judged],
            exemplars.is_target[is_judged],
        )
        return Assessment(odds[:count], *judged, task)

    def count(self, confidences: Floats, task: Floats) -> Count:
        """Return how many targets some candidates stand for.

        Their sum would leave out the targets that give no candidate, and says nothing of how far
        they may all be wrong together.
        """
        ends = task[-1] * np.expm1(self.counts @ map_figures(confidences, task))
        low, middle, high = np.sort(np.maximum(ends, 0)).tolist()
        plain = float(confidences[confidences > FAINT].sum())
        # On a clear map, the regression alone would claim that several targets were missed.
        expected = max(float(np.sqrt((middle + 1) * (plain + 1))) - 1, plain)
        return Count(expected, round(low), round(high))

    def lowest_listed(self, confidences: Floats, task: Floats) -> float:
        """Return the confidence down to which a list has the best F1. What is likely is listed."""
        return float(np.clip(expit(self.cut @ map_figures(confidences, task)), FAINT, LIKELY))


def map_figures(confidences: Floats, task: Floats) -> Floats:
    """Sum up the confidences of a map's new candidates, beside the figures of its task."""
    *own, stride = task
    total, sure = confidences.sum() / stride, np.sum(confidences**2) / stride
    above = (np.count_nonzero(confidences > bar) / stride for bar in BARS)
    sizes = np.log1p([total, sure, *above])
    plain = np.r_[sizes, np.multiply(own, min(sizes[0], 1))]
    purity = sure / (total + 0.1)
    return np.r_[plain, purity * plain, 1, purity, np.sqrt(sizes[0]), confidences.max(initial=0)]


def shift_by_verdicts(odds: Sequence[Floats], is_confirmed: Sequence[Flags]) -> float:
    """Return the likeliest amount by which all the log-odds are too low, given some verdicts."""
    stated, verdicts = np.concatenate(odds), np.concatenate(is_confirmed)
    if not len(verdicts):
        return 0.0

    def slope(shift: float) -> float:
        return float(np.sum(verdicts - expit(stated + shift)) - shift / SHARED_ERROR**2)

    reach = len(verdicts) * SHARED_ERROR**2 + 1
    return float(brentq(slope, -reach, reach))


@cache
def shipped_assessor() -> Assessor:
    """Return the assessor that comes with Bagsight."""
    return Assessor.read(FILE)
