"""The scores that a map gives to known targets."""

from __future__ import annotations

import numpy as np
import shapely
from pandas import DataFrame
from shapely import Geometry

from ...data.arrays import Floats
from ...progress import steps
from ..labels.truth import Truth
from ..raster.regions import Region, overlaps
from ..raster.scene import Scene
from ..raster.shapes import roughly_within
from .stream import Stream

MAX_TARGET_PIXELS = 2**20  # for the AUC; of more, every so many are taken


def read_targets(truth: Truth, scene: Scene) -> tuple[DataFrame, Floats]:
    """Return a table of each target's status and best score, and their pixels' scores, sorted.

    The status is `not mapped`, `training`, or for now `found`. Only the last kind give pixels.
    """
    is_trained = overlaps(truth.drawn, truth.training)
    frame = shapely.box(0, 0, scene.grid.width, scene.grid.height)
    area = shapely.area(roughly_within(truth.drawn.to_numpy(), frame)).sum()
    every = 1 + int(area // MAX_TARGET_PIXELS)
    peaks, pixels = [], []
    targets = zip(steps(truth.drawn), truth.grown, truth.is_grown, is_trained)
    for drawn, grown, is_grown, trained in targets:
        peak, own = _read(grown, is_grown, every, scene)
        if is_grown and drawn.area:
            _, own = _read(drawn, False, every, scene)
        peaks.append(peak)
        if not (trained or np.isnan(peak)):  # a point or a line does not say which pixel is meant
            pixels.append(own if drawn.area and len(own) else [peak])
    status = np.where(np.isnan(peaks), "not mapped", np.where(is_trained, "training", "found"))
    columns = {"status": status, "score": peaks, "false_px": np.nan, "false_det": np.nan}
    return DataFrame(columns, index=truth.drawn.index), np.sort(np.concatenate([[], *pixels]))


def _read(shape: Geometry, touching: bool, every: int, scene: Scene) -> tuple[float, Floats]:
    """Return the highest score in a shape, and every so many of its scores."""
    peak = np.nan
    some = [np.empty(0)]
    for block in Stream(scene, Region([shape], touching)).blocks():
        peak = np.fmax.reduce(block.pixels, axis=None, initial=peak)
        some.append(block.pixels[::every, 0].copy())
    return float(peak), np.concatenate(some)
