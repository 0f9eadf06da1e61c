"""Compact patches of ground, which stand in for bags drawn on the background."""

import numpy as np

from ..data.arrays import Indices


def cut_patches(places: Indices, size: int) -> list[Indices]:
    """Group pixels, given by row and column, into patches of about `size`.

    It snakes along stripes as high as a square patch, so that any shape gives patches of one size.
    """
    rows, columns = places.T
    stripes = (rows - rows.min()) // round(size**0.5)
    order = np.lexsort((rows, np.where(stripes % 2, -columns, columns), stripes))
    return np.array_split(order, max(round(len(order) / size), 1))
