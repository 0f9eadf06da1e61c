"""Whether a pixel changed between dates, for classes that differ in just that.

Change takes every form, so a few polygons cannot show a kernel all of it. IR-MAD needs no label to
find it, and the labels only set how much change counts.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...data.arrays import Flags, Floats, Indices, like
from ...data.background import Background
from ...data.bags import Bags
from ...data.blas import times
from ...data.stored import Part, amount, expect
from ..auto.views import scene_rows, spread
from ..change import fit_alteration
from ..kernel import Kernel

STEEPNESS = 4  # the chance is 0.06 at 0.7 of the cut, and 0.94 at 1.4 times it
CUTS = np.linspace(0.3, 0.99, 70)  # the quantiles of the labelled pixels that are tried
# False change costs this many times what missed change does, as most ground stays the same. On
# Taizhou, 1 gave cuts whose kappa was as low as 0.87, and 2 or 3 gave about 0.95.
FALSE_COST = 2.0
MISFIT = 1.25  # times the usual difference between dates, from which IR-MAD is fitted again
AS_GOOD = 0.03  # cuts within this of the best contrast do as well, and the middle one is taken
# Most bags of a class that changed must show some change, and most others must be mainly unchanged.
# Of a crop, whole fields change and others do not.
MOST_BAGS, SOME = 0.8, 0.1
FEWEST_PIXELS, MAX_PIXELS = 100, 100_000
LEAST_CONTRAST = 0.15  # the changed share of one class, less that cost times another's


@dataclass(frozen=True, eq=False)
class Change:
    """Tells the pixels that changed from those that did not.

    Args:
        variates: Takes a pixel to its MAD variates. Its landmark is unchanged ground.
        cut: Their mean square, at which a pixel is as likely as not to have changed.
    """

    variates: Kernel
    cut: float

    @classmethod
    def from_dict(cls, part: Part, bands: int) -> Change:
        expect(amount(part, "cut") > 0, "cut")
        variates = Kernel.from_dict(part["variates"], bands)
        return cls(variates, amount(part, "cut"))

    def chances(self, pixels: Floats) -> Floats:
        odds = np.minimum(_mean_squares(self.variates, pixels) / self.cut, 1e3) ** STEEPNESS
        return odds / (1 + odds)

    def refitted(self, scene: Floats, dates: Indices) -> Change:
        """Return it for a sample of another stack. Its own variates stay if they suit that too."""
        if not (fresh := variates_of(scene, dates)):
            return self
        old, new = (np.quantile(_mean_squares(one, scene), 0.25) for one in (self.variates, fresh))
        return self if 1 / MISFIT < old / max(new, 1e-9) < MISFIT else replace(self, variates=fresh)

    def resample(self, weights: Floats, background: Background) -> Change:
        return replace(self, variates=self.variates.resample(weights, background))


def variates_of(scene: Floats, dates: Indices) -> Kernel | None:
    """Fit IR-MAD on a sample of a scene, given each band's date, if there is enough to compare."""
    if len(scene) < FEWEST_PIXELS:
        return None
    alteration = fit_alteration(scene, dates)
    if not alteration.projection.size:
        return None
    origin = np.zeros((1, alteration.projection.shape[1]))
    return Kernel(alteration.mean, alteration.projection, origin)


def find_change(bags: Bags, dates: Indices, is_filled: Flags) -> tuple[Change, list[int]] | None:
    """Return the change that best parts the classes, and those that changed, if it does part them.

    A lone class is set against the background. Filled pixels are left out: one date predicts
    their other so exactly that beside them all real ground would seem changed.
    """
    kinds, owners = bags.table["class"], bags.table["bag"]
    rows = spread(np.flatnonzero(kinds >= 0), MAX_PIXELS)
    if kinds.max() == 0:
        rows = np.r_[rows, spread(np.arange(len(kinds))[bags.negative_rows], MAX_PIXELS)]
    rows, scene = (some[~is_filled[some]] for some in (rows, scene_rows(bags)))
    variates, present = variates_of(bags.pixels[scene], dates), np.unique(kinds[rows])
    if not variates or len(present) < 2 or not set(present) >= set(bags.positive_classes):
        return None
    squares = _mean_squares(variates, bags.pixels[rows])
    cuts = np.quantile(squares, CUTS)
    shares = np.array([(squares[kinds[rows] == k, None] > cuts).mean(axis=0) for k in present])
    contrasts = shares.max(axis=0) - FALSE_COST * shares.min(axis=0)
    best = np.median(np.flatnonzero(contrasts >= contrasts.max() - AS_GOOD)).astype(np.intp)
    if contrasts[best] < LEAST_CONTRAST or cuts[best] <= 0:
        return None
    changed = present[shares[:, best] > shares[:, best].min() + np.ptp(shares[:, best]) / 3]
    _, firsts, of_rows = np.unique(owners[rows], return_index=True, return_inverse=True)
    in_bags = np.bincount(of_rows, squares > cuts[best]) / np.bincount(of_rows)
    is_of_change = np.isin(kinds[rows][firsts], changed)
    for fits in (in_bags[is_of_change] >= SOME, in_bags[~is_of_change] < 0.5):
        if fits.mean() < MOST_BAGS:
            return None
    return Change(variates, float(cuts[best])), changed[changed >= 0].tolist()


def _mean_squares(variates: Kernel, pixels: Floats) -> Floats:
    values = times(pixels - like(variates.centre, pixels), like(variates.projection, pixels))
    return np.mean(np.square(values), axis=1)
