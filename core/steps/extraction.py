"""From the maps of one or more rasters to one ranked list of detections."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from pandas import DataFrame, concat

from .. import log
from ..data.arrays import Floats
from ..data.options import LIKELY, MAX_DETECTIONS, Limit
from ..data.scores import Objects
from ..data.sources import CLASS
from ..errors import BagsightError
from ..io.labels.geometry import require_grid, warn_of_pixel_units
from ..io.labels.placing import Placement
from ..io.maps.areas import hectares_of
from ..io.maps.class_borders import part_by_class
from ..io.maps.detections import Detections, flag_rejected, flag_repeats, make_layer, tabulate
from ..io.maps.outlines import trace
from ..io.maps.score_map import M2_PER_HA, ScoreMap
from ..io.raster.scene import Scene
from ..progress import step, steps
from ..solvers.false_alarms import (
    PEAKS_WANTED,
    budget_for,
    false_alarm_chances,
    list_length,
    within_budget,
)
from ..solvers.peaks import highest_objects, objects_above, paint
from ..transfer import Survey, names_of

KEPT_BUDGET = 30  # false alarms; see docs/benchmarks.md
NEIGHBOURS_OF_A_REJECTION = 8  # the most new detections that one is expected to overlap
COVER_SHARE, COVER_PIXELS = 0.01, 200  # a detection that is larger than both is land cover


def extract(
    surfaces: Sequence[ScoreMap],
    limit: Limit,
    placed: Placement | None,
    survey: Survey | None = None,
    is_cover: bool = False,
) -> Detections:
    """List the detections on some maps. Those that the user has rejected do not count.

    Args:
        surfaces, survey: The maps, and if there are several, the rasters that they are of.
        limit: How far down the list runs.
        placed: Any labels, on the first map's grid.
        is_cover: Whether the target is already known to be land cover.
    """
    scene = surfaces[0].scene
    if survey and len(surfaces) > 1:
        order, names = survey.order, names_of(survey.scenes)
        hectares = float(hectares_of([surfaces[at].scene for at in order], np.zeros_like, 1)[0])
    else:
        order, names = [0], []
        hectares = surfaces[0].hectares
    warn_of_pixel_units(scene)
    spare = 0 if placed is None else NEIGHBOURS_OF_A_REJECTION * len(placed.rejected)
    parts = [_find_on(surface, scene, limit, spare) for surface in steps(surfaces)]
    found = concat([parts[at].assign(raster=at) for at in order], ignore_index=True)
    found = found.sort_values("score", ascending=False, kind="stable")
    if placed is not None:
        found = found[~flag_rejected(found, placed)]
    if len(surfaces) > 1 or len(surfaces[0].classes) > 1:
        found = found[~flag_repeats(found)]
    found = found[: list_length(found["chance"].to_numpy(), hectares, limit)]

    largest = max(COVER_SHARE * sum(one.pixels for one in surfaces), COVER_PIXELS)
    best_is_large = not found.empty and bool(found["pixels"].iloc[0] > largest)
    detections = Detections(
        make_layer(found, scene, placed, names),
        found["outline"].to_numpy(),
        found[["column", "row"]].to_numpy(),
        found["raster"].to_numpy(),
        is_cover or best_is_large,
        hectares,
    )
    _log_summary(detections, max(one.spread.top for one in surfaces), limit)
    return detections


def _find_on(surface: ScoreMap, first: Scene, limit: Limit, spare: int) -> DataFrame:
    """Return a row for each object on one map, and some spare for those that will be dropped."""
    require_grid(surface.scene)
    if limit.top_n and len(surface.classes) > 1:  # each may have a fringe of another class
        spare += limit.top_n
    with part_by_class(surface) as (parted, classes_at):
        with step(0.7):
            objects, chances = _choose(parted, limit, spare)
        with step(0.2):
            painted = paint(parted.tiles_holding(objects.seeds), objects)
            outlines, areas = trace(painted, len(objects), surface.scene.grid)
        found = tabulate(objects, outlines, areas, surface, first)
        found["chance"] = chances
        if surface.classes:
            found[CLASS] = classes_at(objects.places)
    return found


def _choose(surface: ScoreMap, limit: Limit, spare: int) -> tuple[Objects, Floats]:
    """Return the objects within the limit and some spare, and the chance that each is false."""
    budget = budget_for(surface.hectares, limit)
    if budget > MAX_DETECTIONS - PEAKS_WANTED:
        raise BagsightError(
            f"That budget allows {budget:,.0f} false alarms on this map of {surface.hectares:,.0f} "
            f"ha, and the limit is {MAX_DETECTIONS - PEAKS_WANTED:,}. Give a smaller one."
        )
    wanted = max(limit.top_n or 0, PEAKS_WANTED + int(budget)) + spare
    with step(0.8):
        objects = highest_objects(surface.tiles, surface.spread, wanted)
    chances = false_alarm_chances(objects.peaks[:PEAKS_WANTED], surface.spread, surface.pixels)
    chances = np.append(chances, np.ones(len(objects) - len(chances)))
    if limit.threshold is None:
        count = (limit.top_n or within_budget(chances, budget)) + spare
        return objects.select(slice(count)), chances[:count]
    with step(0.2):
        patches = _above(surface, limit.threshold)
    # A patch takes the chance of the best peak that is no higher, or 1 if there is none.
    no_higher = np.searchsorted(-objects.peaks, -patches.peaks)
    return patches, np.append(chances, 1.0)[no_higher]


def _above(surface: ScoreMap, threshold: float) -> Objects:
    # A threshold typed as 0.7 must admit a score of 0.7 that is stored in single precision.
    level = threshold - 1e-7 * abs(threshold)
    objects = objects_above(surface.tiles, level, MAX_DETECTIONS + 1)
    if len(objects) > MAX_DETECTIONS:
        raise BagsightError(
            f"A threshold of {threshold:g} gives over {MAX_DETECTIONS:,} detections. Raise it: "
            f"the map's median is {surface.spread.median:.3g}, its top {surface.spread.top:.3g}."
        )
    if threshold <= surface.spread.median:
        log.warn(f"Half of the map or more is at or above the threshold of {threshold:g}.")
    return objects


def _log_summary(detections: Detections, top: float, limit: Limit) -> None:
    hectares = detections.hectares
    table = detections.table
    is_budget = limit.top_n is None and limit.threshold is None
    if table.empty:
        log.warn(f"There is no detection. The map's top score is {top:.4g}.")
        return
    if limit.top_n and len(table) < limit.top_n:
        log.warn(f"The map has only {len(table)} separate peaks above its median.")
    summary = f"Detections: {len(table)}, down to a score of {table['score'].min():.4g}"
    if detections.is_cover:
        log.info(f"{summary}. They cover {table['area_m2'].sum() / M2_PER_HA:,.4g} ha.")
        say = log.warn if is_budget else log.info
        say(
            "The target looks like land cover, and a list of places shows only its best patches. "
            "For its whole extent and hectares, use 'Map classes from rough labels'."
        )
        return
    if limit == Limit():
        log.assume("No limit is given, so the list ends where nothing more stands out.")
    elif is_budget and budget_for(hectares, limit) < KEPT_BUDGET:
        log.info(
            f"A budget of under {KEPT_BUDGET} false alarms cannot be kept on a real scene, where a "
            "few other things are like the target. Allow for about five more."
        )
    likely = (table["chance"] < LIKELY).sum()
    expected = table["chance"].sum()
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
