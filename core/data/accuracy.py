"""The accuracy of a map, and its areas or its count as a sample of the truth corrects them.

The estimates are those of Olofsson et al. (2014), "Good practices for estimating area and
assessing accuracy of land change", for a stratified random sample. Their intervals take a stratum
in which a class was never seen to hold none of it, and so are too narrow for a rare class. Here
each stratum has a Jeffreys interval, and those are joined by the method of variance estimates
recovery (MOVER). In a large sample the two agree.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .arrays import Flags, Floats, Indices
from .estimate import Count

Z_95, TAIL = 1.96, 0.025
LEAST_SAMPLES = 1.5  # a variance needs two, and a count of samples need not be whole


@dataclass(frozen=True, eq=False)
class Confusion:
    """How a map did against the truth.

    Args:
        counts: The pixels of each stratum (a row) that are truly of each class (a column).
        samples: How many independent samples each row holds. A polygon's pixels are only one.
        hectares: The size of each stratum: its area, or in a count its number of cells.
        ground: The area of the pixels in `counts`, in any unit, if they are not all one size.
        units: How many units each stratum has, if none could be drawn twice.
        mapped: The class that the map gives each stratum, if the strata are not the classes.
    """

    counts: Floats
    samples: Floats
    hectares: Floats
    ground: Floats | None = None
    units: Floats | None = None
    mapped: Indices | None = None

    @cached_property
    def _as_mapped(self) -> Floats:
        """The shares that a perfect map would have."""
        classes = np.eye(self.counts.shape[1])
        return classes if self.mapped is None else classes[self.mapped]

    @cached_property
    def _rates(self) -> Floats:
        """The true classes' shares of each stratum. One with no sample counts as right."""
        sizes = self.counts if self.ground is None else self.ground
        totals = sizes.sum(axis=1, keepdims=True)
        return np.asarray(np.divide(sizes, totals, out=self._as_mapped.copy(), where=totals > 0))

    @cached_property
    def _right(self) -> Floats:
        return (self._rates * self._as_mapped).sum(axis=1)

    @cached_property
    def _unseen(self) -> Floats:
        """The share of each stratum that the sample leaves unchecked."""
        if self.units is None:
            return np.ones(len(self.samples))
        return np.maximum(1 - self.samples / np.maximum(self.units, 1), 0)

    @property
    def is_unknown(self) -> Flags:
        """Which strata have too few samples to say anything of them."""
        return (self.samples < LEAST_SAMPLES) & (self._unseen > 0) & (self.hectares > 0)

    @property
    def areas(self) -> Floats:
        """The estimated true hectares of each class."""
        return self.hectares @ self._rates

    @property
    def margins(self) -> Floats:
        """1.96 standard errors of each of the `areas`, as Olofsson et al. give them."""
        variances = self._rates * (1 - self._rates) / np.maximum(self.samples - 1, 1)[:, None]
        return Z_95 * np.sqrt(self.hectares**2 @ variances)

    @property
    def intervals(self) -> Floats:
        """The low and the high end of the 95% interval of each class's area."""
        return np.column_stack([self._area_ends(shares) for shares in self._rates.T])

    @property
    def total(self) -> Count:
        """The number of targets, if column k counts the cells that hold k of them."""
        held = np.arange(self.counts.shape[1])
        means, squares = self._rates @ held, self._rates @ held**2
        # Targets that came only in clumps of this size would have the same mean and variance.
        clumps = np.divide(squares, means, out=np.ones(len(means)), where=means > 0)
        below, above = clumps * self._slack(np.minimum(means / clumps, 1))
        _, unmet = self._slack(np.zeros(len(means)))  # for fuller cells than any that was checked
        low, high = self._ends(means, below, np.maximum(above, unmet))
        seen = int(self.counts.sum(axis=0) @ held)
        low, high = np.round([low, high], 6)
        return Count(float(self.hectares @ means), max(int(low), seen), int(np.ceil(high)))

    @property
    def overall(self) -> float:
        """The share of the mapped area that is right."""
        return float(self.hectares @ self._right / self.hectares.sum())

    @property
    def overall_interval(self) -> Floats:
        """The low and the high end of the 95% interval of the overall accuracy."""
        return self._area_ends(self._right) / self.hectares.sum()

    @property
    def users(self) -> Floats:
        """The share of each stratum that is right, or NaN with no sample."""
        return np.where(self.samples > 0, self._right, np.nan)

    @property
    def producers(self) -> Floats:
        """The share of each true class that is mapped as such, or NaN if the truth has none."""
        is_known = (self.counts.sum(axis=0) > 0) & (self.areas > 0)
        found = self.hectares @ (self._rates * self._as_mapped)
        return found / np.where(is_known, self.areas, np.nan)

    def _area_ends(self, shares: Floats) -> Floats:
        return np.clip(self._ends(shares, *self._slack(shares)), 0, self.hectares.sum())

    def _slack(self, shares: Floats) -> Floats:
        """Return how far the interval of each stratum's share reaches below it, and above it."""
        is_open = self._unseen > 0
        # Checking much of a stratum is worth as much as a larger sample of an endless one.
        size = self.samples / np.where(is_open, self._unseen, 1)
        return np.where(is_open, [_reach_below(shares, size), _reach_below(1 - shares, size)], 0)

    def _ends(self, means: Floats, below: Floats, above: Floats) -> Floats:
        """Join the strata's intervals. An unknown stratum may be all of a class, or none of it."""
        known = np.where(self.is_unknown, 0, self.hectares)
        unknown = np.where(self.is_unknown, self.hectares, 0) @ np.maximum(means, 1)
        low = known @ means - np.linalg.norm(known * below)
        high = known @ means + np.linalg.norm(known * above) + unknown
        return np.array([low, high])


def _reach_below(shares: Floats, size: Floats) -> Floats:
    """Return how far below each share of so many samples its Jeffreys interval ends.

    Under a half, the end is Clopper and Pearson's. Jeffreys' own trusts a lone find too much: on
    real maps it held the worst class's area 91% of the time, and this 94%.
    """
    from scipy.special import betaincinv

    prior = np.where(shares < 0.5, 0, 0.5)
    ends = betaincinv(size * shares + prior, size * (1 - shares) + 1 - prior, TAIL)
    return np.maximum(shares - np.nan_to_num(ends), 0)
