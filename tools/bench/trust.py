"""Whether a list tells the truth: in its warnings, after verdicts, and by other methods."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame
from rasterio.transform import Affine
from scipy import ndimage

from ...core.data.options import LearnOptions, Limit
from ...core.data.sources import CONFIRMED, REJECTED, REVIEW
from ...core.progress import Progress
from ...core.workflows import (
    apply_emil,
    detection_map,
    extract_detections,
    find_targets,
    learn_signature,
    train_emil,
)
from .bounds import at_least, at_most
from .draws import Task, drawn, shared_tool
from .lists import LEFT_OUT, Tables, calibration_errors, on_every_scene
from .timing import QUIET

SEEDS = (6,)
VERDICTS = 10
GOOD, POOR = 0.6, 0.3  # F1
OTHER_METHODS = "efumi", "emil", "mi-ace", "mi-smf", "mean"
GAP_CLOSED = {"scenes": 0.43, "surveys": 0.21}
NOISE = 0.1  # in shares of a few dozen runs
ON_THE_MAP = Affine.scale(1, -1)


def run() -> bool:
    print(f"Each scene is {'' if LEFT_OUT.exists() else 'NOT '}left out of the assessor's fitting.")
    tasks, entries = on_every_scene(_on_scene, SEEDS, LEFT_OUT.exists())
    print(
        tasks.groupby("way")[["f1", "covered"]]
        .mean()
        .assign(runs=tasks.groupby("way").size())
        .round(3)
    )
    calibration_errors(entries[entries["way"] != "absent"], "way")

    usual = tasks[tasks["way"] == "auto"]
    good, poor = usual["warned"][usual["f1"] >= GOOD], usual["warned"][usual["f1"] < POOR]
    print(f"Warned: {good.sum()} of {len(good)} good runs, {poor.sum()} of {len(poor)} poor ones.")
    means = usual.groupby("folder")[["f1", "f1 after review"]].mean()
    closed = (means["f1 after review"] - means["f1"]) / (1 - means["f1"])
    print(means.assign(**{"share of the gap closed": closed}).round(3))
    absent = tasks[tasks["way"] == "absent"]
    print(
        f"Empty lists where there is no target: {(absent['listed'] == 0).sum()} of {len(absent)}."
    )
    return all(
        [
            at_least("Gap closed by review", closed, GAP_CLOSED, NOISE),
            at_most("Warned", {"good runs": good.mean()}, {"good runs": 0.1}, NOISE),
        ]
    )


def _on_scene(scene: dict[str, Any], seed: int) -> Tables:
    rows, lists = [], []

    def record(task: Task, found: GeoDataFrame, way: str, **more: object) -> None:
        entries = _judged(task, found)
        figures, targets = found.attrs, len(np.unique(task.truth[task.truth > 1]))
        covered = figures["new_targets_low"] <= targets <= figures["new_targets_high"]
        row = {"way": way, "targets": targets, "listed": len(entries), "covered": covered}
        rows.append(row | {"f1": _f1(task, found)} | more)
        lists.append(entries.assign(way=way, name=f"{scene['name']}_{len(rows)}"))

    separate = {key: value for key, value in scene.items() if key != "areas"}
    for number, task in enumerate(drawn(separate, seed)):
        said: list[str] = []
        with tempfile.TemporaryDirectory() as folder:
            path, progress = Path(folder, "map.tif"), Progress(warn=said.append)
            found = find_targets(task.raster, task.labels, output_map=path, progress=progress)
            longer = extract_detections(path, Limit(top_n=60), labels=task.labels, progress=QUIET)
        warned = any("no CRS" not in line for line in said)  # these arrays have none
        after = _f1(task, _reviewed(task, longer))
        record(task, found.detections, "auto", warned=warned, **{"f1 after review": after})
        if number % 2 == 0:
            method = OTHER_METHODS[(number // 2 + len(scene["name"])) % len(OTHER_METHODS)]
            record(task, _by_method(task, method), "other methods")
        else:
            for there, listed in _elsewhere(task):
                record(there, listed, "elsewhere" if there.truth.max() > 1 else "absent")
    return pd.DataFrame(rows), pd.concat(lists)


def _judged(task: Task, found: GeoDataFrame) -> pd.DataFrame:
    return shared_tool("run_lists")["entries"](found[found["rank"].notna()], task.truth, ON_THE_MAP)


def _f1(task: Task, found: GeoDataFrame) -> float:
    entries, targets = _judged(task, found), len(np.unique(task.truth[task.truth > 1]))
    right = (entries["verdict"] == "right").sum()
    return float(2 * right / (targets + len(entries))) if targets + len(entries) else 1.0


def _reviewed(task: Task, first: GeoDataFrame) -> GeoDataFrame:
    """Give verdicts on the ten best new entries whose truth is known, and run again."""
    first = first[first["in_bag"] == 0]
    words: dict[int, str] = {}
    for end in range(1, len(first) + 1):
        if len(words) < VERDICTS and len(own := _judged(task, first[end - 1 : end])):
            words[first.index[end - 1]] = REJECTED if own["verdict"][0] == "false" else CONFIRMED
    checked = first.loc[[*words]].assign(**{REVIEW: [*words.values()]})
    labels = replace(task.labels, reviewed=checked if words else None)
    return find_targets(task.raster, labels, progress=QUIET).detections


def _by_method(task: Task, method: str) -> GeoDataFrame:
    if method != "emil":
        return find_targets(
            task.raster, task.labels, LearnOptions(method), progress=QUIET
        ).detections
    with tempfile.TemporaryDirectory() as folder:
        model = train_emil(task.raster, task.labels, progress=QUIET).model
        apply_emil(task.raster, model, Path(folder, "map.tif"), progress=QUIET)
        return extract_detections(Path(folder, "map.tif"), labels=task.labels, progress=QUIET)


def _elsewhere(task: Task) -> Iterator[tuple[Task, GeoDataFrame]]:
    """Learn on the half of a scene with more of the bags, and list the other half.

    Then list that half again with its targets cut out.
    """
    middle = task.truth.shape[1] // 2
    is_left = np.array([one.centroid.x < middle for one in task.positive])
    learns_left = bool(is_left.mean() >= 0.5)
    is_learned = np.broadcast_to(
        (np.arange(task.truth.shape[1]) < middle) == learns_left, task.truth.shape
    )
    positive = [one for one, left in zip(task.positive, is_left) if left == learns_left]
    here = replace(
        task, cube=np.where(is_learned, task.cube, np.nan), positive=positive, negative=[]
    )
    there = replace(
        task, cube=np.where(is_learned, np.nan, task.cube), truth=task.truth * ~is_learned
    )
    if len(positive) < 2:
        return
    # The targets of the bags that are now unused are to be found too.
    objects = ndimage.label(task.exact & ~is_learned, np.ones((3, 3)))[0]
    there = replace(there, truth=np.where(objects > 0, objects + task.truth.max(), there.truth))
    model = learn_signature(here.raster, here.labels, progress=QUIET)
    is_cut = ndimage.binary_dilation(there.truth > 1, iterations=4) | (there.truth == 0)
    empty = replace(there, cube=np.where(is_cut, np.nan, there.cube), truth=there.truth * ~is_cut)
    for other in (there, empty):
        scores = np.asarray(detection_map(other.raster, model, progress=QUIET))
        yield other, extract_detections(scores, model=model, progress=QUIET)
