"""Rough-label tasks on the research scenes: the shared generator's, and harder ones of our own."""

import json
import runpy
import sys
import tempfile
import warnings
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import rasterio
import shapely
from rasterio.features import rasterize
from scipy import ndimage
from shapely import Geometry

from ...core.data.arrays import Flags, Floats, Indices
from ...core.data.background import Moments
from ...core.data.sources import Labels
from ...core.io.raster.cube import ArrayCube
from ..shared_data import shared_file

Random = np.random.Generator
FLIP = [1, 0, 0, -1, 0, 0]  # from the grid to the map of an array
IMPLANTS, IMPLANT_SIDE = 16, 160
FIELD_SIDE = 20
COVER_TRUTHS = {
    "salinas_a": "scenes/salinas_a_truth.tif",
    "samson": "unmixing/samson/truth.tif",
    "jasper_ridge": "unmixing/jasper_ridge/truth.tif",
}
IMPLANT_KINDS = (
    "across pixel edges",
    "blurred sensor",
    "few bands",
    "two materials",
    "patches",
    "no texture",
)
# The range of a full implant's distance from the background, in deviations, if not from 8 to 30.
STRENGTHS = {"patches": (15, 60), "large to small": (30, 200), "no texture": (10, 200)}


@dataclass(frozen=True, eq=False)
class Task:
    """A cube of (bands, rows, columns) with NaN for nodata, and shapes on its grid.

    `truth` is 0 where nothing is scored, 1 on background, and a target's own number above that.
    `exact` flags the target's pixels in the positive shapes. Only a baseline may read it.
    """

    scene: str
    family: str
    kind: str
    cube: Floats
    positive: list[Geometry]
    negative: list[Geometry]
    truth: Indices
    exact: Flags

    @property
    def raster(self) -> ArrayCube:
        return ArrayCube(self.cube)

    @property
    def labels(self) -> Labels:
        values = [1] * len(self.positive) + [0] * len(self.negative)
        shapes = geopandas.GeoSeries([*self.positive, *self.negative]).affine_transform(FLIP)
        return Labels(geopandas.GeoDataFrame({"label": values}, geometry=shapes), "label")

    @property
    def limit(self) -> float:
        return 0.05 if self.family == "areas" else 0.005

    def covered(self, shapes: list[Geometry]) -> Flags:
        """Return which pixels lie in any of the shapes."""
        if not shapes:
            return np.zeros(self.truth.shape, bool)
        return rasterize(shapes, self.truth.shape) > 0

    def nauc(self, scores: Floats) -> float:
        return float(shared_tool("score_tasks")["nauc"](scores, self.truth, self.limit))

    def relabelled(self, kind: str, positive: list[Geometry], negative: list[Geometry]) -> "Task":
        """Return the task with other shapes. Nothing inside them is scored."""
        inside = self.covered([*positive, *negative])
        is_used = inside | (np.isin(self.truth, self.truth[inside]) & (self.truth > 1))
        exact = (self.exact | (self.truth > 1)) & self.covered(positive)
        truth = np.where(is_used, 0, self.truth)
        return Task(self.scene, self.family, kind, self.cube, positive, negative, truth, exact)

    def disc_on(self, places: Flags, rng: Random) -> Geometry:
        """Draw a disc of the positive shapes' median area, round a random one of the places."""
        radius = np.sqrt(np.median(shapely.area(self.positive)) / np.pi)
        row, column = _any_place(places, rng)
        return shapely.Point(column + 0.5, row + 0.5).buffer(radius)


@cache
def shared_tool(name: str) -> dict[str, Any]:
    """Return the names of a shared tool, which may import its neighbours."""
    if (folder := str(shared_file("tools"))) not in sys.path:
        sys.path.append(folder)
    return runpy.run_path(str(shared_file(f"tools/{name}.py")))


def scenes(folder: str = "scenes") -> list[dict[str, Any]]:
    """Return the entries of the research scenes, or with "surveys" those of the surveys."""
    entries = json.loads(shared_file(f"data/{folder}/scenes.json").read_text())
    return [entry | {"folder": folder} for entry in entries]


def site_of(scene: str) -> str:
    """Name what is left out of a fitting together. The two drone mosaics show the same meadow."""
    return "mucad" if scene.startswith("mucad") else scene


def folder_of(scene: dict[str, Any]) -> Path:
    return shared_file(f"data/{scene.get('folder', 'scenes')}")


def drawn(scene: dict[str, Any], seed: int, draws: int = 4) -> Iterator[Task]:
    """Yield the tasks that the shared generator draws on one scene."""
    with tempfile.TemporaryDirectory() as name, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        (Path(name) / "scenes").mkdir()
        draw = shared_tool("draw_tasks")["draw_scene"]
        entries = draw(Path(name), folder_of(scene), scene, seed, draws)
        tasks = [read_task(Path(name), entry) for entry in list(entries) if entry]
    yield from tasks


def read_task(folder: Path, entry: dict[str, Any]) -> Task:
    """Read a task that is laid out as the shared ones are."""
    with rasterio.open(folder / entry["cube"]) as file:
        cube = read_values(file)
        to_grid = (~file.transform).to_shapely()
    bags = geopandas.read_file(folder / entry["name"] / "bags.gpkg")
    shapes = bags.affine_transform(to_grid)
    is_positive = bags["label"] == 1
    truth, exact = (_band(folder / entry["name"] / f"{name}.tif") for name in ("truth", "exact"))
    positive, negative = list(shapes[is_positive]), list(shapes[~is_positive])
    scene = entry.get("scene", entry["name"])
    return Task(scene, entry["family"], "drawn", cube, positive, negative, truth, exact > 0)


def harder(scene: dict[str, Any], seed: int) -> Iterator[Task]:
    """Yield drawn tasks with one thing made worse, then implants of our own."""
    rng = np.random.default_rng([seed, zlib.crc32(scene["name"].encode()), 1])
    for task in drawn(scene, seed + 10_000, draws=3):
        worse = _worsened(task, rng)
        if worse.truth.max() > 1 and worse.exact.any():
            yield worse
    with rasterio.open(folder_of(scene) / scene["cube"]) as file:
        cube = read_values(file)[:, :IMPLANT_SIDE, :IMPLANT_SIDE]
    kinds = rng.permutation(IMPLANT_KINDS)[:3].tolist()
    for kind in [*kinds, "large to small", "large to small"]:
        task = _implanted(scene["name"], cube, kind, rng)
        if task.truth.max() > 1:
            yield task
    if scene["name"] in COVER_TRUTHS:
        yield from _cover_tasks(scene, seed, rng)


def _cover_tasks(scene: dict[str, Any], seed: int, rng: Random) -> Iterator[Task]:
    """Yield land-cover tasks on a further scene, whose classes are cut into fields by a grid."""
    with rasterio.open(shared_file(f"data/{COVER_TRUTHS[scene['name']]}")) as file:
        truth = file.read()
    if len(truth) == 1:
        classes = truth[0]
    else:  # the bands are abundances
        classes = np.where(truth.max(axis=0) > 0.6, truth.argmax(axis=0) + 1, 0)
    classes[(np.indices(classes.shape) % FIELD_SIDE < 2).any(axis=0)] = 0
    values = rng.permutation(np.setdiff1d(classes, 0))[:3].tolist()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "classes.tif")
        shared_tool("draw_tasks")["write_raster"](path, classes[None].astype("uint8"), {})
        own = {"name": scene["name"], "cube": scene["cube"], "truth": str(path), "areas": values}
        yield from (replace(task, kind="other cover") for task in drawn(own, seed, draws=2))


def at_random(task: Task, rng: Random) -> Task:
    """Return a task whose polygons lie anywhere, and so share no target."""
    anywhere = ~np.isnan(task.cube[0])
    positive = [task.disc_on(anywhere, rng) for _ in task.positive]
    negative = [task.disc_on(anywhere, rng) for _ in task.negative]
    return task.relabelled("random labels", positive, negative)


def with_wrong_negative(task: Task, rng: Random) -> Task:
    """Return a task with one more negative polygon, which holds some target."""
    stray = task.disc_on((task.truth > 1) & ~task.covered(task.positive), rng)
    return task.relabelled("wrong negative", task.positive, [*task.negative, stray])


def _worsened(task: Task, rng: Random) -> Task:
    kinds = ["one bag", "two bags", "generous polygons", "wrong negative"]
    if task.family != "subpixel":  # whose implants are made for the sensor as it is
        kinds.append("blurred sensor")
        if len(task.cube) > 20:
            kinds.append("few bands")
    kind = str(rng.choice(kinds))
    if kind == "one bag":
        return task.relabelled(kind, task.positive[:1], task.negative)
    if kind == "two bags":
        return task.relabelled(kind, task.positive[:2], task.negative)
    if kind == "generous polygons":
        grown = list(shapely.buffer(task.positive, rng.uniform(2, 6)))
        return task.relabelled(kind, grown, task.negative)
    if kind == "wrong negative":
        return with_wrong_negative(task, rng)
    cube = _few_bands(task.cube, rng) if kind == "few bands" else _blurred(task.cube, 0.8)
    return replace(task, kind=kind, cube=cube)


def _implanted(scene: str, cube: Floats, kind: str, rng: Random) -> Task:
    """Implant square targets that are not aligned with the pixels, and half as many decoys."""
    cube = _few_bands(cube, rng) if kind == "few bands" else cube.copy()
    blur = rng.uniform(0.5, 0.9) if kind == "blurred sensor" else 0
    cube = _blurred(cube, blur) if blur else cube
    valid = ~np.isnan(cube).any(axis=0)
    if kind == "no texture":
        cube[:, valid] = rng.permutation(cube[:, valid], axis=1)
    background = Moments.of(cube[:, valid].T.astype(float)).background(1e-6)
    spectra = [_lit(one, background.mean, rng) for one in rng.choice(_library(), 3, False)]
    low, high = np.log(STRENGTHS.get(kind, (8, 30)))
    strengths = np.exp(rng.uniform(low, high, 3))
    count = int(rng.choice([6, 8] if kind == "two materials" else [2, 3, 4, 6, 8]))
    radius = rng.uniform(2.5, 7)
    sway = rng.choice([0.5, 0.5, 0.9])  # how far off its target a bag may be, in radii

    def lay(which: int, place: Indices, side: float) -> Floats:
        """Implant one of the spectra, and return its share of each pixel nearby."""
        near = np.s_[:, place[0] - 3 : place[0] + 4, place[1] - 3 : place[1] + 4]
        cover = _footprint(side, blur, rng)
        fullest = strengths[which] / np.linalg.norm(background.whiten(spectra[which]))
        peak = 1 if kind == "large to small" else cover.max()
        cover *= min(fullest * rng.uniform(0.5, 1), 1) / peak
        cube[near] += cover * (spectra[which][:, None, None] * rng.uniform(0.8, 1.2) - cube[near])
        return cover

    targets = np.zeros(valid.shape, np.intp)
    allowed = ndimage.binary_erosion(valid, iterations=4)
    free = allowed.copy()
    centres = []
    is_crowded = rng.random() < 0.3
    for number in range(1, IMPLANTS * 3 // 2 + 1):
        row, column = place = _any_place(free, rng)
        free[max(row - 6, 0) : row + 7, max(column - 6, 0) : column + 7] = False
        is_large = kind == "patches" or (kind == "large to small" and number <= count)
        side = rng.uniform(1.5, 3.5) if is_large else rng.uniform(0.4, 1.2)
        if number > IMPLANTS:
            lay(2, place, side)
            continue
        material = number % 2 if kind == "two materials" else 0
        cover = lay(material, place, side)
        targets[row - 3 : row + 4, column - 3 : column + 4][cover > 0.3 * cover.max()] = number
        centres.append(place + 0.5 + sway * radius * rng.random() ** 0.5 * _heading(rng))
        beside = np.clip(
            place + max(radius, 4) * _heading(rng), 0, np.array(valid.shape) - 1
        ).astype(int)
        if is_crowded and number <= count and allowed[tuple(beside)]:  # another thing intrudes
            lay(2, beside, side)
    is_background = valid & ~ndimage.binary_dilation(targets > 0, iterations=2)
    truth = np.where(targets > 0, targets + 1, is_background)
    positive = list(shapely.buffer(shapely.points(np.fliplr(centres[:count])), radius))
    task = Task(scene, "implants", kind, cube, positive, [], truth, np.zeros(valid.shape, bool))
    clear = ndimage.distance_transform_edt(targets == 0) > radius + 2
    negative = []
    if clear.any() and rng.random() < 0.4:
        negative = [task.disc_on(clear, rng) for _ in range(rng.integers(2, 10))]
    return task.relabelled(kind, positive, negative)


def _heading(rng: Random) -> Floats:
    turn = rng.uniform(0, 2 * np.pi)
    return np.array([np.sin(turn), np.cos(turn)])


def _any_place(places: Flags, rng: Random) -> Indices:
    return np.asarray(rng.choice(np.argwhere(places)))


def _footprint(side: float, blur: float, rng: Random) -> Floats:
    """Return the share of each of 7 x 7 pixels that a square near their middle covers."""
    edges = np.arange(8) - 3.5 - rng.uniform(-0.5, 0.5, (2, 1))
    down, across = np.diff(np.clip(edges, -side / 2, side / 2))
    return ndimage.gaussian_filter(np.outer(down, across), blur)


def _lit(spectrum: Floats, light: Floats, rng: Random) -> Floats:
    """Resample a spectrum to the bands, and multiply it by the scene's mean, as illumination."""
    values = np.interp(np.linspace(0, 1, len(light)), np.linspace(0, 1, len(spectrum)), spectrum)
    return values / values.mean() * light * rng.uniform(0.6, 1.8)


def _few_bands(cube: Floats, rng: Random) -> Floats:
    parts = np.array_split(cube, min(int(rng.integers(4, 11)), len(cube)))
    return np.array([part.mean(axis=0) for part in parts])


def _blurred(cube: Floats, deviation: float) -> Floats:
    known = ~np.isnan(cube)
    blur = (0, deviation, deviation)
    weights = ndimage.gaussian_filter(known.astype(np.float32), blur)
    sums = ndimage.gaussian_filter(np.nan_to_num(cube), blur)
    return np.where(known, sums / np.maximum(weights, 1e-6), np.nan)


def read_values(file: rasterio.DatasetReader) -> Floats:
    """Return a file's bands, with NaN for nodata."""
    cube = file.read(out_dtype="float32")
    valid = (file.read_masks() > 0).any(axis=0) & (cube != 0).any(axis=0)
    return np.where(valid, cube, np.nan)


def _band(path: Path) -> Indices:
    with rasterio.open(path) as file:
        return file.read(1).astype(np.intp)


@cache
def _library() -> Floats:
    from spectral.io import envi

    path = shared_file("data/formats/libraries/library_berlin.sli")
    return envi.open(path.with_suffix(".hdr"), path).spectra.astype(float)
