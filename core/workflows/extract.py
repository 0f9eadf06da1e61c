"""From maps of scores to one ranked list of places to visit."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from geopandas import GeoDataFrame, GeoSeries
from pandas import DataFrame, concat

from .. import log
from ..data.arrays import Flags, Floats, Indices
from ..data.model import TARGET
from ..data.options import HOPELESS, LIKELY, MAX_DETECTIONS, USUAL_FALSE_ALARMS, Limit
from ..data.scores import Objects
from ..data.sources import CLASS, REVIEW, Labels
from ..errors import BagsightError
from ..io.labels.geometry import in_crs, regrid, require_grid, to_map, warn_of_pixel_units
from ..io.labels.placing import Placed, place_labels
from ..io.maps.areas import hectares_of
from ..io.maps.score_map import M2_PER_HA, ScoreMap, open_scores, parted_by_class, trace
from ..io.output import Outputs, PathLike
from ..io.raster.regions import overlaps
from ..io.raster.scene import Raster, Scene
from ..io.waypoints import claim_waypoints, write_waypoints
from ..progress import Progress, check_cancelled, job, step, steps
from ..solvers.peaks import (
    PEAKS_WANTED,
    false_alarm_chances,
    highest_objects,
    objects_above,
    paint,
    within_budget,
)
from ..transfer import Survey, names_of

KEPT_BUDGET = 30  # false alarms; see docs/benchmarks.md
NEIGHBOURS_OF_A_REJECTION = 8  # the most new detections that one is expected to overlap
SAME_PLACE = 2.0  # pixels between two outlines; flight lines are often that far out of register
# A detection beside a better one of another class is its fringe, unless it is this share as high.
FRINGE = 0.5
COVER_SHARE, COVER_PIXELS = 0.01, 200  # a detection that is larger than both is land cover


@dataclass(frozen=True, eq=False)
class Detections:
    """A ranked list.

    Args:
        table: The layer, in the first raster's CRS.
        outlines, peaks: Each detection's shape, and its best pixel's centre, on that raster's grid.
        rasters: The position of the raster on which each was found.
        is_cover: Whether they are patches of land cover, to which false alarms mean nothing.
        hectares: The ground that was searched.
    """

    table: GeoDataFrame
    outlines: np.ndarray
    peaks: Floats
    rasters: Indices
    is_cover: bool
    hectares: float


@job
def extract_detections(
    scores: Raster,
    limit: Limit | None = None,
    *,
    band: int = 1,
    labels: Labels | None = None,
    output_waypoints: PathLike | None = None,
    write_detections: Callable[[GeoDataFrame], None] | None = None,
    with_crs: bool = True,
    tile_pixels: int | None = None,
    outputs: Outputs | None = None,
    progress: Progress | None = None,
) -> GeoDataFrame:
    """Turn a map of scores into a ranked list of places to visit.

    Args:
        scores, band: The map (a path, `RasterSource`, array or `Cube`), and its band, from 1.
        limit: How far down the list runs.
        labels: Those that were learned from, so that the detections inside them are marked.
        output_waypoints: Where to write the list for a GPS, as .gpx, .kml or .csv.
        write_detections: Gets the detections, before any file is replaced.
        with_crs: Whether to set the CRS on the result.
        tile_pixels: The most pixels to read at once. It does not change the result.

    Returns:
        The outline, rank and score of each detection, in the raster's CRS and best first.
    """
    name = labels.positive_value if labels else None
    with (
        Outputs.of_job(outputs) as outputs,
        open_scores(scores, band, tile_pixels) as surface,
    ):
        outputs.protect(surface.scene.cube.files)
        waypoints = claim_waypoints(outputs, output_waypoints, surface.scene.grid)
        placed = place_labels(labels, surface.scene) if labels else None
        with step(0.88):
            table = extract([surface], limit or Limit(), placed).table
        if waypoints:
            write_waypoints(table, waypoints, str(name or TARGET))
        if write_detections:
            write_detections(table)
        return in_crs(table, surface.scene) if with_crs else table


def extract(
    surfaces: Sequence[ScoreMap],
    limit: Limit,
    placed: Placed | None,
    survey: Survey | None = None,
    is_cover: bool = False,
) -> Detections:
    """List the detections on some maps. What the user has rejected takes no other's place.

    Args:
        surfaces, survey: The maps, and if there are several, the rasters that they are of.
        limit: How far down the list runs.
        placed: Any labels, on the first map's grid.
        is_cover: Whether the target is already known to be land cover.
    """
    scene, hectares = surfaces[0].scene, surfaces[0].hectares
    order, names = [0], []
    if survey and len(surfaces) > 1:
        order, names = survey.order, names_of(survey.scenes)
        hectares = float(hectares_of([surfaces[at].scene for at in order], np.zeros_like, 1)[0])
    warn_of_pixel_units(scene)
    spare = 0 if placed is None else NEIGHBOURS_OF_A_REJECTION * len(placed.rejected)
    parts = [_found_on(surface, scene, limit, spare) for surface in steps(surfaces)]
    found = concat([parts[at].assign(raster=at) for at in order], ignore_index=True)
    found = found.sort_values("score", ascending=False, kind="stable")
    if placed is not None:
        shapes = found["outline"]
        found = found[~overlaps(shapes, placed.rejected) | overlaps(shapes, placed.positive)]
    if len(surfaces) > 1 or len(surfaces[0].classes) > 1:
        found = found[~_repeats(found)]
    found = found[: _count(found["chance"].to_numpy(), hectares, limit)]

    largest = max(COVER_SHARE * sum(one.pixels for one in surfaces), COVER_PIXELS)
    is_cover = is_cover or bool((found["pixels"][:1] > largest).any())
    detections = Detections(
        _layer(found, scene, placed, names),
        found["outline"].to_numpy(),
        found[["column", "row"]].to_numpy(),
        found["raster"].to_numpy(),
        is_cover,
        hectares,
    )
    _report(detections, max(one.spread.top for one in surfaces), limit)
    return detections


def _found_on(surface: ScoreMap, first: Scene, limit: Limit, spare: int) -> DataFrame:
    """Return a row for each object on one map, with its place on the first map's grid."""
    scene, spare = surface.scene, spare + (limit.top_n or 0) * (len(surface.classes) > 1)
    require_grid(scene)
    with parted_by_class(surface) as (surface, classes_at):
        with step(0.6):
            objects, chances = _choose(surface, limit, spare)
        with step(0.15):
            tiles = surface.tiles(objects.levels.min(initial=np.inf))
            outlines, areas = trace(paint(tiles, objects), len(objects), scene.grid)
        places = surface.on_grid(objects.places)
        classes = {CLASS: classes_at(objects.places)} if surface.classes else {}
    peaks = places[:, ::-1].astype(float) + 0.5
    column, row = (peaks if scene.grid is first.grid else scene.grid.onto(first.grid, peaks)).T
    columns = {
        "score": objects.peaks,
        "height": objects.peaks - surface.spread.median,
        "chance": chances,
        "column": column,
        "row": row,
        "side": scene.grid.pixel_size.max() / first.grid.pixel_size.max(),
        "area_m2": areas,
        "pixels": objects.sizes,
        "outline": regrid(outlines, scene, first),
    }
    return DataFrame(columns | classes)


def _repeats(found: DataFrame) -> Flags:
    """Flag the detections that only repeat a better one, from another raster or class.

    A detection stands for one at most on each other raster, and any more that overlap it.
    """
    outlines, rasters, heights = (
        found[name].to_numpy() for name in ("outline", "raster", "height")
    )
    classes = found[CLASS].to_numpy() if CLASS in found else rasters * 0
    reach, repeats = SAME_PLACE * found["side"].max(), np.zeros(len(found), bool)
    tree = shapely.STRtree(outlines)
    for at, outline in enumerate(outlines):
        check_cancelled()
        near = tree.query(shapely.box(*np.add(outline.bounds, [-reach, -reach, reach, reach])))
        near = near[(near > at) & ~repeats[near] & ~repeats[at]]
        near = near[shapely.distance(outlines[near], outline) <= reach]
        is_here = rasters[near] == rasters[at]
        is_fringe = (classes[near] != classes[at]) & (heights[near] < FRINGE * heights[at])
        repeats[near[is_here & is_fringe]] = True
        others = near[~is_here]
        others = others[
            np.argsort(shapely.distance(shapely.centroid(outlines[others]), outline.centroid))
        ]
        repeats[others[np.unique(rasters[others], return_index=True)[1]]] = True
        repeats[others[shapely.covers(outline, shapely.point_on_surface(outlines[others]))]] = True
    return repeats


def _layer(
    found: DataFrame, scene: Scene, placed: Placed | None, names: Sequence[str]
) -> GeoDataFrame:
    """The fields that people act on come first."""
    outlines = found["outline"].to_numpy()
    x, y = scene.grid.to_map(found[["column", "row"]].to_numpy()).T
    longitudes, latitudes = scene.grid.degrees(x, y)
    columns = {
        "rank": np.arange(1, len(found) + 1),
        **({CLASS: found[CLASS].to_numpy()} if CLASS in found else {}),
        "confidence": 1 - found["chance"].to_numpy(),
        REVIEW: np.full(len(found), None),
        "lat": latitudes,
        "lon": longitudes,
        **({"raster": np.array(names, object)[found["raster"]]} if names else {}),
        **{name: found[name].to_numpy() for name in ("score", "area_m2", "pixels")},
        **_in_bags(outlines, placed),
        "x": x,
        "y": y,
        "chance": found["chance"].to_numpy(),
    }
    return GeoDataFrame(columns, geometry=GeoSeries(to_map(outlines, scene)))


def _budget(hectares: float, limit: Limit) -> float:
    rate = limit.false_alarms_per_ha
    return USUAL_FALSE_ALARMS if rate is None else rate * hectares


def _count(chances: Floats, hectares: float, limit: Limit) -> int:
    """With no limit, hopeless places are listed only if there is nothing better."""
    if limit.threshold is not None:
        return len(chances)
    count = limit.top_n or within_budget(chances, _budget(hectares, limit))
    if limit == Limit() and (chances < LIKELY).any():
        return min(count, int(np.flatnonzero(chances <= HOPELESS)[-1]) + 1)
    return count


def _choose(surface: ScoreMap, limit: Limit, spare: int) -> tuple[Objects, Floats]:
    """Return the objects within the limit and some spare, and the chance that each is false."""
    budget = _budget(surface.hectares, limit)
    if budget > MAX_DETECTIONS - PEAKS_WANTED:
        raise BagsightError(
            f"That budget allows {budget:,.0f} false alarms on this map of {surface.hectares:,.0f} "
            f"ha, and the limit is {MAX_DETECTIONS - PEAKS_WANTED:,}. Give a smaller one."
        )
    wanted = max(limit.top_n or 0, PEAKS_WANTED + int(budget)) + spare
    with step(0.8):
        objects = highest_objects(surface.tiles, surface.spread, wanted)
    chances = false_alarm_chances(objects.peaks[:PEAKS_WANTED], surface.spread, surface.pixels)
    chances = np.r_[chances, np.ones(len(objects) - len(chances))]
    if limit.threshold is None:
        count = (limit.top_n or within_budget(chances, budget)) + spare
        return objects.select(slice(count)), chances[:count]
    with step(0.2):
        above = _above(surface, limit.threshold)
    lower = np.searchsorted(-objects.peaks, -above.peaks)
    return above, np.r_[chances, 1.0][lower]


def _above(surface: ScoreMap, threshold: float) -> Objects:
    # A threshold typed as 0.7 must admit a score of 0.7 that is stored in single precision.
    level = threshold - 1e-7 * abs(threshold)
    objects = objects_above(surface.tiles(level), level, MAX_DETECTIONS + 1)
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


def _report(detections: Detections, top: float, limit: Limit) -> None:
    hectares = detections.hectares
    table, is_budget = detections.table, limit.top_n is None and limit.threshold is None
    if table.empty:
        log.warn(f"There is no detection. The map's top score is {top:.4g}.")
        return
    if limit.top_n and len(table) < limit.top_n:
        log.warn(f"The map has only {len(table)} separate peaks above its median.")
    summary = f"Detections: {len(table)}, down to a score of {table['score'].min():.4g}"
    if detections.is_cover:
        log.info(f"{summary}. They cover {table['area_m2'].sum() / M2_PER_HA:,.4g} ha.")
        (log.warn if is_budget else log.info)(
            "The target looks like land cover, and a list of places shows only its best patches. "
            "For its whole extent and hectares, use 'Map classes from rough labels'."
        )
        return
    if limit == Limit():
        log.assume("No limit is given, so the list ends where nothing more stands out.")
    elif is_budget and _budget(hectares, limit) < KEPT_BUDGET:
        log.info(
            f"A budget of under {KEPT_BUDGET} false alarms cannot be kept on a real scene, where a "
            "few other things are like the target. Allow for about five more."
        )
    likely, expected = (table["chance"] < LIKELY).sum(), table["chance"].sum()
    if not likely and is_budget:
        log.warn(
            "No detection stands clear of the background. The target may be absent or faint. If "
            "it is common, as land cover is, use 'Map classes from rough labels'."
        )
    log.info(
        f"{summary}; clear of the background: {likely}. Expect about {expected:.1f} false alarms "
        f"on these {hectares:.4g} ha, and more if anything else there is like the target."
    )
    if CLASS in table:
        counts = table[CLASS].value_counts().sort_index()
        each = (f"{log.shortened(name)} ({n})" for name, n in counts.items())
        log.info(f"By class: {log.list_some(each)}.")
