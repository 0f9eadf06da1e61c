"""How many false alarms a list of detections holds, against the number that was asked for."""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import rasterio
from geopandas import GeoDataFrame
from rasterio.features import rasterize
from scipy import ndimage

from ...core.data.arrays import Floats, Indices
from ...core.data.options import LearnOptions, Limit
from ...core.data.sources import Labels, RasterSource
from ...core.io.example import CRS, TRANSFORM
from ...core.io.maps.score_map import open_scores
from ...core.workflows import example_scene, extract_detections, find_targets
from ..shared_data import shared_file
from .bounds import Figures, at_most, cells
from .timing import QUIET

BUDGETS = 3, 10, 30, 100  # false alarms on the whole map
SEEDS = range(100, 110)  # none was used for tuning
NOISE_SIDE = 400
MEDIAN_RATIOS = {
    "example scene, auto": (0.00, 0.80, 0.93, 0.98),
    "example scene, mi-smf": (0.33, 0.80, 0.93, 0.98),
    "noise": (1.00, 1.00, 1.00, 1.00),
    "smooth noise": (1.33, 1.10, 1.03, 1.01),
    "smooth noise, 300 targets": (1.34, 1.10, 1.04, 1.01),
    "heavy-tailed noise": (1.50, 1.15, 1.05, 1.02),
    "noise, faint targets": (0.67, 0.70, 0.85, 0.95),
    "objects": (1.08, 0.93, 0.97, 1.02),
    "subpixel": (0.76, 0.91, 1.01, 1.01),
    "panels": (1.02, 0.92, 0.98, 1.02),
    "areas": (0.00, 0.00, 0.17, 0.44),
}
MARGIN = 1.5  # false alarms


@dataclass(frozen=True, eq=False)
class Trial:
    """A map, and its truth: 0 where nothing is known, 1 on background, more on each target."""

    kind: str
    path: Path
    truth: Indices

    def hits(self, detections: GeoDataFrame) -> Indices:
        """Return the truth at each detection's peak. A peak beside a target counts as a hit."""
        with rasterio.open(self.path) as file:
            places = rasterio.transform.rowcol(file.transform, detections["x"], detections["y"])
        near = ndimage.maximum_filter(self.truth, 3)
        return np.where(near > 1, near, self.truth)[tuple(np.array(places, np.intp))]

    def ratios(self) -> dict[int, float]:
        """Return the false alarms delivered over those asked for, on the known background."""
        source = RasterSource(str(self.path))
        with open_scores(source) as surface:
            hectares = surface.hectares
            share = (self.truth == 1).sum() / surface.pixels
        lists = (
            extract_detections(source, Limit(None, b / hectares), progress=QUIET) for b in BUDGETS
        )
        counts = [(self.hits(one) == 1).sum() for one in lists]
        return {budget: count / (budget * share) for budget, count in zip(BUDGETS, counts)}


def run() -> bool:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        generated = _print_ratios([*_example_scenes(folder), *_noise_maps(folder)])
        tasks = json.loads(shared_file("data/tasks/tasks.json").read_text())
        real = _print_ratios([_task(task, folder) for task in tasks])
    errors = _errors(pd.concat([generated, real]).stack())
    recorded = _errors(cells(MEDIAN_RATIOS, BUDGETS))
    return at_most("False alarms over or under the budget", errors, recorded, MARGIN, factor=1.1)


def _errors(ratios: Figures) -> Figures:
    """Turn each ratio into the number of false alarms by which the list misses its budget."""
    return {(kind, budget): abs(ratio - 1) * budget for (kind, budget), ratio in ratios.items()}


def _print_ratios(trials: list[Trial]) -> pd.DataFrame:
    """Print a summary of each kind of map, and return its median ratio for each budget."""
    index = pd.MultiIndex.from_tuples([(trial.kind, trial.path.name) for trial in trials])
    ratios = pd.DataFrame([trial.ratios() for trial in trials], index)
    within = ((ratios >= 0.5) & (ratios <= 2)).groupby(level=0, sort=False).mean()
    medians = ratios.groupby(level=0, sort=False).median()
    both = pd.concat({"median delivered / budget": medians, "share within 2x": within}, axis=1)
    print("", both.to_string(float_format="%.2f"), sep="\n", flush=True)
    return medians


def _example_scenes(folder: Path) -> Iterator[Trial]:
    for seed in SEEDS:
        points, targets = example_scene(folder / "scene.tif", seed=seed)
        raster = RasterSource(str(folder / "scene.tif"))
        for method in ("auto", "mi-smf"):
            path = folder / f"{method}-{seed}.tif"
            labels = Labels(points, position_error=None)
            find_targets(raster, labels, LearnOptions(method), output_map=path, progress=QUIET)
            truth = rasterize(targets.geometry, _read(path).shape, transform=TRANSFORM) + 1
            yield Trial(f"example scene, {method}", path, truth)


def _noise_maps(folder: Path) -> Iterator[Trial]:
    shape = NOISE_SIDE, NOISE_SIDE
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        smooth = ndimage.gaussian_filter(rng.standard_normal(shape), 2)
        for kind, scores, count, heights in (
            ("noise", rng.standard_normal(shape), 30, (7, 15)),
            ("smooth noise", smooth / smooth.std(), 30, (7, 15)),
            ("smooth noise, 300 targets", smooth / smooth.std(), 300, (7, 15)),
            ("heavy-tailed noise", rng.standard_t(5, shape), 30, (15, 40)),
            ("noise, faint targets", rng.standard_normal(shape), 30, (3, 7)),
        ):
            squares = np.argwhere(np.ones((NOISE_SIDE // 20, NOISE_SIDE // 20)))
            places = tuple(20 * rng.permutation(squares)[:count].T + 10)
            truth = np.ones(shape, np.intp)
            scores[places] += rng.uniform(*heights, count)
            truth[places] = 2
            path = folder / f"{kind}-{seed}.tif"
            with rasterio.open(path, "w", "GTiff", *shape, 1, CRS, TRANSFORM, "float32") as file:
                file.write(scores, 1)
            yield Trial(kind, path, truth)


def _task(task: dict[str, str], folder: Path) -> Trial:
    bags = geopandas.read_file(shared_file(f"data/tasks/{task['name']}/bags.gpkg"))
    raster = RasterSource(str(shared_file(f"data/tasks/{task['cube']}")))
    path = folder / f"{task['name']}.tif"
    labels = Labels(bags, "label")
    find_targets(raster, labels, output_map=path, progress=QUIET)
    truth = _read(shared_file(f"data/tasks/{task['name']}/truth.tif")).astype(np.intp)
    return Trial(task["family"], path, truth)


def _read(path: Path) -> Floats:
    with rasterio.open(path) as file:
        return file.read(1, out_dtype=float)
