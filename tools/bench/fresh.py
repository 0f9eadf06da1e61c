"""The main benchmark: tasks that are drawn afresh, from seeds that were not used for tuning."""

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
from .bounds import NAUC_NOISE, at_least, at_most, cells
from .draws import Task, at_random, drawn, harder, scenes, with_wrong_negative
from .timing import QUIET

SEEDS = 1, 2, 3
LOST = 0.1  # a run with a lower NAUC has not found its target
DOUBTS = "no evidence", "more than one rare thing"
Row = dict[str, object]

FAMILIES = "areas", "objects", "subpixel"
AUTO_NAUC = {"areas": 0.597, "objects": 0.948, "subpixel": 0.908, "mean": 0.817}
LOST_SHARES = {"areas": 0.18, "objects": 0.0, "subpixel": 0.03}
METHOD_NAUC = {
    "auto": 0.821,
    "mi-ace": 0.623,
    "efumi": 0.579,
    "mi-smf": 0.559,
    "emil": 0.557,
    "mean": 0.468,
}
HARDER_NAUC = {
    "one bag": 0.60,
    "two bags": 0.72,
    "generous polygons": 0.78,
    "wrong negative": 0.64,
    "blurred sensor": 0.79,
    "few bands": 0.52,
    "other cover": 0.69,
}
IMPLANT_NAUC = {
    "across pixel edges": 1.00,
    "blurred sensor": 0.95,
    "few bands": 0.97,
    "patches": 1.00,
    "large to small": 0.91,
    "no texture": 0.97,
    "two materials": 0.82,
}
RIGHT_FLAGS = cells(
    {
        "empty bag flagged": (0.80, 0.83, 0.83),
        "wrong negative flagged": (0.33, 0.83, 0.83),
        "random labels warned of": (0.93, 0.67, 0.83),
    },
    FAMILIES,
)
WRONG_FLAGS = cells(
    {
        "other positive bags flagged": (0.09, 0.12, 0.05),
        "good negatives flagged": (0.03, 0.02, 0.24),
    },
    FAMILIES,
)
ONE_TASK = 0.17  # as a share of the six tasks that the smallest of those figures comes from


@dataclass(frozen=True, eq=False)
class Run:
    """A model, its table of bags, its warnings, and the seconds that it took to learn."""

    model: Model
    bags: pd.DataFrame
    warnings: list[str]
    seconds: float

    @classmethod
    def of(cls, raster: Raster, labels: Labels, method: str = "auto") -> "Run":
        tables = [pd.DataFrame()]
        warnings: list[str] = []
        progress = Progress(warn=warnings.append)
        start = time.perf_counter()
        if method == "emil":
            model = train_emil(raster, labels, progress=progress).model
        else:
            options = LearnOptions(method)
            model = learn_signature(
                raster, labels, options, write_bags=tables.append, progress=progress
            )
        return cls(model, tables[-1], warnings, time.perf_counter() - start)

    @property
    def flagged(self) -> pd.Series:
        """Whether the label check doubts each bag."""
        return ~self.bags["flag"].isin(["ok", None])

    @property
    def is_warned(self) -> bool:
        """Whether the run gave a warning that doubts the labels as a whole."""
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
    """Compare `auto` with the two baselines."""
    table = measure(_auto_and_baselines, drawn, SEEDS)
    means = _by_family(table, ["auto", "polygon mean", "exact labels"])
    print(f"Mean NAUC of {len(table)} tasks:\n{means.round(3)}")
    print(f"95% intervals of auto's, from resampling the tasks:\n{_intervals(table).round(3)}")
    is_lost = table["auto"] < LOST
    lost_shares = is_lost.groupby(table["family"]).mean()
    print(f"Share under {LOST}:\n{lost_shares.round(3).to_string()}")
    warned, seconds = table["warned"], table["seconds"]
    print(
        f"Warned of: {warned[~is_lost].mean():.1%} of the runs at {LOST} or more, "
        f"and {warned[is_lost].mean():.0%} of the {is_lost.sum()} under it."
    )
    print(
        f"Seconds to learn on one core: median {seconds.median():.1f}, longest {seconds.max():.1f}."
    )
    return all(
        [
            at_least("NAUC of auto", means.loc["auto"], AUTO_NAUC, NAUC_NOISE),
            at_most("Share of lost runs", lost_shares, LOST_SHARES, margin=0.02),
        ]
    )


def run_methods() -> bool:
    """Compare all the methods, on the first seed."""
    methods = [*learners.methods(), "emil"]
    table = measure(lambda task: {one: _nauc(task, one) for one in methods}, drawn, SEEDS[:1])
    means = _by_family(table, methods)
    print(f"Mean NAUC of {len(table)} tasks:\n{means.round(3)}")
    return at_least("Mean NAUC", means["mean"], METHOD_NAUC, NAUC_NOISE)


def run_harder() -> bool:
    """Measure the harder tasks, and then how often wrong labels are flagged."""
    table = measure(
        lambda task: _auto_and_baselines(task) | {"mi-ace": _nauc(task, "mi-ace")},
        harder,
        SEEDS[:1],
    )
    groups = table.groupby([table["family"] == "implants", "kind"])
    means = groups[["auto", "mi-ace", "polygon mean", "exact labels"]].mean()
    print(means.assign(tasks=groups.size()).rename_axis(["own implants", ""]).round(3).to_string())
    table = measure(_wrong_labels, lambda scene, seed: drawn(scene, seed, draws=1), SEEDS[:1])
    shares = table.drop(columns=["scene", "kind"]).groupby("family").mean().T.astype(float)
    print(shares.round(2))
    margin = 3 * NAUC_NOISE  # some kinds have only a few tasks
    return all(
        [
            at_least("NAUC", means["auto"].xs(False), HARDER_NAUC, margin),
            at_least("NAUC of implants", means["auto"].xs(True), IMPLANT_NAUC, margin),
            at_least("Share of tasks", shares.stack(), RIGHT_FLAGS, ONE_TASK),
            at_most("Share of bags", shares.stack(), WRONG_FLAGS, margin=0.05),
        ]
    )


def measure(
    figures: Callable[[Task], Row],
    draw: Callable[[dict[str, Any], int], Iterable[Task]],
    seeds: Iterable[int],
) -> pd.DataFrame:
    """Return a row of figures for each task of each scene and seed."""

    def on_scene(scene: dict[str, Any], seed: int) -> list[Row]:
        return [
            {"scene": task.scene, "family": task.family, "kind": task.kind} | figures(task)
            for task in draw(scene, seed)
        ]

    parts = Parallel(-1)(delayed(on_scene)(scene, seed) for seed in seeds for scene in scenes())
    return pd.DataFrame([row for part in parts for row in part])


def _nauc(task: Task, method: str = "auto") -> float:
    return task.nauc(Run.of(task.raster, task.labels, method).scores(task.raster))


def _auto_and_baselines(task: Task) -> Row:
    """Score `auto` and the baselines, whose background is the scene outside the positive bags."""
    found = Run.of(task.raster, task.labels)
    pixels = np.moveaxis(task.cube, 0, -1).astype(float)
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
    """Learn with an empty bag, a wrong negative bag and random bags, and see what is flagged."""
    rng = np.random.default_rng(0)
    count = len(task.positive)
    empty = task.relabelled("", [*task.positive, task.disc_on(task.truth == 1, rng)], task.negative)
    stray = with_wrong_negative(task, rng)
    random = at_random(task, rng)
    own_run, empty_run, stray_run, random_run = (
        Run.of(one.raster, one.labels) for one in (task, empty, stray, random)
    )
    row: Row = {
        "empty bag flagged": empty_run.flagged.get(count),
        "other positive bags flagged": empty_run.flagged[:count].mean(),
        "wrong negative flagged": stray_run.flagged.get(count + len(task.negative)),
        "good negatives flagged": own_run.flagged[count:].mean(),
        "random labels warned of": random_run.is_warned if count > 1 else None,
    }
    if stray.truth.max() > 1:
        row["NAUC"] = stray.nauc(own_run.scores(task.raster))
        row["NAUC with the wrong negative"] = stray.nauc(stray_run.scores(task.raster))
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
