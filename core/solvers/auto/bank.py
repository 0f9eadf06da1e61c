"""The bank of candidate experts: each guess at the target's pixels, in each way of scoring."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np

from ...data.arrays import Floats, squared_lengths, unit_length
from ...data.blas import times
from .experts import Expert
from .views import Examples

SLIGHT = 0.02  # an expert of less weight is not worth its cost in a map


@dataclass(frozen=True)
class Way:
    """A way to score: its view, how its filter is made from the picks, and ACE or not."""

    view: str
    filter: str
    is_cosine: bool


WAYS = (
    Way("pixel", "mean", True),
    Way("pixel", "mean", False),
    Way("pixel", "smoothed", True),
    Way("pixel", "smoothed", False),
    Way("pixel", "variants", True),
    Way("pixel", "variants", False),
    Way("local", "mean", True),
    Way("local", "mean", False),
    Way("local", "smoothed", True),
    Way("local", "smoothed", False),
    Way("blur", "mean", False),
    Way("area", "mean", False),
)


def filters(examples: Examples, weights: Floats, way: Way) -> Floats:
    """Return unit filters of shape (folds + 1, variants, coordinates) for one guess and way."""
    view, bags = examples.views[way.view], examples.pixels
    # A large object has more pixels than a small one, but is not that many more witnesses.
    totals = np.add.reduceat(weights, bags.starts, axis=1)
    weights = weights / np.repeat(np.sqrt(np.maximum(totals, 1)), bags.sizes, axis=1)
    if way.view in examples.priors:
        weights = weights * view.pull
    weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    means = times(weights, view.positive)
    if way.filter == "smoothed":
        means = _denoised(means, squared_lengths(weights), *examples.priors[way.view])
    if way.filter != "variants":
        return unit_length(means)[:, None]
    folds = bags.per_row(examples.folds)
    own = [
        times(weights[:, folds == fold], view.positive[folds == fold]) for fold in np.unique(folds)
    ]
    variants = [np.where(one.any(axis=1, keepdims=True), one, means) for one in own]
    return unit_length(np.stack([means, *variants], axis=1))


def scores(examples: Examples, unit_filters: Floats, way: Way) -> Floats:
    """Score every example with the filters of each fold."""
    view = examples.views[way.view]
    count, variants, size = unit_filters.shape
    reaches = (times(unit_filters.reshape(-1, size), view.everything.T)).reshape(
        count, variants, -1
    )
    matches = reaches[:, 0]
    if variants > 1:  # the main filter and the best variant count half each
        matches = (matches + reaches[:, 1:].max(axis=1)) / 2
    return matches / view.lengths if way.is_cosine else matches


def _denoised(means: Floats, noises: Floats, variances: Floats, axes: Floats) -> Floats:
    """Return the posterior means, for the likeliest mix of a smooth prior and a white one.

    The mean of a few faint pixels is mostly their noise, which this takes out. A strong target, or
    one that is not smooth, makes the white prior likely and is left as it is.
    """
    along = times(means, axes)
    smooth, white = np.meshgrid(np.logspace(0, 5, 11), np.r_[0, np.logspace(-2, 2, 9)])
    signals = smooth.reshape(-1, 1) * variances + white.reshape(-1, 1)
    totals = signals + noises[:, None, None]
    costs = (np.log(totals) + along[:, None] ** 2 / totals).sum(axis=-1)
    best = signals[costs.argmin(axis=1)]
    return times((along * best / (best + noises[:, None])).astype(np.float32), axes.T)


def expert(examples: Examples, way: Way, unit_filters: Floats, level: Floats) -> Expert:
    """Return the filters of one fold as an expert, in physical units.

    `level` is the centre and the scale of their scores.
    """
    view, (centre, scale) = examples.views[way.view], level.tolist()
    if view.origin is None:
        directions = unit_filters @ view.colourer
        return Expert(way.view, way.is_cosine, directions, centre, scale, 1.0)
    centre += float(unit_filters[0] @ view.origin)
    return Expert("area", False, unit_filters @ view.whitener.T, centre, scale, 1.0)


def blended(
    examples: Examples, made: list[Floats], levels: Floats, weights: Floats, row: int
) -> tuple[Expert, ...]:
    """Add up the candidates into a few experts, which is exact but for slight variants.

    Args:
        examples, made, levels: What was learned from, and each candidate's filters and levels.
        weights: Each candidate's.
        row: The fold whose filters to take, or the last for the whole fit.
    """
    experts, alike = [], defaultdict(list)
    for number, way in zip(range(len(made)), cycle(WAYS)):
        if way.filter == "variants" and weights[number] >= SLIGHT:
            one = expert(examples, way, made[number][row], levels[number, row])
            experts.append(replace(one, weight=float(weights[number])))
        else:
            alike[replace(way, filter="mean")].append(number)
    for way, numbers in alike.items():
        (centres, scales), weight = levels[numbers, row].T, float(weights[numbers].sum())
        if weight >= SLIGHT:
            gains = weights[numbers] / weight / scales
            total = gains @ np.array([made[number][row, 0] for number in numbers])
            length = max(float(np.linalg.norm(total)), 1e-30)
            one = expert(examples, way, total[None] / length, np.r_[gains @ centres, 1] / length)
            experts.append(replace(one, weight=weight))
    return tuple(experts)
