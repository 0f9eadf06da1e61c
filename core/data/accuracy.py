"""The accuracy of a class map, and its areas as a sample of the truth corrects them.

The estimators are those of Olofsson et al. (2014), "Good practices for estimating area and
assessing accuracy of land change", for a sample whose strata are the map's classes.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .arrays import Floats

Z_95 = 1.96
LEAST_SAMPLES = 1.5  # a variance needs two, and a count of samples need not be whole


@dataclass(frozen=True, eq=False)
class Confusion:
    """How a map did against the truth.

    Args:
        counts: The pixels of each mapped class (a row) that are truly of each class (a column).
        samples: How many independent samples each row holds. A polygon's pixels are only one.
        hectares: The mapped area of each class.
        ground: The area of the pixels in `counts`, in any unit, if they are not all one size.
    """

    counts: Floats
    samples: Floats
    hectares: Floats
    ground: Floats | None = None

    @cached_property
    def _rates(self) -> Floats:
        """The true classes' shares of each mapped class. One with no sample counts as right."""
        sizes = self.counts if self.ground is None else self.ground
        totals = sizes.sum(axis=1, keepdims=True)
        return np.asarray(np.divide(sizes, totals, out=np.eye(len(totals)), where=totals > 0))

    @cached_property
    def _variances(self) -> Floats:
        return self._rates * (1 - self._rates) / np.maximum(self.samples - 1, 1)[:, None]

    @property
    def areas(self) -> Floats:
        """The estimated true hectares of each class."""
        return self.hectares @ self._rates

    @property
    def margins(self) -> Floats:
        """Half the width of the 95% interval of each of the `areas`."""
        return Z_95 * np.sqrt(self.hectares**2 @ self._variances)

    @property
    def intervals(self) -> Floats:
        """The low and the high end of each class's area.

        The ground of a mapped class with under two samples could truly be of any class.
        """
        unknown = np.where(self.samples < LEAST_SAMPLES, self.hectares, 0)
        known = self.areas - unknown @ self._rates
        low = known - self.margins
        high = known + self.margins + unknown.sum()
        return np.clip([low, high], 0, self.hectares.sum())

    @property
    def overall(self) -> float:
        """The share of the mapped area that is right."""
        return float(self.hectares @ self._rates.diagonal() / self.hectares.sum())

    @property
    def overall_margin(self) -> float:
        """Half the width of the 95% interval of the overall accuracy."""
        deviation = np.sqrt(self.hectares**2 @ self._variances.diagonal())
        unknown = self.hectares[self.samples < LEAST_SAMPLES].sum()
        return float((Z_95 * deviation + unknown) / self.hectares.sum())

    @property
    def users(self) -> Floats:
        """The share of what is mapped as each class that is right, or NaN with no sample."""
        return np.where(self.samples > 0, self._rates.diagonal(), np.nan)

    @property
    def producers(self) -> Floats:
        """The share of each true class that is mapped as such, or NaN if the truth has none."""
        is_known = (self.counts.sum(axis=0) > 0) & (self.areas > 0)
        return self.hectares * self._rates.diagonal() / np.where(is_known, self.areas, np.nan)
