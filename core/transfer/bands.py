"""Bringing a raster to the bands that it shares with a model, a library or another raster."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .. import log
from ..data.arrays import Floats
from ..data.bands import Bands
from ..data.options import BandList
from ..errors import BagsightError
from ..io.raster.band_choice import exclude
from ..io.raster.scene import Scene
from .resampling import Resampling, go_by_name, resampling
from .sampled import SampledScene

MIN_OVERLAP = 0.2  # of the shorter range of wavelengths
MIN_NUMBERED = 0.5


@dataclass(frozen=True, eq=False)
class Alignment:
    """A raster and some known spectra, brought to the same bands.

    Args:
        sampled, bands: The scene on the shared bands, and those bands.
        weights: For each shared band, a row of weights on the known ones.
        is_exact: Whether no band of either side had to be resampled.
    """

    sampled: SampledScene
    bands: Bands
    weights: Floats
    is_exact: bool


def align(scene: Scene, known: Bands, owner: str, excluded: BandList) -> Alignment:
    """Find the bands that a scene shares with some known ones, and resample the finer side.

    `owner` is what messages call the source of the known bands, such as "library".
    """
    scene = exclude(scene, excluded)
    if go_by_name(known, scene.bands):
        if known.names != scene.bands.names:
            log.assume(f"The {owner}'s bands are matched to the raster's by their names.")
    elif known.wavelengths is None or scene.bands.wavelengths is None:
        _check_numbers(known, scene.bands, owner)
        has_wavelengths = known.wavelengths is not None or scene.bands.wavelengths is not None
        if has_wavelengths or owner == "library":
            log.assume(f"The {owner}'s bands are taken to be the raster's, by their numbers.")
    whole = scene.bands
    _check_dates(known, whole, owner)
    link, moves_raster = _link(known, whole, whole, owner)
    sampled = SampledScene.of(scene.select(link.used if moves_raster else link.covered))
    link, moves_raster = _link(known, sampled.scene.bands, whole, owner)
    if not link.is_exact:
        moved, kept = ("raster", owner) if moves_raster else (owner, "raster")
        log.assume(f"The {moved} is resampled to {len(link.covered)} of the {kept}'s bands.")
    if not moves_raster:
        sampled = sampled.select(link.covered)
        return Alignment(sampled, sampled.scene.bands, link.weights.toarray(), link.is_exact)
    if link.is_exact:
        sampled = sampled.select(link.weights.indices)
    else:
        sampled = sampled.select(link.used).resample(link.weights[:, link.used].toarray())
    weights = Resampling.picking(link.covered, link.covered, len(known)).weights.toarray()
    return Alignment(sampled, known.select(link.covered), weights, link.is_exact)


def _link(known: Bands, raster: Bands, whole: Bands, owner: str) -> tuple[Resampling, bool]:
    """Return a resampling, and whether it is of the raster. No detail is ever made up."""
    link = resampling(known, raster)
    moves_raster = False
    if len(known) <= 4 * len(raster):  # else it is plainly the finer, and may be very long
        back = resampling(raster, known)
        # The side with fewer bands is kept. In a tie, it is the known one if the match is exact.
        most = len(link.covered) if link.is_exact else len(link.covered) - 1
        if 2 <= len(back.covered) <= most:
            link, moves_raster = back, True
    shared = (known if moves_raster else raster).select(link.covered)
    if len(shared) < 2 or span_of(shared) < MIN_OVERLAP * min(span_of(known), span_of(raster)):
        raise _mismatch(known, whole, owner)
    return link, moves_raster


def span_of(bands: Bands) -> float:
    """Return the range of the bands' wavelengths in nm, or 0 if they have none."""
    return 0.0 if bands.wavelengths is None else float(np.ptp(bands.wavelengths))


def _check_dates(known: Bands, raster: Bands, owner: str) -> None:
    """Refuse to take one date for another, or to blend them."""
    if known.wavelengths is None or raster.wavelengths is None or go_by_name(known, raster):
        return
    ours, theirs = len(raster.by_date), len(known.by_date)
    if theirs > 1 and ours != theirs and known.total != raster.total:
        raise BagsightError(
            f"The {owner} is of a stack of {theirs} dates, and the raster has {ours}. Stack as "
            "many dates, in the same order."
        )
    if theirs == 1 < ours:
        log.assume(f"The raster repeats its wavelengths, and the {owner} is set against the first.")


def _check_numbers(known: Bands, raster: Bands, owner: str) -> None:
    """Refuse to match bands by their numbers, unless the two sides have as many."""
    # A table of numbered bands may leave some out, as a learned one does the dead ones.
    has_gaps = owner == "library" and known.wavelengths is None and len(known) < known.total
    fewer = min(known.total, raster.total)  # the other may have an alpha band at its end
    has_alpha = (
        abs(known.total - raster.total) == 1 and max(*known.numbers, *raster.numbers) <= fewer
    )
    lacks_the_last = has_gaps and MIN_NUMBERED * raster.total <= known.total < raster.total
    if not (known.total == raster.total or has_alpha or lacks_the_last):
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
