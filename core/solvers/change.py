"""What changed between dates: iteratively reweighted multivariate alteration detection (IR-MAD).

Nielsen (2007) pairs the mixtures of each date's bands that correlate best, and takes their
differences, the MAD variates. Each round gives more weight to the pixels that did not change. No
gain, offset or mixing of a date's bands affects the result, so the sensors may differ.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..data.arrays import Floats, Indices, like, thinned
from ..data.blas import times

COMPONENTS, ROUNDS = 6, 20
# IR-MAD narrows without end. It must keep this share of the pairs, and all that differ by less than
# this variance, or a calm lake would be the only ground that did not change.
LEAST_KEPT, LEAST_VARIANCE = 0.4, 0.02
FITTED_PIXELS = 20_000


@dataclass(frozen=True, eq=False)
class Alteration:
    """The MAD variates of a stack, each in its deviations on the ground that did not change.

    So on that ground, the squared length of a pair of dates' variates is about chi-square.

    Args:
        mean: Of that ground, for each band.
        projection: From (pixels, bands) less the mean, to (pixels, variates).
    """

    mean: Floats
    projection: Floats

    def variates(self, pixels: Floats) -> Floats:
        """Return (pixels, variates)."""
        return times(pixels - like(self.mean, pixels), like(self.projection, pixels))


def fit_alteration(pixels: Floats, dates: Indices) -> Alteration:
    """Fit IR-MAD from each date to the next, given a sample of a stack and each band's date.

    The variates of the pairs follow one another. With one date there are none.
    """
    some = thinned(pixels, FITTED_PIXELS).astype(float)
    is_live = np.ptp(some, axis=0) > 0
    groups = [np.flatnonzero(is_live & (dates == date)) for date in np.unique(dates[is_live])]
    projections, centres = [np.empty((len(dates), 0))], [np.empty(0)]
    for before, after in zip(groups, groups[1:]):
        pair, _ = _reweighted(some[:, before], some[:, after])
        projection = np.zeros((len(dates), pair.projection.shape[1]))
        projection[np.r_[before, after]] = pair.projection
        projections.append(projection)
        centres.append(pair.mean @ pair.projection)
    projection, mean = np.hstack(projections), some.mean(axis=0)
    # Each pair has unchanged ground of its own, so the mean is the point that centres them all.
    mean += np.linalg.lstsq(projection.T, np.concatenate(centres) - mean @ projection, None)[0]
    return Alteration(mean, projection)


def no_change_chances(before: Floats, after: Floats) -> Floats:
    """Return the chance that each pair of pixels shows unchanged ground. Every band must vary."""
    return _reweighted(before, after)[1]


def _reweighted(before: Floats, after: Floats) -> tuple[Alteration, Floats]:
    """Run IR-MAD on the main principal components. Return it, and each pixel's last weight."""
    from scipy import special

    pixels = np.hstack([before, after])
    axes = [_main_axes(before), _main_axes(after)]
    both = [before @ axes[0], after @ axes[1]]
    weights = np.ones(len(pixels))
    for _ in range(ROUNDS):
        shares = weights / weights.sum()
        centred = [part - shares @ part for part in both]
        whiteners = [_whitener(part, shares) for part in centred]
        one, other = centred[0] @ whiteners[0], centred[1] @ whiteners[1]
        left, correlations, right = np.linalg.svd((one.T * shares) @ other, full_matrices=False)
        variances = np.maximum(2 * (1 - correlations), LEAST_VARIANCE)
        squares = np.sum((one @ left - other @ right.T) ** 2 / variances, axis=1)
        expected = special.chdtri(len(variances), 1 - LEAST_KEPT)
        widening = max(float(np.quantile(squares, LEAST_KEPT)) / expected, 1.0)
        weights = special.chdtrc(len(variances), squares / widening)
    projection = np.vstack([axes[0] @ whiteners[0] @ left, -axes[1] @ whiteners[1] @ right.T])
    return Alteration(shares @ pixels, projection / np.sqrt(variances * widening)), weights


def _main_axes(pixels: Floats) -> Floats:
    """Return the matrix that gives the main principal components, each of variance 1."""
    deviations = pixels.std(axis=0)
    standard = (pixels - pixels.mean(axis=0)) / deviations
    variances, axes = np.linalg.eigh(times(standard.T, standard) / len(pixels))
    main = np.flatnonzero(variances > 1e-12 * variances[-1])[-COMPONENTS:]
    return axes[:, main] / np.sqrt(variances[main]) / deviations[:, None]


def _whitener(centred: Floats, shares: Floats) -> Floats:
    variances, axes = np.linalg.eigh((centred.T * shares) @ centred)
    return axes / np.sqrt(np.maximum(variances, 1e-9))
