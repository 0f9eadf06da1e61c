"""How the time of a job grows with nodata and with the vertices of an outline.

Times are those of the processor, so that other work on the machine does not count.
"""

import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import rasterio
import shapely
from geopandas import GeoDataFrame

from ...core.progress import Progress
from ...core.workflows import (
    Labels,
    LearnOptions,
    MaskedCube,
    detection_map,
    find_anomalies,
    learn_signature,
    score_map,
)
from .timing import QUIET, apart, megabytes

MEAN = LearnOptions("mean")
SPARSE_SIDE, COAST_SIDE, VERTICES = 4000, 200, (50_000, 500_000)
MOST_FOR_SPARSE, MOST_FOR_VERTICES, LONGEST_WAIT = 2, 11, 1.5  # times as long, and seconds
SPARE_SECONDS = 1.0
Job = Callable[[Progress], object]


def run() -> bool:
    with tempfile.TemporaryDirectory() as name:
        path = Path(name, "scene.tif")
        return all([_run_sparse(path), _run_ragged(path)])


def _run_sparse(path: Path) -> bool:
    print(f"Seconds on {SPARSE_SIDE} x {SPARSE_SIDE} x 4, to learn and to find anomalies")
    rows, columns = np.ogrid[:SPARSE_SIDE, :SPARSE_SIDE]
    is_near = (rows < 40) & (columns < 40)
    covers = {
        "full": np.ones_like(is_near),
        "1%, in a corner": (rows < SPARSE_SIDE / 10) & (columns < SPARSE_SIDE / 10),
        "2%, on a diagonal": np.abs(rows - columns) < SPARSE_SIDE / 100,
        "1%, in specks": is_near | (np.random.default_rng(0).random(is_near.shape) < 0.01),
    }
    labels = Labels(GeoDataFrame(geometry=shapely.points([(10, -10), (20, -20), (30, -30)])))
    jobs, seconds = (partial(_learn, path, labels), partial(_find, path)), []
    for title, is_valid in covers.items():
        _write(path, is_valid)
        seconds.append([apart(partial(_measure, job))[0] for job in jobs])
        print(f"{title:20}{seconds[-1][0]:6.1f}{seconds[-1][1]:6.1f}", flush=True)
    full, *others, specks = np.array(seconds)
    # Among specks no block is empty, so learning may take as long as a pass over a full raster.
    is_quick = np.array(others) <= MOST_FOR_SPARSE * full + SPARE_SECONDS
    return bool(is_quick.all() and specks[0] <= full[1])


def _run_ragged(path: Path) -> bool:
    print(f"A coast of {VERTICES} vertices: seconds, the longest wait for a cancel, and MB")
    _write(path, np.ones((COAST_SIDE, COAST_SIDE), bool))
    passed = True
    for title, use in USES.items():
        few, many = (apart(partial(_measure, partial(use, path, _coast(n)))) for n in VERTICES)
        each = [f"{seconds:7.1f}{wait:5.1f}{memory:6.0f}" for seconds, wait, memory in (few, many)]
        print(f"{title:20}{''.join(each)}", flush=True)
        passed &= many[0] <= MOST_FOR_VERTICES * few[0] and many[1] <= LONGEST_WAIT
    return passed


def _write(path: Path, is_valid: np.ndarray) -> None:
    values = np.random.default_rng(0).integers(900, 1100, (4, *is_valid.shape), np.int16)
    place = {"crs": 32633, "transform": rasterio.Affine(1, 0, 0, 0, -1, 1)}
    storage = {"dtype": "int16", "nodata": 0, "tiled": True, "compress": "deflate", "zlevel": 1}
    with rasterio.open(path, "w", "GTiff", *is_valid.shape, 4, **place, **storage) as file:
        file.write(np.where(is_valid, values, 0))


def _coast(count: int) -> GeoDataFrame:
    """Draw an island whose shore is ragged at every scale."""
    waves, angles = np.arange(count // 2 + 1), np.linspace(0, 2 * np.pi, count, endpoint=False)
    heights = np.where(waves > 2, np.maximum(waves, 1) ** -1.3, 0)
    phases = np.exp(2j * np.pi * np.random.default_rng(0).random(len(waves)))
    noise = np.fft.irfft(heights * phases, count)
    radii = COAST_SIDE * (0.3 + 0.04 * noise / noise.std())
    x, y = COAST_SIDE / 2 + radii * np.cos(angles), COAST_SIDE / 2 + radii * np.sin(angles)
    return GeoDataFrame(geometry=[shapely.Polygon(np.column_stack([x, -y]))])


def _measure(job: Job) -> tuple[float, float, float]:
    """Return a job's seconds, its longest time without looking for a cancel, and its megabytes."""
    idle, looks = megabytes("VmRSS"), [time.process_time()]

    def is_cancelled() -> bool:
        looks.append(time.process_time())
        return False

    job(replace(QUIET, is_cancelled=is_cancelled))
    is_cancelled()
    return looks[-1] - looks[0], float(np.diff(looks).max()), megabytes("VmHWM") - idle


def _learn(path: Path, labels: Labels, progress: Progress) -> None:
    learn_signature(path, labels, MEAN, progress=progress)


def _find(path: Path, progress: Progress) -> None:
    find_anomalies(path, progress=progress)


def _as_excluded(path: Path, coast: GeoDataFrame, progress: Progress) -> None:
    with progress.running(), MaskedCube(path, coast) as cube:
        find_anomalies(cube, progress=progress)


def _as_mask(path: Path, coast: GeoDataFrame, progress: Progress) -> None:
    model = learn_signature(
        path, Labels(coast.set_geometry(coast.centroid)), MEAN, progress=progress
    )
    detection_map(path, model, mask=coast, progress=progress)


def _as_bag(path: Path, coast: GeoDataFrame, progress: Progress) -> None:
    _learn(path, Labels(coast, position_error=5), progress)


def _as_truth(path: Path, coast: GeoDataFrame, progress: Progress) -> None:
    score_map(path, Labels(coast, position_error=2), progress=progress)


USES = {
    "excluded area": _as_excluded,
    "mask": _as_mask,
    "bag, with 5 m": _as_bag,
    "truth, with 2 m": _as_truth,
}
