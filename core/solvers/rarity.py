"""Whether positive bags were drawn round a rare thing, or on ground that is common in the scene.

The two call for opposite treatment. Round a rare thing, most of each bag is plain ground, which
belongs to the background. On a common target, that ground is the target itself.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..data.arrays import Flags, Floats, Indices, in_steps, squared_lengths
from ..data.background import Background
from ..data.bags import Bags, Stack
from ..data.blas import times
from ..data.patches import Rim
from ..data.space import Space
from .auto.views import MIN_BANDS, spread
from .diagnosis import Folds, group_overlaps
from .mi_ace import ascend

# Budgets, which bound the time however many the bags and their pixels are.
MAX_BAGS, BAG_PIXELS, SCENE_PIXELS, REFERENCE_PIXELS = 12, 150, 10_000, 4000
STARTS = 5
CLEAR = 2.0
MOST_PIXELS = 0.9  # of a scene are plain
COMMON = 0.06  # of a scene, from which a target is plain ground; see docs/benchmarks.md


@dataclass(frozen=True, eq=False)
class Scenery:
    """The statistics of a whole scene, and a reference sample of its pixels' directions."""

    background: Background
    reference: Floats

    @classmethod
    def of(cls, bags: Bags) -> Scenery:
        """Measure the scene that the bags were drawn on."""
        pixels = spread(bags.scene, SCENE_PIXELS)
        background = Space.estimate(pixels, pixels).background
        return cls(background, _directions(spread(pixels, REFERENCE_PIXELS), background))


@dataclass(frozen=True, eq=False)
class Oddity:
    """The most unusual thing that some bags have in common.

    Args:
        background, direction: The scene's statistics, and the thing's direction once whitened.
        floor, top: The score of typical ground, and that of a typical bag's best pixel.
        shares: For each bag that was tried, the share of the scene that is at least half as like
            the thing as the bag's best pixel is. The bag had no say in what the thing is.
    """

    background: Background
    direction: Floats
    floor: float
    top: float
    shares: Floats

    @property
    def share(self) -> float:
        """How much of the scene is like it. Bags with nothing unusual in common give a tenth."""
        return float(np.median(self.shares))

    def likeness(self, pixels: Floats) -> Floats:
        """Score pixels from 0 for typical ground to 1 for a typical bag's best pixel."""
        scores = times(_directions(pixels, self.background), self.direction)
        return (scores - self.floor) / max(self.top - self.floor, 1e-12)


def find_oddity(bags: Bags, chosen: Flags, scenery: Scenery) -> Oddity:
    """Find what the chosen positive bags share that stands out most from the scene."""
    tried = np.isin(np.arange(len(chosen)), spread(np.flatnonzero(chosen), MAX_BAGS))
    some = _oddest_pixels(bags, tried, scenery.background)
    stack = Stack(_directions(some.positive_pixels, scenery.background), some.stack.sizes)
    # Each pixel's best match in each bag, which all the folds draw on.
    matches = stack.maxima(times(stack.rows, stack.rows.T))

    folds = Folds.deal(some, seed=0)
    shares = []
    for fold in range(len(folds)):
        direction = _shared_direction(stack, matches, folds.seen[fold])
        tops = stack.maxima(times(stack.rows, direction))[folds.positive == fold]
        shares += _shares_like(tops, times(scenery.reference, direction))

    direction = _shared_direction(stack, matches, folds.seen[-1])
    if not shares:
        shares = _shares_like(_lone_tops(stack, scenery), times(scenery.reference, direction))
    floor = np.median(times(scenery.reference, direction))
    top = np.median(stack.maxima(times(stack.rows, direction)))
    return Oddity(scenery.background, direction, float(floor), float(top), np.array(shares))


def is_common(ground: Floats, tops: Floats) -> bool:
    """Whether much of a scene's `ground` scores halfway up to the `tops` of some bags."""
    return bool(np.mean(ground > (np.median(ground) + np.median(tops)) / 2) >= COMMON)


@dataclass(frozen=True)
class Lift:
    """How far the ground that some bags share lies from the scene's mean.

    Args:
        squared: The squared Mahalanobis distance. Over 1, that ground is under half of the scene.
        is_clear: Whether that figure is well above its noise.
    """

    squared: float
    is_clear: bool


def find_lift(bags: Bags, chosen: Flags, scenery: Scenery) -> Lift:
    """Measure how far the ground of the chosen positive bags lies from the scene's mean.

    The distance comes from products of the means of separate bags, or of two halves if all the bags
    overlap. No pixel is multiplied by itself, so its noise does not add to the distance.
    """
    is_first = np.zeros(len(bags.positive_pixels), bool)
    is_first[np.unique(bags.positive_ids, return_index=True)[1]] = True
    rows = np.flatnonzero(is_first & bags.stack.per_row(chosen))
    groups = group_overlaps(bags)[bags.positive_owners[rows]]
    if len(rows) < 2:
        return Lift(0.0, False)
    if not np.ptp(groups):
        groups = 2 * np.arange(len(rows)) // len(rows)
    sizes = np.unique(groups, return_counts=True)[1]
    stack = Stack(bags.pixels[rows[np.argsort(groups, kind="stable")]], sizes)
    means = scenery.background.whiten(stack.sums(stack.rows) / sizes[:, None])
    pairs = len(sizes) * (len(sizes) - 1)
    squared = (np.sum(means.sum(axis=0) ** 2) - np.sum(means**2)) / pairs
    noise = np.sqrt(2 * means.shape[1] / pairs) * np.mean(1 / sizes)
    return Lift(float(squared), bool(squared > CLEAR * noise))


def _directions(pixels: Floats, background: Background) -> Floats:
    """Whiten pixels, and shrink them to under length 1, so that no one glint can dominate."""

    def shrink(some: Floats) -> Floats:
        whitened = background.whiten(some)
        padding = max(whitened.shape[1], MIN_BANDS)
        return whitened / np.sqrt(squared_lengths(whitened) + padding)[:, None]

    return in_steps(shrink, pixels)


def _oddest_pixels(bags: Bags, chosen: Flags, background: Background) -> Bags:
    """Return the chosen positive bags alone, each cut down to its most unusual pixels."""
    rows: Indices = np.flatnonzero(bags.stack.per_row(chosen))
    oddness = in_steps(lambda some: background.squared_distances(bags.pixels[some]), rows)
    rows = rows[Stack(oddness, bags.stack.sizes[chosen]).ranks(oddness) < BAG_PIXELS]
    return Bags.numbered(
        bags.pixels[rows], bags.table[rows], bags.feature_names, Rim.none(bags.pixels.shape[1])
    )


def _shared_direction(stack: Stack, matches: Floats, seen: Flags) -> Floats:
    """Run MI-ACE on the pixels that a fold sees, starting from those that match most bags."""
    sizes = np.add.reduceat(seen, stack.starts, dtype=np.intp)
    visible = Stack(stack.rows[seen], sizes[sizes > 0])
    merits = matches[seen][:, sizes > 0].mean(axis=1)
    starts = visible.rows[np.argsort(-merits, kind="stable")[:STARTS]]
    ascents = [ascend(start, visible) for start in starts]
    return max(ascents, key=lambda ascent: ascent.history[-1]).direction


def _lone_tops(stack: Stack, scenery: Scenery) -> Floats:
    """Estimate the held-out scores of bags that cannot be held out.

    A pixel's noise agrees with itself, so only what exceeds a plain pixel's length counts.
    """
    squares = stack.maxima(squared_lengths(stack.rows))
    plain = np.quantile(squared_lengths(scenery.reference), MOST_PIXELS)
    return (squares - plain) / np.sqrt(squares + 1e-12)


def _shares_like(tops: Floats, reference: Floats) -> list[float]:
    halves = (tops + np.median(reference)) / 2
    return [float(np.mean(reference >= half)) for half in halves]
