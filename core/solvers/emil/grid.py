"""Bags on the grid of pixels: the tiles of large ones, and moving windows."""

from dataclasses import dataclass
from itertools import cycle

import numpy as np
from scipy.ndimage import correlate1d

from ...data.arrays import Floats, Indices
from ...data.bags import PlacedBags
from ..patches import cut_patches
from .validation import FOLDS

MIN_GROUPS = 2 * FOLDS
REJECTED_SHARE = 0.05  # of the negative tiles, or a few false alarms would go unheard


@dataclass(frozen=True, eq=False)
class Tiles:
    """Negative bags, each one's feature, and the groups of neighbours to hold out together."""

    bags: list[Floats]
    owners: Indices
    groups: Indices


def tile_negatives(bags: PlacedBags, size: int) -> Tiles:
    """Cut each negative feature into compact tiles of about `size` pixels.

    A larger bag has a wider ellipsoid, which a classifier would learn in place of the target.
    """
    size = max(min(size, len(bags.negative) // MIN_GROUPS), 1)
    order = np.argsort(bags.negative_owners, kind="stable")
    owners, firsts = np.unique(bags.negative_owners[order], return_index=True)
    tiles = [
        [rows[patch] for patch in cut_patches(bags.negative_places[rows], size)]
        for rows in np.split(order, firsts[1:])
    ]
    counts = [len(some) for some in tiles]
    run = max(sum(counts) // MIN_GROUPS, 1)
    opens_group = np.concatenate([np.arange(count) % run == 0 for count in counts])
    pixels = [bags.negative[rows] for some in tiles for rows in some]
    plain = Tiles(pixels, np.repeat(owners, counts), np.cumsum(opens_group))
    return _with_rejected(plain, bags) if bags.rejected else plain


def _with_rejected(tiles: Tiles, bags: PlacedBags) -> Tiles:
    """Add copies of some tiles with a false alarm set in each, as a target lies in its bag."""
    rejected = list(bags.rejected.values())
    count = max(round(REJECTED_SHARE * len(tiles.bags)), len(rejected))
    hosts = np.linspace(0, len(tiles.bags) - 1, count).astype(np.intp)
    more = [
        np.vstack([pixels, tiles.bags[host]])[: len(tiles.bags[host])]
        for pixels, host in zip(cycle(rejected), hosts, strict=False)
    ]
    owners = np.r_[tiles.owners, np.full(count, len(bags.negative_names))]
    groups = np.r_[tiles.groups, tiles.groups.max() + 1 + np.arange(count) % len(rejected)]
    return Tiles(tiles.bags + more, owners, groups)


def window_scores(scores: Floats, side: int, kappa: float) -> Floats:
    """Score the bag of valid pixels round each pixel, from an image of their own scores."""
    valid = ~np.isnan(scores)
    known = np.where(valid, scores, 0)
    counts = np.maximum(_window_sums(valid.astype(float), side), 1)
    means = _window_sums(known, side) / counts
    squares = np.maximum(_window_sums(known**2, side) - counts * means**2, 0)
    return np.where(valid, means + kappa * np.sqrt(squares / np.maximum(counts - 1, 1)), np.nan)


def _window_sums(image: Floats, side: int) -> Floats:
    """Add up each window afresh. A running sum would round differently in every tile."""
    for axis in (0, 1):
        image = correlate1d(image, np.ones(side), axis, mode="constant")
    return image
