"""Scattered pixels with their neighbours, so that they score just as they do in a map."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..progress import check_cancelled
from .arrays import ROWS_AT_ONCE, Flags, Floats, Indices, in_steps
from .scorer import Scorer

ROW = 2**24  # a pixel's cell is its row times this, plus its column


def cells_at(rows: Indices, columns: Indices) -> Indices:
    """Give each place one number, which sorts in reading order."""
    return rows * ROW + columns


def _square(margin: int) -> Indices:
    """Return the steps from a cell to all those within a margin of it, in reading order."""
    reach = np.arange(-margin, margin + 1)
    return cells_at(reach[:, None], reach).ravel()


@dataclass(frozen=True, eq=False)
class Rim:
    """The other valid pixels within a margin of a sample, and the cell of each."""

    margin: int
    pixels: Floats
    cells: Indices

    @classmethod
    def none(cls, bands: int, margin: int = 0) -> Rim:
        return cls(margin, np.empty((0, bands)), np.empty(0, np.intp))

    @classmethod
    def around(cls, cells: Indices, rims: Iterable[Rim]) -> Rim:
        """Keep of some rims, which may overlap, just what borders on the `cells`.

        The result has the precision that most of its pixels came in.
        """
        rims = list(dict.fromkeys(rims))
        offered = np.concatenate([rim.cells for rim in rims])
        is_kept = np.zeros(len(offered), bool)
        distinct, firsts = np.unique(offered, return_index=True)
        own = np.sort(cells)
        for step in _square(rims[0].margin):
            check_cancelled()
            is_kept[firsts[find_sorted(own, distinct + step) >= 0]] = True
        is_kept[firsts[find_sorted(own, distinct) >= 0]] = False
        each = np.split(is_kept, np.cumsum([len(rim.cells) for rim in rims])[:-1])
        singles = sum(len(rim.cells) for rim in rims if rim.pixels.dtype == np.float32)
        precision = np.float32 if 2 * singles > len(offered) else float
        pixels = np.empty((is_kept.sum(), rims[0].pixels.shape[1]), precision)
        first = 0
        for rim, kept in zip(rims, each):
            check_cancelled()
            some = rim.pixels[kept]
            pixels[first : first + len(some)] = some
            first += len(some)
        return cls(rims[0].margin, pixels, offered[is_kept])


@dataclass(frozen=True, eq=False)
class Patches:
    """Some pixels, their cells and their rim. All beyond the rim counts as nodata."""

    pixels: Floats
    cells: Indices
    rim: Rim

    def rim_of(self, kept: Indices | Flags) -> Rim:
        """Return the rim of the rows that are kept, of which the others become a part."""
        if not self.rim.margin:
            return self.rim
        is_dropped = np.ones(len(self.cells), bool)
        is_dropped[kept] = False
        dropped = Rim(self.rim.margin, self.pixels[is_dropped], self.cells[is_dropped])
        return Rim.around(self.cells[kept], [self.rim, dropped])

    def neighbour_means(self, rows: Indices | slice) -> Floats:
        """Return the mean of the eight neighbours of some rows, or NaN for a row with none."""
        from scipy.sparse import csr_matrix

        def means_of(some: Indices) -> Floats:
            near = np.delete(self._near(some, 1), 4, axis=1)  # less the pixel itself
            counts = (near >= 0).sum(axis=1)
            needed, positions = np.unique(near[near >= 0], return_inverse=True)
            shares = 1 / np.repeat(counts, counts), positions, np.r_[0, np.cumsum(counts)]
            means = csr_matrix(shares, (len(near), len(needed))) @ self._take(needed)
            means[counts == 0] = np.nan
            return means

        return in_steps(means_of, np.arange(len(self.cells))[rows])

    def scores(self, scorer: Scorer, rows: Indices) -> Floats:
        """Return what a scorer's map shows at some rows, as (rows, scores)."""
        side = 2 * scorer.margin + 1
        at_once = max(8 * ROWS_AT_ONCE // (8 + side**2), 1)
        parts = []
        for first in range(0, len(rows), at_once):
            check_cancelled()
            near = self._near(rows[first : first + at_once], scorer.margin)
            needed, positions = np.unique(near[near >= 0], return_inverse=True)
            features = scorer.features(self._take(needed))
            squares = np.full((*near.shape, features.shape[1]), np.nan, features.dtype)
            squares[near >= 0] = features[positions]
            parts.append(scorer.at_centres(squares.reshape(len(near), side, side, -1)))
        return np.concatenate(parts) if parts else scorer.alone(self.pixels[:1])[:0]

    def _near(self, rows: Indices, margin: int) -> Indices:
        """Number the square round each row, through the pixels and then the rim. Nodata is -1."""
        near = np.full((len(rows), (2 * margin + 1) ** 2), -1)
        if margin and self.rim.margin:
            cells, order = self._index
            found = find_sorted(cells, self.cells[rows, None] + _square(margin))
            near = np.where(found >= 0, order[found], -1)
        near[:, near.shape[1] // 2] = rows
        return near

    @cached_property
    def _index(self) -> tuple[Indices, Indices]:
        return np.unique(np.concatenate([self.cells, self.rim.cells]), return_index=True)

    def _take(self, ordered: Indices) -> Floats:
        count = len(self.cells)
        own, others = np.split(ordered, [np.searchsorted(ordered, count)])
        return np.concatenate([self.pixels[own], self.rim.pixels[others - count]])


def find_sorted(ordered: Indices, wanted: Indices) -> Indices:
    """Return the position of each wanted number in a sorted array, or -1."""
    if not len(ordered):
        return np.full(wanted.shape, -1)
    positions = np.minimum(np.searchsorted(ordered, wanted), len(ordered) - 1)
    return np.where(ordered[positions] == wanted, positions, -1)
