"""Whether a raster's values can be compared with those of a model or a library.

They may be in other units, be radiance beside reflectance, or be noise where the air is opaque.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from typing import cast

import numpy as np

from ..data.arrays import Floats, squared_lengths, thinned, unit_length
from ..data.background import Background
from ..data.library import Library, Spectrum
from ..data.model import (
    DISTANCE_PIXELS,
    SceneSummary,
    band_quantiles,
    typical_brightness,
    typical_distance,
    typical_spectrum,
)

SAME_SHAPE = np.cos(0.05)
BETTER_FIT, FAR_BETTER_FIT = 0.8, 0.25  # times the squared distance from the model's background
# Two scenes are the same ground if a line takes the quantiles of one to within this share of a
# deviation of the other's, or to within this share of their change, or if they overlap this much.
SAME_QUANTILES, EXACT, SAME_GROUND = 0.05, 0.05, 0.6
# Land cover and light alone make one scene up to this many times as bright as another.
USUAL_RATIO, WIDEST_RATIO = 4.0, 20.0
FULL_SCALES = (1.0, 100.0, 10_000.0)  # reflectance as a fraction, in percent, and as an integer
# Bounds on the bright end of reflectances. Between the inner two, the unit is beyond doubt.
DARKEST, DIM, WHITE, BRIGHTEST = 0.01, 0.1, 1.0, 1.4
DARKEST_IN_LIBRARY = 60.0  # times under its brighter spectra
USUAL_OFFSET = 1000.0  # which Sentinel-2 adds to its integers

OPAQUE_NM = ((1340, 1460), (1790, 1970), (2400, 2600))  # to water vapour
MARGIN_NM = 60
# Oxygen's dip, and two of water vapour. Each has a range of wavelengths between its two shoulders.
DIPS_NM = (
    ((740, 754), (757, 767), (772, 790)),
    ((855, 890), (930, 960), (1000, 1060)),
    ((1020, 1070), (1115, 1150), (1225, 1265)),
)
DEEP = 0.75


@dataclass(frozen=True)
class Scale:
    """The `factor` to multiply the raster's values by, which `is_sure` if the evidence is good."""

    factor: float
    is_sure: bool = True


def model_scale(pixels: Floats, learned: SceneSummary, background: Background) -> Scale:
    """Find the factor from a raster's `pixels` to a model's `learned` scene and `background`.

    A scene of the same look may be in any units. Another can only be told to a power of ten.
    """
    spectrum, brightness = typical_spectrum(pixels), typical_brightness(pixels)
    typical = background.mean if learned.spectrum is None else learned.spectrum
    ours, theirs = squared_lengths(np.array([spectrum, typical]))
    is_centred = min(ours / len(typical) - 0.1 * brightness**2, theirs) <= 0
    if is_centred:  # as after a transform, so that a typical spectrum has no size to go by
        ours, theirs = brightness**2, learned.brightness**2
    if not (ours > 0 and theirs > 0):
        return Scale(1.0, False)
    ratio = float(np.sqrt(theirs / ours))

    @cache
    def misfit(factor: float) -> float:
        return typical_distance(factor * thinned(pixels, DISTANCE_PIXELS), background)

    if not is_centred and unit_length(spectrum) @ unit_length(typical) > SAME_SHAPE:
        best = 1.0
        for factor in (_nearest_power(10, ratio), ratio):
            # Pixels that are far too dark all lie near zero, which a wide background may hold.
            bar = BETTER_FIT * misfit(best) if _is_within(ratio / best, 2) else np.inf
            best = factor if misfit(factor) < bar else best
        if _is_within(ratio / best, USUAL_RATIO) and (
            best == 1 or misfit(best) < USUAL_RATIO * learned.squared_distance
        ):
            return Scale(best)
    if _is_within(ratio, WIDEST_RATIO):
        return Scale(1.0, _is_within(ratio, USUAL_RATIO))
    hundreds = _nearest_power(100, ratio)
    if _is_within(ratio / hundreds, USUAL_RATIO):
        return Scale(hundreds, _is_within(ratio / hundreds, 2))
    return Scale(_nearest_power(10, ratio), False)


@dataclass(frozen=True, eq=False)
class Calibration:
    """Each band's gain and offset as the rows of a `line`, which `is_needed` or not.

    That verdict `is_sure` unless other land cover could explain the raster as well.
    """

    line: Floats
    is_needed: bool
    is_sure: bool


def calibration(
    pixels: Floats, learned: SceneSummary, background: Background, footprint: Floats | None
) -> Calibration:
    """Fit the line that takes each band's quantiles to those of the scene that was learned on.

    Args:
        pixels, footprint: A sample of the raster, and where on the Earth it lies.
        learned, background: The model's summary of its scene, and its statistics.
    """
    ours, theirs = band_quantiles(pixels), cast(Floats, learned.quantiles)
    # The outer quantiles are left to tell a shape by, since cloud or glint may have moved them.
    spreads = np.array([one[1:-1].std(axis=0) for one in (ours, theirs)])
    has_spread = (spreads > 0).all(axis=0)
    gains = np.divide(spreads[1], spreads[0], out=np.ones(len(has_spread)), where=has_spread)
    offsets = (theirs - gains * ours)[1:-1].mean(axis=0)
    unit = np.where(has_spread, spreads[1], np.inf)
    change = np.abs(ours - theirs).mean(axis=0) / unit
    misfit = np.median(np.abs(gains * ours + offsets - theirs).mean(axis=0) / unit)
    before, after = (
        typical_distance(one, background) for one in (pixels, pixels * gains + offsets)
    )
    line = np.array([gains, offsets])
    if misfit < EXACT * np.median(change) and change.max() > 1e-4:
        return Calibration(line, True, True)
    if misfit < SAME_QUANTILES or _overlap(footprint, learned.footprint) > SAME_GROUND:
        return Calibration(line, after < BETTER_FIT * before, True)
    return Calibration(line, after < FAR_BETTER_FIT * before, not after < BETTER_FIT * before)


def _overlap(one: Floats | None, other: Floats | None) -> float:
    """Return the share of the larger of two footprints that they have in common."""
    if one is None or other is None:
        return 0.0
    shared = np.maximum(np.minimum(one[2:], other[2:]) - np.maximum(one[:2], other[:2]), 0)
    return float(shared.prod() / max(*((box[2:] - box[:2]).prod() for box in (one, other)), 1e-30))


def library_scale(pixels: Floats, library: Library, spectrum: Spectrum) -> Scale:
    """Find the factor from a raster's `pixels` to the units of a `spectrum` of a `library`.

    Each side is judged by its bright end, since a target may be far brighter or darker than most.
    The rest of the library tells the unit of a dark spectrum, unless it must be in another.
    """
    some = thinned(pixels, 2000)
    (floor, here), own = np.quantile(some, [0.001, 0.99]).tolist(), spectrum.quantile(0.95)
    there = own if 0 < own < library.level / DARKEST_IN_LIBRARY else max(own, library.level)
    if not (here > 0 and there > 0):
        return Scale(1.0, False)
    ours, theirs = _full_scale(here), _full_scale(there)
    if library.is_fraction:
        has_offset = ours == FULL_SCALES[-1] and floor >= USUAL_OFFSET
        return Scale(1 / ours, DIM <= here / ours <= WHITE and not has_offset)
    theirs = max(theirs, 100.0) if library.is_percent else theirs
    is_plainly_other = (here <= 1 < theirs) or (library.is_percent and ours != theirs)
    if _is_within(there / here, USUAL_RATIO) and not is_plainly_other:
        # Both may be radiance. Or a very dark one may be in the next larger unit.
        is_past_white = theirs == ours == 1 and there > max(WHITE, here)
        return Scale(1.0, (theirs <= ours or _is_within(there / here, 2)) and not is_past_white)
    if not DARKEST <= here / ours <= 10 or there / theirs > BRIGHTEST:
        return Scale(_nearest_power(100, there / here), False)
    has_offset = ours == FULL_SCALES[-1] and floor >= USUAL_OFFSET
    is_usual = DIM <= here / ours <= WHITE and there / theirs <= WHITE
    is_usual &= _full_scale(own) == _full_scale(there) or there / theirs >= DIM
    return Scale(theirs / ours, is_usual and not has_offset)


def _full_scale(level: float) -> float:
    return next((full for full in FULL_SCALES if level <= BRIGHTEST * full), FULL_SCALES[-1])


def _nearest_power(base: int, ratio: float) -> float:
    return float(base) ** round(np.log(ratio) / np.log(base))


def _is_within(ratio: float, bound: float) -> bool:
    return 1 / bound <= ratio <= bound


def without_vapour(spectrum: Spectrum) -> Spectrum:
    """Blank the ranges of a `spectrum` that no sunlight reaches, if they hold 0 or wild values."""
    centres, values = spectrum.bands.wavelengths, spectrum.values
    if centres is None:
        return spectrum
    ranges = [(centres >= low) & (centres <= high) for low, high in OPAQUE_NM]
    clear = values[~np.any(ranges, axis=0) & ~np.isnan(values)]
    if not (len(clear) and np.quantile(clear, 0.25) > 0):
        return spectrum
    top = np.quantile(clear, 0.95)
    is_wild = (values == 0) | (values < -0.1 * top) | (values > 3 * top)
    blank = np.zeros(len(values), bool)
    for inside, (low, high) in zip(ranges, OPAQUE_NM):
        if is_wild[inside].any():
            blank |= inside | (is_wild & (centres > low - MARGIN_NM) & (centres < high + MARGIN_NM))
    return replace(spectrum, values=np.where(blank, np.nan, values)) if blank.any() else spectrum


def has_dips(centres: Floats, scene: Floats, known: Floats) -> bool:
    """Whether a `scene` spectrum at `centres` nm has radiance's dips, and a `known` one has not."""
    for dip in DIPS_NM:
        parts = [(centres >= low) & (centres <= high) for low, high in dip]
        if all(part.any() for part in parts):
            (left, middle, right), own = ([v[p].mean() for p in parts] for v in (scene, known))
            if 0 < middle < DEEP * min(left, right) and own[1] > DEEP * min(own[0], own[2]):
                return True
    return False
