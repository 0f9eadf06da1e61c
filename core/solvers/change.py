"""What changed between dates: iteratively reweighted multivariate alteration detection (IR-MAD).

Nielsen (2007) pairs the mixtures of each date's bands that correlate best, and takes their
differences, the MAD variates. Each round gives more weight to the pixels that did not change. No
gain, offset or mixing of a date's bands affects the result, so the sensors may differ.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..data.arrays import Flags, Floats, Indices, like, squared_lengths, thinned
from ..data.blas import times
from ..progress import check_cancelled

COMPONENTS, ROUNDS = 6, 20
FITTED_PIXELS = 5000
# IR-MAD narrows without end. It must keep this share of the pairs, and all that differ by less than
# this variance, or a calm lake would be the only ground that did not change.
LEAST_KEPT, LEAST_VARIANCE = 0.4, 0.02
# From all the pixels, IR-MAD takes a wide flood for the unchanged ground. Under 36 floods of 35% to
# 65%, its mean AUC was 0.41, and with further starts 0.99. Each is this share of a date's darkest
# or brightest pixels, to which the first rounds keep. Less of the ground need then be unchanged.
START_SHARE, START_ROUNDS, LEAST_KEPT_FROM_STARTS = 0.2, 15, 0.2
LEAST_CHANCE = 1e-3
FLAT = 1e-6  # the least share of the variance that any direction is taken to have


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


@dataclass(frozen=True, eq=False)
class DatePair:
    """The canonical variates of two dates, whose differences are the MAD variates.

    Args:
        before, after: Each takes the bands of its own date to its variates.
        agreement: The mean chance of no change, times the logarithm of its ratio to that of pixels
            paired at random. It is near 0 if the one date says nothing of the other.
    """

    before: Alteration
    after: Alteration
    agreement: float


def fit_alteration(pixels: Floats, dates: Indices) -> Alteration:
    """Fit IR-MAD from each date to the next, given a sample of a stack and each band's date.

    The variates of the pairs follow one another. With one date there are none.
    """
    some = thinned(pixels, FITTED_PIXELS).astype(float)
    is_live = np.ptp(some, axis=0) > 0
    groups = [np.flatnonzero(is_live & (dates == date)) for date in np.unique(dates[is_live])]
    projections, centres = [np.empty((len(dates), 0))], [np.empty(0)]
    for earlier, later in zip(groups, groups[1:]):
        pair = fit_pair(some[:, earlier], some[:, later])
        before, after = pair.before, pair.after
        projection = np.zeros((len(dates), before.projection.shape[1]))
        projection[earlier], projection[later] = before.projection, -after.projection
        projections.append(projection)
        centres.append(before.mean @ before.projection - after.mean @ after.projection)
    projection, mean = np.hstack(projections), some.mean(axis=0)
    # Each pair has unchanged ground of its own, so the mean is the point that centres them all.
    mean += np.linalg.lstsq(projection.T, np.concatenate(centres) - mean @ projection, None)[0]
    return Alteration(mean, projection)


def fit_pair(before: Floats, after: Floats) -> DatePair:
    """Fit IR-MAD to the same pixels on two dates, from the start that makes them agree best.

    On each date, some band must vary.
    """
    before, after = thinned(before, FITTED_PIXELS), thinned(after, FITTED_PIXELS)
    starts = [np.ones(len(before), bool)]
    for pixels in (before, after):
        brightness = _standardised(pixels)[0].sum(axis=1)
        dark, bright = np.quantile(brightness, [START_SHARE, 1 - START_SHARE])
        starts += [brightness <= dark, brightness >= bright]
    axes = _shared_axes(before, after)
    pairs = [_reweighted(before, after, axes, start, LEAST_KEPT_FROM_STARTS) for start in starts]
    return max(pairs, key=lambda pair: pair.agreement)


def no_change_chances(before: Floats, after: Floats) -> Floats:
    """Return the chance that each pair of pixels shows unchanged ground, if much of it does."""
    everywhere = np.ones(len(before), bool)
    pair = _reweighted(before, after, _shared_axes(before, after), everywhere, LEAST_KEPT)
    return _chances(pair.before.variates(before) - pair.after.variates(after))


def _reweighted(
    before: Floats, after: Floats, axes: tuple[Floats, Floats], start: Flags, least_kept: float
) -> DatePair:
    """Run IR-MAD along some `axes` of each date, keeping at first to the pixels of the `start`."""
    from scipy.special import chdtri

    both = times(before, axes[0]), times(after, axes[1])
    weights = start.astype(float)
    for done in range(ROUNDS):
        check_cancelled()
        shares = weights / weights.sum()
        centred = [part - shares @ part for part in both]
        whiteners = [_whitener(part, shares) for part in centred]
        covariance = whiteners[0].T @ (centred[0].T * shares) @ centred[1] @ whiteners[1]
        left, correlations, right = np.linalg.svd(covariance, full_matrices=False)
        deviations = np.sqrt(np.maximum(2 * (1 - correlations), LEAST_VARIANCE))
        mixes = whiteners[0] @ left / deviations, whiteners[1] @ right.T / deviations
        one, other = centred[0] @ mixes[0], centred[1] @ mixes[1]
        counted = start | (done >= START_ROUNDS)
        reach = np.quantile(squared_lengths(one - other)[counted], least_kept)
        widening = np.sqrt(max(reach / chdtri(len(deviations), 1 - least_kept), 1.0))
        weights = np.where(counted, _chances((one - other) / widening), 0)
    by_chance = _chances((np.roll(one, len(one) // 2, axis=0) - other) / widening)
    gain = np.log((weights.mean() + LEAST_CHANCE) / (by_chance.mean() + LEAST_CHANCE))
    return DatePair(
        Alteration(shares @ before, axes[0] @ mixes[0] / widening),
        Alteration(shares @ after, axes[1] @ mixes[1] / widening),
        float(weights.mean() * gain),
    )


def _chances(variates: Floats) -> Floats:
    from scipy.special import chdtrc

    return np.asarray(chdtrc(variates.shape[1], squared_lengths(variates)))


def _shared_axes(before: Floats, after: Floats) -> tuple[Floats, Floats]:
    """Return for each date the few mixtures of its bands that vary most with the other date.

    Unlike its principal components, they leave out a band that holds only noise. They are whitened.
    """
    (one, our_scales), (other, their_scales) = _standardised(before), _standardised(after)
    left, _, right = np.linalg.svd(times(one.T, other))

    def whitened(standard: Floats, axes: Floats, scales: Floats) -> Floats:
        scores = times(standard, axes)
        variances, turns = np.linalg.eigh(scores.T @ scores / len(scores))
        deviations = np.sqrt(np.maximum(variances, FLAT * variances[-1]))
        return axes @ turns / deviations * scales[:, None]

    return (
        whitened(one, left[:, :COMPONENTS], our_scales),
        whitened(other, right.T[:, :COMPONENTS], their_scales),
    )


def _standardised(pixels: Floats) -> tuple[Floats, Floats]:
    """Return the pixels in deviations from their mean, and each band's factor: 0 if it is flat."""
    scales = 1 / np.where(np.ptp(pixels, axis=0) > 0, pixels.std(axis=0), np.inf)
    return (pixels - pixels.mean(axis=0)) * scales, scales


def _whitener(centred: Floats, shares: Floats) -> Floats:
    variances, axes = np.linalg.eigh((centred.T * shares) @ centred)
    return axes / np.sqrt(np.maximum(variances, FLAT))
