"""From a map of scores to a ranked list of places to visit."""

from dataclasses import dataclass

import numpy as np
from geopandas import GeoDataFrame, GeoSeries

from .. import log
from ..data.arrays import Floats
from ..data.options import LIKELY, MAX_DETECTIONS, USUAL_FALSE_ALARMS, Limit
from ..data.scores import Objects
from ..data.sources import REVIEW, Labels
from ..errors import BagsightError
from ..io.labels.bags import Placed, place_labels
from ..io.labels.geometry import in_crs, require_grid, to_map, warn_of_pixel_units
from ..io.maps.score_map import ScoreMap, open_scores, trace
from ..io.raster.regions import overlaps
from ..io.raster.scene import Raster
from ..progress import NO_PROGRESS, Progress, job
from ..solvers.peaks import (
    PEAKS_WANTED,
    false_alarm_chances,
    highest_objects,
    objects_above,
    paint,
    within_budget,
)

KEPT_BUDGET = 30  # false alarms; see docs/benchmarks.md
NEIGHBOURS_OF_A_REJECTION = 8  # the most new detections that one is expected to overlap


@dataclass(frozen=True, eq=False)
class Detections:
    """The layer's `table`, in the raster's CRS, and the `outlines` and `peaks` on the grid."""

    table: GeoDataFrame
    outlines: np.ndarray
    peaks: Floats


@job
def extract_detections(
    scores: Raster,
    limit: Limit | None = None,
    *,
    band: int = 1,
    labels: Labels | None = None,
    with_crs: bool = True,
    tile_pixels: int | None = None,
    progress: Progress = NO_PROGRESS,
) -> GeoDataFrame:
    """Turn a map of scores into a ranked list of places to visit.

    Args:
        scores, band: The map (a path, `RasterSource`, array or `Cube`), and its band, from 1.
        limit: How far down the list runs.
        labels: Those that were learned from, so that the detections inside them are marked.
        with_crs: Whether to set the CRS on the result. Inside QGIS it must be false.
        tile_pixels: The most pixels to read at once. It does not change the result.

    Returns:
        The outline, rank and score of each detection, in the raster's CRS and best first.
    """
    with open_scores(scores, progress.part(0, 0.1), band, tile_pixels) as surface:
        placed = place_labels(labels, surface.scene) if labels else None
        table = extract(surface, limit or Limit(), placed, progress.part(0.12, 1)).table
        return in_crs(table, surface.scene) if with_crs else table


def extract(
    surface: ScoreMap, limit: Limit, placed: Placed | None, progress: Progress
) -> Detections:
    """List the detections on the map `surface` up to a `limit`, and mark any in `placed` bags.

    What the user has rejected is left out, so that it takes no other's place.
    """
    scene = surface.scene
    require_grid(scene)
    warn_of_pixel_units(scene)
    spare = 0 if placed is None else NEIGHBOURS_OF_A_REJECTION * len(placed.rejected)
    objects, chances = _choose(surface, limit, spare, progress.part(0, 0.7))
    tiles = surface.tiles(objects.levels.min(initial=np.inf), progress.part(0.7, 0.85))
    outlines = trace(paint(tiles, objects), len(objects))
    kept = np.arange(len(objects))
    if placed is not None:
        kept = kept[~overlaps(outlines, placed.rejected) | overlaps(outlines, placed.positive)]
    kept = kept[: _count(chances[kept], surface, limit)]
    objects, chances, outlines = objects.select(kept), chances[kept], outlines[kept]
    places = surface.on_grid(objects.places)
    peaks, (x, y) = places[:, ::-1].astype(float) + 0.5, scene.grid.centres(places)
    longitudes, latitudes = scene.grid.degrees(x, y)
    columns = {
        "rank": np.arange(1, len(objects) + 1),
        "score": objects.peaks,
        "chance": chances,
        "x": x,
        "y": y,
        "lon": longitudes,
        "lat": latitudes,
        "area_m2": objects.sizes * scene.grid.pixel_areas(peaks),
        "pixels": objects.sizes,
        **_in_bags(outlines, placed),
        REVIEW: np.full(len(objects), None),
    }
    table = GeoDataFrame(columns, geometry=GeoSeries(to_map(outlines, scene)))
    _report(table, surface, limit)
    progress.report(1)
    return Detections(table, outlines, peaks)


def _budget(surface: ScoreMap, limit: Limit) -> float:
    rate = limit.false_alarms_per_ha
    return USUAL_FALSE_ALARMS if rate is None else rate * surface.hectares


def _count(chances: Floats, surface: ScoreMap, limit: Limit) -> int:
    if limit.threshold is not None:
        return len(chances)
    return limit.top_n or within_budget(chances, _budget(surface, limit))


def _choose(
    surface: ScoreMap, limit: Limit, spare: int, progress: Progress
) -> tuple[Objects, Floats]:
    """Return the objects within the limit and some spare, and the chance that each is false."""
    budget = _budget(surface, limit)
    if budget > MAX_DETECTIONS - PEAKS_WANTED:
        raise BagsightError(
            f"That budget allows {budget:,.0f} false alarms on this map of {surface.hectares:,.0f} "
            f"ha, and the limit is {MAX_DETECTIONS - PEAKS_WANTED:,}. Give a smaller one."
        )
    wanted = max(limit.top_n or 0, PEAKS_WANTED + int(budget)) + spare
    objects = highest_objects(surface.tiles, surface.spread, wanted, progress.part(0, 0.8))
    chances = false_alarm_chances(objects.peaks[:PEAKS_WANTED], surface.spread, surface.pixels)
    chances = np.r_[chances, np.ones(len(objects) - len(chances))]
    if limit.threshold is None:
        count = _count(chances, surface, limit) + spare
        return objects.select(slice(count)), chances[:count]
    above = _above(surface, limit.threshold, progress.part(0.8, 1))
    lower = np.searchsorted(-objects.peaks, -above.peaks)
    return above, np.r_[chances, 1.0][lower]


def _above(surface: ScoreMap, threshold: float, progress: Progress) -> Objects:
    # A threshold typed as 0.7 must admit a score of 0.7 that is stored in single precision.
    level = threshold - 1e-7 * abs(threshold)
    objects = objects_above(surface.tiles(level, progress), level, MAX_DETECTIONS + 1)
    if len(objects) > MAX_DETECTIONS:
        raise BagsightError(
            f"A threshold of {threshold:g} gives over {MAX_DETECTIONS:,} detections. Raise it: "
            f"the map's median is {surface.spread.median:.3g}, its top {surface.spread.top:.3g}."
        )
    if threshold <= surface.spread.median:
        log.warn(f"Half of the map or more is at or above the threshold of {threshold:g}.")
    return objects


def _in_bags(outlines: np.ndarray, placed: Placed | None) -> dict[str, object]:
    if placed is None:
        return {"in_bag": np.full(len(outlines), np.nan), "bag": np.full(len(outlines), None)}
    positive = overlaps(outlines, placed.positive)
    negative = overlaps(outlines, placed.negative) | overlaps(outlines, placed.rejected)
    roles = np.where(positive, "positive", np.where(negative, "negative", np.array(None)))
    return {"in_bag": (positive | negative).astype(int), "bag": roles}


def _report(table: GeoDataFrame, surface: ScoreMap, limit: Limit) -> None:
    if limit == Limit():
        log.assume(
            f"No limit is given, so the list runs on until about {USUAL_FALSE_ALARMS} false alarms "
            "are to be expected."
        )
    if table.empty:
        log.warn(f"There is no detection. The map's top score is {surface.spread.top:.4g}.")
        return
    if limit.top_n and len(table) < limit.top_n:
        log.warn(f"The map has only {len(table)} separate peaks above its median.")
    if limit.top_n is None and limit.threshold is None and _budget(surface, limit) < KEPT_BUDGET:
        log.info(
            f"A budget of under {KEPT_BUDGET} false alarms cannot be kept on a real scene, where a "
            "few other things are like the target. Allow for about five more."
        )
    likely, expected = (table["chance"] < LIKELY).sum(), table["chance"].sum()
    if not likely and limit.top_n is None and limit.threshold is None:
        log.warn(
            "No detection stands clear of the background. The target may be absent or faint. If "
            "it is common, as land cover is, give a threshold."
        )
    log.info(
        f"Detections: {len(table)}, down to a score of {table['score'].min():.4g}; clear of the "
        f"background: {likely}. Expect about {expected:.1f} false alarms on these "
        f"{surface.hectares:.4g} ha, and more if anything else there is like the target."
    )
