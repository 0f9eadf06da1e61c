"""The land cover of a whole raster: each class's hectares, and where a label would help most."""

from __future__ import annotations

import math
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import shapely
from scipy.ndimage import uniform_filter
from shapely import Geometry

from ...data.arrays import Floats, thinned
from ...io.maps.score_map import M2_PER_HA
from ...progress import Progress, advance, job
from ...solvers.cover.detector import class_numbers
from ...solvers.scoring import model_scorer
from .lesson import Lesson
from .workspace import SKETCH_PIXELS, Workspace

CELLS, LEAST_CELL = 256, 3  # along the raster's longer side, and pixels along a cell's
GAPS, GAP_SPACING = 8, 6  # how many places are offered, and the cells between them


@dataclass(frozen=True, eq=False)
class Coverage:
    """How much ground each class has.

    Args:
        hectares, unclassed: Those of each class by its name, and those of no class.
        is_rough: Whether they come from a sample, and not from the whole map.
        gaps: Squares on the map in which the classifier is least sure, the neediest first.
    """

    hectares: dict[str, float]
    unclassed: float
    is_rough: bool
    gaps: tuple[Geometry, ...] = ()


def rough_coverage(workspace: Workspace, lesson: Lesson, area: Geometry | None) -> Coverage | None:
    """Estimate the hectares at once from the workspace's sample, if the lesson can read that."""
    if lesson.stored is not None:
        return None
    some, grid = workspace.sample, workspace.scene.grid
    rows = np.arange(len(some.pixels))
    if area is not None:
        centres = grid.to_map(np.column_stack(np.divmod(some.places, grid.width))[:, ::-1] + 0.5)
        rows = rows[shapely.contains_xy(area, centres)]
    if not len(rows):
        return None
    hectares = workspace.hectares * len(rows) / len(some.pixels)
    chances = some.patches.scores(model_scorer(lesson.model), thinned(rows, SKETCH_PIXELS))
    counts = np.bincount(class_numbers(chances).astype(np.intp), minlength=len(lesson.names) + 1)
    unclassed, *each = (hectares * counts / counts.sum()).tolist()
    return Coverage(dict(zip(lesson.names, each)), unclassed, is_rough=True)


@job
def coverage(
    workspace: Workspace,
    lesson: Lesson,
    area: Geometry | None = None,
    *,
    progress: Progress | None = None,
) -> Coverage:
    """Classify the whole raster, or any area of interest, and measure it."""
    grid = workspace.scene.grid
    side = max(math.ceil(max(grid.width, grid.height) / CELLS), LEAST_CELL)
    shape = math.ceil(grid.height / side), math.ceil(grid.width / side)
    metres, doubts, done = np.zeros(len(lesson.names) + 1), np.zeros(math.prod(shape)), 0
    with lesson.stream(workspace, keeps=False) as stream:
        stream = replace(stream, region=workspace.region(area))
        with closing(stream.scores(lesson.scorer, 2)) as pieces:
            for window, (numbers, certainty) in pieces:
                is_valid = ~np.isnan(numbers)
                own = numbers[is_valid].astype(np.intp)
                metres += np.bincount(own, grid.areas_in(window)[is_valid], len(metres))
                rows, columns = np.nonzero(is_valid)
                cells = (rows + window.row_off) // side * shape[1] + (
                    columns + window.col_off
                ) // side
                doubts += np.bincount(cells, 1 - certainty[is_valid], len(doubts))
                done += window.width * window.height
                advance(done / (grid.width * grid.height))
    unclassed, *each = (metres / M2_PER_HA).tolist()
    gaps = shapely.transform(_gaps(doubts.reshape(shape), side, lesson), grid.to_map)
    return Coverage(dict(zip(lesson.names, each)), unclassed, False, tuple(gaps))


def _gaps(doubts: Floats, side: int, lesson: Lesson) -> np.ndarray:
    """Return squares on the grid of the most doubt, apart from one another and from the marks.

    The doubt is averaged over three cells each way, since a thin border between two classes is
    always in doubt, and no lasso can label it.
    """
    doubts = uniform_filter(doubts, 3, mode="constant")
    marks = shapely.STRtree([] if lesson.placed is None else lesson.placed.features.to_numpy())
    squares: list[Geometry] = []
    while len(squares) < GAPS and doubts.max() > 1e-6:
        row, column = np.unravel_index(doubts.argmax(), doubts.shape)
        square = shapely.box(*(side * np.array([column - 1, row - 1, column + 2, row + 2])))
        is_marked = len(marks.query(square, "intersects")) > 0
        reach = 1 if is_marked else GAP_SPACING
        near = (slice(max(at - reach, 0), at + reach + 1) for at in (row, column))
        doubts[tuple(near)] = 0
        if not is_marked:
            squares.append(square)
    return np.array(squares, object)
