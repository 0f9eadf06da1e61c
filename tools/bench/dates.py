"""Change between dates: with no labels, from rough labels, and implanted in other scenes."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import rasterio
from rasterio.features import rasterize
from scipy import ndimage
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from ...core.data.arrays import Flags, Floats, Indices
from ...core.data.sources import Labels
from ...core.io.raster.cube import ArrayCube
from ...core.io.raster.opening import open_quietly
from ...core.transfer import Dates
from ...core.workflows import classify, find_anomalies
from ..shared_data import shared_file
from .bounds import at_least, at_most
from .draws import Random, read_values, shared_tool
from .fresh import Row
from .timing import QUIET

Scenes = dict[str, tuple[str, ...]]
TAIZHOU = "data/surveys/taizhou-change"
UNCHANGED, CHANGED = 1, 2
SEEDS = range(8)
# Each is a first date and a real second one, or else a scene of which one is simulated.
TUNED: Scenes = {
    "slovenia": ("scenes/slovenia_2015_08_30.tif", "scenes/slovenia_2015_09_09.tif"),
    "berlin-hymap": ("surveys/berlin-hymap/cube.tif",),
    "marida-ships": ("surveys/marida-ships/cube.tif",),
    "dead-trees": ("surveys/dead-trees-ar037/cube.tif",),
    "denmark-crops": ("surveys/denmark-crops/cube.tif",),
    "abu_airport_1": ("tasks/scenes/abu_airport_1.tif",),
    "salinas_a": ("scenes/salinas_a.tif",),
}
LEFT_OUT: Scenes = {
    "havelland": ("surveys/havelland/cube.tif",),
    "weedmap": ("surveys/weedmap/cube.tif",),
    "hydice_urban": ("tasks/scenes/hydice_urban.tif",),
    "indian_pines": ("tasks/scenes/indian_pines.tif",),
    "landsat5_amazon": ("tasks/scenes/landsat5_amazon.tif",),
    "sentinel2_amazon": ("tasks/scenes/sentinel2_amazon.tif",),
}
LARGEST_SIDE, PATCHES, PATCH_SIDE, FLOODED = 300, 8, 7, 0.5
NOISE, SHIFT = 0.1, 0.3  # in a band's deviations, and in pixels
GRID = rasterio.Affine(30, 0, 500_000, 0, -30, 4_000_000)
TAIZHOU_FIGURES = {"auc": 0.998, "kappa": 0.935, "kappa from labels": 0.931}
KAPPAS = {"patches": 0.942, "flood": 0.950}
FALSE_SHARE = {"no change": 0.0}


def run() -> bool:
    first, *further = sorted(shared_file(TAIZHOU).glob("date_*.tif"))
    with rasterio.open(shared_file(f"{TAIZHOU}/truth.tif")) as file:
        truth = file.read(1)
    with Dates(first, further) as stack:
        taizhou = pd.Series(_unlabelled(stack, truth))
        taizhou["kappa from labels"] = np.mean([_labelled(stack, truth, seed) for seed in SEEDS])
    print(f"Taizhou:\n{taizhou.round(3).to_string()}")

    groups = {"tuned": TUNED, "left out": LEFT_OUT}
    table = pd.DataFrame(
        {"scenes": group, "scene": name, **row}
        for group, scenes in groups.items()
        for name, files in scenes.items()
        for row in _implanted(files)
    )
    print(
        table.pivot(index=["scenes", "scene"], columns="change").dropna(axis=1).round(3).to_string()
    )
    means = table.drop(columns="scene").groupby(["scenes", "change"]).mean()
    print(f"Means:\n{means.round(3).to_string()}")
    left_out = means.loc["left out"]
    checks = [
        at_least("Taizhou", taizhou, TAIZHOU_FIGURES, margin=0.008),
        at_least("Kappa of the list", left_out["kappa"], KAPPAS, margin=0.02),
        at_most("Share that is listed", left_out["listed"], FALSE_SHARE, margin=0.005),
    ]
    return all(checks)


def _unlabelled(stack: Dates, truth: Indices) -> Row:
    """Judge the map of change and its default list, wherever the truth is known."""
    with tempfile.TemporaryDirectory() as folder:
        found = find_anomalies(stack, output_map=Path(folder, "map.tif"), progress=QUIET)
        with rasterio.open(Path(folder, "map.tif")) as file:
            scores = file.read(1)
    is_listed = np.zeros(truth.shape, bool)
    if len(found):
        is_listed = rasterize(found.geometry, truth.shape, transform=stack.grid.transform) > 0
    is_known = (truth > 0) & ~np.isnan(scores)
    is_changed = truth[is_known] == CHANGED
    if not is_changed.any():
        return {"listed": is_listed.mean()}
    return {
        "auc": roc_auc_score(is_changed, scores[is_known]),
        "kappa": cohen_kappa_score(is_changed, is_listed[is_known]),
    }


def _labelled(stack: Dates, truth: Indices, seed: int) -> float:
    """Return the kappa of a class map from rough labels, in the fields that have none."""
    rng, values = np.random.default_rng(seed), (UNCHANGED, CHANGED)
    tasks = [shared_tool("draw_tasks")["area"](rng, "", truth, value) for value in values]
    shapes = geopandas.GeoSeries([one for task in tasks for one in task.positives])
    classes = [f"class {value}" for value, task in zip(values, tasks) for _ in task.positives]
    placed = shapes.affine_transform(stack.grid.transform.to_shapely())
    labels = Labels(geopandas.GeoDataFrame({"class": classes}, geometry=placed), "class")
    with tempfile.TemporaryDirectory() as folder:
        classify(stack, labels, Path(folder, "map.tif"), progress=QUIET)
        with rasterio.open(Path(folder, "map.tif")) as file:
            mapped = file.read(1)
    is_tested = np.any([task.units > 0 for task in tasks], axis=0)
    is_tested &= rasterize(shapes, truth.shape) == 0
    return float(cohen_kappa_score(truth[is_tested], mapped[is_tested]))


def _implanted(files: tuple[str, ...]) -> Iterator[Row]:
    """Yield a row for each kind of change that is put into the second date."""
    rng = np.random.default_rng(0)
    before, *real = map(_read, files)
    for change, implant in (("no change", _unchanged), ("patches", _patches), ("flood", _flood)):
        after, is_changed = implant(real[0] if real else before, rng)
        dates = [before, after if real else _seen_again(after, before, rng)]
        first, second = (ArrayCube(one, GRID, "EPSG:32633") for one in dates)
        truth = np.where(is_changed, CHANGED, UNCHANGED)
        yield {"change": change, **_unlabelled(Dates(first, [second]), truth)}


def _read(name: str) -> Floats:
    with open_quietly(str(shared_file(f"data/{name}"))) as file:
        cube = read_values(file)[:, :LARGEST_SIDE, :LARGEST_SIDE]
    return cube[_deviations(cube).ravel() > 0]


def _deviations(cube: Floats) -> Floats:
    return np.nanstd(cube, axis=(1, 2), keepdims=True)


def _seen_again(cube: Floats, scene: Floats, rng: Random) -> Floats:
    """Move a cube out of register, add noise, and give each band another gain and offset."""
    deviations = _deviations(scene)
    moved = ndimage.shift(cube, (0, SHIFT, SHIFT), order=1, mode="nearest")
    noisy = moved + rng.normal(0, NOISE * deviations, cube.shape)
    return noisy * rng.uniform(0.7, 1.3, deviations.shape) + rng.normal(0, 0.3 * deviations)


def _unchanged(cube: Floats, rng: Random) -> tuple[Floats, Flags]:
    return cube, np.zeros(cube.shape[1:], bool)


def _patches(cube: Floats, rng: Random) -> tuple[Floats, Flags]:
    """Put into some squares other ground of the same scene, which is 1.5 deviations unlike."""
    changed, flags = cube.copy(), np.zeros(cube.shape[1:], bool)
    deviations, done = _deviations(cube), 0
    while done < PATCHES:
        corners = rng.integers(np.array(flags.shape) - PATCH_SIDE, size=(2, 2))
        here, there = (np.s_[..., r : r + PATCH_SIDE, c : c + PATCH_SIDE] for r, c in corners)
        gaps = np.sqrt(np.mean(((cube[here] - cube[there]) / deviations) ** 2, axis=0))
        if np.median(gaps) > 1.5:
            changed[here], flags[here] = cube[there], True
            done += 1
    return changed, flags


def _flood(cube: Floats, rng: Random) -> tuple[Floats, Flags]:
    """Cover the low half of a random terrain with dark, even water."""
    heights = ndimage.gaussian_filter(rng.normal(size=cube.shape[1:]), 15)
    flags = heights < np.quantile(heights, FLOODED)
    darkest = np.nanquantile(cube, 0.02, axis=(1, 2), keepdims=True)
    water = darkest * np.linspace(1, 0.3, len(cube))[:, None, None]
    return np.where(flags, rng.normal(water, 0.05 * _deviations(cube), cube.shape), cube), flags
