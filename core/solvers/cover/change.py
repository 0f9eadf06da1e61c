"""Whether a pixel changed between dates, for classes that differ in just that.

Change takes every form, so a few polygons cannot show a kernel all of it. IR-MAD needs no label to
find it, and the labels only set how much change counts.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...data.arrays import Flags, Floats, Indices, like
from ...data.background import Background
from ...data.blas import times
from ...data.stored import Part, amount, array, expect
from ..change import fit_alteration
from ..kernel import Kernel

STEEPNESS = 4  # the chance is 0.06 at 0.7 of the cut, and 0.94 at 1.4 times it
CUTS = np.linspace(0.3, 0.99, 70)  # the quantiles of the labelled pixels that are tried
# False change costs this many times what missed change does, as most ground stays the same. On
# Taizhou, 1 gave cuts whose kappa was as low as 0.87, and 2 or 3 gave about 0.95.
FALSE_COST = 2.0
MISFIT = 1.25  # times the usual difference between dates, from which IR-MAD is fitted again
LEAST_CONTRAST = 0.15  # the changed share of one class, less that cost times another's


@dataclass(frozen=True, eq=False)
class Change:
    """One more coordinate of a kernel, which runs from 0 for no change to 1.

    Args:
        variates: Takes a pixel to its MAD variates. Its landmark is unchanged ground.
        cut: Their mean square, at which a pixel is as likely as not to have changed.
        step: How far a changed pixel is moved, in each of the kernel's coordinates.
    """

    variates: Kernel
    cut: float
    step: Floats

    @classmethod
    def from_dict(cls, part: Part, bands: int, size: int) -> Change:
        expect(amount(part, "cut") > 0, "cut")
        variates = Kernel.from_dict(part["variates"], bands)
        return cls(variates, amount(part, "cut"), array(part, "step", size))

    def chances(self, pixels: Floats) -> Floats:
        odds = np.minimum(_mean_squares(self.variates, pixels) / self.cut, 1e3) ** STEEPNESS
        return odds / (1 + odds)

    def shift(self, pixels: Floats) -> Floats:
        return np.outer(self.chances(pixels), like(self.step, pixels))

    def refitted(self, scene: Floats, dates: Indices) -> Change:
        """Return it for a sample of another stack. Its own variates stay if they suit that too."""
        fresh = variates_of(scene, dates)
        if not fresh.projection.size:
            return self
        old, new = (np.quantile(_mean_squares(one, scene), 0.25) for one in (self.variates, fresh))
        return self if 1 / MISFIT < old / max(new, 1e-9) < MISFIT else replace(self, variates=fresh)

    def resample(self, weights: Floats, background: Background) -> Change:
        return replace(self, variates=self.variates.resample(weights, background))


def variates_of(scene: Floats, dates: Indices) -> Kernel:
    """Fit IR-MAD on a sample of a scene, given each band's date."""
    alteration = fit_alteration(scene, dates)
    origin = np.zeros((1, alteration.projection.shape[1]))
    return Kernel(alteration.mean, alteration.projection, origin)


def find_cut(variates: Kernel, pixels: Floats, classes: Indices) -> tuple[float, Flags] | None:
    """Return the cut that best parts some classes, and which of those have changed, if one does."""
    if not variates.projection.size:
        return None
    squares = _mean_squares(variates, pixels)
    cuts = np.quantile(squares, CUTS)
    shares = np.array(
        [(squares[classes == k, None] > cuts).mean(axis=0) for k in np.unique(classes)]
    )
    contrasts = shares.max(axis=0) - FALSE_COST * shares.min(axis=0)
    best = contrasts.argmax()
    if contrasts[best] < LEAST_CONTRAST or cuts[best] <= 0:
        return None
    at_cut = shares[:, best]
    return float(cuts[best]), at_cut > at_cut.min() + np.ptp(at_cut) / 3


def _mean_squares(variates: Kernel, pixels: Floats) -> Floats:
    values = times(pixels - like(variates.centre, pixels), like(variates.projection, pixels))
    return np.mean(np.square(values), axis=1)
