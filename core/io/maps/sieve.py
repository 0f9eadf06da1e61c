"""Merging the small patches of a class map into their neighbours, tile by tile.

A patch is the pixels of one class that share edges. GDAL's sieve would need the whole map in memory
from rasterio, counts pixels where their areas differ, and leaves a patch among other small ones.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from rasterio.windows import Window
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from ...data.arrays import Flags, Floats, Indices
from ...progress import check_cancelled
from ..raster.masked import tiles
from ..raster.scene import Scene

NODATA = -1
GROWTH = 2  # of the smallest patch, from one stage to the next


@dataclass(frozen=True, eq=False)
class _Patches:
    """Patches, and which of them touch.

    Args:
        classes, areas: Of each.
        pairs: Two rows of numbers, with a column for each two that touch.
        owners: For each piece of a patch in a tile, the patch that it is now part of.
    """

    classes: Indices
    areas: Floats
    pairs: Indices
    owners: Indices

    def joined(self, links: Indices) -> _Patches:
        """Join pairs of patches. Each group takes the class of its largest."""
        groups = _groups(links, len(self.areas))
        largest_first = np.argsort(-self.areas, kind="stable")
        largest = largest_first[np.unique(groups[largest_first], return_index=True)[1]]
        areas = np.bincount(groups, self.areas)
        return _Patches(
            self.classes[largest], areas, _distinct(groups[self.pairs]), groups[self.owners]
        )

    def class_areas(self) -> Floats:
        is_valid = self.classes != NODATA
        return np.bincount(self.classes[is_valid], self.areas[is_valid])

    def whole(self) -> _Patches:
        """Join those that touch and have one class."""
        one, other = self.classes[self.pairs]
        return self.joined(self.pairs[:, one == other])

    def to_larger(self, least: float) -> Indices:
        """Pair each patch under an area with its largest neighbour, if that is the larger."""
        order = np.argsort(self.areas, kind="stable")
        ranks = np.argsort(order)
        best = ranks.copy()
        np.maximum.at(best, self.pairs.ravel(), ranks[self.pairs[::-1]].ravel())
        small = np.flatnonzero((self.areas < least) & (best > ranks))
        return np.array([small, order[best[small]]])


class Sieve:
    """The classes of a map, once each patch under so many square metres has joined a neighbour.

    Only a small patch that nodata surrounds is left.
    """

    def __init__(self, drawn: Scene, least: float) -> None:
        self._drawn = drawn
        patches = _find_patches(drawn).whole()
        self._areas = [patches.class_areas()]
        limit = max(patches.areas.min(), least / 2**30)
        while limit < least:  # the smallest go first, since they may make another large enough
            limit = min(GROWTH * limit, least)
            while (links := patches.to_larger(limit)).size:
                check_cancelled()
                patches = patches.joined(links).whole()
        self._areas.append(patches.class_areas())
        classes = patches.classes[patches.owners]
        self._classes = np.where(classes == NODATA, np.nan, classes)

    def areas(self, count: int) -> Floats:
        """Return the area of each class from 1 to a `count`, in a row before and a row after."""
        return np.array([np.pad(row, (0, count + 1))[1 : count + 1] for row in self._areas])

    def tiles(self) -> Iterator[tuple[Window, Floats]]:
        for window, _, pieces in _pieces(self._drawn):
            yield window, self._classes[pieces]


def _find_patches(drawn: Scene) -> _Patches:
    classes, areas, pairs = [], [], []
    above, left = np.zeros(drawn.grid.width, np.intp), np.empty(0, np.intp)
    for window, of_pieces, pieces in _pieces(drawn):
        classes.append(of_pieces)
        areas.append(
            np.bincount((pieces - pieces.min()).ravel(), drawn.grid.areas_in(window).ravel())
        )
        columns = window.toslices()[1]
        sides = [(pieces[:-1], pieces[1:]), (pieces[:, :-1], pieces[:, 1:])]
        if window.row_off:
            sides.append((above[columns], pieces[0]))
        if window.col_off:
            sides.append((left, pieces[:, 0]))
        for one, other in sides:
            differ: Flags = one != other
            pairs.append(_distinct(np.array([one[differ], other[differ]])))
        above[columns], left = pieces[-1], pieces[:, -1]
    every, touching = np.concatenate(classes), np.hstack(pairs)
    touching = touching[:, (every[touching] != NODATA).all(axis=0)]
    return _Patches(every, np.concatenate(areas), touching, np.arange(len(every)))


def _pieces(drawn: Scene) -> Iterator[tuple[Window, Indices, Indices]]:
    """Yield each tile, the class of each piece of a patch in it, and each pixel's piece.

    The pieces are numbered on through the tiles. They are put together from runs along the rows.
    """
    first = 0
    for window in tiles(drawn.grid):
        classes = np.nan_to_num(drawn.read_image(window)[..., 0], nan=NODATA).astype(np.intp)
        starts = np.diff(classes, axis=1, prepend=NODATA - 1) != 0
        runs = np.cumsum(starts).reshape(classes.shape) - 1
        meet = (starts[:-1] | starts[1:]) & (classes[:-1] == classes[1:])
        of_runs = _groups(np.array([runs[:-1][meet], runs[1:][meet]]), runs[-1, -1] + 1)
        of_pieces = np.empty(of_runs.max() + 1, np.intp)
        of_pieces[of_runs] = classes[starts]
        yield window, of_pieces, (first + of_runs)[runs]
        first += len(of_pieces)


def _groups(links: Indices, count: int) -> Indices:
    """Number the groups into which some pairs link so many things."""
    graph = coo_matrix((np.ones(links.shape[1], bool), tuple(links)), (count, count))
    return np.asarray(connected_components(graph, directed=False)[1], np.intp)


def _distinct(pairs: Indices) -> Indices:
    """Keep each pair of different numbers once."""
    one, other = pairs[:, pairs[0] != pairs[1]]
    size = pairs.max(initial=0) + 1
    keys = np.sort(np.minimum(one, other) * size + np.maximum(one, other))  # `unique` is far slower
    return np.array(np.divmod(keys[np.diff(keys, prepend=-1) > 0], size))
