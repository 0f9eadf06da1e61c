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


def read_thinned(scene: Scene, step: int, progress: Progress) -> Floats:
    """Read every so many rows and columns of a scene."""
    height, width = scene.dataset.shape
    windows = scene.windows()
    if scene.layout.rows < step:  # the rows between need not be read
        windows = [Window(0, top, width, 1) for top in range(0, height, step)]
    picture = np.empty((math.ceil(height / step), math.ceil(width / step), len(scene.bands)))
    for done, window in enumerate(windows):
        progress.report(done / len(windows))
        part = scene.read(window)[-window.row_off % step :: step, -window.col_off % step :: step]
        top, left = math.ceil(window.row_off / step), math.ceil(window.col_off / step)
        picture[top : top + part.shape[0], left : left + part.shape[1]] = part
    return picture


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
