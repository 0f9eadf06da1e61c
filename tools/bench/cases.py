"""Fresh tasks on the research scenes: new polygons round their real targets, and new implants."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import rasterio
import shapely
from rasterio.features import rasterize
from scipy import ndimage
from shapely import Geometry

from ...core.data.arrays import Flags, Floats, Indices
from ...core.data.background import Moments
from ...core.data.sources import RasterSource
from ...core.io.raster.sampling import live_bands
from ...core.io.raster.scene import open_scene
from ...core.progress import NO_PROGRESS
from ..shared_data import shared_file

DRAWS = 2  # of each kind of case: one with negative polygons, one without
IMPLANTS, MAX_FILL = 18, 0.35
IMPLANT_SCENES = [
    "tasks/scenes/abu_airport_1.tif",
    "tasks/scenes/abu_urban_1.tif",
    "tasks/scenes/abu_urban_3.tif",
    "tasks/scenes/enmap_potsdam_implanted.tif",
    "tasks/scenes/hydice_urban.tif",
    "tasks/scenes/hysu.tif",
    "tasks/scenes/indian_pines.tif",
    "tasks/scenes/muufl_crop_implanted.tif",
    "tasks/scenes/sandiego_a.tif",
    "unmixing/jasper_ridge/cube.tif",
    "unmixing/samson/cube.tif",
]
NEGATIVES = 12


@dataclass(frozen=True, eq=False)
class Case:
    """`targets` numbers each object, and `known` is sure background. Shapes are on the grid."""

    name: str
    family: str
    cube: Floats
    targets: Indices
    known: Flags
    positive: list[Geometry]
    negative: list[Geometry]

    def covered(self, shapes: list[Geometry]) -> Flags:
        return rasterize(shapes, self.known.shape) > 0

    def truth(self, shapes: list[Geometry]) -> Indices:
        """Return 0 for pixels that are not scored, 1 for background, and more for each target."""
        used = ndimage.binary_dilation(self.covered(shapes))
        left = (self.targets > 0) & ~np.isin(self.targets, self.targets[used])
        truth = (self.known & ~used & ~ndimage.binary_dilation(self.targets > 0)).astype(np.intp)
        truth[left] = (
            2 + np.arange(left.sum()) if self.family == "areas" else 1 + self.targets[left]
        )
        return truth

    def disc_on(self, places: Flags, rng: np.random.Generator) -> Geometry:
        """Draw a polygon as large as the positive ones, round one of some pixels."""
        radius = np.sqrt(np.median(shapely.area(self.positive)) / np.pi)
        return _disc(_any_row(np.argwhere(places), rng), radius)

    def clear_disc(self, rng: np.random.Generator) -> Geometry:
        """Draw one that holds no target, and meets no positive polygon."""
        while True:
            disc = self.disc_on(self.known, rng)
            inside = self.covered([disc])
            if not (self.targets[inside].any() or shapely.intersects(disc, self.positive).any()):
                return disc


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for name, family, scene, is_target, known in _real_targets():
        targets = ndimage.label(is_target, np.ones((3, 3)))[0]
        for draw in range(DRAWS):
            yield _label(name, family, _cube(scene), targets, known, draw, rng)
    for scene in IMPLANT_SCENES:
        for draw in range(2 * DRAWS):
            cube, targets = _implant(_cube(scene), rng)
            yield _label(scene, "subpixel", cube, targets, targets == 0, draw, rng)


def _real_targets() -> Iterator[tuple[str, str, str, Flags, Flags]]:
    """Yield one task of each scene and class. Its truth and exact labels make up the targets."""
    for task in json.loads(shared_file("data/tasks/tasks.json").read_text()):
        name, family = task["name"], task["family"]
        if family != "subpixel" and not name.endswith("_a"):
            truth, exact = (_band(f"tasks/{name}/{part}.tif") for part in ("truth", "exact"))
            is_target = (truth > 1) | (exact > 0)
            known = truth == 1 if family == "areas" else ~is_target
            yield name.removesuffix("_b"), family, f"tasks/{task['cube']}", is_target, known


def _label(
    name: str,
    family: str,
    cube: Floats,
    targets: Indices,
    known: Flags,
    draw: int,
    rng: np.random.Generator,
) -> Case:
    """Draw rough polygons round up to six targets, and leave at least one to be found."""
    known, count = known & np.isfinite(cube).all(axis=-1), int(targets.max())
    order = np.argsort(-np.bincount(targets.ravel())[1:]) if family == "panels" else None
    while True:
        chosen = rng.permutation(count) if order is None else order
        shapes = [
            _around(targets == k + 1, family, rng) for k in chosen[: np.clip(count // 2, 2, 6)]
        ]
        case = Case(name, family, cube, targets, known, shapes, [])
        if family == "areas" or draw % 2 == 0:
            case.negative.extend(case.clear_disc(rng) for _ in range(NEGATIVES))
        if case.truth([*shapes, *case.negative]).max() > 1:
            return case


def _around(target: Flags, family: str, rng: np.random.Generator) -> Geometry:
    if family == "areas":  # astride the field's edge
        return _disc(_any_row(np.argwhere(target & ~ndimage.binary_erosion(target)), rng), 7)
    places = np.argwhere(target)
    margin = rng.uniform(0.8, 2.5) if family == "panels" else rng.uniform(2.5, 5)
    turn, centre = rng.uniform(0, 2 * np.pi), places.mean(axis=0)
    offset = rng.uniform(0, 0.8) * margin * np.array([np.sin(turn), np.cos(turn)])
    return _disc(centre + offset, np.linalg.norm(places - centre, axis=1).max() + margin)


def _any_row(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rows[rng.integers(len(rows))]


def _disc(place: Floats, radius: float) -> Geometry:
    return shapely.Point(place[::-1] + 0.5).buffer(radius)


def _implant(cube: Floats, rng: np.random.Generator) -> tuple[Floats, Indices]:
    """Mix in a library spectrum, stretched over the bands, at up to 12-30 deviations a pixel."""
    valid, library = np.isfinite(cube).all(axis=-1), _library()
    spectrum = _any_row(library, rng)
    spectrum = np.interp(
        np.linspace(0, 1, cube.shape[2]), np.linspace(0, 1, len(spectrum)), spectrum
    )
    background = Moments.of(cube[valid]).background(1e-5)
    spectrum *= background.mean / spectrum.mean() * rng.uniform(0.6, 1.6)
    fullest = min(MAX_FILL, rng.uniform(12, 30) / np.linalg.norm(background.whiten(spectrum)))
    cube, targets = cube.copy(), np.zeros(valid.shape, np.intp)
    free = ndimage.binary_erosion(valid, iterations=2)
    for number in range(1, IMPLANTS + 1):
        place = tuple(_any_row(np.argwhere(free), rng))
        cube[place] += rng.uniform(0.3, 1) * fullest * (spectrum - cube[place])
        targets[place] = number
        free &= ndimage.distance_transform_edt(targets == 0) > 7
    return cube, targets


@lru_cache(1)
def _cube(name: str) -> Floats:
    with open_scene(RasterSource(str(shared_file(f"data/{name}")))) as scene:
        return scene.select(live_bands(scene, NO_PROGRESS)[0]).read(scene.grid.window)


def _band(name: str) -> Floats:
    with rasterio.open(shared_file(f"data/{name}")) as file:
        return file.read(1)


def _library() -> Floats:
    from spectral.io import envi

    path = shared_file("data/formats/libraries/library_berlin.sli")
    return envi.open(path.with_suffix(".hdr"), path).spectra.astype(float)
