"""Several starts, and the choice among their results of one whose map is the right way up.

The root in a bag's score ignores the sign of w. So w and −w may classify the bags equally well,
while one of them gives the target the lowest score of all pixels.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...data.arrays import Floats, unit_length
from ...data.background import Background
from ...data.bags import Bags
from ...data.stack import Stack
from ...progress import Progress
from ..mi_target import best_direction
from .gradient import ROUGH, solve_gradient
from .problem import Descent, Problem

SMALLEST_GAP = 0.1
OPPOSED_COSINE = -0.25


@dataclass(frozen=True, eq=False)
class Attempt:
    start: Floats
    descent: Descent
    is_upright: bool

    @property
    def rank(self) -> tuple[bool, float]:
        return not self.is_upright, self.descent.history[-1]


def is_upright(plane: Floats, positive: Stack) -> bool:
    """Whether positive bags reach farther above the negatives' mean, which is 0, than below it."""
    scores = positive.rows @ plane[:-1]
    return bool(np.sum(positive.maxima(scores) - positive.maxima(-scores)) >= 0)


def best_attempt(problem: Problem, positive: Stack, rare: bool, progress: Progress) -> Attempt:
    """Solve roughly from each start, and keep the lowest objective that is the right way up.

    A `rare` target barely moves its bag's mean, so it also gets starts from single pixels. A
    result that opposes the first of those is upside down too, however well it fits the noise.
    """

    def attempt(start: Floats, step: Progress) -> Attempt:
        descent = solve_gradient(problem, start, step, ROUGH)
        opposed = any(unit_length(descent.plane[:-1]) @ w < OPPOSED_COSINE for w in guides[:1])
        return Attempt(start, descent, is_upright(descent.plane, positive) and not opposed)

    starts = [_svm(problem, progress.part(0, 0.05))]
    guides = _directions(positive, progress.part(0.05, 0.2)) if rare else []
    starts += [_plane(problem, w) for w in guides]
    steps = progress.split(len(starts) + 1, start=0.2)
    attempts = [attempt(start, next(steps)) for start in starts]
    lowest = min(attempts, key=lambda tried: tried.descent.history[-1])
    if not lowest.is_upright:
        attempts.append(attempt(_plane(problem, -lowest.descent.plane[:-1]), next(steps)))
    return min(attempts, key=lambda tried: tried.rank)


def _svm(problem: Problem, progress: Progress) -> Floats:
    """The paper's start, a linear SVM on the bags' means, is eMIL on ellipsoids with no extent."""
    points = replace(problem, ellipsoids=problem.ellipsoids.without_extent())
    zero = np.zeros(problem.ellipsoids.centres.shape[1] + 1)
    return solve_gradient(points, zero, progress, ROUGH).plane


def _directions(positive: Stack, progress: Progress) -> list[Floats]:
    """Return what MI-SMF and MI-ACE find, whose signs are never in doubt."""
    width = positive.rows.shape[1]
    white = Background(np.zeros(width), np.eye(width))
    bags = Bags(tuple(positive.split()), white.mean[None])
    return [
        best_direction(bags, white, step, cosine).direction
        for cosine, step in zip((False, True), progress.split(2), strict=True)
    ]


def _plane(problem: Problem, direction: Floats) -> Floats:
    """Scale and shift a direction to part the classes' mean scores by 2, or by what λ can afford.

    From a start that is too long, the solver would run back through w = 0 and out the other side.
    """
    unit = unit_length(direction)
    scores = problem.evaluate(np.append(unit, 0)).scores
    high, low = scores[problem.signs > 0].mean(), scores[problem.signs < 0].mean()
    gap = max(high - low, SMALLEST_GAP)
    return min(2 / gap, gap / (2 * problem.penalty)) * np.append(unit, -(high + low) / 2)
