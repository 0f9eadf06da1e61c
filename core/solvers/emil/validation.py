"""Folds of bags, and the choice of λ by the scores of the bags held out."""

from dataclasses import replace

import numpy as np

from ...data.arrays import Flags, Floats, Indices, in_steps
from ...data.classifier import Accuracy
from ...data.stack import Stack
from ...errors import BagsightError
from ...progress import Progress
from .gradient import ROUGH, solve_gradient
from .starts import best_attempt
from .task import Task

FOLDS = 5
PENALTY_STEPS = (9, 3, 1, 1 / 3, 1 / 9)
STANDARD_ERRORS = 2


def deal_folds(positive: Flags, groups: Indices, seed: int) -> Indices | None:
    """Give each bag a fold that has both classes, keeping groups whole; `None` if too few."""
    rng, folds = np.random.default_rng(seed), np.zeros(len(positive), np.intp)
    for members in (positive, ~positive):
        names, index = np.unique(groups[members], return_inverse=True)
        folds[members] = rng.permutation(len(names))[index]
    count = min(FOLDS, int(folds[positive].max()) + 1, int(folds[~positive].max()) + 1)
    return folds % count if count > 1 else None


def cross_validate(
    task: Task, usual: float, folds: Indices | None, progress: Progress
) -> tuple[float, Floats | None]:
    """Return the λ to use, and each bag's held-out score."""
    is_free = task.options.penalty is None
    searches = is_free and folds is not None and folds.max() + 1 == FOLDS
    if is_free and not searches:
        progress.info(
            f"λ takes its usual value: to choose it needs {FOLDS} separate bags of each class."
        )
    if folds is None:
        return usual, None
    penalties = [usual * step for step in PENALTY_STEPS] if searches else [usual]
    scores = np.empty((len(penalties), len(folds)))
    for fold, step in enumerate(progress.split(int(folds.max()) + 1)):
        out = folds == fold
        try:
            scores[:, out] = _score_path(task.select(~out), penalties, task.bags.select(out), step)
        except BagsightError:  # without this fold, the instances are all alike
            return usual, None
    middle = penalties.index(usual)
    chosen = penalties[choose_row(scores, task.positive, middle)]
    if searches:
        listed = ", ".join(f"{penalty:.3g}" for penalty in penalties)
        progress.info(f"Cross-validation over bags chose λ = {chosen:.3g} from {listed}.")
    return chosen, unbiased_scores(scores, task.positive, folds, middle)


def _score_path(task: Task, penalties: list[float], unseen: Stack, progress: Progress) -> Floats:
    """Score unseen bags at each λ, working outwards from the usual one with the gradient solver."""
    posed = task.pose(progress.part(0, 0.1))
    middle = penalties.index(posed.problem.penalty)
    first = best_attempt(posed.problem, posed.positive, task.pixels, progress.part(0.1, 0.6))
    planes = {middle: first.descent.plane}
    others = [*range(middle - 1, -1, -1), *range(middle + 1, len(penalties))]
    for row, step in zip(others, progress.split(len(others), start=0.6), strict=True):
        problem = replace(posed.problem, penalty=penalties[row])
        start = planes[row + 1 if row < middle else row - 1]
        planes[row] = solve_gradient(problem, start, step, ROUGH).plane
    rows = in_steps(posed.features.of, unseen.rows, progress.part(1, 1))
    moments = (unseen.moments(rows @ planes[r][:-1] + planes[r][-1]) for r in sorted(planes))
    return np.array([means + posed.problem.kappa * spreads for means, spreads in moments])


def choose_row(scores: Floats, positive: Flags, usual: int) -> int:
    """Pick a row of (penalties, bags) held-out scores: the `usual`, unless another clearly wins.

    Counting errors among a few bags is too noisy, so a bag counts by how clearly it is right. A
    row's gain on the usual one is then cut by its uncertainty.
    """
    size = np.mean([np.median(np.abs(scores[:, c]), axis=1) for c in (positive, ~positive)], axis=0)
    merit = np.tanh(2 * np.where(positive, scores, -scores) / np.maximum(size, 1e-12)[:, None])
    gains = [(merit - merit[usual])[:, members] for members in (positive, ~positive)]
    gain = sum(part.mean(axis=1) for part in gains)
    error = np.sqrt(sum(part.var(axis=1) / max(part.shape[1] - 1, 1) for part in gains))
    sure = gain - STANDARD_ERRORS * error
    return int(np.argmax(sure)) if np.max(sure) > 0 else usual


def unbiased_scores(scores: Floats, positive: Flags, folds: Indices, usual: int) -> Floats:
    """Return each bag's held-out score at the λ that the other folds choose."""
    rows = [
        choose_row(scores[:, folds != fold], positive[folds != fold], usual)
        for fold in range(folds.max() + 1)
    ]
    return scores[np.array(rows)[folds], np.arange(len(folds))]


def count_right(scores: Floats, positive: Flags) -> Accuracy:
    right = (scores > 0) == positive
    counts = positive.sum(), right[positive].sum(), (~positive).sum(), right[~positive].sum()
    return Accuracy(*map(int, counts))
