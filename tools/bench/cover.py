"""`classify` from rough polygons, beside random forests on the exact and on the rough pixels."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from rasterio.features import rasterize
from scipy import ndimage
from sklearn.ensemble import RandomForestClassifier

from ...core.data.arrays import Flags, Floats, Indices
from ...core.data.sources import Labels
from ...core.io.raster.opening import open_quietly
from ...core.workflows import classify
from ..shared_data import shared_file
from .bounds import at_least
from .draws import FLIP, read_values, scenes, shared_tool
from .fresh import Row
from .timing import QUIET

SEEDS = (*range(1, 9), *range(21, 29))  # those from 11 to 18 served for tuning
LEAST_PIXELS = 100  # of a class
FOREST_PIXELS = 3000
RIGHT = {
    "landsat5_amazon": 0.994,
    "sentinel2_amazon": 0.930,
    "indian_pines": 0.572,
    "slovenia": 0.422,
    "mean": 0.730,
}


def run() -> bool:
    table = measure(SEEDS)
    means = table.groupby("scene", sort=False).mean()
    means.loc["mean"] = means.mean()
    print(f"Shares of the pixels in fields without a label, over {len(SEEDS)} draws a scene:")
    print(means.round(3).to_string())
    return at_least("Share of pixels that are right", means["right"], RIGHT, margin=0.01)


def measure(seeds: Iterable[int], with_forests: bool = True) -> pd.DataFrame:
    """Return a row for each scene of areas and each seed."""
    parts = Parallel(-1)(
        delayed(lambda one: [*_on_scene(one, seeds, with_forests)])(scene)
        for scene in scenes()
        if "areas" in scene
    )
    return pd.DataFrame([row for part in parts for row in part])


def _on_scene(scene: dict[str, Any], seeds: Iterable[int], with_forests: bool) -> Iterator[Row]:
    """Yield a row for each seed.

    An odd seed labels every class that has several fields. An even one labels only the classes
    that the fresh tasks use.
    """
    with open_quietly(str(shared_file("data/scenes") / scene["cube"])) as file:
        cube = read_values(file)
    with open_quietly(str(shared_file("data/scenes") / scene["truth"])) as file:
        truth = np.where(np.isnan(cube[0]), 0, file.read(1).astype(int))
    every = [
        value
        for value in np.setdiff1d(truth, 0).tolist()
        if (truth == value).sum() > LEAST_PIXELS
        and ndimage.label(truth == value, np.ones((3, 3)))[1] > 1
    ]
    for seed in seeds:
        rng = np.random.default_rng(seed)
        values = every if seed % 2 else scene["areas"]
        tasks = [shared_tool("draw_tasks")["area"](rng, "", truth, value) for value in values]
        inside = np.array([rasterize(task.positives, truth.shape) > 0 for task in tasks])
        wanted = np.zeros(truth.shape, int)
        for number, task in enumerate(tasks, 1):
            wanted[task.units > 0] += number
        wanted[inside.any(axis=0)] = 0
        shapes = geopandas.GeoSeries([one for task in tasks for one in task.positives])
        classes = [value for value, task in zip(values, tasks) for _ in task.positives]
        features = geopandas.GeoDataFrame(
            {"class": classes}, geometry=shapes.affine_transform(FLIP)
        )
        mapped = _mapped(cube, Labels(features, "class"))
        is_tested = wanted > 0
        is_other = (truth > 0) & ~np.isin(truth, values) & ~inside.any(axis=0)
        row: Row = {"scene": scene["name"], "right": np.mean((mapped == wanted)[is_tested])}
        if with_forests:
            is_exact = truth == np.array(values)[:, None, None]
            for name, pixels in (("exact", inside & is_exact), ("rough", inside)):
                row[f"forest, {name}"] = np.mean(
                    _forest(cube, pixels, is_tested, rng) == wanted[is_tested]
                )
        row["no class"] = np.mean(mapped[is_tested] == 0)
        row["no class, of other cover"] = (
            np.mean(mapped[is_other] == 0) if is_other.any() else np.nan
        )
        yield row


def _mapped(cube: Floats, labels: Labels) -> Indices:
    with tempfile.TemporaryDirectory() as folder:
        classify(cube, labels, Path(folder, "map.tif"), progress=QUIET)
        with open_quietly(str(Path(folder, "map.tif"))) as file:
            return np.asarray(file.read(1))


def _forest(cube: Floats, pixels: Flags, tested: Flags, rng: np.random.Generator) -> Indices:
    """Train a forest on one layer of training pixels for each class, and classify the rest."""
    classes, rows, columns = rng.permutation(np.argwhere(pixels))[:FOREST_PIXELS].T
    forest = RandomForestClassifier(random_state=0).fit(cube[:, rows, columns].T, classes + 1)
    return np.asarray(forest.predict(cube[:, tested].T))
