"""Bringing a spectral library to a raster's bands and units, to stand in for a model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .. import log
from ..data.arrays import Floats
from ..data.bands import Bands, list_numbers
from ..data.library import Library, Spectrum
from ..data.model import Model, typical_spectrum
from ..data.options import BandList
from ..errors import BagsightError
from ..io.library import read_library
from ..io.model_file import is_model_file
from ..io.output import PathLike, refuse_overwrite
from ..io.raster.scene import Scene
from ..progress import Progress
from ..solvers.resampling import resampling
from ..solvers.units import Scale, has_dips, library_scale, without_vapour
from .matching import align, given_scale, load_model


@dataclass(frozen=True, eq=False)
class MatchedLibrary:
    """Rows of `spectra` on the `bands` that the scene reads, in its units, and some `pixels`."""

    scene: Scene
    bands: Bands
    spectra: Floats
    pixels: Floats


def load_spectra(given: Model | Library | PathLike, output: PathLike | None) -> Model | Library:
    """Open a file as whichever it is, a learned signature or a library."""
    if isinstance(given, (str, os.PathLike)) and not is_model_file(Path(given)):
        given = read_library(given)
    if not isinstance(given, Library):
        return load_model(given, output)
    refuse_overwrite([output], given.files)
    return given


def match_library(
    scene: Scene,
    library: Library,
    chosen: Sequence[Spectrum],
    excluded: BandList,
    scale: float | None,
    progress: Progress,
) -> MatchedLibrary:
    given = given_scale(scale)
    for note in library.notes:
        log.assume(note)
    cleaned = [without_vapour(spectrum) for spectrum in chosen]
    if any(new is not old for new, old in zip(cleaned, chosen, strict=True)):
        log.assume("The library's zeros or wild values where water vapour absorbs are gaps.")
    known, values = _common(cleaned, scene.bands)
    found = align(scene, known, "library", excluded, progress)
    _report_uncovered(scene.bands, known)
    scales = [given or library_scale(found.pixels, library, spectrum) for spectrum in cleaned]
    spectra = values @ found.weights.T / np.array([[scale.factor] for scale in scales])
    _report_scales(scales)
    centres, typical = found.bands.wavelengths, typical_spectrum(found.pixels)
    if centres is not None and has_dips(centres, typical, spectra.mean(axis=0)):
        log.warn(
            "The raster looks like radiance: it dips where the air absorbs, and the library does "
            "not. Correct the raster to reflectance, or learn the target on it."
        )
    return MatchedLibrary(found.scene, found.bands, spectra, found.pixels)


def _report_scales(scales: list[Scale]) -> None:
    factors = sorted({1 / scale.factor for scale in scales})
    if factors != [1]:
        listed = " or ".join(f"{factor:g}" for factor in factors)
        log.assume(f"The library is multiplied by {listed}, to the raster's scale.")
    if len(factors) > 1 or not all(scale.is_sure for scale in scales):
        log.warn(
            "The raster and the library do not both look like reflectance, so they may not be in "
            "the same units. Correct the raster to reflectance, or set the scale under Advanced."
        )


def _common(spectra: Sequence[Spectrum], raster: Bands) -> tuple[Bands, Floats]:
    """Return the bands in which every spectrum has a value: their own, or else the raster's."""
    for spectrum in spectra:
        if np.count_nonzero(~np.isnan(spectrum.values)) < 2:
            raise BagsightError(f"The spectrum '{spectrum.name}' has no values. Leave it out.")
    bands = spectra[0].bands
    if all(_is_same(spectrum.bands, bands) for spectrum in spectra):
        values = np.array([spectrum.values for spectrum in spectra])
    else:
        bands, values = raster, np.array([_on(raster, spectrum) for spectrum in spectra])
    kept = np.flatnonzero(~np.isnan(values).any(axis=0))
    if len(kept) < 2:
        raise BagsightError(
            f"The library's spectra have under two of the raster's {raster} in common. Choose "
            "spectra that all cover its wavelengths."
        )
    return bands.select(kept), values[:, kept]


def _is_same(one: Bands, other: Bands) -> bool:
    ours, theirs = (b.numbers if b.wavelengths is None else b.wavelengths for b in (one, other))
    return np.array_equal(one.numbers, other.numbers) and np.array_equal(ours, theirs)


def _on(raster: Bands, spectrum: Spectrum) -> Floats:
    known, values = np.flatnonzero(~np.isnan(spectrum.values)), np.full(len(raster), np.nan)
    by_number = raster.wavelengths is None or spectrum.bands.wavelengths is None
    if not by_number or spectrum.bands.total == raster.total:
        link = resampling(spectrum.bands.select(known), raster)
        values[link.covered] = link.weights @ spectrum.values[known]
    return values


def _report_uncovered(raster: Bands, known: Bands) -> None:
    if len(lost := np.delete(raster.numbers, resampling(known, raster).covered)):
        log.warn(f"Bands that the library does not cover are left out: {list_numbers(lost)}.")
