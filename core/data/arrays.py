"""Names for the kinds of array in use, and the operations on rows that every layer needs."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ..progress import check_cancelled
from .blas import times

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]
RowFunction = Callable[[Floats], Floats]  # from (pixels, bands) to a value or a row for each

ROWS_AT_ONCE = 4096
LARGEST_MEASUREMENT = 1e30  # anything larger marks a missing value, as -1.23e34 does for USGS


def like(constants: Floats, pixels: Floats) -> Floats:
    """Round constants to single precision if the pixels are, as those of a large map are."""
    return constants.astype(np.float32) if pixels.dtype == np.float32 else constants


def rows_of(values: Floats, chosen: Flags) -> Floats:
    """Pick some rows and keep their memory order, which is costly to change."""
    if chosen.all():
        return values
    return values[chosen] if values.flags.c_contiguous else values.T.compress(chosen, axis=1).T


def thinned(rows: np.ndarray, limit: int) -> np.ndarray:
    """Return every so many rows, so that no more than the limit are left."""
    return rows[:: 1 + max(len(rows) - 1, 0) // limit]


def unbroken_runs(numbers: Indices) -> list[Indices]:
    """Split a sequence of numbers into runs that count up by one."""
    return np.split(numbers, np.flatnonzero(np.diff(numbers) != 1) + 1)


def squared_lengths(rows: Floats) -> Floats:
    """Return the squared length of each row, or of a single vector."""
    return np.einsum("...i,...i->...", rows, rows)


def squared_gaps(rows: Floats, others: Floats) -> Floats:
    """Return the squared distance between every pair, as (rows, others)."""
    gaps = squared_lengths(rows)[:, None] + squared_lengths(others) - times(2 * rows, others.T)
    return np.maximum(gaps, 0)


def unit_length(rows: Floats) -> Floats:
    """Scale each row, or a single vector, to length 1. Zero stays zero."""
    lengths = np.sqrt(squared_lengths(rows))[..., None]
    return rows / np.where(lengths > 0, lengths, 1.0)


def shapes_differ(rows: Floats) -> bool:
    """Whether the rows are more than multiples of one another."""
    return bool(np.ptp(unit_length(rows), axis=0).max() > 1e-6)


def best_of_groups(values: Floats, sizes: Sequence[int]) -> Floats:
    """Cut the last axis into groups of these sizes, and keep the highest value of each."""
    if len(sizes) == values.shape[-1]:
        return values
    return np.maximum.reduceat(values, np.cumsum(sizes) - sizes, axis=-1)


def in_steps(function: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> Floats:
    """Apply a function to a few rows at a time, so that a cancel need not wait for all."""
    result = np.empty((len(rows), *function(rows[:1]).shape[1:]))
    for first in range(0, len(rows), ROWS_AT_ONCE):
        check_cancelled()
        some = slice(first, first + ROWS_AT_ONCE)
        result[some] = function(rows[some])
    return result


def neighbour_means(image: Floats) -> Floats:
    """Return the mean of each pixel's eight neighbours in an image of (rows, columns, values).

    Neighbours with any NaN do not count, and a pixel that has none gets NaN.
    """

    def sums(values: Floats) -> Floats:
        across = np.zeros_like(values)
        across[:, 1:] = values[:, :-1]
        across[:, :-1] += values[:, 1:]
        threes = across + values
        across[1:] += threes[:-1]
        across[:-1] += threes[1:]
        return across

    valid = ~np.isnan(times(image, np.ones(image.shape[-1], image.dtype)))[..., None]
    counts = sums(valid.astype(image.dtype))
    totals = sums(image if valid.all() else np.where(valid, image, 0))
    totals *= 1 / np.where(counts > 0, counts, np.nan)
    return totals
