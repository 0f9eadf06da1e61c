"""The scores, or the classes, of the part of a raster that is in view."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import shapely
from rasterio.windows import Window, intersect
from shapely import Geometry

from ...data.arrays import Floats
from ...io.labels.antimeridian import wrap_shapes
from ...progress import Progress, job
from .lesson import Lesson
from .workspace import Workspace

MAX_SIDE = 1500  # cells, which is about what a screen shows


@dataclass(frozen=True, eq=False)
class Preview:
    """Scores on cells of `step` by `step` pixels. A cell shows its best, so no target is lost.

    Of land cover, a cell shows its first pixel, whose height is 1 if that has a class.

    Args:
        window: The pixels that it covers.
        heights: From 0 for typical ground to 1 for a clear target, or NaN where there is no score.
        classes, names: The number of each cell's best class, and the names of the classes.
        of_cover: Whether they are classes of land cover.
    """

    window: Window
    step: int
    heights: Floats
    classes: np.ndarray
    names: tuple[str, ...]
    of_cover: bool

    def placing(self, workspace: Workspace) -> tuple[float, ...]:
        """Return GDAL's transform from the cells to the raster's CRS."""
        corner = np.array([self.window.col_off, self.window.row_off], float)
        steps = self.step * np.array([[0, 0], [1, 0], [0, 1]])
        origin, across, down = workspace.scene.grid.to_map(corner + steps)
        return tuple(np.column_stack([origin, across - origin, down - origin]).ravel().tolist())


@job
def preview(
    workspace: Workspace,
    lesson: Lesson,
    corners: Floats,
    area: Geometry | None = None,
    *,
    show: Callable[[Preview], None] | None = None,
    max_side: int = MAX_SIDE,
    progress: Progress | None = None,
) -> Preview | None:
    """Score a view, or return `None` if it misses the raster.

    Args:
        workspace, lesson: The raster, and what to seek in it.
        corners: Rows of x and y round the view, in the raster's CRS.
        area: The area of interest, in that CRS too, if there is one.
        show: Gets the preview each time that more of it is filled in.
        max_side: The most cells along a side. A larger view has several pixels to a cell.
    """
    if (window := _window(workspace, corners)) is None:
        return None
    step = math.ceil(max(window.width, window.height) / max_side)
    shape = math.ceil(window.height / step), math.ceil(window.width / step)
    heights, classes = np.full(shape, np.nan, np.float32), np.zeros(shape, np.uint8)
    found = Preview(window, step, heights, classes, lesson.names, lesson.of_cover)
    region, count = workspace.region(area), 2 if lesson.of_cover else len(lesson.names) + 1
    enter = _enter_classes if lesson.of_cover else _enter_scores
    with lesson.stream(workspace) as stream:
        stream = replace(stream, extent=window)
        with closing(stream.scores(lesson.scorer, count)) as pieces:
            for piece, scores in pieces:
                if intersect(piece, window):
                    if region:
                        scores = np.where(region.covers(piece), scores, np.nan)
                    enter(found, piece, np.moveaxis(scores, 0, -1), lesson)
                    if show:
                        show(found)
    return found


def _window(workspace: Workspace, corners: Floats) -> Window | None:
    grid = workspace.scene.grid
    # A canvas in another CRS gives longitudes within 180, however the raster counts them.
    view = wrap_shapes(np.array([shapely.LineString(corners)]), grid, may_jump=False)
    corners = shapely.get_coordinates(view)
    points = grid.from_map(corners)
    size = grid.width, grid.height
    left, top = np.clip(np.floor(points.min(axis=0)), 0, size).astype(int).tolist()
    right, bottom = np.clip(np.ceil(points.max(axis=0)), 0, size).astype(int).tolist()
    return Window(left, top, right - left, bottom - top) if right > left and bottom > top else None


def _pooled(
    found: Preview, piece: Window, scores: Floats, keeps_best: bool
) -> tuple[tuple[slice, slice], Floats]:
    """Return the cells that a piece meets, and for each its best score or else its first.

    The scores are of shape (rows, columns, bands).
    """
    spans = []
    for axis, ((start, stop), (low, high)) in enumerate(
        zip(piece.toranges(), found.window.toranges())
    ):
        inside = np.arange(max(start, low), min(stop, high))
        cells, firsts = np.unique((inside - low) // found.step, return_index=True)
        if keeps_best and found.step > 1:
            scores = np.fmax.reduceat(scores.take(inside - start, axis), firsts, axis)
        else:
            scores = scores.take(inside[firsts] - start, axis)
        spans.append(slice(cells[0], cells[-1] + 1))
    return (spans[0], spans[1]), scores


def _enter_classes(found: Preview, piece: Window, scores: Floats, lesson: Lesson) -> None:
    place, scores = _pooled(found, piece, scores, keeps_best=False)
    numbers = scores[..., 0]
    found.heights[place] = np.minimum(numbers, 1)
    found.classes[place] = np.fmax(numbers - 1, 0)


def _enter_scores(found: Preview, piece: Window, scores: Floats, lesson: Lesson) -> None:
    place, scores = _pooled(found, piece, scores[..., 1:], keeps_best=True)
    each = (scores - lesson.floors) / (lesson.tops - lesson.floors)
    best = each.max(axis=-1)
    is_better = ~np.isnan(best) & ~(best <= found.heights[place])
    found.heights[place][is_better] = best[is_better]
    found.classes[place][is_better] = each.argmax(axis=-1)[is_better]
