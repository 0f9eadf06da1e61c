"""From a raster and a model, or a spectrum in a library, to a detection map."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from geopandas import GeoDataFrame, GeoSeries

from .. import log
from ..data.arrays import Floats, LocalScorer, Scorer
from ..data.library import Library
from ..data.model import TARGET, Detector, Model
from ..data.options import BACKGROUNDS, BandList, band_text, check_choice
from ..data.scores import BEST_CLASS
from ..errors import BagsightError
from ..io.draft import Draft
from ..io.labels.geometry import describe_extents, to_grid
from ..io.maps.arrays import map_array
from ..io.maps.cluster import drop_parts, on_cluster
from ..io.maps.map_file import claim_map, fingerprint, job_of
from ..io.maps.precision import as_fast_as_safe
from ..io.maps.stream import Stream
from ..io.output import Outputs, PathLike
from ..io.raster.regions import Region
from ..io.raster.scene import Raster, Scene, open_scene
from ..progress import NO_PROGRESS, Progress, job
from ..solvers.detectors import choices, scorer
from ..solvers.detectors.classes import class_scorer
from ..transfer import LIBRARY_DETECTOR, detectors_for, transfer
from .inputs import load_spectra

if TYPE_CHECKING:
    from distributed import Client
    from xarray import DataArray


@job
def detection_map(
    raster: Raster,
    model: Model | Library | PathLike,
    output: PathLike | None = None,
    *,
    spectrum: str | int = "",
    detector: str = "model",
    background: str = "auto",
    mask: GeoDataFrame | None = None,
    exclude_bands: BandList = "",
    scale: float | None = None,
    block_pixels: int | None = None,
    client: Client | None = None,
    skip_finished: bool | None = None,
    outputs: Outputs | None = None,
    progress: Progress = NO_PROGRESS,
) -> bool | np.ndarray | DataArray:
    """Score every valid pixel for its likeness to the target, on the raster's own grid.

    Args:
        raster: A path, a `RasterSource`, an array of shape (bands, rows, columns), or a `Cube`.
        model: A learned signature or a spectral library, or the file of either.
        output: The GeoTIFF to write, which is a COG if its name ends in `.cog.tif`.
        spectrum: The name, or the number from 1, of the library's spectrum to seek.
        detector: How to score, such as `ace` or `smf`. `model` is the model's own way.
        background: Whose statistics to use: those of the `model` or of this `scene`. `auto` first
            undoes any change of light that the same ground shows, and takes the scene's if it is
            still unlike.
        mask: Polygons outside which nothing is scored. With no CRS, they are in the raster's.
        exclude_bands: Bands to leave out, as text, a number or a sequence: `[1, "1340-1450 nm"]`.
        scale: Takes the raster's values to the model's units. By default it is worked out.
        block_pixels: The most pixels to read at once. It does not change the result.
        client: A Dask client, whose cluster does the work, window by window.
        skip_finished: Keep a map that such a run made from the same inputs. A client implies it.

    Returns:
        Whether the map was written, which is false only if a finished one was kept. With no
        `output`, the map itself: a `DataArray` for an xarray raster, and else a NumPy array.
    """
    check_choice("background", background, BACKGROUNDS)
    if output is None and client is not None:
        raise BagsightError("A client needs an output file. Or give an xarray cube on Dask.")
    with Outputs.of_job(outputs) as outputs, ExitStack() as stack:
        given = load_spectra(model, outputs)
        name = choose_detector(given, detector)
        scene = stack.enter_context(open_scene(raster))
        outputs.protect(scene.cube.files)
        area, tag = None if mask is None else to_grid(mask, scene).dropna(), ""
        skips = client is not None if skip_finished is None else skip_finished
        if skips or client is not None:
            shapes = None if area is None else area.to_numpy()
            settings = given, spectrum, name, background, shapes, band_text(exclude_bands), scale
            tag = fingerprint(scene.cube, *settings)
        if skips and output and job_of(output) == tag:
            log.info(f"'{output}' is already finished, from the same inputs, so it is kept.")
            return False
        draft = None if output is None else claim_map(outputs, output)

        given = _one_target(given, spectrum)
        step = progress.part(0, 0.04)
        moved = transfer(given, scene, exclude_bands, scale, step, background == "auto")
        stream = Stream(moved.scene, None if area is None else _region(area, scene), block_pixels)
        if client is not None and output:
            stream = replace(stream, runner=stack.enter_context(on_cluster(client, output, tag)))
        detectors = detectors_for(stream, moved, name, background, progress.part(0.04, 0.2))
        step = progress.part(0.2, 1)
        if draft is None:
            return map_values(stream, detectors, moved.pixels, step)
        map_scene(stream, detectors, moved.pixels, draft, step, tag)
        outputs.afterwards(partial(drop_parts, draft.name))
    return True


def choose_detector(given: Model | Library, choice: str) -> str:
    """Return the rule that the user's `choice` means for the model or library that is `given`."""
    own = LIBRARY_DETECTOR if isinstance(given, Library) else given.detector.rule
    name = own if choice == "model" else choice
    check_choice("detector", name, [*choices(), *[own] * (own not in choices())])
    if isinstance(given, Library) and name in ("abundance", "blend"):
        raise BagsightError(
            f"The detector '{name}' needs a learned model. Choose another, or give the library to "
            "'Abundance maps'."
        )
    return name


def _one_target(given: Model | Library, spectrum: str | int) -> Model | Library:
    """Of a library, keep only the spectrum that the user seeks."""
    if isinstance(given, Model):
        if spectrum not in ("", None):
            log.warn(f"The spectrum '{spectrum}' is ignored, since this is no library.")
        return given
    chosen = given.choose(spectrum)
    log.info(f"The target is the library's '{chosen.name}'.")
    return given.only([replace(chosen, name=TARGET)])


def _region(geometries: GeoSeries, scene: Scene) -> Region:
    if geometries.empty:
        raise BagsightError("The mask has no geometry. Give polygons, or leave it out.")
    region = Region(geometries)
    extent = region.extent(scene.grid.window)
    if not extent.width * extent.height:
        raise BagsightError(
            f"The mask's polygons miss the raster. {describe_extents(geometries, scene)}"
        )
    return region


def map_scene(
    stream: Stream,
    detectors: dict[str, Detector],
    sample: Floats,
    draft: Draft,
    progress: Progress,
    job: str = "",
) -> None:
    """Write the map of detectors that are on the scene's bands and in its units.

    Args:
        stream: The scene, and how to read it.
        detectors: What scores it, by class. Named classes each get a band, after that of the best.
        sample: Some of its pixels, on which to try single precision.
        draft: The map's file.
        job: A fingerprint to tag the map with.
    """
    score, first = _scorer(detectors), next(iter(detectors.values()))
    name = first.rule.replace("emil", "eMIL")
    if first.window > 1:
        name += f" in {first.window} x {first.window} windows"
    stream = as_fast_as_safe(stream, sample, score)
    stream.write_map(draft, score, name, progress, _band_names(detectors), job)


def map_values(
    stream: Stream, detectors: dict[str, Detector], sample: Floats, progress: Progress
) -> np.ndarray | DataArray:
    """Return the map of a `stream`, with `detectors` and a `sample` as in `map_scene`."""
    score = _scorer(detectors)
    stream = as_fast_as_safe(stream, sample, score)
    return map_array(stream, score, _band_names(detectors), progress)


def _band_names(detectors: dict[str, Detector]) -> list[str]:
    return [] if [*detectors] == [TARGET] else [BEST_CLASS, *detectors]


def _scorer(detectors: dict[str, Detector]) -> Scorer | LocalScorer:
    if _band_names(detectors):
        return class_scorer([*detectors.values()])
    return scorer(detectors[TARGET])
