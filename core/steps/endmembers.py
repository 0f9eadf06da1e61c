"""The endmembers with which to unmix a scene, from a model or from a library."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from .. import log
from ..data.arrays import Floats, squared_lengths, thinned
from ..data.library import Library
from ..data.model import name_rows
from ..errors import BagsightError
from ..solvers.endmembers import Endmembers
from ..solvers.scoring import class_scorer
from ..solvers.unmixing import amounts, background_endmembers, missing_ground
from ..transfer import Transfer

MAX_ENDMEMBERS = 100
SAME_SCALE = 1.3  # a typical pixel may be so many times brighter or darker than its mixture
SCALE_PIXELS = 1000


def choose_spectra(library: Library, names: str | int | Iterable[str | int]) -> Library:
    """Keep the named spectra, or all of them. Refuse too few or too many to unmix."""
    chosen = library.choose_some(names)
    if not 2 <= len(chosen.spectra) <= MAX_ENDMEMBERS:
        raise BagsightError(
            f"Unmixing takes 2 to {MAX_ENDMEMBERS} spectra, not {len(chosen.spectra)}. Choose "
            "one for each main material of the scene."
        )
    return chosen


def endmembers_of_model(moved: Transfer, brightness: str) -> Endmembers:
    """Take a model's targets and its background's endmembers, or else the scene's."""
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
    is_free = _is_free(brightness, is_to_scale=not (mixture and mixture.unit_norm))
    return Endmembers(names, spectra, np.arange(len(names)), is_free, moved.factor, deviations)


def endmembers_of_library(moved: Transfer, names: Iterable[str], brightness: str) -> Endmembers:
    """Take a library's spectra, and unless the brightness is fixed, any ground that they lack."""
    pixels = thinned(moved.pixels, SCALE_PIXELS)
    is_free = _is_free(brightness, _is_to_scale(pixels, moved.spectra))
    endmembers = Endmembers([*names], moved.spectra, np.arange(len(moved.spectra)), is_free)
    if brightness == "fixed":
        return endmembers
    others = missing_ground(pixels, moved.spectra, is_free)
    if len(others):
        log.assume(
            f"The library does not explain much of the scene, so {len(others)} more endmembers are "
            "taken from it. What the library's shares lack of 1 is that other ground."
        )
    return endmembers.with_ground(others)


def log_endmembers(endmembers: Endmembers) -> None:
    """Say what the map's bands will be, and warn if the shares are not unique."""
    if endmembers.is_free:
        log.assume("Each pixel may be brighter or darker than its mixture.")
    count, bands = endmembers.spectra.shape
    equations = bands if endmembers.is_free else bands + 1  # with the sum to one
    if count > equations:
        log.warn(
            f"{bands} bands cannot tell {count} endmembers apart: other proportions fit as well."
        )
    log.info(f"The bands are {', '.join(endmembers.names)}, and the residual.")


def _is_free(brightness: str, is_to_scale: bool) -> bool:
    return brightness == "free" or (brightness == "auto" and not is_to_scale)


def _is_to_scale(pixels: Floats, spectra: Floats) -> bool:
    """Whether a library's spectra are as bright as the pixels. If not, the log says so."""
    ratio = float(np.median(amounts(pixels, spectra).sum(axis=1)))
    if not (ratio > 0 and squared_lengths(spectra).any()):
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
    return is_to_scale
