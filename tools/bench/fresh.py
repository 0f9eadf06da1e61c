"""The headline: every method on tasks that are drawn afresh, from seeds that shaped nothing."""

import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from ...core.data.arrays import Floats
from ...core.data.model import Model
from ...core.data.options import LearnOptions
from ...core.data.sources import Labels
from ...core.io.raster.opening import open_quietly
from ...core.io.raster.scene import Raster
from ...core.progress import Progress
from ...core.solvers import learners
from ...core.workflows import apply_emil, detection_map, learn_signature, train_emil
from .draws import Task, at_random, drawn, harder, scenes, with_wrong_negative
from .timing import QUIET

SEEDS = 1, 2, 3
LOST = 0.1
LEAST = {"areas": 0.60, "objects": 0.92, "subpixel": 0.85, "mean": 0.79}
DOUBTS = "no evidence", "more than one rare thing"
Row = dict[str, object]


@dataclass(frozen=True, eq=False)
class Run:
    """A model, its table of bags, its warnings, and the seconds that it took to learn."""

    model: Model
    bags: pd.DataFrame
    warnings: list[str]
    seconds: float

    @classmethod
    def of(cls, raster: Raster, labels: Labels, method: str = "auto") -> "Run":
        tables, warnings, start = [pd.DataFrame()], list[str](), time.perf_counter()
        progress, write = (
            Progress(warn=warnings.append),
            tables.append if method == "auto" else None,
        )
        if method == "emil":
            model = train_emil(raster, labels, progress=progress).model
        else:
            options = LearnOptions(method)
            model = learn_signature(raster, labels, options, write_bags=write, progress=progress)
        return cls(model, tables[-1], warnings, time.perf_counter() - start)

    @property
    def is_warned(self) -> bool:
        return any(words in line for words in DOUBTS for line in self.warnings)

    def scores(
        self, raster: Raster, progress: Progress = QUIET, background: str = "auto"
    ) -> Floats:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "map.tif")
            if self.model.method == "emil":
                apply_emil(raster, self.model, path, progress=progress)
            else:
                detection_map(raster, self.model, path, background=background, progress=progress)
            with open_quietly(str(path)) as file:
                return file.read(1, out_dtype=float)


def run() -> bool:
    """`auto` beside the two baselines."""
    table = measure(_auto_and_baselines, drawn, SEEDS)
    means = _by_family(table, ["auto", "polygon mean", "exact labels"])
    print(f"Mean NAUC of {len(table)} tasks:\n{means.round(3)}")
    print(f"95% intervals of auto's, from resampling the tasks:\n{_intervals(table).round(3)}")
    is_lost = table["auto"] < LOST
    print(f"Share under {LOST}:\n{is_lost.groupby(table['family']).mean().round(3).to_string()}")
    print(
        f"Warned of: {table['warned'][~is_lost].mean():.1%} of the runs at {LOST} or more,", end=" "
    )
    print(f"and {table['warned'][is_lost].mean():.0%} of the {is_lost.sum()} under it.")
    print(
        "Seconds to learn on one core: median {:.1f}, longest {:.1f}.".format(
            *table["seconds"].agg(["median", "max"])
        )
    )
    return all(means[name]["auto"] >= least for name, least in LEAST.items())


def run_methods() -> bool:
    """Every method, on the first seed."""
    methods = [*learners.methods(), "emil"]
    table = measure(lambda task: {one: _nauc(task, one) for one in methods}, drawn, SEEDS[:1])
    means = _by_family(table, methods)
    print(f"Mean NAUC of {len(table)} tasks:\n{means.round(3)}")
    return bool((means.loc["auto"] >= means.max()).all())


def run_harder() -> bool:
    """Harder tasks of our own, and then wrong labels."""
    table = measure(
        lambda task: _auto_and_baselines(task) | {"mi-ace": _nauc(task, "mi-ace")},
        harder,
        SEEDS[:1],
    )
    groups = table.groupby([table["family"] == "implants", "kind"])
    means = groups[["auto", "mi-ace", "polygon mean", "exact labels"]].mean()
    print(means.assign(tasks=groups.size()).rename_axis(["own implants", ""]).round(3).to_string())
    table = measure(_wrong_labels, lambda scene, seed: drawn(scene, seed, draws=1), SEEDS[:1])
    print(table.drop(columns=["scene", "kind"]).groupby("family").mean().T.astype(float).round(2))
    return bool((means["auto"] >= means[["mi-ace", "polygon mean"]].max(axis=1) - 0.05).all())


def measure(
    figures: Callable[[Task], Row],
    draw: Callable[[dict[str, Any], int], Iterable[Task]],
    seeds: Iterable[int],
) -> pd.DataFrame:
    """Return a row of figures for each task of each scene and seed."""

    def on_scene(scene: dict[str, Any], seed: int) -> list[Row]:
        return [
            {"scene": t.scene, "family": t.family, "kind": t.kind} | figures(t)
            for t in draw(scene, seed)
        ]

    parts = Parallel(-1)(delayed(on_scene)(scene, seed) for seed in seeds for scene in scenes())
    return pd.DataFrame([row for part in parts for row in part])


def _nauc(task: Task, method: str = "auto") -> float:
    return task.nauc(Run.of(task.raster, task.labels, method).scores(task.raster))


def _auto_and_baselines(task: Task) -> Row:
    """The baselines are those of the shared tools: whitened by the scene outside the bags."""
    found, pixels = Run.of(task.raster, task.labels), np.moveaxis(task.cube, 0, -1).astype(float)
    valid = ~np.isnan(pixels).any(axis=-1)
    inside = task.covered(task.positive) & valid
    variances, axes = np.linalg.eigh(np.cov(pixels[valid & ~inside].T))
    white = pixels - pixels[valid & ~inside].mean(axis=0)
    white = white @ (axes / np.sqrt(variances + 1e-6 * variances.mean()))
    return {
        "auto": task.nauc(found.scores(task.raster)),
        "polygon mean": task.nauc(white @ white[inside].mean(axis=0)),
        "exact labels": task.nauc(
            white @ white[task.exact & valid].mean(axis=0) / np.linalg.norm(white, axis=-1)
        ),
        "warned": found.is_warned,
        "seconds": found.seconds,
    }


def _wrong_labels(task: Task) -> Row:
    rng, count = np.random.default_rng(0), len(task.positive)
    empty = task.relabelled("", [*task.positive, task.disc_on(task.truth == 1, rng)], task.negative)
    stray, random = with_wrong_negative(task, rng), at_random(task, rng)
    runs = [Run.of(one.raster, one.labels) for one in (task, empty, stray, random)]
    flags = [~one.bags["flag"].isin(["ok", None]) for one in runs]
    row: Row = {
        "empty bag flagged": flags[1].get(count),
        "other positive bags flagged": flags[1][:count].mean(),
        "wrong negative flagged": flags[2].get(count + len(task.negative)),
        "good negatives flagged": flags[0][count:].mean(),
        "random labels warned of": runs[3].is_warned if count > 1 else None,
    }
    if stray.truth.max() > 1:
        row["NAUC"] = stray.nauc(runs[0].scores(task.raster))
        row["NAUC with the wrong negative"] = stray.nauc(runs[2].scores(task.raster))
    return {name: np.nan if value is None else float(value) for name, value in row.items()}  # type: ignore[arg-type]


def _by_family(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    means = table.groupby("family")[columns].mean().T
    return means.assign(mean=means.mean(axis=1))


def _intervals(table: pd.DataFrame) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    groups = table.groupby("family")["auto"]
    draws = pd.DataFrame(
        {name: rng.choice(one, (2000, len(one))).mean(axis=1) for name, one in groups}
    )
    return draws.assign(mean=draws.mean(axis=1)).quantile([0.025, 0.975])
