"""Bringing a raster and a model, or a library, to the same bands and units."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .. import log
from ..data.arrays import Floats
from ..data.bands import Bands, list_numbers
from ..data.ensemble import Ensemble
from ..data.library import Library, Spectrum
from ..data.model import Model, typical_brightness, typical_distance, typical_spectrum
from ..data.options import BandList
from ..errors import BagsightError
from ..io.library import read_library
from ..io.model_file import is_model_file, read_model
from ..io.output import Outputs, PathLike
from ..io.raster.sampling import exclude, live_bands
from ..io.raster.scene import Scene
from ..progress import Progress
from ..solvers.resampling import Resampling, go_by_name, resampling
from ..solvers.units import Scale, calibration, has_dips, library_scale, model_scale, without_vapour

OTHER_SCENE = 2.0  # times the squared distance from the background in the scene learned on
MOST_WAVELENGTHS = 0.9
MIN_OVERLAP = 0.2  # of the shorter range of wavelengths
MIN_NUMBERED = 0.5


@dataclass(frozen=True, eq=False)
class Matched:
    """A raster and a model on the same bands and in the same units.

    Args:
        scene, model, pixels: The two, and a sample of the scene's pixels.
        factor: What the raster's values are multiplied by.
        differs: Whether it is another kind of scene than the one learned on.
        is_resampled: Whether the bands of either had to be resampled.
    """

    scene: Scene
    model: Model
    pixels: Floats
    factor: float
    differs: bool
    is_resampled: bool


@dataclass(frozen=True, eq=False)
class MatchedLibrary:
    """A `scene`, rows of `spectra` on its `bands` and in its units, and a sample of `pixels`."""

    scene: Scene
    spectra: Floats
    pixels: Floats
    bands: Bands


@dataclass(frozen=True, eq=False)
class Alignment:
    """The `scene` reads on the shared `bands`, and `weights` take the known spectra to them.

    `pixels` are a sample of it. If it `is_exact`, no band of either side had to be resampled.
    """

    scene: Scene
    bands: Bands
    weights: Floats
    pixels: Floats
    is_exact: bool


def load_model(model: Model | PathLike, outputs: Outputs, classifier: bool = False) -> Model:
    """Open a `model` that no `outputs` may replace. Only "Apply eMIL" takes a `classifier`."""
    if not isinstance(model, Model):
        outputs.protect([model])
        model = read_model(model)
    if model.is_classifier == classifier:
        return model
    if model.is_classifier:
        raise BagsightError(
            "The model is an eMIL classifier, not a signature. Give it to 'Apply eMIL' "
            "(bagsight:applyemil)."
        )
    raise BagsightError(
        "The model is a signature, not an eMIL classifier. Give it to 'Target detection map' "
        "(bagsight:detectionmap)."
    )


def load_spectra(given: Model | Library | PathLike, outputs: Outputs) -> Model | Library:
    """Open what is `given` as a signature or a library, which no `outputs` may replace."""
    if isinstance(given, (str, os.PathLike)) and not is_model_file(Path(given)):
        given = read_library(given)
    if not isinstance(given, Library):
        return load_model(given, outputs)
    outputs.protect(given.files)
    return given


def load_library(given: Library | PathLike) -> Library:
    """Open what is `given` as a library."""
    if not isinstance(given, Library):
        if is_model_file(Path(given)):
            raise BagsightError(
                f"'{given}' is a model, and not a spectral library. To use its spectra as one, "
                "write them with OUTPUT_SPECTRA as you learn."
            )
        given = read_library(given)
    return given


def match(
    scene: Scene, model: Model, excluded: BandList, scale: float | None, progress: Progress
) -> Matched:
    """Bring a `scene`, less its `excluded` bands, and a `model` to the same bands and units.

    `scale` takes the raster's values to the model's units. With `None` it is worked out.
    """
    given = _given_scale(scale)
    found = align(scene, model.bands, "model", excluded, progress)
    if 0 < _span(found.bands) < MOST_WAVELENGTHS * _span(model.bands):
        log.warn(
            f"The raster covers only {_span(found.bands) / _span(model.bands):.0%} of the model's "
            f"wavelengths ({model.bands}), so the target may stand out less."
        )
    if not np.array_equal(found.weights, np.eye(len(model.bands))):
        model = model.resample(found.weights, found.bands)
    chosen = given or model_scale(found.pixels, model.scene, model.detector.background)
    if chosen.factor != 1:
        log.assume(f"The raster is multiplied by {chosen.factor:.4g}, to the model's units.")
    scene = replace(found.scene, conversion=found.scene.conversion * chosen.factor)
    pixels = found.pixels * chosen.factor
    if not chosen.is_sure:
        log.warn(
            "The raster may not be in the model's units: its values are taken to be about "
            f"{typical_brightness(pixels):.3g}, and the model was learned on about "
            f"{model.scene.brightness:.3g}. Set the scale under Advanced, or learn on this raster."
        )
    return Matched(scene, model, pixels, chosen.factor, _differs(pixels, model), not found.is_exact)


def recalibrated(matched: Matched) -> Matched:
    """Undo any change of each band's gain and offset, between a `matched` model's scene and this.

    Other land cover also moves a band's quantiles, so they are trusted only on the same ground, or
    where nothing else explains the raster. A model of version 1 has none, and stays as it is.
    """
    model, learned = matched.model, matched.model.detector.fit.learned
    if model.scene.quantiles is None:
        return matched
    background = (
        learned.space.background if isinstance(learned, Ensemble) else model.detector.background
    )
    found = calibration(matched.pixels, model.scene, background, matched.scene.grid.footprint)
    if found.is_needed:
        gains, offsets = found.line
        log.assume(
            "Each band's gain and offset are matched to the scene learned on, as after a change of "
            f"light or haze. The gains are {gains.min():.3g} to {gains.max():.3g}."
        )
        scene = replace(matched.scene, calibration=found.line)
        matched = replace(matched, scene=scene, pixels=matched.pixels * gains + offsets)
    if not found.is_sure:
        log.warn(
            "It is not sure whether this scene differs from the one learned on in its light or in "
            "its land cover. Compare the maps with BACKGROUND set to 'model' and to 'scene', or "
            "learn on this scene."
        )
    return replace(matched, differs=_differs(matched.pixels, model))


def _differs(pixels: Floats, model: Model) -> bool:
    distance = typical_distance(pixels, model.detector.background)
    return distance > OTHER_SCENE * model.scene.squared_distance


def match_library(
    scene: Scene,
    library: Library,
    chosen: Sequence[Spectrum],
    excluded: BandList,
    scale: float | None,
    progress: Progress,
) -> MatchedLibrary:
    """Bring a `scene` and the `chosen` spectra of a `library` to the same bands and units.

    `excluded` and `scale` are as in `match`.
    """
    given = _given_scale(scale)
    for note in library.notes:
        log.assume(note)
    cleaned = [without_vapour(spectrum) for spectrum in chosen]
    if any(new is not old for new, old in zip(cleaned, chosen)):
        log.assume("The library's zeros or wild values where water vapour absorbs are gaps.")
    known, values = _common(cleaned, scene.bands)
    found = align(scene, known, "library", excluded, progress)
    if len(lost := np.delete(scene.bands.numbers, resampling(known, scene.bands).covered)):
        log.warn(f"Bands that the library does not cover are left out: {list_numbers(lost)}.")
    scales = [given or library_scale(found.pixels, library, spectrum) for spectrum in cleaned]
    spectra = values @ found.weights.T / np.array([[scale.factor] for scale in scales])
    _report_scales(scales)
    centres, typical = found.bands.wavelengths, typical_spectrum(found.pixels)
    if centres is not None and has_dips(centres, typical, spectra.mean(axis=0)):
        log.warn(
            "The raster looks like radiance: it dips where the air absorbs, and the library does "
            "not. Correct the raster to reflectance, or learn the target on it."
        )
    return MatchedLibrary(found.scene, spectra, found.pixels, found.bands)


def _given_scale(scale: float | None) -> Scale | None:
    if scale is not None and not (scale > 0 and math.isfinite(scale)):
        raise BagsightError(f"The scale is {scale:g}. Give a number above 0, or leave it unset.")
    return None if scale is None else Scale(scale)


def align(
    scene: Scene, known: Bands, owner: str, excluded: BandList, progress: Progress
) -> Alignment:
    """Find the bands that a `scene`, less the `excluded` ones, shares with the `known` ones.

    Messages call those the `owner`'s.
    """
    scene = exclude(scene, excluded)
    if go_by_name(known, scene.bands):
        if known.names != scene.bands.names:
            log.assume(f"The {owner}'s bands are matched to the raster's by their names.")
    elif known.wavelengths is None or scene.bands.wavelengths is None:
        _check_numbers(known, scene.bands, owner)
        if (
            known.wavelengths is not None
            or scene.bands.wavelengths is not None
            or owner == "library"
        ):
            log.assume(f"The {owner}'s bands are taken to be the raster's, by their numbers.")
    whole = scene.bands
    link, moves_raster = _link(known, whole, whole, owner)
    scene = scene.select(link.used if moves_raster else link.covered)
    live, pixels = live_bands(scene, progress)
    scene = scene.select(live)
    link, moves_raster = _link(known, scene.bands, whole, owner)
    if not link.is_exact:
        moved, kept = ("raster", owner) if moves_raster else (owner, "raster")
        log.assume(f"The {moved} is resampled to {len(link.covered)} of the {kept}'s bands.")
    if not moves_raster:
        scene, weights = scene.select(link.covered), link.weights.toarray()
        return Alignment(scene, scene.bands, weights, pixels[:, link.covered], link.is_exact)
    used = link.weights.indices if link.is_exact else link.used
    scene = scene.select(used)
    if not link.is_exact:
        scene = replace(scene, conversion=link.weights[:, used].toarray().T)
    weights = Resampling.picking(link.covered, link.covered, len(known)).weights.toarray()
    bands = known.select(link.covered)
    return Alignment(scene, bands, weights, scene.convert(pixels[:, used]), link.is_exact)


def _link(known: Bands, raster: Bands, whole: Bands, owner: str) -> tuple[Resampling, bool]:
    """Return a resampling, and whether it is of the raster. No detail is ever made up."""
    link, moves_raster = resampling(known, raster), False
    if len(known) <= 4 * len(raster):  # else it is plainly the finer, and may be very long
        back = resampling(raster, known)
        if 2 <= len(back.covered) < len(link.covered) + link.is_exact:
            link, moves_raster = back, True
    shared = (known if moves_raster else raster).select(link.covered)
    if len(shared) < 2 or _span(shared) < MIN_OVERLAP * min(_span(known), _span(raster)):
        raise _mismatch(known, whole, owner)
    return link, moves_raster


def _span(bands: Bands) -> float:
    """Return the range of the wavelengths, in nm, or 0 if there are none."""
    return 0.0 if bands.wavelengths is None else float(np.ptp(bands.wavelengths))


def _check_numbers(known: Bands, raster: Bands, owner: str) -> None:
    # A table of numbered bands may leave some out, as a learned one does the dead ones.
    has_gaps = owner == "library" and known.wavelengths is None and len(known) < known.total
    fewer = min(known.total, raster.total)  # the other may have an alpha band at its end
    has_alpha = (
        abs(known.total - raster.total) == 1 and max(*known.numbers, *raster.numbers) <= fewer
    )
    if (
        known.total != raster.total
        and not has_alpha
        and not (has_gaps and MIN_NUMBERED * raster.total <= known.total < raster.total)
    ):
        raise _mismatch(known, raster, owner)


def _mismatch(known: Bands, raster: Bands, owner: str) -> BagsightError:
    remedy = f"Use a {owner} whose wavelengths overlap more of the raster's"
    if go_by_name(known, raster):
        remedy = "Their names disagree, so name the raster's bands alike, or learn on this raster"
    elif raster.wavelengths is None and known.wavelengths is not None:
        remedy = "Give the raster's wavelengths under Advanced"
    elif known.wavelengths is None:
        remedy = f"Use a {owner} that has wavelengths, or one with the raster's bands"
    return BagsightError(
        f"The {owner} does not fit the raster. It has {known}; the raster has {raster}. {remedy}."
    )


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
