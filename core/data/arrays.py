"""Names for the kinds of array in use, and the operations on rows that every layer needs."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..progress import Progress

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]
Scorer = Callable[[Floats, Progress], Floats]  # from (pixels, bands) to a score for each pixel


def squared_lengths(rows: Floats) -> Floats:
    return np.einsum("...i,...i->...", rows, rows)


def unit_length(rows: Floats) -> Floats:
    """Scale a vector, or each row of a matrix, to length 1. Zero stays zero."""
    lengths = np.sqrt(squared_lengths(rows))[..., None]
    return rows / np.where(lengths > 0, lengths, 1.0)
