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
from ..data.arrays import Floats, Indices
from ..data.exemplars import TRAITS, Exemplars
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
from ..solvers.listing.traits import Gauge
from ..solvers.peaks import highest_objects, paint

# As shares of a typical target's height. Lower patches are not measured, unless a limit asks for
# them. If all the patches that were sought lie above the second, there may be more targets.
HOPELESS, HOPEFUL = 0.2, 0.5
LEAST_MEASURED = 200
NO_DIP = 0.97  # a summit whose saddle to a higher one is this high is a part of that one
OUTLINE = 0.4  # of a summit's height, down to which its object reaches
SUMMITS_AT_ONCE = 2000
SAME_SCORE = 1e-3  # of the map's deviation and the score's own height
APART = 1e7  # between two patches, to a search for the nearest summit


@dataclass(frozen=True, eq=False)
class Candidates:
    """The summits of a map's patches.

    Args:
        surface, blurred: The scores, and the map on which the patches were found.
        gauge: What measured them.
        table: A row for each summit, from the highest down. It has the `row` and `column`, the
            `TRAITS`, the number of its `patch` and that one's `patch_pixels` and `chance`, and
            whether it `is_main`, as the patch's highest.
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
    radius = exemplars.radius_on(surface.scene.grid.pixel_metres)
    gauge = Gauge(radius, surface.spread.median, exemplars.is_bounded)
    height = typical_height(exemplars, 0)
    with _blurred(surface, gauge, best) as blurred:
        with step(0.5):
            patches, chances = find_patches(blurred, least)
        if len(patches) >= PEAKS_WANTED and gauge.heights(patches.peaks[-1]) > HOPEFUL * height:
            with step(0):
                patches, chances = find_patches(blurred, max(least, MAX_DETECTIONS))
        hopeful = np.count_nonzero(gauge.heights(patches.peaks) > HOPELESS * height)
        patches = patches.select(slice(max(hopeful, least, LEAST_MEASURED)))
        with step(0.15):
            table = _summits(surface, blurred, gauge, patches)
        table["patch_pixels"] = patches.sizes[table["patch"]]
        table["chance"] = chances[table["patch"]]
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


def _summits(surface: ScoreMap, blurred: ScoreMap, gauge: Gauge, patches: Objects) -> DataFrame:
    parts = [_table(*np.empty((3, 0), np.intp), np.empty((0, len(TRAITS))), np.empty(0, bool))]
    for window in blurred.windows_holding(patches.seeds):
        wide = padded(window, gauge.reach)
        around = blurred.tile(wide)
        scores = around.scores if blurred is surface else surface.tile(wide).scores
        ((rows, columns, owners),) = paint([around.inner(gauge.reach)], patches)
        is_main = rows * around.stride + columns == patches.places[owners]
        down, across = rows - around.top, columns - around.left
        is_summit = is_main | _are_highest(around.scores, down, across, gauge.radius)
        summits = np.flatnonzero(is_summit)
        for some in np.array_split(summits, len(summits) // SUMMITS_AT_ONCE + 1):
            check_cancelled()
            traits = gauge.measure(scores, around.scores, down[some], across[some])
            table = _table(rows[some], columns[some], owners[some], traits, is_main[some])
            parts.append(table[table["is_main"] | (table["saddle"] < NO_DIP)])
        if sum(map(len, parts)) > 4 * MAX_DETECTIONS:
            parts = [_highest(parts)]
    return _highest(parts)


def _table(
    rows: Indices, columns: Indices, owners: Indices, traits: Floats, is_main: np.ndarray
) -> DataFrame:
    table = DataFrame(traits, columns=[*TRAITS])
    return table.assign(row=rows, column=columns, patch=owners, is_main=is_main)


def _highest(parts: list[DataFrame]) -> DataFrame:
    """Keep every main summit and the highest of the others, from the top down."""
    table = concat(parts).sort_values(["height", "row", "column"], ascending=[False, True, True])
    is_kept = table["is_main"] | ((~table["is_main"]).cumsum() <= MAX_DETECTIONS)
    return table[is_kept].reset_index(drop=True)


def _are_highest(scores: Floats, rows: Indices, columns: Indices, radius: float) -> np.ndarray:
    """Flag the pixels that none outscores beside them, or half a radius or a radius away.

    Of equal pixels the first counts.
    """
    left = np.arange(len(rows))
    for distance in sorted({1, max(round(radius / 2), 1), max(int(radius), 1)}):
        for down, across in distance * (np.argwhere(np.ones((3, 3), bool)) - 1):
            own = scores[rows[left], columns[left]]
            other = scores[rows[left] + down, columns[left] + across]
            is_beaten = other >= own if (down, across) < (0, 0) else other > own
            left = left[~is_beaten]
    flags = np.zeros(len(rows), bool)
    flags[left] = True
    return flags


def search_of(candidates: Candidates, exemplars: Exemplars) -> Search:
    """Set the candidates beside the exemplars, and find those that were learned from."""
    surface, table = candidates.surface, candidates.table
    rows, columns = exemplars.places.astype(np.intp).T
    is_on = (rows < surface.scene.grid.height) & (columns < surface.scene.grid.width)
    is_here = is_on & (rows >= 0) & (columns >= 0)
    scores = surface.values_at(surface.places_of(rows[is_here], columns[is_here]))
    stated, spread = exemplars.scores[is_here], surface.spread
    slack = SAME_SCORE * (spread.deviation + np.abs(stated - spread.median))
    is_here[is_here] = np.abs(scores - stated) <= slack
    reach = max(candidates.gauge.radius, 1.5)
    tree = cKDTree(table[["row", "column"]].to_numpy(float))
    _, nearest = tree.query(exemplars.places, distance_upper_bound=reach)
    known = np.where(is_here & (nearest < len(table)), nearest, -1)
    gauge, ground = candidates.gauge, candidates.blurred.spread
    low, high = gauge.heights(ground.median + ground.deviation * np.array([-0.5, 0.5]))
    return Search(table, exemplars, gauge.radius, high - low, surface.pixels, is_here, known)


def share_patches(candidates: Candidates, summits: DataFrame) -> Iterator[Pixels]:
    """Give each pixel of some summits' patches to the nearest of them, tile by tile."""
    numbers, own_patches = np.unique(summits["patch"], return_inverse=True)
    patches, gauge = candidates.patches.select(numbers), candidates.gauge
    tree = cKDTree(np.column_stack([summits["row"], summits["column"], APART * own_patches]))
    lowest = OUTLINE * summits["height"].to_numpy()

    for tile in candidates.blurred.tiles_holding(patches.seeds):
        ((rows, columns, owners),) = paint([tile], patches)
        distances, nearest = tree.query(np.column_stack([rows, columns, APART * owners]))
        heights = gauge.heights(tile.scores[rows - tile.top, columns - tile.left])
        is_kept = (heights >= lowest[nearest]) | (distances == 0)
        if is_kept.any():
            yield rows[is_kept], columns[is_kept], nearest[is_kept]
