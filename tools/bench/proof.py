"""How often the intervals from a checked sample hold the truth, on real maps.

Each map is learned from rough labels. Samples are drawn from it again and again, and the scene's
truth answers them.
"""

import tempfile
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import pandas as pd
import shapely
from joblib import Parallel, delayed
from scipy import ndimage

from ...core import log
from ...core.data.arrays import Floats, Indices
from ...core.data.sources import Labels
from ...core.io.maps.score_map import ScoreMap, open_scores
from ...core.io.raster.opening import open_quietly
from ...core.steps.peak_cells import find_peaks
from ...core.steps.sample_drawing import draw_on_peaks
from ...core.steps.sample_estimates import estimate_count
from ...core.workflows import classify, find_targets
from ...core.workflows.sample import draw_sample, estimate
from .bounds import at_least
from .draws import FLIP, Task, drawn, folder_of, read_values, scenes, shared_tool
from .fresh import Row
from .timing import QUIET

SEED = 3  # the design and the intervals were chosen on the tasks of seeds 1 and 2
SIZES, REPEATS = (100, 300), 50
RARE = 0.02  # of the ground
AREAS_HELD = {
    (100, "common"): 0.968,
    (100, "rare"): 0.968,
    (300, "common"): 0.969,
    (300, "rare"): 0.956,
}
COUNTS_HELD = {100: 0.997, 300: 0.997}
NOISE = 0.03


def run() -> bool:
    every = scenes("surveys") + scenes()
    areas = measure_areas(one for one in every if "areas" in one)
    counts = measure_counts(one for one in every if {"objects", "implants"} & {*one})
    held = areas.groupby(["size", "class"])["held"].mean()
    return all(
        [
            at_least("Areas held", held, AREAS_HELD, NOISE),
            at_least("Counts held", counts.groupby("size")["held"].mean(), COUNTS_HELD, NOISE),
        ]
    )


def measure_areas(entries: Iterable[dict[str, Any]]) -> pd.DataFrame:
    """Print and return a row for each class of each sample."""
    parts = Parallel(-1)(delayed(_area_rows)(one) for one in entries)
    table = pd.DataFrame([row for part in parts for row in part])
    print("Areas. The widths are shares of the true area, and Wald's are Olofsson's own intervals:")
    figures = {"held": "mean", "held, Wald": "mean", "width": "median", "width, Wald": "median"}
    for keys in (["scene"], ["size", "class"]):
        print(table.groupby(keys).agg(figures).round(3).to_string(), end="\n\n")
    each = table.groupby(["scene", "value", "size"])[["held", "held, Wald"]].mean()
    print(f"The worst class at any size:\n{each.min().round(3).to_string()}\n")
    return table


def measure_counts(entries: Iterable[dict[str, Any]]) -> pd.DataFrame:
    """Print and return a row for each sample of each map of scores."""
    parts = Parallel(-1)(delayed(_count_rows)(one) for one in entries)
    table = pd.DataFrame([row for part in parts for row in part])
    print("Counts. 'held' is of the targets in any cell, and 'held, all' of all in the scene:")
    figures = dict.fromkeys(["targets", "in cells", "held", "held, all", "warned"], "mean")
    figures |= dict.fromkeys(["estimate", "width", "by yes or no"], "median")
    for keys in (["scene", "size"], ["size"]):
        print(table.groupby(keys).agg(figures).round(3).to_string(), end="\n\n")
    return table


def _area_rows(scene: dict[str, Any]) -> list[Row]:
    with warnings.catch_warnings(), QUIET.running():
        warnings.simplefilter("ignore")
        mapped, truth = _class_map(scene)
        return [row for size in SIZES for row in _area_samples(scene["name"], mapped, truth, size)]


def _class_map(scene: dict[str, Any]) -> tuple[Floats, Indices]:
    """Return a map in the truth's own codes, with no data where there is no truth."""
    with open_quietly(str(folder_of(scene) / scene["cube"])) as file:
        cube = read_values(file)
    with open_quietly(str(folder_of(scene) / scene["truth"])) as file:
        truth = np.where(np.isnan(cube).any(axis=0), 0, file.read(1).astype(int))
    rng, values = np.random.default_rng(SEED), sorted(scene["areas"])
    bags = [
        (value, shape)
        for value in values
        for shape in shared_tool("draw_tasks")["area"](rng, "", truth, value).positives
    ]
    features = geopandas.GeoDataFrame(bags, columns=["class", "geometry"])
    labels = Labels(features.set_geometry(features.affine_transform(FLIP)), "class")
    with tempfile.TemporaryDirectory() as folder:
        classify(cube, labels, Path(folder, "map.tif"))
        with open_quietly(str(Path(folder, "map.tif"))) as file:
            codes = np.array([0, *values])[np.where(truth > 0, file.read(1), 0)]
    return np.where(truth > 0, codes, np.nan)[None], truth


def _area_samples(name: str, mapped: Floats, truth: Indices, size: int) -> Iterator[Row]:
    """A true class that was neither mapped nor met has the interval of "no class"."""
    values, pixels = np.unique(truth[truth > 0], return_counts=True)
    for seed in range(REPEATS):
        points = draw_sample(mapped, size, seed=seed).points
        found = estimate(mapped, points.assign(answer=truth[points["row"], points["column"]]))
        table = found.table.assign(margin=np.roll(found.confusion.margins, -1)).set_index("class")
        for value, true in zip(values, pixels / 10_000):
            row = table.loc[str(value)] if str(value) in table.index else table.iloc[-1]
            yield {
                "scene": name,
                "value": value,
                "size": size,
                "class": "rare" if true * 10_000 < RARE * pixels.sum() else "common",
                "held": row["low_ha"] - 1e-9 <= true <= row["high_ha"] + 1e-9,
                "held, Wald": abs(row["true_ha"] - true) <= row["margin"] + 1e-9,
                "width": (row["high_ha"] - row["low_ha"]) / true,
                "width, Wald": 2 * row["margin"] / true,
            }


def _count_rows(scene: dict[str, Any]) -> list[Row]:
    rows: list[Row] = []
    with warnings.catch_warnings(), QUIET.running(), tempfile.TemporaryDirectory() as folder:
        warnings.simplefilter("ignore")
        tasks = [one for one in drawn(scene, SEED, draws=1) if one.family != "areas"]
        for number, task in enumerate(tasks[:2], 1):
            path = Path(folder, "map.tif")
            find_targets(task.raster, task.labels, output_map=path)
            with open_scores(path) as surface:
                own = (row for size in SIZES for row in _count_samples(surface, task, size))
                rows += [row | {"scene": f"{scene['name']} {number}"} for row in own]
    return rows


def _count_samples(surface: ScoreMap, task: Task, size: int) -> Iterator[Row]:
    """The counts are also made as by someone who only says whether each point touches a target."""
    in_bags, bagged = ndimage.label(task.exact, np.ones((3, 3)))
    numbers = np.where(task.truth > 1, task.truth + bagged, in_bags)
    middles = ndimage.center_of_mass(numbers > 0, numbers, np.setdiff1d(numbers, 0))
    rows, columns = np.transpose(middles) + 0.5
    # A middle that lies just between two peaks must be in one cell.
    targets = shapely.STRtree(shapely.points(columns + 1e-4, rows + 1.7e-4))
    is_touched = ndimage.maximum_filter(numbers > 0, 3)

    peaks = find_peaks(surface, size)
    cells = peaks.cells(np.arange(len(peaks.places)), *numbers.shape)
    held = np.zeros(numbers.shape, int)
    held[tuple(peaks.places.T)] = np.bincount(targets.query(cells, "contains")[0], None, len(cells))
    for seed in range(REPEATS):
        points = draw_on_peaks(surface, peaks, size, np.random.default_rng(seed)).points
        places = points["row"], points["column"]
        with log.held_back() as journal:
            checked = points.assign(answer=held[places])
            found = estimate_count(surface.scene, (), checked, None).figures
        low, high = found["count_low"], found["count_high"]
        yield {
            "size": size,
            "targets": len(rows),
            "in cells": held.sum() / len(rows),
            "held": low <= held.sum() <= high,
            "held, all": low <= len(rows) <= high,
            "warned": any("lower bound" in one for one in journal.warnings),
            "estimate": found["count"] / len(rows),
            "width": (high - low) / len(rows),
            "by yes or no": points["weight"] @ is_touched[places] / len(rows),
        }
