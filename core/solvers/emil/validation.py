"""Holding bags out, to choose λ and to measure how well eMIL does on bags that it has not seen."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ... import log
from ...data.arrays import Flags, Floats, Indices, in_steps
from ...data.detector import Accuracy
from ...errors import BagsightError
from ...progress import advance, step, steps
from .classifier import Classifier
from .optimisers import ROUGH, best_attempt, solve_gradient
from .problem import Setup, Task

FOLDS = 5
PENALTY_STEPS = (9, 3, 1, 1 / 3, 1 / 9)
STANDARD_ERRORS = 2
MIN_GROUPS = 2 * FOLDS
FOLD_PIXELS, FOLD_PIXELS_PER_BAND = 6000, 25  # a fold trains on the more of these negatives


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Each bag's score from a fit that did not see it, and the classifier of each fold."""

    scores: Floats
    classifiers: list[Classifier]


def deal_folds(positive: Flags, groups: Indices, seed: int) -> Indices | None:
    """Give each bag a fold at random, or return `None` if there are too few bags.

    Every fold has both positive and negative bags, and the groups of a class stay whole.
    """
    rng = np.random.default_rng(seed)
    folds = np.zeros(len(positive), np.intp)
    for members in (positive, ~positive):
        names, index = np.unique(groups[members], return_inverse=True)
        folds[members] = rng.permutation(len(names))[index]
    count = min(FOLDS, int(folds[positive].max()) + 1, int(folds[~positive].max()) + 1)
    return folds % count if count > 1 else None


def cross_validate(task: Task, usual: float, folds: Indices | None) -> tuple[float, HeldOut | None]:
    """Return the λ to use, and how the bags did when they were held out."""
    is_free = task.options.penalty is None
    searches = is_free and folds is not None and folds.max() + 1 == FOLDS
    if is_free and not searches:
        log.info(
            f"λ takes its usual value: to choose it needs {FOLDS} separate bags of each class."
        )
    if folds is None:
        return usual, None
    penalties = [usual * factor for factor in PENALTY_STEPS] if searches else [usual]
    path = hold_out(task, folds, partial(_solve_path, penalties))
    if not path:
        return usual, None
    scores, middle = np.array([one.scores for one in path]), penalties.index(usual)
    row = choose_row(scores, task.positive, middle)
    chosen = penalties[row]
    if searches:
        listed = ", ".join(f"{penalty:.3g}" for penalty in penalties)
        log.info(f"Cross-validation over bags chose λ = {chosen:.3g} from {listed}.")
    return chosen, replace(path[row], scores=unbiased_scores(scores, task.positive, folds, middle))


def hold_out(
    task: Task,
    folds: Indices,
    solve: Callable[[Task, Setup], list[Floats]],
) -> list[HeldOut]:
    """Score each fold's bags by each of the planes that `solve` finds without them, if it can."""
    parts, classifiers = [], []
    for fold in steps(range(int(folds.max()) + 1)):
        kept = task.select(_thin_negatives(task, folds != fold))
        unseen = task.bags.select(folds == fold)
        try:
            setup = kept.set_up()
            planes = solve(kept, setup)
        except BagsightError:  # without this fold, the instances are all alike
            return []
        rows = in_steps(setup.features.of, unseen.rows)
        moments = (unseen.moments(rows @ plane[:-1] + plane[-1]) for plane in planes)
        parts.append([means + setup.problem.kappa * spreads for means, spreads in moments])
        classifiers.append([setup.features.classifier(one, setup.problem.kappa) for one in planes])
    scores = np.empty((len(parts[0]), len(folds)))
    for fold, part in enumerate(parts):
        scores[:, folds == fold] = part
    return [HeldOut(row, list(own)) for row, own in zip(scores, zip(*classifiers))]


def _thin_negatives(task: Task, given: Flags) -> Flags:
    """Thin a fold's negative tiles evenly, where there are far more than it needs to judge λ."""
    negative = np.flatnonzero(given & ~task.positive)
    bands = task.bags.rows.shape[1]
    share = max(FOLD_PIXELS, FOLD_PIXELS_PER_BAND * bands) / task.bags.sizes[negative].sum()
    count = max(round(share * len(negative)), MIN_GROUPS)
    if not task.pixels or count >= len(negative):
        return given
    kept = given & task.positive
    kept[negative[np.linspace(0, len(negative) - 1, count).astype(np.intp)]] = True
    return kept


def _solve_path(penalties: list[float], _: Task, setup: Setup) -> list[Floats]:
    """Return a plane for each λ, working outwards from the usual one with the gradient solver."""
    middle = penalties.index(setup.problem.penalty)
    with step(0.5):
        planes = {middle: best_attempt(setup)[1].plane}
    others = [*range(middle - 1, -1, -1), *range(middle + 1, len(penalties))]
    for done, row in enumerate(others):
        advance(0.6 + 0.4 * done / len(others))
        problem = replace(setup.problem, penalty=penalties[row])
        start = planes[row + 1 if row < middle else row - 1]
        planes[row] = solve_gradient(problem, start, ROUGH).plane
    return [planes[row] for row in sorted(planes)]


def choose_row(scores: Floats, positive: Flags, usual: int) -> int:
    """Choose a λ from held-out scores, which have a row for each λ and a column for each bag.

    It is the usual row, unless another clearly wins. Counting errors among a few bags is too noisy,
    so a bag counts by how clearly it is right. A row's gain is then cut by its uncertainty.
    """
    size = np.mean([np.median(np.abs(scores[:, c]), axis=1) for c in (positive, ~positive)], axis=0)
    merit = np.tanh(2 * np.where(positive, scores, -scores) / np.maximum(size, 1e-12)[:, None])
    gains = [(merit - merit[usual])[:, members] for members in (positive, ~positive)]
    gain = sum(part.mean(axis=1) for part in gains)
    error = np.sqrt(sum(part.var(axis=1) / max(part.shape[1] - 1, 1) for part in gains))
    sure = gain - STANDARD_ERRORS * error
    return int(np.argmax(sure)) if np.max(sure) > 0 else usual


def unbiased_scores(scores: Floats, positive: Flags, folds: Indices, usual: int) -> Floats:
    """Return each bag's held-out score at the λ that `choose_row` picks from the other folds."""
    rows = [
        choose_row(scores[:, folds != fold], positive[folds != fold], usual)
        for fold in range(folds.max() + 1)
    ]
    return scores[np.array(rows)[folds], np.arange(len(folds))]


def count_right(scores: Floats, positive: Flags) -> Accuracy:
    """Count the bags of each class whose scores have the right sign."""
    is_right = (scores > 0) == positive
    return Accuracy(
        positives=int(positive.sum()),
        positives_right=int(is_right[positive].sum()),
        negatives=int((~positive).sum()),
        negatives_right=int(is_right[~positive].sum()),
    )
