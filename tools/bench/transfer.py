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
from .draws import Task, drawn
from .fresh import SEEDS, Row, Run, measure

DATES = "2015_08_30", "2015_09_09"
MAX_SHORTFALL = 0.05


def run() -> bool:
    table = measure(
        _carried,
        lambda scene, seed: drawn(scene, seed, 4 if scene["name"] == "slovenia" else 1),
        SEEDS[:1],
    )
    rows = pd.DataFrame(
        [one | {"family": row.family} for row in table.itertuples() for one in row.changes]
    )
    rows["better of the two"] = rows[["model", "scene"]].max(axis=1)
    rows["far behind"] = rows["auto"] < rows["better of the two"] - MAX_SHORTFALL
    means = rows.drop(columns="family").groupby("change", sort=False).mean()
    print(f"Mean NAUC by BACKGROUND, then a share of the runs:\n{means.round(3).to_string()}")
    return bool((means["auto"] >= means["better of the two"] - MAX_SHORTFALL).all())


def _carried(task: Task) -> Row:
    place = _place(task)
    shapes = task.labels.features
    if place:
        rows = rasterio.Affine.scale(1, -1)
        shapes = shapes.set_geometry(shapes.affine_transform((place[0] * rows).to_shapely()))
    found, changes = Run.of(ArrayCube(task.cube, *place), replace(task.labels, features=shapes)), []
    for name, other in _changes(task):
        raster = ArrayCube(other.cube, *place if other.cube.shape == task.cube.shape else ())
        row: Row = {"change": name}
        for choice in BACKGROUNDS:
            row[choice] = other.nauc(found.scores(raster, background=choice))
        changes.append(row)
    return {"changes": changes}


def _place(task: Task) -> tuple[rasterio.Affine, rasterio.CRS] | tuple[()]:
    """Place the scene that has dates on the Earth. The others pair only by row and column."""
    if task.scene != "slovenia":
        return ()
    with rasterio.open(shared_file(f"data/scenes/slovenia_{DATES[0]}.tif")) as file:
        return file.transform, file.crs


def _changes(task: Task) -> Iterator[tuple[str, Task]]:
    rng, cube = np.random.default_rng(0), task.cube
    means = np.nanmean(cube, axis=(1, 2), keepdims=True)
    blue = np.linspace(1, 0.1, len(cube))[:, None, None] ** 2
    haze = blue * np.linspace(0.15, 0.25, cube.shape[2])  # thicker on one side

    def hazy(values: Floats) -> Floats:
        return (
            values * (1 - haze[..., : values.shape[2]]) + 1.5 * haze[..., : values.shape[2]] * means
        )

    yield "none", task
    yield "gain of 10%", replace(task, cube=1.1 * cube)
    yield "offset of 10%", replace(task, cube=cube + 0.1 * means.mean())
    yield "1% gain by band", replace(task, cube=cube * rng.normal(1, 0.01, means.shape))
    yield "uneven haze", replace(task, cube=hazy(cube))
    for date in DATES if task.scene == "slovenia" else ():
        with rasterio.open(shared_file(f"data/scenes/slovenia_{date}.tif")) as file:
            yield "another date", replace(task, cube=file.read())
    half = cube.shape[1] // 2
    rows = max(np.s_[:half], np.s_[half:], key=lambda rows: (task.truth[rows] > 1).sum())
    part = replace(task, cube=cube[:, rows], truth=task.truth[rows])
    if (part.truth == 1).any():
        yield "half of the scene", part
        yield "half, with an offset", replace(part, cube=part.cube + 0.1 * means.mean())
        yield "half, with haze", replace(part, cube=hazy(part.cube))
