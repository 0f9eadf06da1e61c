"""From labelled bags to a classifier: features, the choice of λ, and the final solve."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ...data.arrays import Flags, Floats, Indices, in_steps
from ...data.classifier import Classifier, EmilFit
from ...data.options import EmilOptions
from ...data.stack import Stack
from ...errors import BagsightError
from ...progress import NO_PROGRESS, Progress
from .features import Features, learn_features
from .gradient import FINE, ROUGH, solve_gradient
from .problem import Descent, Ellipsoids, Problem
from .socp import check_size, solve_socp
from .starts import best_attempt, is_upright
from .validation import FOLDS, choose_row, count_right, deal_folds, unbiased_scores

PAPER_KAPPA = 1.0
PIXEL_KAPPA = 6.0
USUAL_PENALTY = 0.05  # times (1 + κ)², since scores grow with κ
PENALTY_STEPS = (9, 3, 1, 1 / 3, 1 / 9)


@dataclass(frozen=True, eq=False)
class Training:
    """A fit, and each bag's score from a fit that did not see it, if there were bags enough."""

    fit: EmilFit
    held_out: Floats | None

    @property
    def classifier(self) -> Classifier:
        return self.fit.classifier


@dataclass(frozen=True, eq=False)
class _Posed:
    """A problem, the space that it lies in, and the positive bags' pixels there."""

    problem: Problem
    features: Features
    positive: Stack

    def classifier(self, plane: Floats) -> Classifier:
        return self.features.classifier(plane, self.problem.kappa)


@dataclass(frozen=True, eq=False)
class _Task:
    bags: Stack
    positive: Flags
    options: EmilOptions
    pixels: bool

    def select(self, bags: Flags) -> "_Task":
        return replace(self, bags=self.bags.select(bags), positive=self.positive[bags])

    def pose(self, progress: Progress) -> _Posed:
        """Set up the problem, at the λ that was asked for or else the usual one."""
        features, bags = learn_features(
            self.bags, self.positive, self.options, self.pixels, progress.part(0, 0.6)
        )
        kappa = self.options.kappa_or(PIXEL_KAPPA if self.pixels else PAPER_KAPPA)
        penalty = self.options.penalty or USUAL_PENALTY * (1 + kappa) ** 2
        ellipsoids = Ellipsoids.of(bags, progress.part(0.6, 1))
        problem = Problem(ellipsoids, np.where(self.positive, 1.0, -1.0), penalty, kappa)
        return _Posed(problem, features, bags.select(self.positive))


def fit_emil(
    bags: Sequence[ArrayLike],
    labels: ArrayLike,
    options: EmilOptions | None = None,
    *,
    pixels: bool = False,
    groups: ArrayLike | None = None,
    validate: bool = True,
    progress: Progress = NO_PROGRESS,
) -> Training:
    """Train on bags of shape (instances, features), labelled 1 and 0, 1 and -1, or by booleans.

    With `pixels`, the instances are spectra in which the target is rare: they are whitened by the
    negatives, and κ is larger. Bags of a class with the same value in `groups` are held out
    together. Without `validate` none is, and λ is not searched for.
    """
    stack = Stack.checked(bags)
    task = _Task(stack, _read_labels(labels, len(stack)), options or EmilOptions(), pixels)
    names = np.arange(len(stack)) if groups is None else _one_each(groups, len(stack), "groups")
    posed = task.pose(progress.part(0, 0.05))
    if task.options.solver == "socp":
        check_size(posed.problem, progress)

    folds = deal_folds(task.positive, names, task.options.seed) if validate else None
    share = 0.7 if task.options.solver == "gradient" else 0.15
    penalty, held_out = _validate(task, posed.problem.penalty, folds, progress.part(0.05, share))
    posed = replace(posed, problem=replace(posed.problem, penalty=penalty))
    descent = _solve(task, posed, progress.part(share, 1))

    settings = {"lambda": penalty, "kappa": posed.problem.kappa}
    if posed.features.kernel:
        settings["gamma"] = posed.features.kernel.gamma
    accuracy = None if held_out is None else count_right(held_out, task.positive)
    classifier = posed.classifier(descent.plane)
    fit = EmilFit(classifier, settings, descent.history, descent.converged, accuracy)
    return Training(fit, held_out)


def _read_labels(labels: ArrayLike, count: int) -> Flags:
    values = _one_each(labels, count, "labels")
    if not set(values.tolist()) <= {1, 0, -1}:
        raise BagsightError("Label each bag 1 if it is positive, and 0 or -1 if it is negative.")
    positive = values == 1
    if positive.all() or not positive.any():
        raise BagsightError("eMIL needs at least one positive and one negative bag.")
    return positive


def _one_each(values: ArrayLike, count: int, what: str) -> np.ndarray:
    array = np.asarray(values)
    if array.shape != (count,):
        raise BagsightError(f"There are {count} bags, but the {what} have shape {array.shape}.")
    return array


def _validate(
    task: _Task, usual: float, folds: Indices | None, progress: Progress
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


def _score_path(task: _Task, penalties: list[float], unseen: Stack, progress: Progress) -> Floats:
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


def _solve(task: _Task, posed: _Posed, progress: Progress) -> Descent:
    """Find the best start quickly, then solve in full from it."""
    problem, by_cones = posed.problem, task.options.solver == "socp"
    share = 0.05 if by_cones else 0.5
    best = best_attempt(problem, posed.positive, task.pixels, progress.part(0, share))
    if by_cones:
        descent = solve_socp(problem, best.start, progress.part(share, 1))
    else:
        descent = solve_gradient(problem, best.descent.plane, progress.part(share, 1), FINE)
        descent = replace(descent, history=best.descent.history + descent.history[1:])
    if not is_upright(descent.plane, posed.positive):
        progress.warn(
            "The map of single pixels may be upside down: the positive bags stand out more by "
            "their lowest scores than by their highest. Scores of windows and bags still hold."
        )
    return descent
