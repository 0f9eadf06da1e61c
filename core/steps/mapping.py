"""A model's map of a scene, as a file or as an array."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from geopandas import GeoDataFrame, GeoSeries

from .. import log
from ..credentials import file_name
from ..data.arrays import Floats
from ..data.library import Library
from ..data.model import TARGET, Model
from ..data.scores import BEST_CLASS
from ..errors import BagsightError
from ..io.draft import Draft
from ..io.labels.geometry import describe_extents, regrid, to_grid
from ..io.maps.arrays import map_array
from ..io.maps.map_file import map_tags
from ..io.maps.precision import as_fast_as_safe
from ..io.maps.score_map import ScoreMap, open_scores
from ..io.maps.stream import Stream
from ..io.output import scratch_draft
from ..io.raster.regions import Region
from ..io.raster.scene import Scene
from ..progress import step
from ..solvers.percent.detector import PercentCover
from ..solvers.scoring import BLEND, check_detector, map_scorer
from ..transfer import LIBRARY_DETECTOR

if TYPE_CHECKING:
    from xarray import DataArray


def map_scene(stream: Stream, model: Model, sample: Floats, draft: Draft, job: str = "") -> None:
    """Write the map of a model that is on the scene's bands and in its units.

    Single precision is tried on the `sample` of its pixels. `job` is a fingerprint to tag it with.
    """
    scorer = map_scorer(model)
    stream = as_fast_as_safe(stream, sample, scorer)
    tags = map_tags(job, model.exemplars)
    stream.write_map(draft, scorer, model.detector.name, _band_names(model), tags)


@contextmanager
def open_new_map(stream: Stream, model: Model, sample: Floats, draft: Draft) -> Iterator[ScoreMap]:
    """Write a map as `map_scene` does, and open it to be listed.

    An object is rated against all the others. So that an area of interest changes no confidence,
    the whole raster is mapped too, into a temporary file.
    """
    with ExitStack() as stack:
        whole = None
        if stream.region is not None:
            scratch, everywhere = scratch_draft("whole.tif"), replace(stream, region=None)
            with step(0.7):
                opened = open_new_map(everywhere, model, sample, stack.enter_context(scratch))
                whole = stack.enter_context(opened)
        with step(0.25 if whole else 0.95):
            map_scene(stream, model, sample, draft)
        with step(0.05):
            surface = stack.enter_context(open_scores(draft.path))
        yield replace(surface, whole=whole)


def map_values(stream: Stream, model: Model, sample: Floats) -> np.ndarray | DataArray:
    """Return what `map_scene` would write."""
    scorer = map_scorer(model)
    return map_array(as_fast_as_safe(stream, sample, scorer), scorer, _band_names(model))


def as_map_of(model: Model, surface: ScoreMap) -> ScoreMap:
    """Name the classes of a map that a model made, whose bands may have lost their names."""
    if isinstance(model.detector, PercentCover):
        raise BagsightError(
            "The model is of percent cover, so its map has no targets to list. For the patches "
            "above some cover, leave the model out and give that cover as the threshold."
        )
    names, bands = _band_names(model), surface.scene.bands
    if bands.total != max(len(names), 1):
        raise BagsightError(
            f"The scores have {bands.total} bands, so they are not this model's map, which has "
            f"{max(len(names), 1)}."
        )
    return surface.of_classes(tuple(names[1:]))


def _band_names(model: Model) -> list[str]:
    return [BEST_CLASS, *model.fits] if model.has_classes else []


def choose_detector(given: Model | Library, choice: str) -> str:
    """Return the name of the detector that the user's choice means, or refuse the choice."""
    if isinstance(given, Library) and choice in ("abundance", BLEND):
        raise BagsightError(
            f"The detector '{choice}' needs a learned model. Choose another, or give the library "
            "to 'Abundance maps'."
        )
    own = LIBRARY_DETECTOR if isinstance(given, Library) else given.detector.name
    check_detector(choice, own)
    return own if choice == "model" else choice


def choose_target(given: Model | Library, spectrum: str | int) -> Model | Library:
    """Of a library, keep only the spectrum that the user seeks."""
    if isinstance(given, Model):
        if spectrum not in ("", None):
            log.warn(f"The spectrum '{spectrum}' is ignored, since this is no library.")
        return given
    chosen = given.choose(spectrum)
    log.info(f"The target is the library's '{chosen.name}'.")
    return given.only([replace(chosen, name=TARGET)])


def regions_to_map(mask: GeoDataFrame | None, scenes: Sequence[Scene]) -> list[Region | None]:
    """Place any mask on each scene. With no CRS, its polygons are in the first one's."""
    if mask is None:
        return [None] * len(scenes)
    shapes = to_grid(mask, scenes[0]).dropna().to_numpy()
    return [_region(GeoSeries(regrid(shapes, scenes[0], one)).dropna(), one) for one in scenes]


def _region(geometries: GeoSeries, scene: Scene) -> Region:
    if geometries.empty:
        raise BagsightError("The mask has no geometry. Give polygons, or leave it out.")
    region = Region(geometries)
    extent = region.extent(scene.grid.window)
    if not extent.width * extent.height:
        raise BagsightError(
            f"The polygons of the area to map miss the raster '{file_name(scene.name).name}'. "
            + describe_extents(geometries, scene)
        )
    return region
