"""How sure the mean cover of a map is, by its errors on the plots that were held out.

The map's mean, plus the mean of those errors, is the model-assisted or difference estimator of
survey sampling. Its interval holds whatever the model, if the plots were laid at random.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...data.arrays import Floats, Indices
from ...data.stored import Part, amount, array, expect

OTHER_GROUND = 0.5
UNTYPICAL = 3.0  # standard errors, between the plots' predicted cover and the map's
BUNCHED = 0.25  # of the ground that is mapped, if the plots are spread over less
MISSED = 3.0  # random plots may well miss a share of the ground of this over their number


@dataclass(frozen=True, eq=False)
class Validation:
    """The plots' covers, from 0 to 1, and what was predicted for each when it was held out.

    Args:
        sites: As in `Plots`. A site's plots were held out together.
        span: The hectares over which the plots are spread.
    """

    observed: Floats
    predicted: Floats
    sites: Indices
    span: float

    @classmethod
    def from_dict(cls, part: Part) -> Validation:
        observed = array(part, "observed", None)
        predicted, sites = (array(part, key, len(observed)) for key in ("predicted", "sites"))
        expect(np.ptp(observed) and observed.min() >= 0 and observed.max() <= 1, "observed")
        distinct, sites = np.unique(sites, return_inverse=True)
        expect(len(distinct) > 2, "sites")
        return cls(observed, predicted, sites, amount(part, "span"))

    @property
    def errors(self) -> Floats:
        return self.observed - self.predicted

    @property
    def rmse(self) -> float:
        return float(np.sqrt(np.mean(self.errors**2)))

    @property
    def explained(self) -> float:
        """The share of the variance between the plots that was predicted, R²."""
        return float(1 - self.rmse**2 / self.observed.var())

    @property
    def site_count(self) -> int:
        return int(self.sites.max()) + 1

    def is_typical_of(self, mean: float) -> bool:
        """Whether random plots could be predicted as these were, on a map of this mean cover."""
        error = max(self.standard_error(self.predicted), self.standard_error(self.observed))
        return bool(abs(self.predicted.mean() - mean) <= UNTYPICAL * error)

    def is_spread_over(self, hectares: float) -> bool:
        return self.span >= BUNCHED * hectares

    def standard_error(self, values: Floats) -> float:
        """Return that of the mean of a value for each plot. A site counts as one draw."""
        sums, count = np.bincount(self.sites, values - values.mean()), self.site_count
        return float(np.sqrt(np.sum(sums**2) * count / (count - 1)) / len(values))

    def interval(self, mean: float, is_sample: bool, unlike: float, of_unlike: float) -> Floats:
        """Return the 95% interval of the true mean cover, from 0 to 1. It holds the map's `mean`.

        Args:
            is_sample: Whether the plots may be taken for a random sample of the map's ground.
            unlike, of_unlike: The share of the map that is like no plot, and its mean cover there.
        """
        estimate = float(np.clip(mean + self.errors.mean(), 0, 1))
        below, above = np.hypot(
            self._margins(estimate), 0 if is_sample else OTHER_GROUND * self.rmse
        )
        unknown = self.unknown_share(unlike)
        low = min(estimate - below, mean) - unknown * of_unlike
        high = max(estimate + above, mean) + unknown * (1 - of_unlike)
        return np.clip([low, high], 0, 1)

    def _margins(self, estimate: float) -> Floats:
        """Return how far below and above an estimate the truth may lie, by Student's t.

        Patchy cover has errors with a long tail, which a sample often lacks. So the side of the
        tail is lengthened, by the first term of Edgeworth's series (Hall 1992). Sparse cover also
        gets room above for one more plot like the fullest, and dense cover the like below.
        """
        from scipy.special import stdtrit

        count, centred = self.site_count, self.errors - self.errors.mean()
        quantile = stdtrit(count - 1, 0.975)
        skewness = np.mean(centred**3) / max(centred.std(), 1e-9) ** 3
        shift = skewness * (2 * quantile**2 + 1) / (6 * np.sqrt(count))
        margins = (quantile + np.maximum([-shift, shift], 0)) * self.standard_error(self.errors)
        unseen = [(1 - self.observed.min()) * estimate, self.observed.max() * (1 - estimate)]
        return np.asarray(np.hypot(margins, np.array(unseen) / count))

    def unknown_share(self, unlike: float) -> float:
        """Return how much more of a map is like no plot than random plots would leave."""
        return max(unlike - MISSED / len(self.observed), 0)
