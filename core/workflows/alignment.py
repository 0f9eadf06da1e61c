"""Bringing a raster and some known spectra to one set of bands: those of the coarser."""

from dataclasses import dataclass, replace

import numpy as np

from ..data.arrays import Floats
from ..data.bands import Bands
from ..errors import BagsightError
from ..io.scene import Scene
from ..io.survey import exclude, survey
from ..progress import Progress
from ..solvers.resampling import Resampling, resampling

MIN_OVERLAP = 0.2  # of the shorter range of wavelengths
MIN_NUMBERED = 0.5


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

    def scaled(self, factor: float) -> "Alignment":
        scene = replace(self.scene, conversion=self.scene.conversion * factor)
        return replace(self, scene=scene, pixels=self.pixels * factor)


def align(scene: Scene, known: Bands, owner: str, excluded: str, progress: Progress) -> Alignment:
    """`owner` is what messages call the known spectra."""
    scene = exclude(scene, excluded, progress)
    if known.wavelengths is None or scene.bands.wavelengths is None:
        _check_numbers(known, scene.bands, owner)
        if known.wavelengths is not None or scene.bands.wavelengths is not None or owner != "model":
            progress.assume(f"The {owner}'s bands are taken to be the raster's, by their numbers.")
    whole = scene.bands
    link, moves_raster = _link(known, whole, whole, owner)
    scene = scene.select(link.used if moves_raster else link.covered)
    look = survey(scene, progress)
    scene, pixels = scene.select(look.live), look.pixels
    link, moves_raster = _link(known, scene.bands, whole, owner)
    if not link.is_exact:
        moved, kept = ("raster", owner) if moves_raster else (owner, "raster")
        progress.assume(f"The {moved} is resampled to {len(link.covered)} of the {kept}'s bands.")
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
    if len(shared) < 2 or span(shared) < MIN_OVERLAP * min(span(known), span(raster)):
        raise _mismatch(known, whole, owner)
    return link, moves_raster


def span(bands: Bands) -> float:
    """Return the range of the wavelengths, in nm, or 0 if there are none."""
    return 0.0 if bands.wavelengths is None else float(np.ptp(bands.wavelengths))


def _check_numbers(known: Bands, raster: Bands, owner: str) -> None:
    # A table of numbered bands may leave some out, as a learned one does the dead ones.
    has_gaps = owner != "model" and known.wavelengths is None and len(known) < known.total
    if known.total != raster.total and not (
        has_gaps and MIN_NUMBERED * raster.total <= known.total < raster.total
    ):
        raise _mismatch(known, raster, owner)


def _mismatch(known: Bands, raster: Bands, owner: str) -> BagsightError:
    remedy = f"Use a {owner} whose wavelengths overlap more of the raster's"
    if raster.wavelengths is None and known.wavelengths is not None:
        remedy = "Give the raster's wavelengths under Advanced"
    elif known.wavelengths is None:
        remedy = f"Use a {owner} that has wavelengths, or one with the raster's bands"
    return BagsightError(
        f"The {owner} does not fit the raster. It has {known}; the raster has {raster}. {remedy}."
    )
