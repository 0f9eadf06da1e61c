"""`percent_cover` from simulated field plots, beside ridge regression on the plots' means."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import shapely
from joblib import Parallel, delayed
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import StandardScaler

from ...core.data.arrays import Floats, Indices
from ...core.io.raster.opening import open_quietly
from ...core.workflows.percent import CoverEstimate, cover_map, percent_cover
from ..shared_data import shared_file
from .bounds import at_least, at_most
from .draws import FLIP
from .fresh import Row
from .timing import QUIET

SEEDS = range(1000, 1020)  # none of which served for tuning
PLOTS = 40
ERROR, HOLDS = {"to ridge": 0.72}, {"holds": 0.97, "holds elsewhere": 0.91}


@dataclass(frozen=True)
class Task:
    """A raster, its truth, and the side of a plot in pixels.

    The true cover is a `band` of abundances, or else the pixels of the class `value`.
    """

    cube: str
    truth: str
    side: int
    band: int = 0
    value: int = 0

    def read(self) -> tuple[Floats, Floats]:
        """Return the raster as (bands, rows, columns), and each pixel's percent cover."""
        with open_quietly(str(shared_file(f"data/{self.cube}"))) as file:
            cube = file.read(out_dtype="float32")
        with open_quietly(str(shared_file(f"data/{self.truth}"))) as file:
            truth = file.read(self.band) if self.band else file.read(1) == self.value
        return cube, 100.0 * truth


def _in(folder: str) -> tuple[str, str]:
    return f"{folder}/cube.tif", f"{folder}/truth.tif"


JASPER, SAMSON, WEEDMAP = map(_in, ("unmixing/jasper_ridge", "unmixing/samson", "surveys/weedmap"))
SLOVENIA = "scenes/slovenia_2015_07_11.tif", "scenes/slovenia_truth.tif"
PINES = "tasks/scenes/indian_pines.tif", "scenes/indian_pines_truth.tif"
URBAN = "tasks/scenes/abu_urban_5.tif", "scenes/abu_urban_5_truth.tif"
TUNED = {
    "Jasper Ridge, trees": Task(*JASPER, 5, band=1),
    "Jasper Ridge, road": Task(*JASPER, 5, band=4),
    "Samson, trees": Task(*SAMSON, 5, band=2),
    "WeedMap, beet": Task(*WEEDMAP, 60, value=1),
    "WeedMap, weeds": Task(*WEEDMAP, 60, value=2),
    "Slovenia, forest": Task(*SLOVENIA, 5, value=2),
    "Indian Pines, woods": Task(*PINES, 8, value=14),
}
LEFT_OUT = {
    "Jasper Ridge, water": Task(*JASPER, 5, band=2),
    "Samson, rock": Task(*SAMSON, 5, band=1),
    "Slovenia, grass": Task(*SLOVENIA, 5, value=3),
    "Indian Pines, soybeans": Task(*PINES, 10, value=11),
    "Denmark, maize": Task(*_in("surveys/denmark-crops"), 20, value=3),
    "Dead trees": Task(*_in("surveys/dead-trees-ar037"), 40, value=1),
    "Salinas-A, lettuce": Task("scenes/salinas_a.tif", "scenes/salinas_a_truth.tif", 5, value=12),
    "ABU urban, objects": Task(*URBAN, 10, value=1),
}


def run() -> bool:
    tasks = TUNED | LEFT_OUT
    parts = Parallel(-1)(delayed(measure)(task, SEEDS) for task in tasks.values())
    table = summary(dict(zip(tasks, parts)))
    print(f"{PLOTS} plots, {len(SEEDS)} draws. The last {len(LEFT_OUT)} tasks set nothing.")
    print(table.round(2).to_string())
    means = table.loc["mean"]
    is_close = at_most("Error of percent cover", means, ERROR, margin=0.02)
    return at_least("Share of intervals that hold", means, HOLDS, margin=0.03) and is_close


def summary(parts: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Return the means of each task's draws, and last those of all the tasks."""
    table = pd.DataFrame({name: part.mean() for name, part in parts.items()}).T
    table.insert(2, "to ridge", table["error"] / table["ridge"])
    table.loc["mean"] = table.mean()
    return table


def measure(task: Task, seeds: Iterable[int]) -> pd.DataFrame:
    """Return a row for each seed."""
    cube, truth = task.read()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "map.tif")
        rows = [
            _on_own_ground(cube, truth, task.side, seed, path)
            | _on_other_ground(cube, truth, task.side, seed, path)
            for seed in seeds
        ]
    return pd.DataFrame(rows)


def _on_own_ground(cube: Floats, truth: Floats, side: int, seed: int, path: Path) -> Row:
    """The errors are root mean squares, over squares of a plot's size across the scene."""
    corners, covers = _survey(truth, side, seed)
    estimate = percent_cover(cube, _features(corners, covers, side), "cover", path, progress=QUIET)
    with open_quietly(str(path)) as file:
        mapped = _square_means(file.read(1), side)
    spectra = [cube[:, r : r + side, c : c + side].mean(axis=(1, 2)) for r, c in corners]
    scaler = StandardScaler().fit(cube.reshape(len(cube), -1).T)
    ridge = RidgeCV(np.logspace(-3, 3, 13)).fit(scaler.transform(spectra), covers)
    squares = np.column_stack([_square_means(band, side) for band in cube])
    plain, true = ridge.predict(scaler.transform(squares)).clip(0, 100), _square_means(truth, side)
    holds, width = _judge(estimate, truth)
    return {
        "ridge": np.sqrt(np.mean((plain - true) ** 2)),
        "error": np.sqrt(np.nanmean((mapped - true) ** 2)),
        "holds": holds,
        "width": width,
    }


def _on_other_ground(cube: Floats, truth: Floats, side: int, seed: int, path: Path) -> Row:
    """Learn on one half of the scene, and apply the model to the other. Each half has its turn."""
    axis, order = -1 - seed % 2, (-1) ** (seed // 2)
    here, there = np.array_split(cube, 2, axis)[::order]
    known, unknown = np.array_split(truth, 2, axis)[::order]
    corners, covers = _survey(known, side, seed)
    if covers.max() <= 1:  # this half lacks the cover
        return {}
    plots = _features(corners, covers, side)
    model = percent_cover(here, plots, "cover", path, progress=QUIET).model
    estimate = cover_map(there, model, path, progress=QUIET)
    holds, _ = _judge(estimate, unknown)
    points = 100 * (estimate.hectares_high - estimate.hectares_low) / (unknown.size / 10_000)
    return {"holds elsewhere": holds, "points wide elsewhere": points}


def _survey(truth: Floats, side: int, seed: int) -> tuple[Indices, Floats]:
    """Return the row and column at which each random plot is recorded, and its judged cover.

    The record is off by up to a fifth of the side, and the cover by about five points.
    """
    rng, slip = np.random.default_rng(seed), side // 5
    corners = rng.integers(slip, np.array(truth.shape) - side - slip, (PLOTS, 2))
    exact = np.array([truth[r : r + side, c : c + side].mean() for r, c in corners])
    judged = rng.normal(exact, np.minimum(5, exact / 4)).clip(0, 100).round()
    return corners + rng.integers(-slip, slip + 1, corners.shape), judged


def _features(corners: Indices, covers: Floats, side: int) -> geopandas.GeoDataFrame:
    rows, columns = corners.T
    boxes = geopandas.GeoSeries(shapely.box(columns, rows, columns + side, rows + side))
    return geopandas.GeoDataFrame({"cover": covers}, geometry=boxes.affine_transform(FLIP))


def _square_means(image: Floats, side: int) -> Floats:
    down, across = np.array(image.shape) // side
    squares = image[: down * side, : across * side].reshape(down, side, across, side)
    return np.asarray(squares.mean(axis=(1, 3)).ravel())


def _judge(estimate: CoverEstimate, truth: Floats) -> tuple[float, float]:
    """Return whether the interval holds the true hectares, and its width as a share of them."""
    hectares = truth.sum() / 100 / 10_000  # with no CRS, a pixel is a square metre
    holds = estimate.hectares_low <= hectares <= estimate.hectares_high
    return float(holds), (estimate.hectares_high - estimate.hectares_low) / max(hectares, 1e-12)
