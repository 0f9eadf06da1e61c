"""From a raster and some endmembers to a map of each one's share."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from .. import log
from ..data.arrays import Floats, Indices, squared_lengths, thinned, unit_length
from ..data.library import Library, listed_names
from ..data.model import Model, name_rows
from ..data.options import BRIGHTNESSES, BandList, check_choice
from ..data.scorer import Scorer
from ..errors import BagsightError
from ..io.maps.map_file import claim_map
from ..io.maps.stream import Stream
from ..io.output import Outputs, PathLike
from ..io.raster.scene import Raster, Scene, open_scene
from ..progress import Progress, job, step
from ..solvers.scoring import class_scorer
from ..solvers.unmixing import abundances, amounts, background_endmembers, missing_ground
from ..transfer import Transfer, transfer
from .inputs import load_spectra

MAX_ENDMEMBERS = 100
OTHER = "other"
SAME_MATERIAL = np.radians(4)  # between two spectra that differ only in their light
SAME_SCALE = 1.3
SCALE_PIXELS = 1000


@dataclass(frozen=True, eq=False)
class _Endmembers:
    """Spectra on the bands of a scene, which is read as `factor` times the raster's values."""

    scene: Scene
    names: list[str]
    spectra: Floats
    is_to_scale: bool  # whether they are as bright as its pixels
    factor: float = 1.0
    deviations: Floats | None = None  # of the bands, which may be in different units


@job
def abundance_maps(
    raster: Raster,
    endmembers: Model | Library | PathLike,
    output: PathLike,
    *,
    spectra: str | int | Iterable[str | int] = (),
    brightness: str = "auto",
    other_band: bool = False,
    exclude_bands: BandList = "",
    scale: float | None = None,
    block_pixels: int | None = None,
    outputs: Outputs | None = None,
    progress: Progress | None = None,
) -> list[str]:
    """Unmix each pixel, and write a band for each endmember's share and one for the residual.

    Args:
        raster: A path, a `RasterSource`, an array of shape (bands, rows, columns), or a `Cube`.
        endmembers: A learned signature or a spectral library, or the file of either.
        output: The GeoTIFF to write.
        spectra: The names, or numbers from 1, of the library's spectra to use. By default, all.
        brightness: `free` lets a pixel be brighter or darker than its mixture, and `fixed` does
            not. `auto` is free unless the endmembers are on the raster's scale. Unless it is
            `fixed`, ground that a library lacks gets a share too, so the others sum to less than 1.
        other_band: Whether to add a band `other`, for the share of ground that a library lacks.
        exclude_bands: Bands to leave out, as text, a number or a sequence: `[1, "1340-1450 nm"]`.
        scale: Takes the raster's values to the endmembers' units. By default it is worked out.
        block_pixels: The most pixels to read at once. It does not change the result.

    Returns:
        The names of the bands.
    """
    check_choice("brightness", brightness, BRIGHTNESSES)
    with Outputs.of_job(outputs) as outputs, open_scene(raster) as scene:
        source = load_spectra(endmembers, outputs)
        outputs.protect(scene.cube.files)
        draft = claim_map(outputs, output)
        if isinstance(source, Library):
            source = _choose(source, spectra)
        elif listed_names(spectra):
            log.warn("The choice of spectra is ignored, since this is no library.")
        with step(0.1):
            moved = transfer(source, scene, exclude_bands, scale)
        given = _of_library(moved, source) if isinstance(source, Library) else _of_model(moved)
        is_free = brightness == "free" or (brightness == "auto" and not given.is_to_scale)
        owners = np.arange(len(given.names))
        if brightness != "fixed" and isinstance(source, Library):
            given, owners = _with_other_ground(given, moved.pixels, is_free)
        given = replace(given, names=[*given.names, *[OTHER] * other_band])
        to_bands = (owners[:, None] == np.arange(len(given.names))).astype(float)
        _report(given, is_free)

        def score(pixels: Floats) -> Floats:
            rows = abundances(pixels, given.spectra, is_free, given.deviations)
            rows[:, -1] /= given.factor
            return np.column_stack([rows[:, :-1] @ to_bands, rows[:, -1]])

        names, title = [*given.names, "residual"], f"{len(given.names)} endmembers"
        stream = Stream(given.scene, block_pixels=block_pixels)
        with step(0.9):
            stream.write_map(draft, Scorer(score), title, band_names=names)
    return names


def _of_model(moved: Transfer) -> _Endmembers:
    model, pixels = moved.model, moved.pixels
    if moved.is_unlike:
        log.warn("This scene is unlike the one learned on. Look at the residual band.")
    log.assume(
        "The shares are of the learned spectrum. If no labelled pixel was pure, that is itself a "
        "mixture, and they overstate the pure material's."
    )
    model.require_spectra()
    mixture = model.detector.mixture
    # A material's variants are too like it to be told apart.
    targets = name_rows({name: one.spectra for name, one in model.detectors.items()})
    if mixture:
        others, deviations = mixture.endmembers, mixture.deviations
    else:
        scorers = [
            class_scorer([one], model.background, model.rejected)
            for one in model.detectors.values()
        ]
        scores = [scorer.alone(pixels)[:, 0] for scorer in scorers]
        deviations = model.background.noise
        others = background_endmembers(pixels / deviations, np.max(scores, axis=0)) * deviations
        log.assume(
            f"A model from '{model.method}' has no background endmembers, so {len(others)} are "
            "taken from this raster."
        )
    names = [*targets, *(f"background_{k}" for k in range(1, len(others) + 1))]
    spectra = np.vstack([*targets.values(), others])
    is_to_scale = not (mixture and mixture.unit_norm)
    return _Endmembers(moved.scene, names, spectra, is_to_scale, moved.factor, deviations)


def _choose(library: Library, names: str | int | Iterable[str | int]) -> Library:
    chosen = library.choose_some(names)
    if not 2 <= len(chosen.spectra) <= MAX_ENDMEMBERS:
        raise BagsightError(
            f"Unmixing takes 2 to {MAX_ENDMEMBERS} spectra, not {len(chosen.spectra)}. Choose "
            "one for each main material of the scene."
        )
    return chosen


def _of_library(moved: Transfer, library: Library) -> _Endmembers:
    pixels = thinned(moved.pixels, SCALE_PIXELS)
    ratio = float(np.median(amounts(pixels, moved.spectra).sum(axis=1)))
    if not (ratio > 0 and squared_lengths(moved.spectra).any()):
        raise BagsightError(
            "No mixture of the library's spectra is at all like the raster's. Check that both "
            "hold reflectance."
        )
    is_to_scale = 1 / SAME_SCALE < ratio < SAME_SCALE
    if not is_to_scale:
        log.warn(
            f"A typical pixel is {ratio:.2g} times as bright as its mixture of the library's "
            "spectra, so the two are not on one scale."
        )
    return _Endmembers(moved.scene, [*library.names], moved.spectra, is_to_scale)


def _with_other_ground(
    given: _Endmembers, sample: Floats, is_free: bool
) -> tuple[_Endmembers, Indices]:
    """Add any spectra that the scene needs, and return the band that each spectrum counts in."""
    others, count = (
        missing_ground(thinned(sample, SCALE_PIXELS), given.spectra, is_free),
        len(given.names),
    )
    cosines = unit_length(others) @ unit_length(given.spectra).T
    owners = np.where(cosines.max(axis=1) > np.cos(SAME_MATERIAL), cosines.argmax(axis=1), count)
    if len(others):
        log.assume(
            f"The library does not explain much of the scene, so {len(others)} more endmembers are "
            "taken from it. What the library's shares lack of 1 is that other ground."
        )
    return replace(given, spectra=np.vstack([given.spectra, others])), np.r_[:count, owners]


def _report(given: _Endmembers, is_free: bool) -> None:
    if is_free:
        log.assume("Each pixel may be brighter or darker than its mixture.")
    count, bands = given.spectra.shape
    if count > bands + (not is_free):
        log.warn(
            f"{bands} bands cannot tell {count} endmembers apart: other proportions fit as well."
        )
    log.info(f"The bands are {', '.join(given.names)}, and the residual.")
