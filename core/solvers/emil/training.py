"""From labelled bags to a classifier: the checks, the choice of λ, and the final solve.

A raster's negative features are first cut into tiles, so that all bags are of one size.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from itertools import cycle

import numpy as np
from numpy.typing import ArrayLike

from ... import log
from ...data.arrays import Flags, Floats, Indices, in_steps
from ...data.bags import Bags, Stack
from ...data.detector import Accuracy, Ending, Fit
from ...data.options import EmilOptions
from ...errors import BagsightError
from ...progress import Progress, advance, job, step, steps
from ..diagnosis import cut_patches
from .classifier import Classifier
from .optimisers import (
    FINE,
    ROUGH,
    best_attempt,
    check_size,
    is_upright,
    solve_gradient,
    solve_socp,
)
from .problem import Descent, Posed, Task
from .witnesses import Witnesses

FOLDS = 5
PENALTY_STEPS = (9, 3, 1, 1 / 3, 1 / 9)
STANDARD_ERRORS = 2
MIN_GROUPS = 2 * FOLDS
FOLD_PIXELS, FOLD_PIXELS_PER_BAND = 6000, 25  # a fold trains on the more of these negatives
REJECTED_SHARE = 0.05  # of the negative tiles, or a few false alarms would go unheard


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
    posed = task.pose()
    if task.options.solver == "socp":
        check_size(posed.problem)

    folds = deal_folds(task.positive, names, task.options.seed) if validate else None
    with step(0.5 if task.options.solver == "gradient" else 0.15):
        penalty, held_out = _cross_validate(task, posed.problem.penalty, folds)
    posed = replace(posed, problem=replace(posed.problem, penalty=penalty))
    with step(0.25 if task.options.solver == "gradient" else 0.6):
        descent = _solve(task, posed)
    if pixels:
        with step(0.25):
            descent, held_out = _overrule(task, posed, descent, folds, held_out)
    elif not is_upright(descent.plane, posed):
        log.warn(
            "The scores of single instances may be upside down: the positive bags stand out more "
            "by their lowest scores than by their highest. Scores of bags still hold. If the "
            "instances are pixels, set pixels=True."
        )

    settings = {"lambda": penalty, "kappa": posed.problem.kappa}
    if posed.features.kernel:
        settings["gamma"] = posed.features.kernel.gamma
    accuracy = None if held_out is None else _count_right(held_out, task.positive)
    classifier = posed.features.classifier(descent.plane, posed.problem.kappa)
    ending: Ending = "converged" if descent.converged else "limit"
    fit = Fit(classifier, settings, descent.history, ending, accuracy)
    return Training(fit, classifier, held_out)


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


def deal_folds(positive: Flags, groups: Indices, seed: int) -> Indices | None:
    """Give each bag a fold, at random from a `seed`, or return `None` if there are too few bags.

    Every fold has both `positive` and negative bags, and the `groups` of a class stay whole.
    """
    rng, folds = np.random.default_rng(seed), np.zeros(len(positive), np.intp)
    for members in (positive, ~positive):
        names, index = np.unique(groups[members], return_inverse=True)
        folds[members] = rng.permutation(len(names))[index]
    count = min(FOLDS, int(folds[positive].max()) + 1, int(folds[~positive].max()) + 1)
    return folds % count if count > 1 else None


def _cross_validate(task: Task, usual: float, folds: Indices | None) -> tuple[float, Floats | None]:
    """Return the λ to use, and each bag's held-out score."""
    is_free = task.options.penalty is None
    searches = is_free and folds is not None and folds.max() + 1 == FOLDS
    if is_free and not searches:
        log.info(
            f"λ takes its usual value: to choose it needs {FOLDS} separate bags of each class."
        )
    if folds is None:
        return usual, None
    penalties = [usual * step for step in PENALTY_STEPS] if searches else [usual]
    scores = _hold_out(task, folds, partial(_solve_path, penalties))
    if scores is None:
        return usual, None
    middle = penalties.index(usual)
    chosen = penalties[choose_row(scores, task.positive, middle)]
    if searches:
        listed = ", ".join(f"{penalty:.3g}" for penalty in penalties)
        log.info(f"Cross-validation over bags chose λ = {chosen:.3g} from {listed}.")
    return chosen, unbiased_scores(scores, task.positive, folds, middle)


def _hold_out(
    task: Task,
    folds: Indices,
    solve: Callable[[Task, Posed], list[Floats]],
) -> Floats | None:
    """Score each fold's bags by the planes that `solve` finds without them, in a row for each."""
    parts = []
    for fold in steps(range(int(folds.max()) + 1)):
        kept, unseen = task.select(_enough(task, folds != fold)), task.bags.select(folds == fold)
        try:
            posed = kept.pose()
            planes = solve(kept, posed)
        except BagsightError:  # without this fold, the instances are all alike
            return None
        rows = in_steps(posed.features.of, unseen.rows)
        moments = (unseen.moments(rows @ plane[:-1] + plane[-1]) for plane in planes)
        parts.append([means + posed.problem.kappa * spreads for means, spreads in moments])
    scores = np.empty((len(parts[0]), len(folds)))
    for fold, part in enumerate(parts):
        scores[:, folds == fold] = part
    return scores


def _enough(task: Task, given: Flags) -> Flags:
    """Thin a fold's negative tiles evenly, where there are far more than it needs to judge λ."""
    negative, bands = np.flatnonzero(given & ~task.positive), task.bags.rows.shape[1]
    share = max(FOLD_PIXELS, FOLD_PIXELS_PER_BAND * bands) / task.bags.sizes[negative].sum()
    count = max(round(share * len(negative)), MIN_GROUPS)
    if not task.pixels or count >= len(negative):
        return given
    kept = given & task.positive
    kept[negative[np.linspace(0, len(negative) - 1, count).astype(np.intp)]] = True
    return kept


def _solve_path(penalties: list[float], _: Task, posed: Posed) -> list[Floats]:
    """Return a plane for each λ, working outwards from the usual one with the gradient solver."""
    middle = penalties.index(posed.problem.penalty)
    with step(0.5):
        planes = {middle: best_attempt(posed)[1].plane}
    others = [*range(middle - 1, -1, -1), *range(middle + 1, len(penalties))]
    for done, row in enumerate(others):
        advance(0.6 + 0.4 * done / len(others))
        problem = replace(posed.problem, penalty=penalties[row])
        start = planes[row + 1 if row < middle else row - 1]
        planes[row] = solve_gradient(problem, start, ROUGH).plane
    return [planes[row] for row in sorted(planes)]


def choose_row(scores: Floats, positive: Flags, usual: int) -> int:
    """Pick a row of (penalties, bags) held-out `scores`: the `usual`, unless another clearly wins.

    Counting errors among a few bags is too noisy, so a bag counts by how clearly it is right about
    being `positive`. A row's gain on the usual one is then cut by its uncertainty.
    """
    size = np.mean([np.median(np.abs(scores[:, c]), axis=1) for c in (positive, ~positive)], axis=0)
    merit = np.tanh(2 * np.where(positive, scores, -scores) / np.maximum(size, 1e-12)[:, None])
    gains = [(merit - merit[usual])[:, members] for members in (positive, ~positive)]
    gain = sum(part.mean(axis=1) for part in gains)
    error = np.sqrt(sum(part.var(axis=1) / max(part.shape[1] - 1, 1) for part in gains))
    sure = gain - STANDARD_ERRORS * error
    return int(np.argmax(sure)) if np.max(sure) > 0 else usual


def unbiased_scores(scores: Floats, positive: Flags, folds: Indices, usual: int) -> Floats:
    """Return each bag's held-out score at the λ that the other `folds` choose.

    `scores`, `positive` and `usual` are those of `choose_row`.
    """
    rows = [
        choose_row(scores[:, folds != fold], positive[folds != fold], usual)
        for fold in range(folds.max() + 1)
    ]
    return scores[np.array(rows)[folds], np.arange(len(folds))]


def _count_right(scores: Floats, positive: Flags) -> Accuracy:
    right = (scores > 0) == positive
    counts = positive.sum(), right[positive].sum(), (~positive).sum(), right[~positive].sum()
    return Accuracy(*map(int, counts))


def _solve(task: Task, posed: Posed) -> Descent:
    """Find the best start quickly, then solve in full from it."""
    problem, by_cones = posed.problem, task.options.solver == "socp"
    with step(0.05 if by_cones else 0.5):
        start, rough = best_attempt(posed)
    if by_cones:
        return solve_socp(problem, start)
    descent = solve_gradient(problem, rough.plane, FINE)
    return replace(descent, history=rough.history + descent.history[1:])


def _overrule(
    task: Task,
    posed: Posed,
    descent: Descent,
    folds: Indices | None,
    held_out: Floats | None,
) -> tuple[Descent, Floats | None]:
    """Replace a plane that misses the target among pixels, and with it the held-out scores."""
    with step(0.5):
        witnesses = Witnesses.of(task)
    if is_upright(descent.plane, posed) and not witnesses.overrule(descent.plane, posed):
        return descent, held_out
    log.info(
        "eMIL's best plane takes the target for ground. The model uses the plane that faces the "
        "likeliest pixel of each positive bag instead."
    )
    plane = witnesses.plane(posed)
    history = (*descent.history, posed.problem.evaluate(plane).objective)

    def by_witnesses(kept: Task, own: Posed) -> list[Floats]:
        own = replace(own, problem=replace(own.problem, penalty=posed.problem.penalty))
        return [Witnesses.of(kept).plane(own)]

    with step(0.5):
        scores = None if folds is None else _hold_out(task, folds, by_witnesses)
    return replace(descent, plane=plane, history=history), None if scores is None else scores[0]


@dataclass(frozen=True, eq=False)
class Tiles:
    """Negative `bags`, the features that are their `owners`, and `groups` to hold out together."""

    bags: list[Floats]
    owners: Indices
    groups: Indices


def tile_negatives(bags: Bags, size: int) -> Tiles:
    """Cut each negative feature of the `bags` into compact tiles of about `size` pixels.

    A larger bag has a wider ellipsoid, which a classifier would learn in place of the target.
    """
    size = max(min(size, len(bags.negative) // MIN_GROUPS), 1)
    places, order = bags.places[bags.negative_rows], np.argsort(bags.negative_owners, kind="stable")
    owners, firsts = np.unique(bags.negative_owners[order], return_index=True)
    tiles = [
        [rows[patch] for patch in cut_patches(places[rows], size)]
        for rows in np.split(order, firsts[1:])
    ]
    counts = [len(some) for some in tiles]
    run = max(sum(counts) // MIN_GROUPS, 1)
    opens_group = np.concatenate([np.arange(count) % run == 0 for count in counts])
    pixels = [bags.negative[rows] for some in tiles for rows in some]
    plain = Tiles(pixels, np.repeat(owners, counts), np.cumsum(opens_group))
    return _with_rejected(plain, bags) if bags.rejected else plain


def _with_rejected(tiles: Tiles, bags: Bags) -> Tiles:
    """Add copies of some tiles with a false alarm set in each, as a target lies in its bag."""
    rejected = bags.rejected
    count = max(round(REJECTED_SHARE * len(tiles.bags)), len(rejected))
    hosts = np.linspace(0, len(tiles.bags) - 1, count).astype(np.intp)
    more = [
        np.vstack([pixels, tiles.bags[host]])[: len(tiles.bags[host])]
        for pixels, host in zip(cycle(rejected), hosts)
    ]
    owners = np.r_[tiles.owners, np.full(count, len(bags.negative_sizes))]
    groups = np.r_[tiles.groups, tiles.groups.max() + 1 + np.arange(count) % len(rejected)]
    return Tiles(tiles.bags + more, owners, groups)
