"""The objects on one map that may be listed: their summits, their traits and their outlines."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from pandas import DataFrame, concat
from scipy.spatial import cKDTree

from .. import log
from ..data.arrays import Flags, Floats
from ..data.exemplars import STANDS_ABOVE, TRAITS, Exemplars, rescaled
from ..data.options import MAX_DETECTIONS
from ..data.scorer import Scorer
from ..data.scores import Objects, Pixels
from ..io.maps.score_map import ScoreMap, open_scores
from ..io.maps.stream import Stream
from ..io.output import scratch_draft
from ..io.raster.layout import padded
from ..progress import check_cancelled, step
from ..solvers.false_alarms import PEAKS_WANTED, false_alarm_chances
from ..solvers.listing.figures import Search, typical_height
from ..solvers.listing.summits import (
    are_cores,
    are_highest,
    may_hold_two,
    places_in_patches,
    thin_out,
)
from ..solvers.listing.traits import Gauge
from ..solvers.peaks import highest_objects, paint

# As shares of a typical target's height. Lower patches are not measured, unless a limit asks for
# them. If all the patches that were sought lie above the second, there may be more targets.
HOPELESS, HOPEFUL = 0.2, 0.5
LEAST_MEASURED = 200
NO_DIP = 0.97  # a summit whose saddle to a higher one is this high is a part of that one
CORE_LEVEL = 1.3  # times the height of a patch's outline, which is too blurred to show a neck
PLATEAU = 0.6  # of the height of a patch's outline, from which the ground round it is a part of it
SUMMITS_AT_ONCE = 2000
SAME_SCORE = 0.02  # deviations of the map, which is more than single precision is off by


@dataclass(frozen=True, eq=False)
class Candidates:
    """The summits of a map's patches.

    Args:
        surface, blurred: The scores, and the map on which the patches were found.
        gauge: What measured them.
        table: A row for each summit, from the highest down. It has the `row` and `column`, the
            `TRAITS`, the number of its `patch` and that one's `patch_pixels` and `chance`, and
            whether it `is_core` of a bulge, and whether it `is_main`, as a core or the highest is.
            One that `is_extra` is there only for a limit, and has no say in the others' rating.
    """

    surface: ScoreMap
    blurred: ScoreMap
    gauge: Gauge
    patches: Objects
    table: DataFrame


@contextmanager
def open_candidates(
    surface: ScoreMap, exemplars: Exemplars, least: int, best: ScoreMap | None = None
) -> Iterator[Candidates]:
    """Find at least so many objects of the exemplars' size, if the map has that many.

    If the map has several classes, `best` has the highest score of any.
    """
    radius = rescaled(exemplars.radius, exemplars.pixel_metres, surface.scene.grid.pixel_metres)
    gauge = Gauge(radius, surface.spread.median, exemplars.is_bounded)
    height = typical_height(exemplars, 0)
    with _blurred(surface, gauge, best) as blurred:
        with step(0.5):
            patches, chances = find_patches(blurred, least)
        if len(patches) >= PEAKS_WANTED and gauge.heights(patches.peaks[-1]) > HOPEFUL * height:
            with step(0):
                patches, chances = find_patches(blurred, max(least, MAX_DETECTIONS))
        hopeful = np.count_nonzero(gauge.heights(patches.peaks) > HOPELESS * height)
        usual = max(int(hopeful), LEAST_MEASURED)
        patches = patches.select(slice(max(usual, least)))
        is_cored = may_hold_two(patches.sizes, radius)
        is_cored &= gauge.heights(patches.peaks) > HOPEFUL * height
        with step(0.15):
            table = _summits(surface, blurred, gauge, patches, is_cored)
        table["patch_pixels"] = patches.sizes[table["patch"]]
        table["chance"] = chances[table["patch"]]
        table["is_extra"] = table["patch"] >= usual
        yield Candidates(surface, blurred, gauge, patches, table)


def find_patches(surface: ScoreMap, least: int) -> tuple[Objects, Floats]:
    """Return a map's highest patches, and the chance that background would give each one's peak."""
    patches = highest_objects(surface.tiles, surface.spread, max(least, PEAKS_WANTED))
    chances = false_alarm_chances(patches.peaks[:PEAKS_WANTED], surface.spread, surface.pixels)
    return patches, np.append(chances, np.ones(len(patches) - len(chances)))


@contextmanager
def _blurred(surface: ScoreMap, gauge: Gauge, best: ScoreMap | None) -> Iterator[ScoreMap]:
    """Yield the map as it is blurred, with typical ground wherever another class is likelier."""
    if not gauge.blur and best is None:
        yield surface
        return
    scene = surface.scene
    if best is not None:
        numbers = np.r_[scene.bands.numbers, best.scene.bands.numbers]
        scene = replace(scene, bands=scene.cube.bands.select(numbers - 1))
    scorer = Scorer(
        partial(_own_scores, gauge.floor), lambda image: gauge.blurred(image[..., 0]), gauge.blur
    )
    with scratch_draft("blurred.tif") as draft:
        with step(0.15), log.held_back():
            Stream(scene).write_map(draft, scorer, "blurred")
        with open_scores(draft.path) as blurred:
            yield blurred


def _own_scores(floor: float, bands: Floats) -> Floats:
    """The first band has a class's scores, and the last the best of any class."""
    return np.where(bands[:, 0] >= bands[:, -1], bands[:, 0], np.minimum(bands[:, 0], floor))


def _summits(
    surface: ScoreMap, blurred: ScoreMap, gauge: Gauge, patches: Objects, is_cored: Flags
) -> DataFrame:
    """Measure the summits of the patches, and the cores of those that are flagged."""
    none = np.empty(0, np.intp)
    parts = [_table(np.empty((0, len(TRAITS))), (none, none, none), none > 0, False)]
    for window in blurred.windows_holding(patches.seeds):
        wide = padded(window, gauge.reach)
        around = blurred.tile(wide)
        scores = around.scores if blurred is surface else surface.tile(wide).scores
        ((rows, columns, owners),) = paint([around.inner(gauge.reach)], patches)
        down, across = rows - around.top, columns - around.left
        is_top = blurred.places_of(rows, columns) == patches.places[owners]
        is_summit = is_top | are_highest(around.scores, down, across, gauge.radius)
        is_core = np.zeros(len(rows), bool)
        for level in np.unique(patches.levels[owners[is_cored[owners]]]):
            check_cancelled()
            own = is_cored[owners] & (patches.levels[owners] == level)
            is_high = around.scores >= gauge.floor + CORE_LEVEL * (level - gauge.floor)
            is_core[own] = are_cores(is_high, down[own], across[own], gauge.radius)

        for flags, of_cores in ((is_summit, False), (is_core, True)):
            found = np.flatnonzero(flags)
            for some in np.array_split(found, len(found) // SUMMITS_AT_ONCE + 1):
                check_cancelled()
                traits = gauge.measure(scores, around.scores, down[some], across[some])
                pixels = rows[some], columns[some], owners[some]
                table = _table(traits, pixels, is_top[some] | of_cores, of_cores)
                parts.append(table[table["is_main"] | (table["saddle"] < NO_DIP)])
        if sum(map(len, parts)) > 4 * MAX_DETECTIONS:
            parts = [_highest(parts)]
    return thin_out(_highest(parts), gauge.radius).reset_index(drop=True)


def _table(traits: Floats, pixels: Pixels, is_main: Flags, is_core: bool) -> DataFrame:
    rows, columns, owners = pixels
    table = DataFrame(traits, columns=[*TRAITS])
    return table.assign(row=rows, column=columns, patch=owners, is_main=is_main, is_core=is_core)


def _highest(parts: list[DataFrame]) -> DataFrame:
    """Keep every main summit and the highest of the others, from the top down."""
    order = {"height": False, "row": True, "column": True, "is_core": True}
    table = concat(parts).sort_values([*order], ascending=[*order.values()])
    is_kept = table["is_main"] | ((~table["is_main"]).cumsum() <= MAX_DETECTIONS)
    return table[is_kept].reset_index(drop=True)


def search_of(candidates: Candidates, exemplars: Exemplars) -> Search:
    """Set the candidates beside the exemplars, and find those that were learned from."""
    surface, table = candidates.surface, candidates.table
    rows, columns, stated = exemplars.marks.reshape(-1, 3).T
    grid, spread = surface.scene.grid, surface.spread
    is_on = (rows >= 0) & (rows < grid.height) & (columns >= 0) & (columns < grid.width)
    scores = np.full(len(stated), np.nan)
    places = surface.places_of(rows[is_on].astype(np.intp), columns[is_on].astype(np.intp))
    scores[is_on] = surface.values_at(places)
    slack = SAME_SCORE * (spread.deviation + 0.01 * np.abs(stated - spread.median))
    is_here = (np.abs(scores - stated) <= slack).reshape(-1, 2).all(axis=1)
    reach = max(2 * candidates.gauge.radius, 1.5)
    tree = cKDTree(table[["row", "column"]].to_numpy(float))
    _, nearest = tree.query(exemplars.places, distance_upper_bound=reach)
    known = np.where(is_here & (nearest < len(table)), nearest, -1)
    gauge, ground = candidates.gauge, candidates.blurred.spread
    low, high = gauge.heights(ground.median + ground.deviation * np.array([-0.5, 0.5]))
    return Search(table, exemplars, gauge.radius, high - low, surface.pixels, is_here, known)


def share_patches(candidates: Candidates, summits: DataFrame) -> Iterator[Pixels]:
    """Give each pixel of some summits' patches to the nearest of them, tile by tile.

    A summit whose patch takes in the ground all round it gets only what stands above that ground.
    """
    gauge, numbers = candidates.gauge, np.unique(summits["patch"])
    patches, tree = candidates.patches.select(numbers), cKDTree(places_in_patches(summits))
    heights, grounds = summits["height"].to_numpy(), summits["far"].to_numpy()
    levels = gauge.heights(candidates.patches.levels[summits["patch"]])
    is_on_plateau = (grounds > PLATEAU * levels) & (grounds < STANDS_ABOVE * heights)
    lowest = np.where(is_on_plateau, grounds + (heights - grounds) / 3, -np.inf)
    farthest = np.where(is_on_plateau, 3 * gauge.radius + 2, np.inf)
    for tile in candidates.blurred.tiles_holding(patches.seeds):
        ((rows, columns, owners),) = paint([tile], patches)
        pixels = DataFrame({"row": rows, "column": columns, "patch": numbers[owners]})
        distances, nearest = tree.query(places_in_patches(pixels))
        own = gauge.heights(tile.scores[rows - tile.top, columns - tile.left])
        is_kept = (own >= lowest[nearest]) & (distances <= farthest[nearest])
        if is_kept.any():
            yield rows[is_kept], columns[is_kept], nearest[is_kept]
