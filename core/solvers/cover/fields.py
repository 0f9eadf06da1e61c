"""Which labelled pixels lie in one field, and so cannot test one another."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from ...data.arrays import Floats, Indices, RowFunction, in_steps, squared_lengths
from ...data.bags import Bags, Stack

NEIGHBOURS = 6  # of a bag's own class, which are looked at
# Two bags of a class are of one field if they touch. So are two that lie within NEAR times that
# distance, and whose means differ by less than ALIKE times the spread within them, as GPS points in
# one field do. But no field is taken to span more than a share of the scene's diagonal.
NEAR, ALIKE, WIDEST = 4.0, 1.5, 0.1


def fields_of(bags: Bags, place: RowFunction, things: Collection[int]) -> tuple[Indices, Indices]:
    """Return a field's number for each positive pixel, and how many fields each class has.

    The numbers run class by class. A class's only field is numbered as two halves. Each bag of
    one of the `things` is a field.
    """
    places = bags.places[: len(bags.positive_pixels)].astype(float)
    stack, rasters = bags.stack, bags.table["raster"][: len(places)]
    is_home = rasters == stack.per_row(rasters[stack.starts])  # a bag may lie on several rasters
    on_ground = _means_and_spreads(
        Stack(places[is_home], np.bincount(bags.positive_owners[is_home]))
    )
    in_kernel = _means_and_spreads(Stack(in_steps(place, stack.rows), stack.sizes))
    on_raster = bags.table[["row", "column"]]
    widest = WIDEST * float(np.hypot(np.ptp(on_raster["row"]), np.ptp(on_raster["column"])))
    fields, counts, first = np.zeros(len(places), np.intp), [], 0
    for number in np.unique(bags.positive_classes):
        own = np.flatnonzero(bags.positive_classes == number)
        of_bags = np.arange(len(own))
        if number not in things:
            figures = [column[own] for column in (*on_ground, *in_kernel)]
            of_bags = _linked(widest, *figures)
            if not of_bags.any() and np.ptp(figures[0], axis=0).max() > 2 * widest:  # a chain
                of_bags = _linked(0, *figures)
        rows = np.flatnonzero(np.isin(bags.positive_owners, own))
        numbers = of_bags[np.searchsorted(own, bags.positive_owners[rows])]
        counts.append(numbers.max() + 1)
        if counts[-1] == 1:
            along = places[rows, places[rows].var(axis=0).argmax()]
            numbers = (along > along.mean()).astype(np.intp)
        fields[rows] = first + numbers
        first += int(numbers.max()) + 1
    return fields, np.array(counts)


def _means_and_spreads(stack: Stack) -> tuple[Floats, Floats]:
    points = stack.rows
    means = stack.sums(points) / stack.sizes[:, None]
    return means, np.sqrt(stack.sums(squared_lengths(points - stack.per_row(means))) / stack.sizes)


def _linked(
    widest: float, centres: Floats, extents: Floats, means: Floats, spreads: Floats
) -> Indices:
    """Number the groups of bags that touch, or are alike and within the `widest` gap."""
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    count = len(centres)
    gaps, other = KDTree(centres).query(centres, range(1, min(count, NEIGHBOURS) + 1))
    one = np.indices(other.shape)[0]
    touching = np.sqrt(2) * (extents[one] + extents[other]) + 1  # for discs
    differences = np.linalg.norm(means[one] - means[other], axis=-1)
    are_alike = differences < ALIKE * (spreads[one] + spreads[other]) / 2
    is_link = (gaps < touching) | (are_alike & (gaps < np.minimum(NEAR * touching, widest)))
    links = coo_matrix((np.ones(is_link.sum()), (one[is_link], other[is_link])), (count, count))
    return np.asarray(connected_components(links, directed=False)[1])
