"""A raster's negative features, cut into tiles so that all of eMIL's bags are of one size."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import cycle

import numpy as np

from ...data.arrays import Floats, Indices
from ...data.bags import Bags
from ..diagnosis import cut_patches
from .validation import MIN_GROUPS

REJECTED_SHARE = 0.05  # of the negative tiles, or a few false alarms would go unheard


@dataclass(frozen=True, eq=False)
class Tiles:
    """Negative bags, the feature that each was cut from, and groups to hold out together."""

    bags: list[Floats]
    owners: Indices
    groups: Indices


def tile_negatives(bags: Bags, size: int) -> Tiles:
    """Cut each negative feature into compact tiles of about `size` pixels.

    A larger bag has a wider ellipsoid, which a classifier would learn in place of the target.
    """
    size = max(min(size, len(bags.negative) // MIN_GROUPS), 1)
    places = bags.places[bags.negative_rows]
    order = np.argsort(bags.negative_owners, kind="stable")
    owners, firsts = np.unique(bags.negative_owners[order], return_index=True)
    pixels, counts = [], []
    for rows in np.split(order, firsts[1:]):
        tiles = [bags.negative[rows[patch]] for patch in cut_patches(places[rows], size)]
        pixels += tiles
        counts.append(len(tiles))
    run = max(sum(counts) // MIN_GROUPS, 1)
    opens_group = np.concatenate([np.arange(count) % run == 0 for count in counts])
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
