"""How sure the mean cover of a map is, by its errors on the plots that were held out.

The map's mean, plus the mean of those errors, is the model-assisted or difference estimator of
survey sampling. Its interval holds whatever the model, if the plots were laid at random.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...data.arrays import Floats, Indices
from ...data.stored import Part, amount, array, expect

# Where the plots are no sample of the ground, their errors do not average out. So many times their
# RMSE is then allowed. From one half of a scene to the other, 1 held the truth in 92% of 84 trials.
OTHER_GROUND = 1.25
UNTYPICAL = 3.0  # standard errors, between the plots' predicted cover and the map's
# Plots are bunched if they span under this share of the map, and less than chance explains. The
# logarithm of the span of n random plots has a deviation of about 0.63 over the root of n.
BUNCHED, BY_CHANCE = 0.7, 2.5
# Random plots leave a share of the ground unlike them: a little, and this over their number.
ALWAYS_UNLIKE, MISSED = 0.02, 3.0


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
        distinct, numbers = np.unique(sites, return_inverse=True)
        expect(len(distinct) > 2, "sites")
        return cls(observed, predicted, numbers, amount(part, "span"))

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
        least = min(BUNCHED, np.exp(-BY_CHANCE / np.sqrt(self.site_count)))
        return bool(self.span >= least * hectares)

    def standard_error(self, values: Floats) -> float:
        """Return that of the mean of a value for each plot. A site counts as one draw."""
        sums, count = np.bincount(self.sites, values - values.mean()), self.site_count
        return float(np.sqrt(np.sum(sums**2) * count / (count - 1)) / len(values))

    def interval(self, mean: float, is_sample: bool, unlike: float, of_unlike: float) -> Floats:
        """Return the 95% interval of the true mean cover, from 0 to 1.

        It spans that of the difference estimator, and one about the map's own `mean`.

        Args:
            is_sample: Whether the plots may be taken for a random sample of the map's ground.
            unlike, of_unlike: The share of the map that is like no plot, and its mean cover there.
        """
        from scipy.special import stdtrit

        quantile, error = stdtrit(self.site_count - 1, 0.975), self.standard_error(self.errors)
        allowance = 0 if is_sample else OTHER_GROUND * self.rmse
        margin = np.hypot(quantile * error, allowance)
        estimate = float(np.clip(mean + self.errors.mean(), 0, 1))
        sampling = np.hypot(self._skewed(quantile) * error, self._unseen(estimate))
        # The errors say nothing of ground that is like no plot, though it be only a little.
        strange = unlike * np.array([of_unlike * (1 - estimate), (1 - of_unlike) * estimate])
        below, above = np.hypot(np.hypot(sampling, strange), allowance)
        unknown = self.unknown_share(unlike)
        low = min(estimate - below, mean - margin) - unknown * of_unlike
        high = max(estimate + above, mean + margin) + unknown * (1 - of_unlike)
        return np.clip([low, high], 0, 1)

    def unknown_share(self, unlike: float) -> float:
        """Return how much more of a map is like no plot than random plots would leave."""
        return max(unlike - ALWAYS_UNLIKE - MISSED / len(self.observed), 0)

    def _skewed(self, quantile: float) -> Floats:
        """Return how many standard errors to go below and above.

        Patchy cover has errors with a long tail. That side is lengthened by the first term of the
        Edgeworth series for Student's t.
        """
        centred = self.errors - self.errors.mean()
        skewness = np.mean(centred**3) / max(centred.std(), 1e-9) ** 3
        shift = skewness * (2 * quantile**2 + 1) / (6 * np.sqrt(self.site_count))
        return np.asarray(quantile + np.maximum([-shift, shift], 0))

    def _unseen(self, estimate: float) -> Floats:
        """Return how far one more plot could move the estimate, down and up.

        The plots may all have missed a rare kind of ground on which the map is wrong: a gap in
        dense cover, or a patch of sparse cover that is as full as the fullest plot.
        """
        gap, patch = (1 - self.observed.min()) * estimate, self.observed.max() * (1 - estimate)
        return np.array([gap, patch]) / self.site_count
