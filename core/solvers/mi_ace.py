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
MAX_TRIALS = 2000  # pixels that are tried as the direction, to find the starts
TRIALS_AT_ONCE = 50
MAX_ITERATIONS = 200


@dataclass(frozen=True, eq=False)
class Ascent:
    """Where a climb ended.

    Args:
        direction, picks: A whitened unit vector, and the row of each bag that scores best on it.
        history, converged: The objective at each step, and whether the picks stopped changing.
    """

    direction: Floats
    picks: Indices
    history: tuple[float, ...]
    converged: bool


def learn_mi_smf(bags: Bags, background: Background, options: LearnOptions) -> Fit:
    """Learn the best direction for the matched filter."""
    return _as_fit(best_direction(bags, background, cosine=False), bags, background, "smf")


def learn_mi_ace(bags: Bags, background: Background, options: LearnOptions) -> Fit:
    """Learn the best direction for ACE."""
    # In a lone bag every pixel has cosine 1 with itself, so only length can single one out.
    cosine = len(bags.positive) > 1
    return _as_fit(best_direction(bags, background, cosine), bags, background, "ace")


def best_direction(bags: Bags, background: Background, cosine: bool) -> Ascent:
    """Climb from the positive pixels that do best as signatures, and keep the best climb.

    With `cosine` this is MI-ACE, and otherwise MI-SMF.
    """
    positive = in_steps(background.whiten, bags.positive_pixels)
    negative = in_steps(background.whiten, bags.negative)
    trials = unit_length(positive[_trial_rows(positive)])
    if cosine:
        positive = in_steps(unit_length, positive)
        negative = unit_length(negative)
    positive -= negative.mean(axis=0)
    stack = Stack(positive, bags.stack.sizes)

    with step(0.5):
        merit = _objectives(trials, stack)
    best = trials[np.argsort(-merit, kind="stable")[:STARTS]]
    ascents = [ascend(start, stack) for start in best]
    return max(ascents, key=lambda ascent: ascent.history[-1])


def _trial_rows(whitened: Floats) -> Indices:
    """Return every row. If there are too many, return the most unusual and an even spread."""
    if len(whitened) <= MAX_TRIALS:
        return np.arange(len(whitened))
    half = MAX_TRIALS // 2
    spread = np.linspace(0, len(whitened) - 1, half).astype(np.intp)
    return np.union1d(np.argsort(-squared_lengths(whitened))[:half], spread)


def _objectives(trials: Floats, positive: Stack) -> Floats:
    """Return for each trial direction the mean, over the bags, of the best pixel's score."""
    merit = []
    for first in range(0, len(trials), TRIALS_AT_ONCE):
        advance(first / len(trials))
        scores = times(trials[first : first + TRIALS_AT_ONCE], positive.rows.T)
        merit.append(positive.maxima(scores).mean(axis=1))
    return np.concatenate(merit)


def ascend(direction: Floats, positive: Stack) -> Ascent:
    """Turn a direction to the mean of the bags' best rows, until those rows stop changing."""
    picks = positive.best_rows(times(positive.rows, direction))
    history = []
    for _ in range(MAX_ITERATIONS):
        check_cancelled()
        mean_pick = positive.rows[picks].mean(axis=0)
        direction = unit_length(mean_pick)
        history.append(float(direction @ mean_pick))
        previous = picks
        picks = positive.best_rows(times(positive.rows, direction))
        converged = np.array_equal(picks, previous)
        if converged:
            break
    return Ascent(direction, picks, tuple(history), converged)


def _as_fit(ascent: Ascent, bags: Bags, background: Background, rule: str) -> Fit:
    """Undo the whitening, at the length that takes the background mean to the picked pixels."""
    length = background.whiten(bags.positive_pixels[ascent.picks]).mean(axis=0) @ ascent.direction
    values = np.linalg.solve(background.whitener.T, abs(length) * ascent.direction)
    ending: Ending = "converged" if ascent.converged else "limit"
    signature = Signature((background.mean + values)[None], rule, "direction")
    return Fit(signature, history=ascent.history, ending=ending)
