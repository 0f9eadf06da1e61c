"""From a stack of dates to a map of change, and to the list of its patches."""

from __future__ import annotations

import numpy as np
from geopandas import GeoDataFrame
from pandas import DataFrame
from rasterio.windows import Window

from .. import log
from ..data.arrays import Flags, Floats
from ..data.bands import Bands
from ..data.options import LIKELY, MAX_DETECTIONS, Limit
from ..data.sources import REVIEW
from ..errors import BagsightError
from ..io.draft import Draft
from ..io.labels.geometry import require_grid, warn_of_pixel_units
from ..io.maps.detections import make_layer, on_first_grid
from ..io.maps.outlines import trace
from ..io.maps.score_map import M2_PER_HA, ScoreMap
from ..io.maps.stream import Stream
from ..io.raster.cube import View
from ..io.raster.scene import Scene
from ..progress import step
from ..solvers.change_map import CHANGED, change_scorer, clearness, compare_dates
from ..solvers.gap_filling import missing_dates
from ..solvers.listing.ending import length_within
from ..solvers.peaks import objects_above, paint
from ..transfer.dates import as_seen, sample_of

# Real pairs gave 0.19 or more, even with 65% of the ground flooded. Unrelated ones gave 0.04.
LEAST_AGREEMENT = 0.1
MOST_HIDDEN = 0.01  # of the ground, without a warning


class _WithMissingDates(View):
    """A scene's bands with 0 in any gap, and then for each date whether it is missing."""

    def __init__(self, scene: Scene) -> None:
        count = len(scene.bands) + len(scene.bands.by_date)
        super().__init__(scene, Bands(count, np.arange(count) + 1))

    def read(self, window: Window) -> tuple[Floats, Flags]:
        image, valid = self.cube.read(window)
        pixels = image.reshape(valid.size, -1)
        missing = missing_dates(pixels, self.cube.bands.dates)
        return np.hstack([np.nan_to_num(pixels), missing]).reshape(*valid.shape, -1), valid


def map_change(scene: Scene, draft: Draft, block_pixels: int | None) -> None:
    """Write how much each pixel of a stack changed, between the dates that really show it."""
    seen = as_seen(scene)
    with step(0.15):
        pixels = sample_of(seen)
        comparisons = compare_dates(pixels, [*seen.bands.by_date.values()])
    if not comparisons:
        raise BagsightError(
            "No two dates show enough of the same ground to be compared. Give dates with less "
            "cloud, and exclude less of their ground or their bands."
        )
    numbers = [date + 1 for date in seen.bands.by_date]
    missing = missing_dates(pixels, seen.bands.dates)
    is_hidden = np.ones(len(pixels), bool)
    for one in comparisons:
        earlier, later = one.dates
        is_hidden &= missing[:, earlier] | missing[:, later]
        if one.pair.agreement < LEAST_AGREEMENT:
            log.warn(
                f"Dates {numbers[earlier]} and {numbers[later]} have next to no unchanged ground, "
                "so their change cannot be relied on. Check that they are in register."
            )
    if is_hidden.any():
        say = log.warn if is_hidden.mean() > MOST_HIDDEN else log.info
        say(
            f"On about {100 * is_hidden.mean():.2g}% of the ground, cloud or nodata leaves no two "
            "dates to compare. Any change there is not seen, and its score is 0."
        )
    flagged = _WithMissingDates(seen)
    stream = Stream(Scene(flagged, flagged.bands, None), None, block_pixels, np.float32)
    with step(0.85), log.held_back():
        stream.write_map(draft, change_scorer(comparisons, len(seen.bands)), "change")


def list_changes(surface: ScoreMap, limit: Limit) -> GeoDataFrame:
    """List the patches of a map of change, the clearest first. By default, all that are clear."""
    scene = surface.scene
    require_grid(scene)
    warn_of_pixel_units(scene)
    level = CHANGED if limit.threshold is None else limit.threshold
    with step(0.4):
        patches = objects_above(surface.tiles, max(level, np.finfo(float).tiny), MAX_DETECTIONS)
    confidences = clearness(patches.peaks, patches.sizes)
    order = np.argsort(-confidences, kind="stable")
    if limit == Limit():
        order = order[confidences[order] >= LIKELY]
    order = order[: length_within(confidences[order], surface.hectares, limit)]
    if len(patches) == MAX_DETECTIONS:
        log.warn(f"A list holds {MAX_DETECTIONS:,} entries at most. Map the raster in parts.")
    patches, confidences = patches.select(order), confidences[order]
    with step(0.6):
        traced = trace(surface, paint(surface.tiles_holding(patches.seeds), patches), len(patches))
    found = on_first_grid(traced, surface, scene)
    found = found.assign(confidence=confidences, chance=1 - confidences, **{REVIEW: None})
    hectares = found["area_m2"].sum() / M2_PER_HA
    log.info(
        f"Patches of change: {len(found):,}, with {log.figure(hectares)} ha in all, which is "
        f"{hectares / surface.hectares:.1%} of the map."
    )
    return make_layer(found, DataFrame(), scene, None, ())
