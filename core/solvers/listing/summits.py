"""The places in a patch of a map at which a separate object may lie.

The images here reach well beyond the pixels that are asked about.
"""

from __future__ import annotations

import numpy as np
from pandas import DataFrame
from scipy.ndimage import distance_transform_edt
from scipy.spatial import cKDTree

from ...data.arrays import Flags, Floats, Indices

LEAST_CORED_RADIUS = 2.0  # pixels; a smaller object has no shape to go by
TWO_OBJECTS = 1.4  # times one object's area, from which a patch may hold two
CORE_DEPTHS = 0.5, 1.4  # in radii
NECK = 0.85  # of a core's depth, which the patch must narrow to all round it
ONE_OBJECT = 1.3  # radii, within which two summits are of the same object
APART = 1e7  # pixels between two patches, to a search for the nearest summit
AROUND = np.exp(2j * np.pi * np.arange(24) / 24)


def are_highest(image: Floats, rows: Indices, columns: Indices, radius: float) -> Flags:
    """Flag the pixels that none exceeds beside them, or half a radius or a radius away.

    Of equal pixels the first counts.
    """
    left = np.arange(len(rows))
    for distance in sorted({1, max(round(radius / 2), 1), max(int(radius), 1)}):
        for down, across in distance * (np.argwhere(np.ones((3, 3), bool)) - 1):
            own = image[rows[left], columns[left]]
            other = image[rows[left] + down, columns[left] + across]
            is_beaten = other >= own if (down, across) < (0, 0) else other > own
            left = left[~is_beaten]
    flags = np.zeros(len(rows), bool)
    flags[left] = True
    return flags


def may_hold_two(sizes: Indices, radius: float) -> Flags:
    return (sizes >= TWO_OBJECTS * np.pi * radius**2) & (radius >= LEAST_CORED_RADIUS)


def are_parts(summits: DataFrame, radius: float) -> Flags:
    """Flag the lesser summits of the patches that have room for only one object."""
    is_small = ~may_hold_two(summits["patch_pixels"].to_numpy(), radius)
    return is_small & ~summits["is_main"].to_numpy() & (radius >= LEAST_CORED_RADIUS)


def are_cores(is_high: Flags, rows: Indices, columns: Indices, radius: float) -> Flags:
    """Flag the middles of the bulges of a patch that are about as thick as an object.

    Objects that touch may score as high where they meet as anywhere, but there is a neck there.
    """
    low, high = np.multiply(CORE_DEPTHS, radius)
    depths = np.minimum(distance_transform_edt(is_high), high + 1)
    own = depths[rows, columns]
    found = np.flatnonzero((own >= low) & (own <= high + 0.5))
    found = found[are_highest(depths, rows[found], columns[found], 0.7 * radius)]
    steps = 0.9 * own[found, None] * AROUND
    down, across = np.rint([steps.imag, steps.real]).astype(np.intp)
    around = depths[rows[found, None] + down, columns[found, None] + across]
    flags = np.zeros(len(rows), bool)
    flags[found] = around.max(axis=1) <= NECK * own[found]
    return flags


def thin_out(summits: DataFrame, radius: float) -> DataFrame:
    """Keep one summit to an object. They come from the highest down.

    Where a patch has several cores, those stand for the summits near them. Otherwise a summit
    stands for the lower ones near it.
    """
    counts = summits.groupby("patch")["is_core"].transform("sum")
    cores, others = summits[summits["is_core"] & (counts > 1)], summits[~summits["is_core"]]
    gaps, _ = cKDTree(places_in_patches(cores)).query(places_in_patches(others))
    is_kept = gaps > ONE_OBJECT * radius
    pairs = cKDTree(places_in_patches(others)).query_pairs(
        ONE_OBJECT * radius, output_type="ndarray"
    )
    is_kept[pairs[:, 1]] = False
    return summits.loc[cores.index.union(others.index[is_kept])]


def places_in_patches(table: DataFrame) -> Floats:
    """Return points that are near one another only if they lie in the same patch."""
    return np.column_stack([table["row"], table["column"], APART * table["patch"]])
