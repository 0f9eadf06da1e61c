"""The bands that count: those that the user keeps, and that a sample shows to be usable."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ... import log
from ...data.arrays import Flags, Indices
from ...data.bands import list_numbers
from ...data.options import BandList, band_text
from ...data.patches import Rim
from ...errors import BagsightError
from .band_lists import named_bands
from .encoding import is_complete, is_fill
from .sample import Sample
from .sampling import ONE_READ_PIXELS, PREVIEW, sample_pixels
from .scene import Scene

PREVIEW_VALUES = 2**20  # pixels times bands, enough for a fair idea of a scene
MAX_MISSING_SHARE = 0.5  # of the pixels in a band that is still used
MOST_LOST = 0.05  # of the pixels, to gaps in some of their bands, without a warning


def exclude(scene: Scene, bands: BandList) -> Scene:
    """Return the `scene` without the `bands` that the user names."""
    _require_two(len(scene.bands), scene)
    excluded = named_bands(band_text(bands), scene.bands)
    _log_dropped(scene, excluded, "asked")
    _require_two(int((~excluded).sum()), scene)
    return scene.select(np.flatnonzero(~excluded))


def live_bands(scene: Scene) -> tuple[Indices, Sample]:
    """Return the positions of the live bands of a `scene`, and a sample of pixels on those.

    A dead band must go first, or it would mask every pixel.
    """
    for note in scene.notes:
        log.assume(note)
    _require_two(len(scene.bands), scene)
    rng = np.random.default_rng(0)  # which bands are dead must not depend on the user's seed
    size = min(max(PREVIEW_VALUES // len(scene.bands), ONE_READ_PIXELS // 4), ONE_READ_PIXELS)
    sample = sample_pixels(scene, size, rng, with_gaps=True, pattern=PREVIEW)
    values = sample.pixels
    if not len(values):
        raise BagsightError(
            f"The raster '{scene.name}' holds nothing but nodata or fill. Check its nodata "
            "value, any that is set on the layer, and what is excluded."
        )
    # Where a band's file ends, the raster does. To drop the band would change every other pixel.
    gaps = np.isnan(values) & ~np.isin(scene.bands.numbers, [*scene.short_bands])
    missing = gaps.mean(axis=0) > MAX_MISSING_SHARE
    constant = ~missing & (np.fmax.reduce(values) == np.fmin.reduce(values))
    _log_dropped(scene, missing, "mostly nodata")
    _log_dropped(scene, constant, "constant")

    live = ~missing & ~constant
    patchy = _patchy(gaps, live)
    _log_dropped(scene, patchy, "nodata in patches, where the other bands have values")
    live &= ~patchy
    _require_two(int(live.sum()), scene)
    if scene.fills:
        listed = " or ".join(f"{value:g}" for value in sorted(scene.fills))
        log.assume(f"Pixels that store {listed} in every band are taken as nodata.")
    values = values[:, live]
    if (lost := 1 - is_complete(values).mean()) > MOST_LOST:
        gapped = list_numbers(scene.bands.numbers[live][np.isnan(values).any(axis=0)])
        log.warn(
            f"About {lost:.0%} of the pixels lack a value in some band ({gapped}), and get no "
            "score. To map them too, exclude those bands."
        )
    kept = is_complete(values) & ~is_fill(values)  # a dead band may have hidden the fill
    if not kept.any():
        raise BagsightError(
            "No pixel of the raster has a value in every band. Exclude the bands with gaps."
        )
    return np.flatnonzero(live), replace(
        sample, pixels=values[kept], places=sample.places[kept], rim=Rim.none(values.shape[1])
    )


def _patchy(gaps: Flags, live: Flags) -> Flags:
    """Flag the bands whose gaps void more values, in other bands, than they hold themselves."""
    order = np.flatnonzero(live)[np.argsort(gaps[:, live].sum(axis=0), kind="stable")]
    complete = ~np.logical_or.accumulate(gaps[:, order], axis=1)
    held = complete.sum(axis=0) * np.arange(1, len(order) + 1)  # with so many of the best bands
    fewest = max(2, len(order) // 2)
    kept = len(order) - int(held[fewest - 1 :][::-1].argmax()) if len(order) > 2 else len(order)
    return np.isin(np.arange(len(live)), order[kept:])


def _log_dropped(scene: Scene, dropped: Flags, reason: str) -> None:
    if dropped.any():
        numbers = list_numbers(scene.bands.numbers[dropped])
        log.assume(f"Bands left out as {reason}: {numbers}.")


def _require_two(live: int, scene: Scene) -> None:
    if live < 2:
        raise BagsightError(
            f"A spectrum needs at least two bands, but only {live} of the raster's "
            f"{scene.bands.total} can be used. Bands that are excluded, marked bad, nodata or "
            "constant do not count. Stack single bands into one raster first."
        )
