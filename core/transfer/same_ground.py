"""Telling further dates from further flight lines, which the same labels would misread.

A label is true of every flight line that it lies on. Of dates, it may be true of one alone, or of
the change between them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np
import shapely

from .. import log
from ..data.arrays import Flags, Floats, Indices
from ..errors import BagsightError
from ..io.labels.geometry import regrid
from ..io.maps.areas import earlier_neighbours
from ..io.raster.encoding import has_data
from ..io.raster.sample import Sample
from ..io.raster.sampling import PREVIEW, sample_pixels
from ..io.raster.scene import Raster, Scene, listed
from ..progress import step
from .bands import can_match
from .pairs import frame_of, values_under

# The share of a raster's ground that another must show to be a date of it: if their files give
# other days, and if they do not say. Flight lines seldom overlap by over 60%.
OF_OTHER_DAYS, OF_UNKNOWN_DAYS = 2 / 3, 0.85
# The same for rasters in just one frame, which are seldom flight lines, and may be cut by cloud.
IN_ONE_FRAME_OF_OTHER_DAYS, IN_ONE_FRAME_OF_UNKNOWN_DAYS, ONE_FRAME = 1 / 3, 0.65, 0.99
INSET = 0.45  # of the larger frame, under which a raster of no known day is taken as a tile
SAMPLE_PIXELS = 2**13
REMEDY = (
    "To stack them, as for change or for crops, give the further ones as DATES (--dates, or "
    "bagsight.Dates). If each is to be learned from and mapped by itself, set NOT_DATES "
    "(--not-dates, or bagsight.NotDates)."
)


class NotDates(list[Raster]):
    """A list of further rasters that are each to be mapped, even if they show the same ground.

    Give it as `more_rasters`. Every label must then be true of each raster that it lies on.

    Args:
        rasters: The further rasters.
    """

    def __init__(self, rasters: Iterable[Raster]) -> None:
        super().__init__(listed(rasters, "further rasters"))


def refuse_dates(scenes: Sequence[Scene]) -> None:
    """Stop if two rasters show the same ground, unless they are of one day or the same pixels."""

    @cache
    def sample(scene: Scene) -> Sample:
        rng = np.random.default_rng(0)
        with step(0):
            return sample_pixels(scene, SAMPLE_PIXELS, rng, with_gaps=True, pattern=PREVIEW)

    placed = [scene for scene in scenes if scene.grid.georeference]
    if len(placed) < 2:
        return
    for later, near in zip(placed, earlier_neighbours([scene.grid for scene in placed])):
        for at in near:
            _check_pair(placed[at], later, sample)


def _check_pair(one: Scene, other: Scene, sample: Callable[[Scene], Sample]) -> None:
    if bool(one.grid.crs) != bool(other.grid.crs) or not can_match(one.bands, other.bands):
        return  # they cannot be joined at all, which the survey explains
    (ours,), (theirs,) = frame_of(one), regrid(frame_of(other), other, one)
    if theirs is None or not 0 < theirs.area < np.inf:
        return
    has_days = bool(one.acquired and other.acquired)
    least = OF_OTHER_DAYS if has_days else OF_UNKNOWN_DAYS
    smaller, larger = sorted([ours.area, theirs.area])
    shared = ours.intersection(shapely.make_valid(theirs)).area
    if shared < least * smaller:
        return
    if shared > ONE_FRAME * larger:
        least = IN_ONE_FRAME_OF_OTHER_DAYS if has_days else IN_ONE_FRAME_OF_UNKNOWN_DAYS
    for scene, beside in ((one, other), (other, one)):  # since nodata may fill much of a frame
        own = sample(scene)
        values = values_under(own.places, scene, beside)
        is_shared = has_data(values)
        if _share_within(own.places, is_shared, scene.grid.width) > least:
            if not _are_copies(own.pixels[is_shared], values[is_shared]):
                _require_one_day(one, other, smaller < INSET * larger)
            return


def _share_within(places: Indices, is_shared: Flags, width: int) -> float:
    """Return the share of some places inside the outline of the shared ones, which spans cloud."""
    if not is_shared.any():
        return 0.0
    points = np.column_stack(np.divmod(places, width))
    outline = shapely.multipoints(points[is_shared]).convex_hull
    return float(shapely.intersects_xy(outline, points).mean())


def _are_copies(ours: Floats, theirs: Floats) -> bool:
    return ours.shape == theirs.shape and np.allclose(ours, theirs, 1e-6, 0, equal_nan=True)


def _require_one_day(one: Scene, other: Scene, is_inset: bool) -> None:
    both = f"'{one.name}' and '{other.name}' show the same ground"
    if not (one.acquired and other.acquired):
        unsaid = f"{both}, and their files do not both say when."
        if not is_inset:
            raise BagsightError(f"{unsaid} They could be two dates or two flight lines. {REMEDY}")
        log.warn(f"{unsaid} One is far smaller, so it is taken as a tile. {REMEDY}")
        return
    if one.acquired != other.acquired:
        raise BagsightError(
            f"{both} on {one.acquired} and {other.acquired}, so they look like dates and not like "
            f"flight lines or tiles. {REMEDY}"
        )
    log.assume(f"{both}, both on {one.acquired}. So they are taken as flight lines, not as DATES.")
