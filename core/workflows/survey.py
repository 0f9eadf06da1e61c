"""Several rasters of one survey, such as its flight lines, brought to the same bands and units."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely
from rasterio.windows import Window

from .. import log
from ..data.arrays import Floats
from ..data.background import Background
from ..data.bands import Bands
from ..data.model import SceneSummary
from ..data.options import BandList
from ..data.sources import RasterSource
from ..errors import BagsightError
from ..io.labels.geometry import regrid
from ..io.paths import resolved
from ..io.raster.cube import Cube
from ..io.raster.encoding import is_complete
from ..io.raster.regions import Region
from ..io.raster.sampling import exclude, live_bands, sample_pixels
from ..io.raster.scene import Raster, Scene, open_scene
from ..io.raster.xarray_cube import is_xarray
from ..progress import Progress, check_cancelled, unseen
from ..solvers.units import calibration, model_scale
from .matching import align

SHARED_PIXELS, LEAST_SHARED, CELL = 8000, 200, 64
ONE_GROUND = np.array([0.0, 0, 1, 1])  # a footprint to give two samples of the same places


@dataclass(frozen=True, eq=False)
class Survey:
    """`scenes` that all read on the same `bands`, and `samples` of each one's pixels."""

    scenes: list[Scene]
    samples: list[Floats]
    bands: Bands

    @classmethod
    def join(cls, scenes: Sequence[Scene], excluded: BandList, progress: Progress) -> "Survey":
        """Bring `scenes` to the bands that they share, less the `excluded` ones of the first."""
        first, steps = exclude(scenes[0], excluded), progress.split(len(scenes))
        live, sample = live_bands(first, next(steps))
        survey = cls([first.select(live)], [sample], first.bands.select(live))
        for scene, name, step in zip(scenes[1:], names_of(scenes)[1:], steps):
            with log.about(name):
                survey = survey._with(scene, step)
        return survey._in_one_light() if len(scenes) > 1 else survey

    def _with(self, scene: Scene, progress: Progress) -> "Survey":
        ours, theirs = self.scenes[0].grid, scene.grid
        if not (ours.georeference and theirs.georeference) or bool(ours.crs) != bool(theirs.crs):
            raise BagsightError(
                f"The rasters '{self.scenes[0].cube.name}' and '{scene.cube.name}' are not both "
                "placed on a map, so they cannot share labels. Give each its CRS and georeference."
            )
        try:
            found = align(scene, self.bands, "first raster", "", progress)
        except BagsightError as error:
            raise BagsightError(
                f"Cannot use the further raster '{scene.cube.name}'. {error}"
            ) from error
        if len(found.bands) < len(self.bands):
            log.warn(f"It has fewer bands, so all the rasters are read on {len(found.bands)}.")
        scenes = [_resampled(one, found.weights) for one in self.scenes]
        samples = [one @ found.weights.T for one in self.samples]
        return Survey([*scenes, found.scene], [*samples, found.pixels], found.bands)

    def _in_one_light(self) -> "Survey":
        """Take each further raster to the units and the light of those before it.

        Other land cover would pass for other light, so that is judged on ground that two share.
        """
        scenes, samples = [*self.scenes], [*self.samples]
        for at, name in [*enumerate(names_of(scenes))][1:]:
            pairs = (_shared_pixels(earlier, scenes[at]) for earlier in scenes[:at])
            shared = next((pair for pair in pairs if len(pair[0]) >= LEAST_SHARED), None)
            theirs, ours = shared or (samples[0], samples[at])
            background, ground = Background.estimate(theirs), None if shared is None else ONE_GROUND
            summary = SceneSummary.of(theirs, background, ground)
            scale = model_scale(ours, summary, background)
            factor = 1.0 if shared is None and 0.5 < scale.factor < 2 else scale.factor
            found = calibration(ours * factor, summary, background, ground)
            scene, sample = scenes[at], samples[at] * factor
            scene = replace(scene, conversion=scene.conversion * factor)
            if factor != 1:
                log.assume(f"{name} is multiplied by {factor:.4g}, to the first one's units.")
            if not scale.is_sure:
                log.warn(f"{name} may not be in the units of the first raster. Check its scale.")
            if found.is_needed and found.is_sure:
                log.assume(f"The gain and offset of each band of {name} are matched to the others.")
                scene = replace(scene, calibration=found.line)
                sample = sample * found.line[0] + found.line[1]
            scenes[at], samples[at] = scene, sample
        return Survey(scenes, samples, self.bands)


def _shared_pixels(scene: Scene, other: Scene) -> tuple[Floats, Floats]:
    """Return a sample of the places that are valid in both scenes, as each of them shows it."""
    frame = shapely.segmentize(shapely.box(0, 0, other.grid.width, other.grid.height), 256)
    inside, quiet = Region(regrid(np.array([frame]), other, scene)), unseen()
    some = sample_pixels(scene, SHARED_PIXELS, np.random.default_rng(0), quiet, inside=inside)
    points = np.column_stack(np.divmod(some.places, scene.grid.width))[:, ::-1] + 0.5
    there = np.nan_to_num(scene.grid.onto(other.grid, points)).astype(np.intp)
    there = np.clip(there, 0, [other.grid.width - 1, other.grid.height - 1])
    theirs, cells = (
        np.empty_like(some.pixels),
        np.unique(there // CELL, axis=0, return_inverse=True)[1].ravel(),
    )
    for own in (cells == cell for cell in np.unique(cells)):
        check_cancelled()
        corner = there[own].min(axis=0)
        columns, rows = (there[own] - corner).T
        theirs[own] = other.read(Window(*corner.tolist(), columns.max() + 1, rows.max() + 1))[
            rows, columns
        ]
    return some.pixels[is_complete(theirs)], theirs[is_complete(theirs)]


@contextmanager
def open_scenes(raster: Raster, more: Iterable[Raster]) -> Iterator[list[Scene]]:
    """Yield the scene of a `raster`, then those of some `more`, but none twice and none empty."""
    if isinstance(more, (str, os.PathLike, RasterSource, Cube, np.ndarray, dict)) or is_xarray(
        more
    ):
        raise BagsightError("Give the further rasters as a list.")
    with ExitStack() as stack:
        scenes: dict[object, Scene] = {}
        for one in (raster, *more):
            scene = stack.enter_context(open_scene(one))
            if not scenes or is_of_use(scene.cube):
                key = resolved(scene.cube.name) if scene.cube.files else id(one)
                scenes.setdefault(key, scene)
        yield [*scenes.values()]


def is_of_use(cube: Cube) -> bool:
    """Return whether a further `cube` has any valid pixel, and warn if it has none."""
    quiet = unseen()
    with open_scene(cube) as scene:
        some = sample_pixels(scene, 1, np.random.default_rng(0), quiet, with_gaps=True)
    if not len(some.pixels):
        log.warn(f"'{cube.name}' is all nodata or excluded, so it is left out.")
    return bool(len(some.pixels))


def _resampled(scene: Scene, weights: Floats) -> Scene:
    if isinstance(scene.conversion, np.ndarray):
        return replace(scene, conversion=scene.conversion @ weights.T)
    if np.isin(weights, (0, 1)).all():
        return scene.select(weights.argmax(axis=1))
    return replace(scene, conversion=weights.T)


def names_of(scenes: Sequence[Scene]) -> list[str]:
    """Call each of the `scenes` after its file, and number any name that recurs."""
    stems = [Path(scene.cube.name.partition("?")[0]).stem for scene in scenes]
    counts = Counter(stems)
    return [f"{stem}_{k}" if counts[stem] > 1 else stem for k, stem in enumerate(stems, 1)]
