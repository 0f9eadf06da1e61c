"""A first look at a raster, to find the bands that carry no information."""

from dataclasses import dataclass

import numpy as np

from ..data.arrays import Flags, Floats, Indices
from ..data.bands import list_numbers
from ..errors import BagsightError
from ..progress import Progress
from .band_ranges import named_bands
from .decoder import is_complete, is_fill
from .sampling import GLANCE, look_size, sample_pixels
from .scene import Scene

MAX_MISSING_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class Survey:
    """The positions of a scene's live bands, and a sample of valid pixels on those bands."""

    live: Indices
    pixels: Floats


def exclude(scene: Scene, text: str, progress: Progress) -> Scene:
    """Leave out the bands that the user names."""
    _require_two(len(scene.bands), scene)
    excluded = named_bands(text, scene.bands, progress)
    _report(scene, excluded, "asked", progress)
    _require_two(int((~excluded).sum()), scene)
    return scene.select(np.flatnonzero(~excluded))


def survey(scene: Scene, progress: Progress) -> Survey:
    """Find the live bands. A dead one must go first, or it would mask every pixel."""
    for note in scene.metadata.notes:
        progress.assume(note)
    _require_two(len(scene.bands), scene)
    rng = np.random.default_rng(0)  # which bands are dead must not depend on the user's seed
    size = look_size(scene)
    values = sample_pixels(scene, size, rng, progress, with_gaps=True, pattern=GLANCE).pixels
    if not len(values):
        raise BagsightError(
            f"The raster '{scene.source.path}' holds nothing but nodata or fill. Check its nodata "
            "value, and any that is set on the layer."
        )
    missing = np.isnan(values).mean(axis=0) > MAX_MISSING_SHARE
    constant = ~missing & (np.fmax.reduce(values) == np.fmin.reduce(values))
    _report(scene, missing, "mostly nodata", progress)
    _report(scene, constant, "constant", progress)

    live = ~missing & ~constant
    _require_two(int(live.sum()), scene)
    _state_assumptions(scene, progress)
    values = values[:, live]
    values = values[is_complete(values) & ~is_fill(values)]  # a dead band may have hidden the fill
    if not len(values):
        raise BagsightError(
            "No pixel of the raster has a value in every band. Exclude the bands with gaps."
        )
    return Survey(np.flatnonzero(live), values)


def _state_assumptions(scene: Scene, progress: Progress) -> None:
    source = scene.source
    if source.crs:
        progress.assume("The CRS set on the layer overrides the file's own.")
    if source.nodata:
        progress.assume("The nodata values set on the layer are left out, with the file's own.")
    if source.without_own_nodata:
        progress.assume("The file's nodata value is switched off on the layer, so it is data.")
    if scene.fills_seen:
        listed = " or ".join(f"{value:g}" for value in sorted(scene.fills_seen))
        progress.assume(f"Pixels that store {listed} in every band are taken as nodata.")


def _report(scene: Scene, dropped: Flags, reason: str, progress: Progress) -> None:
    if dropped.any():
        numbers = list_numbers(scene.bands.numbers[dropped])
        progress.assume(f"Bands left out as {reason}: {numbers}.")


def _require_two(live: int, scene: Scene) -> None:
    if live < 2:
        raise BagsightError(
            f"A spectrum needs at least two bands, but only {live} of the raster's "
            f"{scene.bands.total} can be used. Bands that are excluded, marked bad, nodata or "
            "constant do not count. Stack single bands into one raster first."
        )
