"""The longest that a cancel can wait: the widest gap between two looks at the cancel flag."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import rasterio
import shapely
from geopandas import GeoDataFrame
from rasterio.transform import from_origin

from ...core.data.options import EMIL_KERNELS, EmilOptions, LearnOptions
from ...core.data.sources import Labels, RasterSource
from ...core.progress import Progress
from ...core.solvers.detectors import DETECTORS
from ...core.solvers.learners import LEARNERS
from ...core.workflows import apply_emil, detection_map, learn_signature, train_emil

SIDE, BANDS, MATERIALS = 1024, 224, 12
POINTS = 10_000
MAX_WAIT = 1.0


def run() -> bool:
    print(f"Longest wait on a generated cube of {SIDE} x {SIDE} x {BANDS}, with oversized bags:")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        raster = _write_cube(folder / "cube.tif")
        labels = Labels(
            GeoDataFrame(geometry=[shapely.box(x, 0, x + 200, 200) for x in (0, 400, 800)])
        )
        jobs: dict[str, Callable[..., object]] = {}
        for method in LEARNERS:
            options, model = LearnOptions(method), folder / f"{method}.json"
            jobs[f"learn {method}"] = partial(
                learn_signature, raster, labels, options, output=model
            )
        spots = np.random.default_rng(0).uniform(0, SIDE, (POINTS, 2))
        points = Labels(GeoDataFrame(geometry=shapely.points(spots)), position_error=1.5)
        jobs[f"{POINTS} points"] = partial(learn_signature, raster, points)
        mapping = partial(detection_map, raster, folder / "efumi.json", folder / "map.tif")
        for detector in DETECTORS:
            jobs[f"map {detector}"] = partial(mapping, detector=detector, background="scene")
        for kernel in EMIL_KERNELS:
            model = folder / f"{kernel}.json"
            jobs[f"train {kernel}"] = partial(
                train_emil, raster, labels, EmilOptions(kernel=kernel), output=model
            )
            jobs[f"apply {kernel}"] = partial(
                apply_emil, raster, model, folder / "map.tif", bags=labels.features, window=15
            )
        longest = max(_longest_wait(title, job) for title, job in jobs.items())
    print(f"Longest of all: {longest:.2f} s (target: {MAX_WAIT:.0f} s)")
    return longest <= MAX_WAIT


def _longest_wait(title: str, job: Callable[..., object]) -> float:
    looks = [time.perf_counter()]
    job(progress=Progress(show=lambda _: looks.append(time.perf_counter()), warn=lambda _: None))
    looks.append(time.perf_counter())
    wait = float(np.diff(looks).max())
    print(f"{title:16}{wait:5.2f} s in a run of {looks[-1] - looks[0]:.1f} s", flush=True)
    return wait


def _write_cube(path: Path) -> RasterSource:
    rng = np.random.default_rng(0)
    spectra = rng.uniform(1000, 6000, (MATERIALS, BANDS))
    grid = {"crs": "EPSG:32633", "transform": from_origin(0, SIDE, 1, 1)}
    with rasterio.open(path, "w", "GTiff", SIDE, SIDE, BANDS, dtype="int16", **grid) as cube:
        for row in range(SIDE):
            pixels = rng.normal(rng.dirichlet(np.full(MATERIALS, 0.3), SIDE) @ spectra, 20)
            cube.write(pixels.T[:, None].astype(np.int16), window=((row, row + 1), (0, SIDE)))
    return RasterSource(str(path))
