"""The factor between the units of a raster and those of a model or a library."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ..data.arrays import Floats, squared_lengths, unit_length
from ..data.background import Background
from ..data.library import Library
from ..data.model import SceneSummary

SAME_SHAPE = np.cos(0.05)
BETTER_FIT = 0.8
# Ground and light alone make one scene up to this many times as bright as another.
USUAL_RATIO, WIDEST_RATIO = 4.0, 20.0
FULL_SCALES = (1.0, 100.0, 10_000.0)  # reflectance as a fraction, in percent, and as an integer
DARKEST, BRIGHTEST = 0.03, 1.5  # of the bright end of a scene's reflectances


@dataclass(frozen=True)
class Scale:
    """What the raster's values are multiplied by, and whether the evidence for it is good."""

    factor: float
    is_sure: bool = True


def model_scale(pixels: Floats, there: SceneSummary, background: Background) -> Scale:
    """A scene of the same look may be in any units. Another can only be told to a power of ten."""
    here = SceneSummary.of(pixels, background)
    assert here.spectrum is not None
    typical = background.mean if there.spectrum is None else there.spectrum
    ours, theirs = squared_lengths(np.array([here.spectrum, typical]))
    is_centred = min(ours / len(typical) - 0.1 * here.brightness**2, theirs) <= 0
    if is_centred:  # as after a transform, so that a typical spectrum has no size to go by
        ours, theirs = here.brightness**2, there.brightness**2
    if not (ours > 0 and theirs > 0):
        return Scale(1.0, False)
    ratio = float(np.sqrt(theirs / ours))

    @cache
    def misfit(factor: float) -> float:
        return SceneSummary.of(factor * pixels, background).squared_distance

    if not is_centred and unit_length(here.spectrum) @ unit_length(typical) > SAME_SHAPE:
        best = 1.0
        for factor in (_nearest_power(10, ratio), ratio):
            # Pixels that are far too dark all lie near zero, which a wide background may hold.
            bar = BETTER_FIT * misfit(best) if _is_within(ratio / best, 2) else np.inf
            best = factor if misfit(factor) < bar else best
        if _is_within(ratio / best, USUAL_RATIO) and (
            best == 1 or misfit(best) < USUAL_RATIO * there.squared_distance
        ):
            return Scale(best)
    if _is_within(ratio, WIDEST_RATIO):
        return Scale(1.0, _is_within(ratio, USUAL_RATIO))
    hundreds = _nearest_power(100, ratio)
    if _is_within(ratio / hundreds, USUAL_RATIO):
        return Scale(hundreds, _is_within(ratio / hundreds, 2))
    return Scale(_nearest_power(10, ratio), False)


def library_scale(pixels: Floats, library: Library) -> Scale:
    """Judge each by its own bright end, since a target may be far brighter or darker than most."""
    here, there = float(np.quantile(pixels, 0.99)), library.level
    if not (here > 0 and there > 0):
        return Scale(1.0, False)
    ours, theirs = _full_scale(here), 100.0 if library.is_percent else _full_scale(there)
    is_plainly_other = here <= 1 and (there > BRIGHTEST or library.is_percent)
    if _is_within(there / here, USUAL_RATIO) and not is_plainly_other:
        # Both may be radiance. Or a very dark library may be in the next larger unit.
        return Scale(1.0, theirs <= ours or _is_within(there / here, 2))
    if DARKEST <= here / ours <= BRIGHTEST and there / theirs <= BRIGHTEST:
        return Scale(theirs / ours)
    return Scale(_nearest_power(100, there / here), False)


def _full_scale(level: float) -> float:
    return next((full for full in FULL_SCALES if level <= BRIGHTEST * full), FULL_SCALES[-1])


def _nearest_power(base: int, ratio: float) -> float:
    return float(base) ** round(np.log(ratio) / np.log(base))


def _is_within(ratio: float, bound: float) -> bool:
    return 1 / bound <= ratio <= bound
