"""Whether what the panel tells its user is true: its hints, its flags, and lists from clicks."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame, GeoSeries
from joblib import Parallel, delayed
from rasterio.features import rasterize
from scipy import ndimage
from shapely import Geometry

from ...core.data.arrays import Flags, Indices
from ...core.data.sources import CLASS, Labels
from ...core.errors import BagsightError
from ...core.io.raster.cube import ArrayCube
from ...core.io.raster.opening import open_quietly
from ...core.workflows import live
from .bounds import at_least
from .draws import FLIP, Random, Task, drawn, folder_of, read_values, scenes
from .fresh import Row
from .timing import QUIET

SEED, DRAWS = 4, 3  # the seeds 1 and 2 served for tuning
CLICKS, LASSOS, MORE_LASSOS, WIDEST = 3, 2, 4, 10  # the last is a lasso's radius, in pixels
RIGHT_HINTS = {
    "clicks on targets": 0.91,
    "lassos of land cover": 0.81,
    "lassos round targets": 0.92,
    "stray clicks": 0.91,
}
CLICKED_F1 = {"clicks on targets": 0.69}
RIGHT = {"guided": 0.715}


def run() -> bool:
    every = [*scenes(), *scenes("surveys")]
    hints = _table(_on_tasks, every)
    by_marks = hints.groupby("marks").agg(tasks=("scene", "size"))
    by_marks = by_marks.join(hints.groupby("marks").mean(numeric_only=True))
    print(f"Marks made in the job of targets:\n{by_marks.round(2).to_string()}")
    cover = _table(_on_cover, [one for one in every if len(one.get("areas", [])) > 1])
    print(f"Land cover:\n{cover.groupby('scene').mean().round(3).to_string()}")
    means, errors = cover.mean(numeric_only=True), cover.sem(numeric_only=True)
    print(pd.DataFrame({"mean": means, "error": errors}).round(3).to_string())
    return all(
        [
            at_least("Right hints", by_marks["right hint"], RIGHT_HINTS, margin=0.05),
            at_least("F1", by_marks["F1"], CLICKED_F1, margin=0.03),
            at_least("Mapped rightly", means, RIGHT, margin=0.02),
        ]
    )


def _table(
    rows_of: Callable[[dict[str, Any]], list[Row]], chosen: list[dict[str, Any]]
) -> pd.DataFrame:
    parts = Parallel(-1)(delayed(rows_of)(scene) for scene in chosen)
    return pd.DataFrame([row for part in parts for row in part])


def _labels(shapes: list[Geometry], names: list[str] | None = None) -> Labels:
    geometry = GeoSeries(shapes).affine_transform(FLIP)
    features = GeoDataFrame({CLASS: names or "target"}, index=geometry.index, geometry=geometry)
    return Labels(features, CLASS, position_error=0)


def _on_tasks(scene: dict[str, Any]) -> list[Row]:
    rows, rng = [], np.random.default_rng(SEED)
    for task in islice(drawn(scene, SEED, DRAWS), 2 * DRAWS):
        workspace = live.Workspace(task.raster, progress=QUIET)
        for kind, shapes, is_cover in _markings(task, rng):
            lesson = live.teach(workspace, _labels(shapes), False, progress=QUIET)
            row = {"scene": task.scene, "marks": kind, "flags": bool(lesson.doubtful)}
            row["right hint"] = lesson.suits_other_job == is_cover
            row["agree"] = "agree on" in lesson.advice
            if kind == "clicks on targets":
                row["F1"] = _f1(task, live.rank(workspace, lesson, progress=QUIET).likely)
            if kind != "stray clicks":
                row["right hint in cover"] = float(_suits_targets(workspace, shapes) != is_cover)
            rows.append(row)
    return rows


def _markings(task: Task, rng: Random) -> Iterator[tuple[str, list[Geometry], bool]]:
    """Yield some ways to mark a task, and whether each is of plain ground."""
    if task.family == "areas":
        yield "lassos of land cover", task.positive, True
        return
    yield "lassos round targets", task.positive, False
    depths = ndimage.distance_transform_edt(task.exact)
    inside = (depths * task.covered([shape]) for shape in task.positive)
    yield (
        "clicks on targets",
        [_pixel(one.argmax(), one) for one in inside if one.any()][:CLICKS],
        False,
    )
    ground = rng.choice(np.flatnonzero(task.truth == 1), 2)
    yield "stray clicks", [_pixel(at, depths) for at in ground], True


def _pixel(at: int, image: np.ndarray) -> Geometry:
    row, column = np.unravel_index(at, image.shape)
    return shapely.box(column, row, column + 1, row + 1)


def _suits_targets(workspace: live.Workspace, shapes: list[Geometry]) -> bool:
    try:
        return live.teach(workspace, _labels(shapes), True, progress=QUIET).suits_other_job
    except BagsightError:  # which sends the user to the other job too
        return True


def _f1(task: Task, likely: list[live.Suggestion]) -> float:
    """A second entry on a target is false, and one on ground that is not scored does not count."""
    near = ndimage.maximum_filter(task.truth, 3)
    truth = np.where(near > 1, near, task.truth)
    hits = [truth[int(-one.y), int(one.x)] for one in likely]
    listed, targets = np.count_nonzero(hits), len(np.unique(task.truth[task.truth > 1]))
    return 2 * len({one for one in hits if one > 1}) / (listed + targets)


def _on_cover(scene: dict[str, Any]) -> list[Row]:
    with open_quietly(str(folder_of(scene) / scene["cube"])) as file:
        cube = read_values(file)
    with open_quietly(str(folder_of(scene) / scene["truth"])) as file:
        truth = file.read(1)
    truth = np.where(np.isin(truth, scene["areas"]) & ~np.isnan(cube[0]), truth, 0)
    workspace = live.Workspace(ArrayCube(cube), progress=QUIET)
    generators = (np.random.default_rng([SEED, draw]) for draw in range(DRAWS))
    return [{"scene": scene["name"]} | _cover_job(workspace, truth, rng) for rng in generators]


def _cover_job(workspace: live.Workspace, truth: Indices, rng: Random) -> Row:
    """Lasso each class twice. Then add lassos where the panel says, or at random."""
    values = np.unique(truth[truth > 0])
    first = [_lasso(truth, truth == value, rng) for value in values for _ in range(LASSOS)]
    start = _taught(workspace, first)
    guided, lesson = [*first], start
    for _ in range(MORE_LASSOS):  # a user can label any gap, but the truth is known only in part
        gaps = GeoSeries(live.coverage(workspace, lesson, progress=QUIET).gaps)
        each = (rasterize([one], truth.shape) * truth > 0 for one in gaps.affine_transform(FLIP))
        guided.append(_lasso(truth, next((one for one in each if one.any()), truth > 0), rng))
        lesson = _taught(workspace, guided)
    random = [*first, *(_lasso(truth, truth > 0, rng) for _ in range(MORE_LASSOS))]
    is_tested = (truth > 0) & (rasterize([one for one, _ in guided + random], truth.shape) == 0)
    lessons = {"before": start, "guided": lesson, "random": _taught(workspace, random)}
    row = {name: _right(workspace, one, truth, is_tested) for name, one in lessons.items()}
    return row | {
        "guided less random": row["guided"] - row["random"],
        "hint of targets": start.suits_other_job,
    }


def _lasso(truth: Indices, among: Flags, rng: Random) -> tuple[Geometry, int]:
    """Draw a disc round a random one of some pixels, within its field, and give its class."""
    row, column = np.unravel_index(rng.choice(np.flatnonzero(among)), truth.shape)
    value = truth[row, column]
    rows, columns = np.nonzero(truth != value)
    radius = np.clip(np.hypot(rows - row, columns - column).min() + 1, 2, WIDEST)
    return shapely.Point(column + 0.5, row + 0.5).buffer(radius), int(value)


def _taught(workspace: live.Workspace, lassos: list[tuple[Geometry, int]]) -> live.Lesson:
    labels = _labels([shape for shape, _ in lassos], [f"class {value}" for _, value in lassos])
    return live.teach(workspace, labels, True, progress=QUIET)


def _right(
    workspace: live.Workspace, lesson: live.Lesson, truth: Indices, is_tested: Flags
) -> float:
    """Return the share of each class that is mapped rightly, with every class weighing the same."""
    corners = np.array([[0.0, 0], [truth.shape[1], -truth.shape[0]]])
    seen = live.preview(workspace, lesson, corners, max_side=max(truth.shape), progress=QUIET)
    if seen is None:
        return np.nan
    values = np.array([int(name.split()[1]) for name in seen.names])
    is_right = (values[seen.classes] == truth) & (seen.heights > 0)
    return float(pd.Series(is_right[is_tested]).groupby(truth[is_tested]).mean().mean())
