"""Small images of a raster, for a report."""

import math

import numpy as np
from rasterio.windows import Window

from ..data.arrays import Floats, Indices
from ..progress import Progress
from .scene import Scene
from .score_map import ScoreMap

OVERVIEW_SIDE = 600


def overview_step(window: Window, side: int = OVERVIEW_SIDE) -> int:
    """Return how many pixels a side must become one, for a window to fit in a picture."""
    return math.ceil(max(window.width, window.height) / side)


def read_thinned(scene: Scene, window: Window, step: int, progress: Progress) -> Floats:
    """Read every so many rows and columns of a window."""
    progress.report(0)
    if step == 1:
        return scene.read(window)
    tops, rows = range(window.row_off, window.row_off + window.height, step), []
    for done, top in enumerate(tops):
        progress.report(done / len(tops))
        rows.append(scene.read(Window(window.col_off, top, window.width, 1))[0, ::step].copy())
    return np.array(rows)


def highest_scores(surface: ScoreMap, step: int, progress: Progress) -> Floats:
    """Shrink a map to the highest score in each square, so that no small target is lost."""
    height, width = (math.ceil(side / step) for side in surface.scene.dataset.shape)
    shrunk = np.full((height, width), np.nan)
    for tile in surface.tiles(-np.inf, progress):
        rows = _starts(tile.top, tile.scores.shape[0], step)
        columns = _starts(tile.left, tile.scores.shape[1], step)
        part = np.fmax.reduceat(np.fmax.reduceat(tile.scores, rows, 0), columns, 1)
        into = np.ix_((tile.top + rows) // step, (tile.left + columns) // step)
        shrunk[into] = np.fmax(shrunk[into], part)
    return shrunk


def _starts(first: int, count: int, step: int) -> Indices:
    return np.unique(np.arange(first, first + count) // step, return_index=True)[1]
