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

from ...core.workflows import (
    Labels,
    LearnOptions,
    MaskedCube,
    detection_map,
    find_anomalies,
    learn_signature,
    score_map,
)
from .bounds import TIME_NOISE, at_most, cells
from .timing import QUIET, apart, megabytes

MEAN = LearnOptions("mean")
SPARSE_SIDE = 4000
COAST_SIDE = 200
VERTICES = 50_000, 500_000
SPARSE_JOBS = "learning", "anomalies"
SPARSE_SECONDS = cells(
    {
        "full": (1.1, 8.5),
        "1%, in a corner": (1.2, 3.9),
        "2%, on a diagonal": (1.6, 6.6),
        "1%, in specks": (4.2, 16.9),
    },
    SPARSE_JOBS,
)
# These two are for the coast with more vertices.
COAST_SECONDS = {"excluded area": 0.7, "mask": 0.5, "bag, with 5 m": 2.0, "truth, with 2 m": 1.3}
COAST_WAITS = dict.fromkeys(COAST_SECONDS, 0.1)
SPARE_SECONDS = 0.3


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
    jobs = partial(_learn, path, labels), partial(find_anomalies, path)
    seconds = {}
    for title, is_valid in covers.items():
        _write(path, is_valid)
        learning, anomalies = (apart(partial(_measure, job))[0] for job in jobs)
        print(f"{title:20}{learning:6.1f}{anomalies:6.1f}", flush=True)
        seconds[title] = learning, anomalies
    figures = cells(seconds, SPARSE_JOBS)
    return at_most("Seconds", figures, SPARSE_SECONDS, SPARE_SECONDS, TIME_NOISE)


def _run_ragged(path: Path) -> bool:
    print(f"A coast of {VERTICES} vertices: seconds, the longest wait for a cancel, and MB")
    _write(path, np.ones((COAST_SIDE, COAST_SIDE), bool))
    times, waits = {}, {}
    for title, use in USES.items():
        few, many = (apart(partial(_measure, partial(use, path, _coast(n)))) for n in VERTICES)
        each = [f"{seconds:7.1f}{wait:5.1f}{memory:6.0f}" for seconds, wait, memory in (few, many)]
        print(f"{title:20}{''.join(each)}", flush=True)
        times[title], waits[title], _ = many
    return all(
        [
            at_most("Seconds", times, COAST_SECONDS, SPARE_SECONDS, TIME_NOISE),
            at_most("Longest wait in seconds", waits, COAST_WAITS, SPARE_SECONDS),
        ]
    )


def _write(path: Path, is_valid: np.ndarray) -> None:
    values = np.random.default_rng(0).integers(900, 1100, (4, *is_valid.shape), np.int16)
    place = {"crs": 32633, "transform": rasterio.Affine(1, 0, 0, 0, -1, 1)}
    storage = {"dtype": "int16", "nodata": 0, "tiled": True, "compress": "deflate", "zlevel": 1}
    with rasterio.open(path, "w", "GTiff", *is_valid.shape, 4, **place, **storage) as file:
        file.write(np.where(is_valid, values, 0))


def _coast(count: int) -> GeoDataFrame:
    """Draw an island whose shore is ragged at every scale."""
    waves = np.arange(count // 2 + 1)
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    heights = np.where(waves > 2, np.maximum(waves, 1) ** -1.3, 0)
    phases = np.exp(2j * np.pi * np.random.default_rng(0).random(len(waves)))
    noise = np.fft.irfft(heights * phases, count)
    radii = COAST_SIDE * (0.3 + 0.04 * noise / noise.std())
    x, y = COAST_SIDE / 2 + radii * np.cos(angles), COAST_SIDE / 2 + radii * np.sin(angles)
    return GeoDataFrame(geometry=[shapely.Polygon(np.column_stack([x, -y]))])


def _measure(job: Callable[[], object]) -> tuple[float, float, float]:
    """Return a job's seconds, its longest time without looking for a cancel, and its megabytes."""
    idle = megabytes("VmRSS")
    looks = [time.process_time()]

    def is_cancelled() -> bool:
        looks.append(time.process_time())
        return False

    with replace(QUIET, is_cancelled=is_cancelled).running():
        job()
    is_cancelled()
    return looks[-1] - looks[0], float(np.diff(looks).max()), megabytes("VmHWM") - idle


def _learn(path: Path, labels: Labels) -> None:
    learn_signature(path, labels, MEAN)


def _as_excluded(path: Path, coast: GeoDataFrame) -> None:
    with MaskedCube(path, coast) as cube:
        find_anomalies(cube)


def _as_mask(path: Path, coast: GeoDataFrame) -> None:
    model = learn_signature(path, Labels(coast.set_geometry(coast.centroid)), MEAN)
    detection_map(path, model, mask=coast)


def _as_bag(path: Path, coast: GeoDataFrame) -> None:
    _learn(path, Labels(coast, position_error=5))


def _as_truth(path: Path, coast: GeoDataFrame) -> None:
    score_map(path, Labels(coast, position_error=2))


USES = {
    "excluded area": _as_excluded,
    "mask": _as_mask,
    "bag, with 5 m": _as_bag,
    "truth, with 2 m": _as_truth,
}
