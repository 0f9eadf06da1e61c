"""From labelled bags to a classifier: the checks, the choice of λ, and the final solve."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec

import numpy as np
from numpy.typing import ArrayLike

from ...data.arrays import Flags, Floats
from ...data.classifier import Classifier, EmilFit
from ...data.options import EmilOptions
from ...data.stack import Stack
from ...errors import BagsightError
from ...progress import NO_PROGRESS, Progress
from .gradient import FINE, solve_gradient
from .problem import Descent
from .socp import check_size, solve_socp
from .starts import best_attempt, is_upright
from .task import Posed, Task
from .validation import count_right, cross_validate, deal_folds


@dataclass(frozen=True, eq=False)
class Training:
    """A fit, and each bag's score from a fit that did not see it, if there were bags enough."""

    fit: EmilFit
    held_out: Floats | None

    @property
    def classifier(self) -> Classifier:
        return self.fit.classifier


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
    task = Task(stack, _read_labels(labels, len(stack)), options or EmilOptions(), pixels)
    names = np.arange(len(stack)) if groups is None else _one_each(groups, len(stack), "groups")
    if task.options.solver == "socp" and not find_spec("cvxpy"):
        raise BagsightError(
            "The SOCP solver needs the package cvxpy. Install it, or use the gradient solver."
        )
    posed = task.pose(progress.part(0, 0.05))
    if task.options.solver == "socp":
        check_size(posed.problem, progress)

    folds = deal_folds(task.positive, names, task.options.seed) if validate else None
    share = 0.7 if task.options.solver == "gradient" else 0.15
    penalty, held_out = cross_validate(
        task, posed.problem.penalty, folds, progress.part(0.05, share)
    )
    posed = replace(posed, problem=replace(posed.problem, penalty=penalty))
    descent = _solve(task, posed, progress.part(share, 1))

    settings = {"lambda": penalty, "kappa": posed.problem.kappa}
    if posed.features.kernel:
        settings["gamma"] = posed.features.kernel.gamma
    accuracy = None if held_out is None else count_right(held_out, task.positive)
    classifier = posed.features.classifier(descent.plane, posed.problem.kappa)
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


def _solve(task: Task, posed: Posed, progress: Progress) -> Descent:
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
