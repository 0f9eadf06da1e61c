"""A date that cloud hides, predicted from a pixel's other dates by linear regression.

One mean and covariance of all the bands give the regression for any set of missing dates. With many
dates no pixel may have them all, so those are fitted by expectation-maximisation.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..data.arrays import Flags, Floats, Indices
from ..data.background import SHRINKAGE
from ..data.blas import times
from ..progress import check_cancelled

ROUNDS = 10
ENOUGH_PER_BAND = 20  # complete pixels, with which the others are not needed


@dataclass(frozen=True, eq=False)
class GapFiller:
    """The statistics of a stack.

    Args:
        dates: The date of each band, from 0. Every date has some band.
        mean, deviations: Of each band.
        precision: The inverse of the bands' correlations.
    """

    dates: Indices
    mean: Floats
    deviations: Floats
    precision: Floats

    @classmethod
    def fit(cls, pixels: Floats, dates: Indices) -> GapFiller:
        """Fit a sample in which what is missing is NaN. Every band must have some value."""
        is_complete = ~np.isnan(pixels).any(axis=1)
        if is_complete.sum() >= max(ENOUGH_PER_BAND * len(dates), len(pixels) / 2):
            pixels = pixels[is_complete]
        mean, deviations = np.nanmean(pixels, axis=0), np.nanstd(pixels, axis=0)
        standard = (pixels - mean) / np.where(deviations > 0, deviations, 1)
        gaps = list(_gaps(missing_dates(pixels, dates), dates))
        centre, precision = np.zeros(len(dates)), np.eye(len(dates))
        for _ in range(ROUNDS if gaps else 1):
            check_cancelled()
            centred, doubt = standard - centre, np.zeros_like(precision)
            for rows, lost in gaps:
                centred[np.ix_(rows, lost)] = _expected(centred[rows], lost, precision)
                doubt[np.ix_(lost, lost)] += len(rows) * np.linalg.inv(precision[lost][:, lost])
            shift = np.nan_to_num(centred, copy=False).mean(axis=0)
            centre += shift
            covariance = (times(centred.T, centred) + doubt) / len(pixels) - np.outer(shift, shift)
            precision = np.linalg.inv(covariance + SHRINKAGE * np.eye(len(dates)))
        return cls(dates, mean + centre * deviations, deviations, precision)

    def fill(self, pixels: Floats) -> Floats:
        """Return the pixels with their gaps filled, if they have any date whole."""
        filled = pixels.copy()
        scales = np.where(self.deviations > 0, self.deviations, 1)
        for rows, lost in _gaps(missing_dates(pixels, self.dates), self.dates):
            expected = _expected((pixels[rows] - self.mean) / scales, lost, self.precision)
            expected = self.mean[lost] + expected * self.deviations[lost]
            own = pixels[np.ix_(rows, lost)]
            filled[np.ix_(rows, lost)] = np.where(np.isnan(own), expected, own)
        return filled


def missing_dates(pixels: Floats, dates: Indices) -> Flags:
    """Flag, as (pixels, dates), where a date lacks any of its bands. Those lie side by side."""
    starts = np.flatnonzero(np.diff(dates, prepend=-1))
    return np.logical_or.reduceat(np.isnan(pixels), starts, axis=1)


def _gaps(missing: Flags, dates: Indices) -> Iterator[tuple[Indices, Flags]]:
    """Yield the pixels that lack the same dates, though not all, with flags on the lost bands."""
    rows = np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1))
    if not len(rows):
        return
    keys = np.packbits(missing[rows], axis=1)
    order = np.lexsort(keys.T)
    starts = np.flatnonzero(np.diff(keys[order], axis=0).any(axis=1)) + 1
    for group in np.split(rows[order], starts):
        yield group, missing[group[0]][dates]


def _expected(centred: Floats, lost: Flags, precision: Floats) -> Floats:
    """Return the mean of the lost bands given the others, all centred and in deviations."""
    pulls = times(centred[:, ~lost], precision[~lost][:, lost])
    return -times(pulls, np.linalg.inv(precision[lost][:, lost]))
