"""A model on another date, in other light, or on other ground, under each choice of background."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import rasterio

from ...core.data.arrays import Floats
from ...core.data.options import BACKGROUNDS
from ...core.io.raster.cube import ArrayCube
from ..shared_data import shared_file
from .bounds import NAUC_NOISE, at_least
from .draws import Task, drawn
from .fresh import SEEDS, Row, Run, measure

DATES = "2015_08_30", "2015_09_09"
FAR_BEHIND = 0.05
AUTO_NAUC = {
    "none": 0.724,
    "gain of 10%": 0.724,
    "offset of 10%": 0.724,
    "1% gain by band": 0.724,
    "uneven haze": 0.723,
    "another date": 0.302,
    "half of the scene": 0.714,
    "half, with an offset": 0.673,
    "half, with haze": 0.694,
}


def run() -> bool:
    table = measure(
        _carried,
        lambda scene, seed: drawn(scene, seed, 4 if scene["name"] == "slovenia" else 1),
        SEEDS[:1],
    )
    rows = pd.DataFrame(table["changes"].explode().tolist())
    rows["better of the two"] = rows[["model", "scene"]].max(axis=1)
    rows["far behind"] = rows["auto"] < rows["better of the two"] - FAR_BEHIND
    means = rows.groupby("change", sort=False).mean()
    print(f"Mean NAUC by BACKGROUND, then a share of the runs:\n{means.round(3).to_string()}")
    return at_least("NAUC with BACKGROUND=auto", means["auto"], AUTO_NAUC, NAUC_NOISE)


def _carried(task: Task) -> Row:
    """Learn a model on the task, and score it on each changed copy of the raster."""
    place = _place(task)
    shapes = task.labels.features
    if place:
        transform, _ = place
        to_map = transform * rasterio.Affine.scale(1, -1)
        shapes = shapes.set_geometry(shapes.affine_transform(to_map.to_shapely()))
    found = Run.of(ArrayCube(task.cube, *place), replace(task.labels, features=shapes))
    changes = []
    for name, other in _changes(task):
        is_whole = other.cube.shape == task.cube.shape
        raster = ArrayCube(other.cube, *place) if is_whole else ArrayCube(other.cube)
        row: Row = {"change": name}
        for choice in BACKGROUNDS:
            row[choice] = other.nauc(found.scores(raster, background=choice))
        changes.append(row)
    return {"changes": changes}


def _place(task: Task) -> tuple[rasterio.Affine, rasterio.CRS] | tuple[()]:
    """Return the transform and CRS of the one scene with other dates. The rest need none."""
    if task.scene != "slovenia":
        return ()
    with rasterio.open(shared_file(f"data/scenes/slovenia_{DATES[0]}.tif")) as file:
        return file.transform, file.crs


def _changes(task: Task) -> Iterator[tuple[str, Task]]:
    rng = np.random.default_rng(0)
    cube = task.cube
    means = np.nanmean(cube, axis=(1, 2), keepdims=True)
    blue = np.linspace(1, 0.1, len(cube))[:, None, None] ** 2
    haze = blue * np.linspace(0.15, 0.25, cube.shape[2])  # thicker on one side

    def hazy(values: Floats) -> Floats:
        return values * (1 - haze) + 1.5 * haze * means

    yield "none", task
    yield "gain of 10%", replace(task, cube=1.1 * cube)
    yield "offset of 10%", replace(task, cube=cube + 0.1 * means.mean())
    yield "1% gain by band", replace(task, cube=cube * rng.normal(1, 0.01, means.shape))
    yield "uneven haze", replace(task, cube=hazy(cube))
    if task.scene == "slovenia":
        for date in DATES:
            with rasterio.open(shared_file(f"data/scenes/slovenia_{date}.tif")) as file:
                yield "another date", replace(task, cube=file.read())
    half = cube.shape[1] // 2
    rows = max(np.s_[:half], np.s_[half:], key=lambda rows: (task.truth[rows] > 1).sum())
    part = replace(task, cube=cube[:, rows], truth=task.truth[rows])
    if (part.truth == 1).any():
        yield "half of the scene", part
        yield "half, with an offset", replace(part, cube=part.cube + 0.1 * means.mean())
        yield "half, with haze", replace(part, cube=hazy(part.cube))
