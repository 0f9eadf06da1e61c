"""From a raster and some endmembers to a map of each one's share."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..data.arrays import Floats, squared_lengths
from ..data.bands import list_numbers
from ..data.library import Library
from ..data.model import Model
from ..data.options import BRIGHTNESSES, check_choice
from ..data.sources import RasterSource
from ..errors import BagsightError
from ..io.library import read_library
from ..io.model_file import is_model_file
from ..io.output import PathLike, refuse_overwrite
from ..io.scene import Scene, open_scene
from ..io.stream import Stream, check_map_name
from ..io.survey import survey
from ..progress import NO_PROGRESS, Progress
from ..solvers.abundances import abundances, amounts, background_endmembers
from ..solvers.detectors import scorer
from .matching import load_model, match

MAX_ENDMEMBERS = 100
USUAL_SCALES = np.array([1, 1e2, 1e4, 1e-2, 1e-4])  # between fractions, percent and x 10000
SAME_SCALE = 1.3
SCALE_PIXELS = 1000


@dataclass(frozen=True, eq=False)
class _Endmembers:
    """Spectra on a scene's bands, and whether they are as bright as its pixels."""

    scene: Scene
    names: list[str]
    spectra: Floats
    is_to_scale: bool


def abundance_maps(
    raster: RasterSource,
    endmembers: Model | Library | PathLike,
    output: PathLike,
    *,
    brightness: str = "auto",
    block_pixels: int | None = None,
    progress: Progress = NO_PROGRESS,
) -> list[str]:
    """Write a band for each endmember and one for the residual, and return the bands' names."""
    check_choice("brightness", brightness, BRIGHTNESSES)
    check_map_name(output)
    if isinstance(endmembers, (str, os.PathLike)) and not is_model_file(Path(endmembers)):
        refuse_overwrite([output], [endmembers])
        endmembers = read_library(endmembers)
    with open_scene(raster) as scene:
        refuse_overwrite([output], scene.files)
        if isinstance(endmembers, Library):
            given = _of_library(endmembers, scene, progress.part(0, 0.1))
        else:
            given = _of_model(load_model(endmembers, Model, output), scene, progress.part(0, 0.1))
        is_free = brightness == "free" or (brightness == "auto" and not given.is_to_scale)
        _report(given, is_free, progress)
        names = [*given.names, "residual"]
        Stream(given.scene, block_pixels=block_pixels).write_map(
            output,
            lambda pixels, step: abundances(pixels, given.spectra, is_free, step),
            f"{len(given.names)} endmembers",
            progress.part(0.1, 1),
            band_names=names,
        )
    return names


def _of_model(model: Model, scene: Scene, progress: Progress) -> _Endmembers:
    scene, model, differs = match(scene, model, progress.part(0, 0.4))
    if differs:
        progress.warn("This scene is unlike the one learned on. Look at the residual band.")
    progress.assume(
        "The shares are of the learned spectrum. If no labelled pixel was pure, that is itself a "
        "mixture, and they overstate the pure material's."
    )
    targets, mixture = model.targets, model.fit.mixture
    if model.fit.blend:  # a material's variants are too like it to be told apart
        counts = [len(material.spectra) for material in model.fit.blend.materials]
        targets = dict([*targets.items()][first] for first in np.cumsum([0, *counts[:-1]]))
    if mixture:
        others = mixture.endmembers
    else:
        pixels = survey(scene, progress.part(0.4, 0.7)).pixels
        scores = scorer(model.detector, model, model.background)(pixels, progress.part(0.7, 0.8))
        others = background_endmembers(pixels, scores, progress.part(0.8, 1))
        progress.assume(
            f"A model from '{model.method}' has no background endmembers, so {len(others)} are "
            "taken from this raster."
        )
    names = [*targets, *(f"background_{k}" for k in range(1, len(others) + 1))]
    spectra = np.vstack([*targets.values(), others])
    return _Endmembers(scene, names, spectra, not (mixture and mixture.unit_norm))


def _of_library(library: Library, scene: Scene, progress: Progress) -> _Endmembers:
    if not 2 <= len(library.names) <= MAX_ENDMEMBERS:
        raise BagsightError(
            f"Unmixing takes 2 to {MAX_ENDMEMBERS} spectra, and the library has "
            f"{len(library.names)}. Give one for each main material of the scene."
        )
    look = survey(scene, progress.part(0, 0.7))
    scene = scene.select(look.live)
    covered, spectra = library.on(scene.bands)
    if library.bands.wavelengths is None or scene.bands.wavelengths is None:
        progress.assume("The library's bands are taken to be the raster's, by their numbers.")
    if len(lost := np.delete(scene.bands.numbers, covered)):
        progress.warn(f"Bands that the library does not cover are left out: {list_numbers(lost)}.")
    pixels = look.pixels[:: 1 + len(look.pixels) // SCALE_PIXELS, covered]
    ratio = float(np.median(amounts(pixels, spectra, progress.part(0.7, 1)).sum(axis=1)))
    if not (ratio > 0 and squared_lengths(spectra).any()):
        raise BagsightError("No mixture of the library's spectra is at all like the raster's.")
    scale = USUAL_SCALES[np.abs(np.log(ratio / USUAL_SCALES)).argmin()]
    if scale != 1:
        progress.assume(f"The library is multiplied by {scale:g}, to come to the raster's scale.")
    is_to_scale = 1 / SAME_SCALE < ratio / scale < SAME_SCALE
    if not is_to_scale:
        progress.warn(
            f"A typical pixel is {ratio / scale:.2g} times as bright as its mixture of the "
            "library's spectra, so the two are not on one scale."
        )
    return _Endmembers(scene.select(covered), list(library.names), scale * spectra, is_to_scale)


def _report(given: _Endmembers, is_free: bool, progress: Progress) -> None:
    if is_free:
        progress.assume("Each pixel may be brighter or darker than its mixture.")
    if len(given.names) > len(given.scene.bands) + (not is_free):
        progress.warn(
            f"{len(given.scene.bands)} bands cannot tell {len(given.names)} endmembers apart: "
            "other proportions fit as well."
        )
    progress.info(f"The bands are {', '.join(given.names)}, and the residual.")
