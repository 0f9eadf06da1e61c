"""The pixels of the bags and of the background, in each view that an expert may take."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...data.arrays import Flags, Floats, Indices, squared_lengths
from ...data.background import Background
from ...data.bags import Bags, Stack
from ...data.blas import times
from ...data.space import SPACE_PIXELS, Space
from ...progress import check_cancelled
from ..diagnosis import Folds
from ..kernel import Kernel
from .experts import OWN_SHARE

# Budgets, which bound the time and the memory.
MAX_REFERENCE, MAX_NEGATIVES = 4000, 2000
MAX_BAGS, MAX_PIXELS = 40, 4000
KERNEL_COMPONENTS, LANDMARKS = 24, 96
KERNEL_RIDGE = 0.1  # of the terms' mean variance
# Spectra of solids vary smoothly, over about this share of a sensor's range.
SMOOTHNESS = 0.15
# A fine spectrum is a run of at least so many bands, each with this correlation to the next.
FINE_SPECTRUM, NEXT_BAND = 16, 0.5
# Among a few bands many a plain pixel points at the target by chance, so its length must count
# too. ACE is taken as if there were this many, with one deviation in each that is added.
MIN_BANDS = 40


@dataclass(frozen=True, eq=False)
class Coordinates:
    """The examples in one view, where the background has unit variance, as float32.

    Args:
        positive, reference, negative: Those of the positive bags, of a sample of the scene, and of
            any negative bags.
        whitener: What took physical directions, or the kernel's terms, to these coordinates.
        origin: What was then taken from them, in a view of the kernel.
    """

    positive: Floats
    reference: Floats
    negative: Floats
    whitener: Floats
    origin: Floats | None = None

    @cached_property
    def colourer(self) -> Floats:
        """What takes these coordinates back to physical directions."""
        return np.linalg.inv(self.whitener)

    @cached_property
    def everything(self) -> Floats:
        """The three sets in one array."""
        return np.vstack([self.positive, self.reference, self.negative])

    @cached_property
    def lengths(self) -> Floats:
        """What ACE divides each row of `everything` by."""
        return ace_lengths(squared_lengths(self.everything), self.positive.shape[1])

    @cached_property
    def pull(self) -> Floats:
        """Each positive pixel's say in a mean: a strong one counts more, but none can dominate."""
        return 1 / np.sqrt(squared_lengths(self.positive) + 2 * self.positive.shape[1])


@dataclass(frozen=True, eq=False)
class Examples:
    """What the experts for one material are learned from.

    Args:
        pixels: The physical values of the positive pixels, bag by bag. None is in two bags.
        folds: The fold of each bag, or -1 if it is never held out.
        seen: A row for each fold, of the pixels that it may learn from, and a last for the whole.
        true_sizes: How many pixels each bag had before any were thinned out.
        views: The pixels in each view, by its name.
        around: The mean of each positive pixel's neighbours, in the pixel view.
        centrality: How near the middle of its bag each is, as a rank from 0 to 1.
        priors: For the pixel and the local view, the variances and axes of smooth spectra.
    """

    pixels: Stack
    folds: Indices
    seen: Flags
    true_sizes: Indices
    views: dict[str, Coordinates]
    around: Floats
    centrality: Floats
    priors: dict[str, tuple[Floats, Floats]]


def ace_lengths(squares: Floats, bands: int) -> Floats:
    """Return the lengths of whitened pixels from their squares, padded if the bands are few."""
    return np.sqrt(np.maximum(squares, 0) + max(MIN_BANDS - bands, 1e-6))


def spread(rows: np.ndarray, most: int) -> np.ndarray:
    """Return all the rows, or exactly so many of them, evenly spread."""
    return rows if len(rows) <= most else rows[np.arange(most) * len(rows) // most]


def scene_rows(bags: Bags) -> Indices:
    """Return the rows by which to measure the scene."""
    return spread(np.arange(len(bags.pixels))[bags.scene_rows], SPACE_PIXELS)


def make_kernel(bags: Bags, space: Space, rng: np.random.Generator) -> Kernel:
    """Take the smoothest components, and draw landmarks from the bags and from the scene."""
    deviations, axes = (part[..., :KERNEL_COMPONENTS] for part in space.components)
    projection = space.background.whitener @ axes / deviations / np.sqrt(np.sum(deviations**-2))
    chances = bags.stack.per_row(1 / bags.stack.sizes / len(bags.stack))
    scene = np.arange(len(bags.pixels))[bags.scene_rows]
    rows = np.r_[rng.choice(len(chances), LANDMARKS // 2, p=chances), spread(scene, LANDMARKS // 2)]
    kernel = Kernel(space.background.mean, projection, np.empty(0))
    return Kernel(kernel.centre, projection, _coordinates(bags, np.unique(rows), kernel))


def make_examples(folds: Folds, space: Space, kernel: Kernel) -> Examples:
    """Put the bags, and samples of the background, into every view."""
    bags = folds.bags
    priors = {view: _smooth_prior(space, view) for view in ("pixel", "local")}
    positive, true_sizes = _thinned(folds, space, priors)
    every = np.arange(len(bags.pixels))
    negative = spread(every[bags.negative_rows][bags.is_labelled], MAX_NEGATIVES)
    sets = positive, spread(every[bags.scene_rows], MAX_REFERENCE), negative
    own, local, around = zip(*(_whitened(bags, rows, space) for rows in sets))
    owners, sizes = np.unique(bags.positive_owners[positive], return_counts=True)
    pixels = Stack(bags.pixels[positive], sizes)
    terms = [kernel.terms(_coordinates(bags, rows, kernel)) for rows in sets]
    count, shares = kernel.projection.shape[1], pixels.per_row(1 / sizes)
    views = {
        "pixel": Coordinates(own[0], own[1], own[2], space.background.whitener),
        "local": Coordinates(local[0], local[1], local[2], space.local_whitener),
        "blur": _discriminant(terms, slice(count), shares, KERNEL_RIDGE / 5),
        "area": _discriminant(terms, slice(count, None), shares, KERNEL_RIDGE),
    }
    seen = folds.seen[:, positive]
    return Examples(
        pixels,
        folds.positive[owners],
        seen,
        true_sizes[owners],
        views,
        around[0],
        centrality(bags)[positive],
        priors,
    )


def _whitened(bags: Bags, rows: Indices, space: Space) -> tuple[Floats, Floats, Floats]:
    """Return some pixels in the pixel view and in the local one, and their neighbours' means."""
    check_cancelled()
    deviations, axes = space.components
    own = space.background.whiten(bags.pixels[rows])
    around = np.nan_to_num(space.background.whiten(bags.around(rows)))
    local = own + times(times(own - around, axes) / deviations - times(own, axes), axes.T)
    return own.astype(np.float32), local.astype(np.float32), around.astype(np.float32)


def _coordinates(bags: Bags, rows: Indices, kernel: Kernel) -> Floats:
    own, around = (
        times(one - kernel.centre, kernel.projection)
        for one in (bags.pixels[rows], bags.around(rows))
    )
    return OWN_SHARE * own + (1 - OWN_SHARE) * np.where(np.isnan(around), own, around)


def _discriminant(terms: list[Floats], used: slice, shares: Floats, ridge: float) -> Coordinates:
    """Whiten as Fisher's discriminant does, so that a mean of positive pixels is its filter.

    The scene misses no clutter, and the negatives hold no target however common it is, so each
    makes half of the background.
    """
    positive, reference, negative = (one[:, used] for one in terms)
    others = [reference, negative] if len(negative) > 1 else [reference]
    rows = np.vstack(others)
    weights = np.concatenate([np.full(len(one), 1 / len(one)) for one in others])
    mean, covariance = _moments(rows, weights)
    covariance += _moments(positive, shares)[1] / 2
    covariance += (ridge * covariance.diagonal().mean() + 1e-12) * np.eye(len(mean))
    whitener = np.zeros((terms[0].shape[1], len(mean)))
    whitener[used] = np.linalg.inv(np.linalg.cholesky(covariance)).T
    sets: list[Floats] = [
        np.array(times(one[:, used] - mean, whitener[used]), np.float32) for one in terms
    ]
    return Coordinates(sets[0], sets[1], sets[2], whitener, mean @ whitener[used])


def _moments(rows: Floats, weights: Floats) -> tuple[Floats, Floats]:
    mean = weights @ rows / weights.sum()
    return mean, times((rows - mean).T, (rows - mean) * weights[:, None]) / weights.sum()


def _smooth_prior(space: Space, view: str) -> tuple[Floats, Floats]:
    """Return where in a view a smooth spectrum, lit like the scene, has its energy.

    Noise fills all directions alike, and such a spectrum only a few dozen. The variances sum
    to one.
    """
    light = _light_on(space.background)
    whitener = space.local_whitener if view == "local" else space.background.whitener
    lit = light[:, None] * whitener
    variances, axes = np.linalg.eigh(lit.T @ smoothness(len(light)) @ lit)
    return np.maximum(variances / variances.sum(), 0), axes.astype(np.float32)


def _light_on(background: Background) -> Floats:
    """Return how brightly each band is lit, in its own units.

    In a fine spectrum, zero means no light, and a band's level shows how much there is. Any other
    band may have its zero anywhere, as elevation does, so it goes by its spread.
    """
    deviations = background.deviations
    correlations = background.covariance.diagonal(1) / (deviations[1:] * deviations[:-1])
    runs = np.cumsum(np.r_[True, correlations < NEXT_BAND])
    is_spectrum = np.bincount(runs)[runs] >= FINE_SPECTRUM
    return np.where(is_spectrum, np.hypot(background.mean, deviations), deviations)


def smoothness(bands: int) -> Floats:
    """Return the correlation between the bands of a smooth spectrum: a Matérn process."""
    places = np.linspace(0, 1, bands)
    gaps = np.abs(places[:, None] - places) * np.sqrt(3) / SMOOTHNESS
    return (1 + gaps) * np.exp(-gaps)


def _thinned(
    folds: Folds, space: Space, priors: dict[str, tuple[Floats, Floats]]
) -> tuple[Indices, Indices]:
    """Return the rows to learn from, and how many pixels each bag has to itself.

    A pixel that bags share goes to the smallest. Too many bags are thinned evenly, and too large
    ones to their oddest pixels and a spread.
    """
    bags, stack = folds.bags, folds.bags.stack
    by_size = np.argsort(stack.per_row(stack.sizes), kind="stable")
    kept = np.zeros(len(by_size), bool)
    kept[by_size[np.unique(bags.positive_ids[by_size], return_index=True)[1]]] = True
    sizes = np.add.reduceat(kept, stack.starts, dtype=np.intp)
    by_fold = np.argsort(folds.positive, kind="stable")
    by_fold = by_fold[sizes[by_fold] > 0]
    chosen = np.isin(range(len(stack)), spread(by_fold, MAX_BAGS))
    chosen[by_fold[np.unique(folds.positive[by_fold], return_index=True)[1]]] = True
    rows = np.flatnonzero(kept & stack.per_row(chosen))
    if len(rows) <= MAX_PIXELS:
        return rows, sizes
    some, third = Stack(rows.astype(float), sizes[chosen]), MAX_PIXELS // chosen.sum() // 3
    oddness = []
    for part in np.array_split(rows, len(rows) // MAX_PIXELS + 1):
        own, local, _ = _whitened(bags, part, space)
        oddness.append(
            np.c_[squared_lengths(own), squared_lengths(times(local, smoother(priors["local"])))]
        )
    ranks = np.minimum(*map(some.ranks, np.vstack(oddness).T))
    position = np.arange(len(rows)) - some.per_row(some.starts)
    return rows[(ranks < third) | (position % some.per_row(-(-some.sizes // third)) == 0)], sizes


def smoother(prior: tuple[Floats, Floats]) -> Floats:
    """Return the Wiener filter's root, for a smooth target that is 30 deviations long."""
    variances, axes = prior
    gains = 1000 * variances / (1 + 1000 * variances)
    used = gains > 0.01
    return (axes[:, used] * np.sqrt(gains[used])).astype(np.float32)


def centrality(bags: Bags) -> Floats:
    """Rank the positive pixels from 1 at a bag's middle towards 0 at its edge."""
    stack, places = bags.stack, bags.places[: len(bags.positive_pixels)].astype(float)
    if not bags.has_neighbours:  # the pixels lie nowhere
        return np.full(len(places), 0.5, np.float32)
    on_one = bags.table[["bag", "raster"]][: len(places)]
    parts = Stack(places, np.unique(on_one, return_counts=True)[1])
    middles = parts.per_row(parts.sums(places) / parts.sizes[:, None])
    ranks = stack.ranks(-squared_lengths(places - middles))
    return np.array(1 - (ranks + 0.5) / stack.per_row(stack.sizes), np.float32)
