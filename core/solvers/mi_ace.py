"""MI-SMF and MI-ACE: the direction on which each positive bag's best pixel scores highest.

Zare, Jiao and Glenn, "Discriminative Multiple Instance Hyperspectral Target Characterization".
"""

from dataclasses import dataclass

import numpy as np

from ..data.arrays import Floats, Indices, in_steps, squared_lengths, unit_length
from ..data.background import Background
from ..data.bags import Bags, Stack
from ..data.blas import times
from ..data.detector import Ending, Fit
from ..data.options import LearnOptions
from ..progress import advance, check_cancelled, step
from .signature import Signature

STARTS = 10
MAX_CANDIDATES = 2000
CANDIDATES_AT_ONCE = 50
MAX_ITERATIONS = 200


@dataclass(frozen=True, eq=False)
class Ascent:
    """A whitened unit `direction`, and the row that it `picks` in each bag.

    `history` is the objective at each step, and it has `converged` if the picks stopped changing.
    """

    direction: Floats
    picks: Indices
    history: tuple[float, ...]
    converged: bool


def learn_mi_smf(bags: Bags, background: Background, options: LearnOptions) -> Fit:
    """Learn the matched filter's direction from `bags` and a `background`. It has no `options`."""
    return _as_fit(best_direction(bags, background, cosine=False), bags, background, "smf")


def learn_mi_ace(bags: Bags, background: Background, options: LearnOptions) -> Fit:
    """Learn ACE's direction from the `bags` and their `background`. It has no `options`."""
    # In a lone bag every pixel has cosine 1 with itself, so only length can single one out.
    cosine = len(bags.positive) > 1
    return _as_fit(best_direction(bags, background, cosine), bags, background, "ace")


def best_direction(bags: Bags, background: Background, cosine: bool) -> Ascent:
    """Climb from the pixels of the `bags` that do best as signatures, and keep the best climb.

    Pixels are whitened by the `background`. With `cosine` this is MI-ACE, and otherwise MI-SMF.
    """
    positive = in_steps(background.whiten, bags.positive_pixels)
    negative = in_steps(background.whiten, bags.negative)
    candidates = unit_length(positive[_candidate_rows(positive)])
    if cosine:
        positive = in_steps(unit_length, positive)
        negative = unit_length(negative)
    positive -= negative.mean(axis=0)
    stack = Stack(positive, bags.stack.sizes)

    with step(0.5):
        merit = _objectives(candidates, stack)
    best = candidates[np.argsort(-merit, kind="stable")[:STARTS]]
    ascents = [ascend(start, stack) for start in best]
    return max(ascents, key=lambda ascent: ascent.history[-1])


def _candidate_rows(whitened: Floats) -> Indices:
    """Every row, or of too many the most unusual and an even spread of the rest."""
    if len(whitened) <= MAX_CANDIDATES:
        return np.arange(len(whitened))
    half = MAX_CANDIDATES // 2
    spread = np.linspace(0, len(whitened) - 1, half).astype(np.intp)
    return np.union1d(np.argsort(-squared_lengths(whitened))[:half], spread)


def _objectives(candidates: Floats, positive: Stack) -> Floats:
    """Return for each candidate direction the mean, over the bags, of the best pixel's score."""
    merit = []
    for first in range(0, len(candidates), CANDIDATES_AT_ONCE):
        advance(first / len(candidates))
        scores = times(candidates[first : first + CANDIDATES_AT_ONCE], positive.rows.T)
        merit.append(positive.maxima(scores).mean(axis=1))
    return np.concatenate(merit)


def ascend(direction: Floats, positive: Stack) -> Ascent:
    """Turn a `direction` to the mean of the `positive` bags' best rows, until those stay."""
    picks = positive.best_rows(times(positive.rows, direction))
    history = []
    for _ in range(MAX_ITERATIONS):
        check_cancelled()
        mean_pick = positive.rows[picks].mean(axis=0)
        direction = unit_length(mean_pick)
        history.append(float(direction @ mean_pick))
        previous, picks = picks, positive.best_rows(times(positive.rows, direction))
        if converged := np.array_equal(picks, previous):
            break
    return Ascent(direction, picks, tuple(history), converged)


def _as_fit(ascent: Ascent, bags: Bags, background: Background, rule: str) -> Fit:
    """Undo the whitening, at the length that takes the background mean to the picked pixels."""
    length = background.whiten(bags.positive_pixels[ascent.picks]).mean(axis=0) @ ascent.direction
    values = np.linalg.solve(background.whitener.T, abs(length) * ascent.direction)
    ending: Ending = "converged" if ascent.converged else "limit"
    signature = Signature((background.mean + values)[None], rule, "direction")
    return Fit(signature, history=ascent.history, ending=ending)
