"""What the assessor is fitted on: every candidate of a map, and whether it is really a target."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import rasterio
import shapely
from geopandas import GeoDataFrame
from pandas import DataFrame
from scipy import ndimage

from ...core.data.arrays import Flags, Floats, Indices
from ...core.data.exemplars import TRAITS, Exemplars
from ...core.data.model import TARGET, Model
from ...core.data.options import LearnOptions
from ...core.data.sources import CONFIRMED, REJECTED, REVIEW, Labels
from ...core.errors import BagsightError
from ...core.io.labels.placing import place_labels
from ...core.io.maps.outlines import trace
from ...core.io.maps.score_map import open_scores
from ...core.io.output import scratch_draft
from ...core.io.raster.cube import ArrayCube
from ...core.solvers.listing.figures import Search
from ...core.steps.candidates import Candidates, open_candidates, search_of, share_patches
from ...core.steps.exemplars import exemplars_on_map
from ...core.workflows import apply_emil, detection_map, learn_signature, train_emil
from ..bench.draws import FLIP, Random, Task, at_random, drawn, folder_of, harder, read_values
from ..bench.painted import any_kind, any_window, labelled, painted, plain_grounds, with_few_bands
from ..bench.timing import QUIET

METHODS = {"auto": 0.72, "efumi": 0.07, "emil": 0.05, "mi-ace": 0.07, "mi-smf": 0.06, "mean": 0.03}
PAINTED, PLAIN, RESAMPLED = (
    6,
    2,
    6,
)  # tasks for each seed, on each scene and on each class of objects
# The shares of the tasks that are also recorded in some other way.
RANDOM_SHARE, REVIEWED_SHARE, UNTAGGED_SHARE, ELSEWHERE_SHARE = 0.04, 0.12, 0.12, 0.4
VERDICTS, ALL_LABELLED_EVERY = 10, 12
RIGHT, WRONG, UNSCORED = 1, 0, -1
EIGHT = np.ones((3, 3), bool)


@dataclass(frozen=True, eq=False)
class Record:
    """One map's candidates.

    Args:
        way: "home" for the raster that was learned on, or how the map differs from that one.
        outcomes: For each candidate, `RIGHT`, `WRONG` or `UNSCORED`.
        targets: How many targets lie outside the bags.
    """

    scene: str
    family: str
    kind: str
    method: str
    way: str
    search: Search
    outcomes: Indices
    targets: int


def records(scene: dict[str, Any], seed: int) -> list[Record]:
    """Record the tasks of one draw on one scene."""
    rng = np.random.default_rng([seed, zlib.crc32(scene["name"].encode()), 2])
    found = []
    with QUIET.running():
        for task, other in _tasks(scene, seed, rng):
            if rng.random() < RANDOM_SHARE:
                task, other = at_random(task, rng), None
            method = str(rng.choice([*METHODS], p=[*METHODS.values()]))
            try:
                found += _record_ways(task, other, method, rng)
            except BagsightError:  # such as bags that all lie on nodata
                continue
    return found


def with_all_labelled(found: list[Record]) -> list[Record]:
    """Return some records as they would be if the bags held every target of the scene.

    Only small targets can be taken out so, since a large one leaves its other parts behind.
    """
    more = []
    suitable = [one for one in found if one.way == "home" and one.search.radius < 2.5]
    for one in suitable[::ALL_LABELLED_EVERY]:
        search = one.search
        is_kept = search.is_known | (one.outcomes == WRONG)
        known = np.where(search.known >= 0, np.cumsum(is_kept)[search.known] - 1, -1)
        search = replace(search, table=search.table[is_kept].reset_index(drop=True), known=known)
        outcomes = one.outcomes[is_kept]
        more.append(replace(one, way="all labelled", search=search, outcomes=outcomes, targets=0))
    return more


def _tasks(scene: dict[str, Any], seed: int, rng: Random) -> Iterator[tuple[Task, Task | None]]:
    """Yield tasks of separate targets, and with some a second scene for the model."""
    separate = {key: value for key, value in scene.items() if key != "areas"}
    if "objects" in scene or "implants" in scene:
        yield from ((task, None) for task in drawn(separate, seed, 2 if "implants" in scene else 3))
    if scene["folder"] == "scenes":
        for task in harder(separate, seed):
            if task.family != "areas" and rng.random() < 0.6:
                yield task, None
    with rasterio.open(folder_of(scene) / scene["cube"]) as file:
        cube = read_values(file)
    for value in scene.get("objects", []):
        with rasterio.open(folder_of(scene) / scene["truth"]) as file:
            truth = file.read(1)
        for _ in range(RESAMPLED if min(truth.shape) > 400 else 1):
            if seen := _resampled(scene["name"], cube, truth == value, truth == 255, rng):
                yield seen, None
    for _ in range(PLAIN):
        here, there = plain_grounds(rng)
        kind = any_kind(here, rng, strongest=40)
        other = painted(scene["name"], there, kind, rng, has_targets=rng.random() < 0.6)
        yield (
            replace(painted(scene["name"], here, kind, rng), family="plain"),
            replace(other, family="plain"),
        )
    if min(cube.shape[1:]) < 80:
        return
    for _ in range(PAINTED if min(cube.shape[1:]) > 200 else 1):
        few = with_few_bands(cube, rng)
        here, there = (few[(slice(None), *any_window(cube.shape[1:], rng))] for _ in range(2))
        if max(np.isnan(here).mean(), np.isnan(there).mean()) < 0.5:
            kind = any_kind(here, rng)
            other = painted(scene["name"], there, kind, rng, has_targets=rng.random() < 0.6)
            yield painted(scene["name"], here, kind, rng), other


def _resampled(
    name: str, cube: Floats, is_target: np.ndarray, unscored: np.ndarray, rng: Random
) -> Task | None:
    """Return a task on real objects as another sensor would see them, or on a part of them."""
    objects = ndimage.label(is_target, EIGHT)[0]
    radius = np.sqrt(np.median(np.bincount(objects.ravel())[1:]) / np.pi)
    factor = int(rng.integers(1, min(max(radius / 1.3, 1), 4) + 1))
    rows, columns = (size // factor for size in objects.shape)

    def blocks(image: np.ndarray) -> np.ndarray:
        whole = image[..., : rows * factor, : columns * factor]
        return whole.reshape(*image.shape[:-2], rows, factor, columns, factor)

    cube = blocks(with_few_bands(cube, rng)).mean(axis=(-3, -1))
    objects = blocks(objects).max(axis=(1, 3)) * (blocks(is_target).mean(axis=(1, 3)) > 0.3)
    unscored = blocks(unscored).any(axis=(1, 3))
    if objects.max() > 100:
        window = any_window(objects.shape, rng)
        cube, objects, unscored = cube[(slice(None), *window)], objects[window], unscored[window]
    if len(np.unique(objects)) < 4:
        return None
    return labelled(name, "resampled", cube, objects, unscored, rng)


def _record_ways(task: Task, other: Task | None, method: str, rng: Random) -> list[Record]:
    model = _learn(task, task.labels, method)
    exemplars, scores = model.exemplars[TARGET], _map(task, model)
    home, reviewed = _record(task, scores, exemplars, method, "home")
    found = [home]
    if rng.random() < UNTAGGED_SHARE:
        with open_scores(ArrayCube(scores[None])) as surface:
            placed = place_labels(task.labels, surface.scene)
            own = exemplars_on_map(surface, placed, placed.classes == 0)
        found += [_record(task, scores, own, method, "untagged")[0]] if own else []
    if rng.random() < ELSEWHERE_SHARE:
        if other:
            found.append(_record(other, _map(other, model), exemplars, method, "other scene")[0])
        else:
            found.append(_record(*_thinned(task, scores, exemplars, rng), method, "thinned")[0])
    if rng.random() < REVIEWED_SHARE and len(reviewed):
        model = _learn(task, replace(task.labels, reviewed=reviewed), method)
        shapes = reviewed[reviewed[REVIEW] == CONFIRMED].affine_transform(FLIP)
        after = task.relabelled(task.kind, [*task.positive, *shapes], task.negative)
        exemplars = model.exemplars[TARGET]
        found.append(_record(after, _map(task, model), exemplars, method, "reviewed")[0])
    return found


def _learn(task: Task, labels: Labels, method: str) -> Model:
    if method == "emil":
        return train_emil(task.raster, labels).model
    return learn_signature(task.raster, labels, LearnOptions(method))


def _map(task: Task, model: Model) -> Floats:
    if model.method != "emil":
        return np.squeeze(detection_map(task.raster, model))
    with scratch_draft("map.tif") as draft:
        apply_emil(task.raster, model, draft.path)
        with open_scores(draft.path) as surface:
            return surface.tile(surface.scene.grid.window).scores


def _thinned(
    task: Task, scores: Floats, exemplars: Exemplars, rng: Random
) -> tuple[Task, Floats, Exemplars]:
    """Wipe the bags off a map, and some or all of the other targets, as on another scene.

    There the scores would also be on a slightly different scale.
    """
    numbers = np.unique(task.truth[task.truth > 1])
    wiped = numbers[rng.random(len(numbers)) < rng.choice([0, 0.7, 1, 1])]
    is_wiped = ndimage.binary_dilation(np.isin(task.truth, wiped), EIGHT, 3) | (task.truth == 0)
    is_wiped &= ~ndimage.binary_dilation((task.truth > 1) & ~np.isin(task.truth, wiped), EIGHT, 2)
    scores = np.where(is_wiped, np.minimum(scores, np.nanmedian(scores)), scores)
    gains = np.where(np.arange(len(TRAITS)) < TRAITS.index("size"), np.exp(rng.normal(0, 0.15)), 1)
    moved = replace(exemplars, traits=exemplars.traits * gains, marks=-exemplars.marks - 1)
    moved = replace(moved, fitted=moved.fitted * gains[0])
    return replace(task, truth=np.where(is_wiped, 0, task.truth)), scores, moved


def _record(
    task: Task, scores: Floats, exemplars: Exemplars, method: str, way: str
) -> tuple[Record, GeoDataFrame]:
    """Return the record of one map, and a review of its highest new candidates."""
    with (
        open_scores(ArrayCube(scores[None])) as surface,
        open_candidates(surface, exemplars, 0) as candidates,
    ):
        search = search_of(candidates, exemplars)
        outcomes = _outcomes(task, candidates, search.is_known)
        rows = np.flatnonzero((outcomes != UNSCORED) & ~search.is_known)[:VERDICTS]
        shown = trace(surface, share_patches(candidates, search.table.iloc[rows]), len(rows))
    words = np.where(outcomes[rows] == RIGHT, CONFIRMED, REJECTED)
    shapes = shapely.transform(shown["outline"].to_numpy(), lambda points: points * [1, -1])
    targets = len(np.unique(task.truth[task.truth > 1]))
    record = Record(task.scene, task.family, task.kind, method, way, search, outcomes, targets)
    return record, GeoDataFrame({REVIEW: words}, geometry=shapes)


def _outcomes(task: Task, candidates: Candidates, is_known: Flags) -> Indices:
    """A candidate is right if it is the first to touch a target, or if it is a bag's own target."""
    table = candidates.table
    touched: list[set[int]] = [set() for _ in range(len(table))]
    is_labelled = np.zeros(len(table), bool)
    for rows, columns, owners in share_patches(candidates, table):
        under = task.truth[rows, columns]
        for owner, number in np.unique(np.c_[owners, under][under > 1], axis=0).tolist():
            touched[owner].add(number)
        is_labelled[owners[task.exact[rows, columns]]] = True
    under = task.truth[table["row"], table["column"]]
    outcomes = np.where(under == 1, WRONG, UNSCORED)
    seen: set[int] = set()
    for at, numbers in enumerate(touched):
        if numbers and not is_known[at]:
            new = numbers - seen
            outcomes[at] = RIGHT if new else WRONG
            if new:
                seen.add(under[at] if under[at] in new else min(new))
    # Whatever else lies on a bag's own target repeats it.
    is_repeat = is_labelled & (outcomes == UNSCORED) & _lie_on_known(task, table, is_known)
    return np.where(is_known, is_labelled, np.where(is_repeat, WRONG, outcomes))


def _lie_on_known(task: Task, table: DataFrame, is_known: Flags) -> Flags:
    objects = ndimage.label(task.exact, EIGHT)[0][table["row"], table["column"]]
    return np.isin(objects, objects[is_known]) & (objects > 0) & ~table["is_core"].to_numpy()
