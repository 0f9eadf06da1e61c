"""Where in a bag its object lies, and how large that is."""

from __future__ import annotations

import numpy as np
from scipy.ndimage import distance_transform_edt, label

from ...data.arrays import Flags, Floats
from ...data.exemplars import SPILLS, STANDS_ABOVE

EDGE_DISCOUNT = 0.4  # people draw round what they mean, so a bag's very edge counts this much less
SPECK = 1.2  # pixels of radius; so small a patch is the whole object, and not a part of one
# A bag of so few pixels points at an object, and is not drawn round it. The object is then what
# lies above this share of the summit. From three clicks on each of 42 tasks, lists had an F1 of
# 0.57 if it was cut off at the bag, and 0.66 so. A half let it run into bright ground.
POINTED_AT, CORE = 9, 0.7
EIGHT = np.ones((3, 3), bool)


def find_summit(heights: Floats, inside: Flags, radius: float) -> tuple[int, int]:
    """Return the row and the column of the likeliest object in a bag."""
    rows, columns = np.nonzero(inside)
    own = heights[inside]
    offsets = (rows - rows.mean()) ** 2 + (columns - columns.mean()) ** 2
    merits = (own - min(own.min(), 0)) * (1 - EDGE_DISCOUNT * offsets / max(offsets.max(), 1))
    best = merits.argmax()
    for _ in range(3):  # the discount may have favoured a slope
        is_near = np.hypot(rows - rows[best], columns - columns[best]) <= max(1.5, 0.7 * radius)
        best = np.where(is_near, own, -np.inf).argmax()
    return int(rows[best]), int(columns[best])


def measure_object(heights: Floats, inside: Flags) -> tuple[float, float]:
    """Return the radius of the object in a bag, and the share of it that the bag encloses.

    The object is what lies above half of the summit's height. Leaves or wings may show as separate
    patches, so patches are joined across gaps that are no wider than they are. If the ground round
    the bag scores high too, the object is what lies halfway from there to the summit.
    """
    summit = find_summit(heights, inside, 1)
    is_high = heights >= min(heights[summit] / 2, heights[summit])
    patch = _patch_at(is_high, summit)
    enclosed = np.count_nonzero(patch & inside) / np.count_nonzero(patch)
    if np.count_nonzero(inside) <= POINTED_AT and heights[summit] > 0:
        return _radius_of(_patch_at(heights >= CORE * heights[summit], summit)), enclosed
    around = heights[~inside & ~np.isnan(heights)]
    ground = np.quantile(around, 0.75) if len(around) else 0
    if enclosed < SPILLS and 0 < ground < STANDS_ABOVE * heights[summit]:
        is_high = heights >= (ground + heights[summit]) / 2
        patch = _patch_at(is_high, summit)
    part = np.sqrt(np.count_nonzero(patch & inside) / np.pi)
    if part > SPECK:
        patch = is_high & _patch_at(distance_transform_edt(~(is_high & inside)) <= part / 2, summit)
    return _radius_of(patch & inside), enclosed


def _radius_of(patch: Flags) -> float:
    """For a disc this is its radius. A pixel's own width adds the third."""
    rows, columns = np.nonzero(patch)
    return float(np.sqrt(2 * (rows.var() + columns.var()) + 1 / 3))


def _patch_at(flags: Flags, place: tuple[int, int]) -> Flags:
    patches = label(flags, EIGHT)[0]
    return np.asarray(patches == patches[place])
