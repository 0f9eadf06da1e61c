"""The longest that a cancel can wait: the widest gap between two looks at the cancel flag."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import shapely
from geopandas import GeoDataFrame

from ...core.data.options import EMIL_KERNELS, EmilOptions, LearnOptions
from ...core.data.sources import Labels, RasterSource
from ...core.report.jobs import Report
from ...core.solvers.learners import methods
from ...core.solvers.scoring import choices
from ...core.workflows import (
    abundance_maps,
    apply_emil,
    classify,
    detection_map,
    find_anomalies,
    find_targets,
    learn_signature,
    score_map,
    train_emil,
)
from .bounds import TIME_NOISE, at_most
from .cube import SIDE, write_cube
from .timing import QUIET

BANDS = 224
POINTS = 10_000
LONGEST_WAITS = {"any job": 1.0, "detection maps": 0.2}  # seconds
HICCUP = 0.2  # seconds for which the system may pause any process


def run() -> bool:
    print(f"Longest wait on a generated cube of {SIDE} x {SIDE} x {BANDS}, with oversized bags:")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        raster = write_cube(folder / "cube.tif", BANDS)
        labels = Labels(
            GeoDataFrame(geometry=[shapely.box(x, 0, x + 200, 200) for x in (0, 400, 800)])
        )
        jobs: dict[str, Callable[..., object]] = {}
        for method in methods():
            options = LearnOptions(method)
            model = folder / f"{method}.json"
            jobs[f"learn {method}"] = partial(
                learn_signature, raster, labels, options, output=model
            )
        spots = np.random.default_rng(0).uniform(0, SIDE, (POINTS, 2))
        points = Labels(GeoDataFrame(geometry=shapely.points(spots)), position_error=1.5)
        jobs[f"{POINTS} points"] = partial(learn_signature, raster, points)
        jobs["diagnose efumi"] = partial(jobs["learn efumi"], write_bags=lambda _: None)
        for detector in choices():
            model = folder / ("auto.json" if detector == "blend" else "efumi.json")
            jobs[f"map {detector}"] = partial(
                detection_map,
                raster,
                model,
                folder / "map.tif",
                detector=detector,
                background="scene",
            )
        for kernel in EMIL_KERNELS:
            model = folder / f"{kernel}.json"
            jobs[f"train {kernel}"] = partial(
                train_emil, raster, labels, EmilOptions(kernel=kernel), output=model
            )
            jobs[f"apply {kernel}"] = partial(
                apply_emil, raster, model, folder / "map.tif", bags=labels.features, window=15
            )
        scores = folder / "found.tif"
        report = Report(folder / "report.html")
        jobs["find targets"] = partial(
            find_targets, raster, labels, output_map=scores, report=report
        )
        jobs["score"] = partial(score_map, RasterSource(str(scores)), labels, report=report)
        jobs["unmix"] = partial(abundance_maps, raster, folder / "auto.json", folder / "map.tif")
        jobs["anomalies"] = partial(find_anomalies, raster)
        kinds = Labels(labels.features.assign(kind=["a", "b", "c"]), "kind")
        jobs["classify"] = partial(classify, raster, kinds, folder / "map.tif")
        waits = {title: _longest_wait(title, job) for title, job in jobs.items()}
    longest = {
        "any job": max(waits.values()),
        "detection maps": max(waits[f"map {detector}"] for detector in choices()),
    }
    print(f"Longest of all: {longest['any job']:.2f} s")
    return at_most("Longest wait in seconds", longest, LONGEST_WAITS, HICCUP, TIME_NOISE)


def _longest_wait(title: str, job: Callable[..., object]) -> float:
    looks = [time.perf_counter()]

    def look() -> bool:
        looks.append(time.perf_counter())
        return False

    job(progress=replace(QUIET, is_cancelled=look))
    looks.append(time.perf_counter())
    wait = float(np.diff(looks).max())
    print(f"{title:16}{wait:5.2f} s in a run of {looks[-1] - looks[0]:.1f} s", flush=True)
    return wait
