"""From labelled bags to a classifier: the checks, the choice of λ, and the final solve."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec

import numpy as np
from numpy.typing import ArrayLike

from ... import log
from ...data.arrays import Flags, Floats, Indices
from ...data.bags import Stack
from ...data.detector import Ending, Fit
from ...data.options import EmilOptions
from ...errors import BagsightError
from ...progress import Progress, advance, job, step
from .classifier import Classifier
from .optimisers import (
    FINE,
    best_attempt,
    check_size,
    is_upright,
    solve_gradient,
    solve_socp,
)
from .problem import Descent, Setup, Task
from .validation import HeldOut, count_right, cross_validate, deal_folds, hold_out
from .witnesses import Witnesses


@dataclass(frozen=True, eq=False)
class Training:
    """What `fit_emil` returns.

    Args:
        fit: The record of training: its settings, its objective's history and its held-out
            accuracy.
        classifier: The trained classifier, for new bags or instances.
        held_out: Each bag's score from a fit that did not see it, or `None` if none was held out.
    """

    fit: Fit
    classifier: Classifier
    held_out: Floats | None


@job
def fit_emil(
    bags: Sequence[ArrayLike],
    labels: ArrayLike,
    options: EmilOptions | None = None,
    *,
    pixels: bool = False,
    groups: ArrayLike | None = None,
    validate: bool = True,
    progress: Progress | None = None,
) -> Training:
    """Train an eMIL classifier on labelled bags.

    Args:
        bags: An array of shape (instances, features) for each bag. Bags may differ in size.
        labels: One for each bag: 1 or `True` if it is positive, and 0, -1 or `False` if not.
        options: The solver, the kernel, λ and κ. By default, those of `EmilOptions()`.
        pixels: Whether the instances are spectra in which the target is rare. They are then
            whitened by the negatives, κ is 6 by default and not 1, and more starts are tried.
        groups: A value for each bag. Bags of one class and value are held out together.
        validate: Whether to hold bags out, to measure the accuracy and to choose λ if none is
            given.
    """
    stack = Stack.checked(bags)
    task = Task(stack, _read_labels(labels, len(stack)), options or EmilOptions(), pixels)
    names = np.arange(len(stack)) if groups is None else _one_each(groups, len(stack), "groups")
    if task.options.solver == "socp" and not find_spec("cvxpy"):
        raise BagsightError(
            "The SOCP solver needs the package cvxpy. Install it, or use the gradient solver."
        )
    advance(0)
    setup = task.set_up()
    if task.options.solver == "socp":
        check_size(setup.problem)

    folds = deal_folds(task.positive, names, task.options.seed) if validate else None
    with step(0.5 if task.options.solver == "gradient" else 0.15):
        penalty, held_out = cross_validate(task, setup.problem.penalty, folds)
    setup = setup.with_penalty(penalty)
    with step(0.25 if task.options.solver == "gradient" else 0.6):
        descent = _solve(task, setup)
    if pixels:
        with step(0.25):
            descent, held_out = _overrule(task, setup, descent, folds, held_out)
    elif not is_upright(descent.plane, setup):
        log.warn(
            "The scores of single instances may be upside down: the positive bags stand out more "
            "by their lowest scores than by their highest. Scores of bags still hold. If the "
            "instances are pixels, set pixels=True."
        )

    settings = {"lambda": penalty, "kappa": setup.problem.kappa}
    if setup.features.kernel:
        settings["gamma"] = setup.features.kernel.gamma
    classifier = setup.features.classifier(descent.plane, setup.problem.kappa)
    ending: Ending = "converged" if descent.converged else "limit"
    fit = Fit(classifier, settings, descent.history, ending)
    if folds is None or held_out is None:
        return Training(fit, classifier, None)
    by_fold = [_as_steep_as(one, classifier) for one in held_out.classifiers]
    unseen = tuple(by_fold[fold] for fold in folds[task.positive])
    fit = replace(fit, accuracy=count_right(held_out.scores, task.positive), unseen=unseen)
    return Training(fit, classifier, held_out.scores)


def _as_steep_as(classifier: Classifier, other: Classifier) -> Classifier:
    """Scale a classifier's scores, so that those of the background vary as much as another's."""
    gain = other.weight_norm / classifier.weight_norm
    weights, bias = gain * classifier.weights, gain * classifier.bias
    return replace(classifier, weights=weights, bias=bias, weight_norm=other.weight_norm)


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


def _solve(task: Task, setup: Setup) -> Descent:
    """Find the best start quickly, then solve in full from it."""
    problem = setup.problem
    by_cones = task.options.solver == "socp"
    with step(0.05 if by_cones else 0.5):
        start, rough = best_attempt(setup)
    if by_cones:
        return solve_socp(problem, start)
    descent = solve_gradient(problem, rough.plane, FINE)
    return replace(descent, history=rough.history + descent.history[1:])


def _overrule(
    task: Task,
    setup: Setup,
    descent: Descent,
    folds: Indices | None,
    held_out: HeldOut | None,
) -> tuple[Descent, HeldOut | None]:
    """Replace a plane that misses the target among pixels, and with it the held-out scores."""
    with step(0.5):
        witnesses = Witnesses.of(task)
    if is_upright(descent.plane, setup) and not witnesses.overrule(descent.plane, setup):
        return descent, held_out
    log.info(
        "eMIL's best plane takes the target for ground. The model uses the plane that faces the "
        "likeliest pixel of each positive bag instead."
    )
    plane = witnesses.plane(setup)
    history = (*descent.history, setup.problem.evaluate(plane).objective)

    def by_witnesses(kept: Task, own: Setup) -> list[Floats]:
        return [Witnesses.of(kept).plane(own.with_penalty(setup.problem.penalty))]

    with step(0.5):
        tried = [] if folds is None else hold_out(task, folds, by_witnesses)
    held_out = tried[0] if tried else None
    return replace(descent, plane=plane, history=history), held_out
