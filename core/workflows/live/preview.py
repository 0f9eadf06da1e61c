"""The scores of the part of a raster that is in view."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import shapely
from rasterio.windows import Window, intersect
from scipy.ndimage import maximum_filter

from ...data.arrays import Floats, Indices
from ...io.labels.antimeridian import wrap_shapes
from ...io.maps.stream import Stream
from ...progress import Progress, job
from .workspace import Lesson, Workspace

MAX_SIDE = 1500  # cells, which is about what a screen shows
PEAKS, PEAK_SPACING = 25, 9


@dataclass(frozen=True, eq=False)
class Preview:
    """Scores on cells of `step` by `step` pixels. A cell shows its best, so no target is lost.

    Args:
        window: The pixels that it covers.
        heights: From 0 for typical ground to 1 for a clear target, or NaN where there is no score.
        classes, names: The number of each cell's best class, and the names of the classes.
    """

    window: Window
    step: int
    heights: Floats
    classes: np.ndarray
    names: tuple[str, ...]

    def on_grid(self, cells: Floats) -> Floats:
        """Take the columns and rows of `cells`, along the last axis, to the raster's grid."""
        return cells * self.step + np.array([self.window.col_off, self.window.row_off])

    def peaks(self) -> tuple[Indices, Indices]:
        """Return the rows and the columns of the highest cells that stand apart."""
        heights = np.nan_to_num(self.heights)
        rows, columns = np.nonzero(
            (heights == maximum_filter(heights, PEAK_SPACING)) & (heights > 0)
        )
        best = np.argsort(-heights[rows, columns], kind="stable")[:PEAKS]
        return rows[best], columns[best]


@job
def preview(
    workspace: Workspace,
    lesson: Lesson,
    corners: Floats,
    *,
    show: Callable[[Preview], None] | None = None,
    max_side: int = MAX_SIDE,
    progress: Progress | None = None,
) -> Preview | None:
    """Score a view, or return `None` if it misses the raster.

    Args:
        workspace, lesson: The raster, and what to seek in it.
        corners: Rows of x and y round the view, in the raster's CRS.
        show: Gets the preview each time that more of it is filled in.
        max_side: The most cells along a side. A larger view has several pixels to a cell.
    """
    if (window := _window(workspace, corners)) is None:
        return None
    step = math.ceil(max(window.width, window.height) / max_side)
    shape = math.ceil(window.height / step), math.ceil(window.width / step)
    names = tuple(lesson.model.fits)
    found = Preview(
        window, step, np.full(shape, np.nan, np.float32), np.zeros(shape, np.uint8), names
    )
    with workspace.opened() as scene:
        stream = Stream(scene, precision=lesson.precision, extent=window)
        with closing(stream.scores(lesson.scorer, len(names) + 1)) as pieces:
            for piece, scores in pieces:
                if intersect(piece, window):
                    _enter(found, piece, np.moveaxis(scores[1:], 0, -1), lesson)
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


def _enter(found: Preview, piece: Window, scores: Floats, lesson: Lesson) -> None:
    """Pool a piece's scores, of shape (rows, columns, classes), into the cells that it meets."""
    spans = []
    for axis, ((start, stop), (low, high)) in enumerate(
        zip(piece.toranges(), found.window.toranges())
    ):
        inside = np.arange(max(start, low), min(stop, high))
        cells, firsts = np.unique((inside - low) // found.step, return_index=True)
        scores = scores.take(inside - start, axis)
        scores = np.fmax.reduceat(scores, firsts, axis) if found.step > 1 else scores
        spans.append(slice(cells[0], cells[-1] + 1))
    each = (scores - lesson.floors) / (lesson.tops - lesson.floors)
    place = spans[0], spans[1]
    best = each.max(axis=-1)
    is_better = ~np.isnan(best) & ~(best <= found.heights[place])
    found.heights[place][is_better] = best[is_better]
    found.classes[place][is_better] = each.argmax(axis=-1)[is_better]
