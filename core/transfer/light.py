"""A change of light between two rasters of the same places: a gain and an offset for each band.

Other ground, a flood or a cloud moves a raster's statistics just as light does. So the change is
fitted only on paired pixels that did not change (Canty and Nielsen 2008), and it must clearly beat
doing nothing.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from ..data.arrays import Flags, Floats, thinned
from ..solvers.change import no_change_chances

FEWEST_PAIRS = 40
# A misfit is a mean square over the bands, in deviations of the scene. This one is mere rounding.
ROUNDING = 1e-8
SAME_PIXELS = 1e-6  # two large samples of one ground differ fifty times as much in their quantiles
IDENTICAL_SHARE = 0.2  # of the pairs, that show without a fit that the light is the same
UNCHANGED_CHANCE = 0.1
STRAY = 9.0  # times the misfit that nine in ten of the unchanged pairs are within
# The pairs show the same ground if most bands correlate so well, and if the line fits this share
# of the pairs that it would not fit by chance.
LEAST_CORRELATION, LEAST_AGREEMENT = 0.7, 0.25
# A line must halve the misfit of this share of the unchanged pairs, and of so many times as many
# as it doubles that of.
LEAST_MENDED, MENDED_PER_SPOILT = 0.4, 4.0
# A light is only the overlap's if it takes a raster's pixels so many times as far from the other's.
LOCAL_DISTANCE_RATIO = 2.0
COMPARED_PIXELS = 1000


@dataclass(frozen=True, eq=False)
class Light:
    """A gain and an offset for each band, which take one raster to another's light and units."""

    gains: Floats
    offsets: Floats

    @classmethod
    def of_factor(cls, factor: float, bands: int) -> Light:
        """Return the light that multiplies every band by one factor."""
        return cls(np.full(bands, factor), np.zeros(bands))

    @property
    def is_factor(self) -> bool:
        """Whether it is one factor for all bands, as a change of units is."""
        return not (np.ptp(self.gains) or self.offsets.any())

    def apply(self, pixels: Floats) -> Floats:
        """Return the pixels as they would be in the other raster."""
        return pixels * self.gains + self.offsets


def fit_light(ours: Floats, theirs: Floats) -> Light | None:
    """Find the light that takes our pixels to theirs. Each pair of rows is of one place.

    It is a factor of 1 if the two agree as they are, and `None` if they do not show the same
    ground.
    """
    if len(ours) < FEWEST_PAIRS:
        return None
    varies = (np.ptp(ours, axis=0) > 0) & (np.ptp(theirs, axis=0) > 0)
    if not varies.any():
        return None
    deviations = np.where(varies, theirs.std(axis=0), np.inf)

    def misfits(light: Light, pixels: Floats = ours) -> Floats:
        return np.mean(((light.apply(pixels) - theirs) / deviations) ** 2, axis=1)

    no_change = Light.of_factor(1.0, ours.shape[1])
    before = misfits(no_change)
    if np.mean(before < ROUNDING) >= IDENTICAL_SHARE:
        return no_change

    unchanged = no_change_chances(ours[:, varies], theirs[:, varies]) > UNCHANGED_CHANCE
    for _ in range(3):
        after = misfits(_line(ours[unchanged], theirs[unchanged]))
        unchanged &= after <= STRAY * np.quantile(after[unchanged], 0.9) + ROUNDING
    line = _line(ours[unchanged], theirs[unchanged])
    after = misfits(line)
    tolerance = float(np.quantile(after[unchanged], 0.9)) + ROUNDING
    by_chance = np.mean(misfits(line, np.random.default_rng(0).permutation(ours)) <= tolerance)
    if np.mean(after <= tolerance) - by_chance <= LEAST_AGREEMENT * (1 - by_chance):
        return None
    if np.median(_correlations(ours[unchanged], theirs[unchanged])[varies]) < LEAST_CORRELATION:
        return None

    best = no_change
    for rival in (*_factors(ours[unchanged], theirs[unchanged]), line):
        if _clearly_beats(misfits(rival), misfits(best), unchanged, tolerance):
            best = rival
    return best


def is_local(light: Light, factor: float, ours: Floats, theirs: Floats) -> bool:
    """Whether a light holds only where it was fitted, as when a shadow covers a narrow overlap.

    `ours` and `theirs` are samples of the whole rasters, and `factor` converts the units. A local
    light takes our pixels much further from their nearest matches than the factor alone does.
    """
    ours, theirs = thinned(ours, COMPARED_PIXELS // 4), thinned(theirs, COMPARED_PIXELS)
    deviations = np.where(np.ptp(theirs, axis=0) > 0, theirs.std(axis=0), np.inf)
    plain, lit = (
        np.median(cdist(pixels / deviations, theirs / deviations).min(axis=1))
        for pixels in (factor * ours, light.apply(ours))
    )
    return bool(lit > LOCAL_DISTANCE_RATIO * plain)


def fit_same_pixels(ours: Floats, theirs: Floats) -> Light | None:
    """Find a light that takes the quantiles of our bands exactly to theirs, if there is one.

    Only two copies of the same pixels agree so well. This finds them without knowing their places.
    """
    is_telling = (np.diff(ours, axis=0) > 0).all(axis=0) & (np.diff(theirs, axis=0) > 0).all(axis=0)
    if is_telling.mean() <= 0.5:
        return None
    deviations = theirs.std(axis=0)[is_telling]
    no_change = Light.of_factor(1.0, ours.shape[1])
    for light in (no_change, *_factors(ours, theirs), _line(ours, theirs)):
        gaps = (light.apply(ours) - theirs)[:, is_telling] / deviations
        if np.mean(gaps**2) < SAME_PIXELS:
            return light
    return None


def _line(ours: Floats, theirs: Floats) -> Light:
    """Fit by the reduced major axis, since both sides are as noisy."""
    our_spread, their_spread = ours.std(axis=0), theirs.std(axis=0)
    varies = (our_spread > 0) & (their_spread > 0)
    gains = np.ones(len(varies))
    gains[varies] = their_spread[varies] / our_spread[varies]
    if varies.any():
        gains[~varies] = np.median(gains[varies])
    return Light(gains, theirs.mean(axis=0) - gains * ours.mean(axis=0))


def _factors(ours: Floats, theirs: Floats) -> list[Light]:
    """Return the plainer explanations: the nearest power of ten, and the best single factor."""
    our_sizes, their_sizes = (np.linalg.norm(one, axis=0) for one in (ours, theirs))
    is_lit = (our_sizes > 0) & (their_sizes > 0)
    factor = float(np.median(their_sizes[is_lit] / our_sizes[is_lit]))
    power = 10.0 ** round(np.log10(factor))
    return [Light.of_factor(one, ours.shape[1]) for one in (power, factor)]


def _correlations(ours: Floats, theirs: Floats) -> Floats:
    one, other = ours - ours.mean(axis=0), theirs - theirs.mean(axis=0)
    lengths = np.linalg.norm(one, axis=0) * np.linalg.norm(other, axis=0)
    return np.sum(one * other, axis=0) / np.where(lengths > 0, lengths, np.inf)


def _clearly_beats(after: Floats, before: Floats, unchanged: Flags, tolerance: float) -> bool:
    """Whether misfits fall on much unchanged ground, and rise on little that fitted already."""
    mended = np.sum(unchanged & (before > 2 * after + ROUNDING))
    spoilt = np.sum((before <= tolerance) & (after > 2 * before + ROUNDING))
    return bool(mended > max(LEAST_MENDED * unchanged.sum(), MENDED_PER_SPOILT * spoilt))
