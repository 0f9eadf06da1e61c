"""Regression on the plots' means, with each pixel's cover bounded inside the fit.

A pixel's cover is `ramp(terms @ weights)`, and a plot's is the mean of its pixels'. The weights
have a normal prior. They are found by Gauss-Newton steps, and the evidence by Laplace's method.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ...data.arrays import Flags, Floats, like
from ...data.blas import times
from ...data.plots import STEPS
from ...progress import check_cancelled

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

# How much the ramp's corners are rounded. Mixed pixels lie on its straight part. On eleven tasks, a
# logistic curve gave 8% more error than a softer ramp than this, and that 3% more than a sharp one.
ROUNDING = 0.02
ROUNDS = 5  # of Gauss-Newton; fifteen were no better
STRIDES = 1.0, 0.5, 0.25, 0.1  # the shares of a step that are tried, until the cost falls
# The noise of a plot of cover c has the variance `noise` x (c (1 - c) + a floor), where the floor
# is this share of the same product for the mean cover.
FLOOR = 0.5
FIRST_NOISE, LEAST_NOISE = 0.05, 1e-3


def ramp(values: Floats) -> Floats:
    """Clip values to the range from 0 to 1, smoothly."""
    return (1 + _soft_size(values) - _soft_size(values - 1)) / 2


def ramp_slope(values: Floats) -> Floats:
    return (values / _soft_size(values) - (values - 1) / _soft_size(values - 1)) / 2


def _soft_size(values: Floats) -> Floats:
    return np.sqrt(values * values + ROUNDING**2)


@dataclass(frozen=True, eq=False)
class Observations:
    """Some plots, and how surely they lie where they were recorded.

    Args:
        shares, covers: As in `Plots`.
        slip: The chance that a plot lies a step to the left. That of each other side is the same.
    """

    shares: csr_matrix
    covers: Floats
    slip: float

    def select(self, kept: Flags) -> Observations:
        rows = np.flatnonzero(np.repeat(kept, len(STEPS)))
        return Observations(self.shares[rows], self.covers[kept], self.slip)

    @cached_property
    def chances(self) -> Floats:
        """The chance of each of the `STEPS`."""
        return np.where(STEPS == 0, 1 - 2 * self.slip, self.slip).prod(axis=1)

    @cached_property
    def mean_shares(self) -> csr_matrix:
        """How much of a plot each pixel is expected to make up, as (plots, pixels)."""
        from scipy.sparse import identity, kron

        mixing = kron(identity(len(self.covers)), self.chances[None], "csr")
        return (mixing @ self.shares).astype(self.shares.dtype)

    def moments(self, covers: Floats) -> tuple[Floats, Floats]:
        """Return the mean and the variance of each plot's cover, over the places where it may lie.

        The `covers` are those of the pixels.
        """
        each = (self.shares @ covers).reshape(-1, len(STEPS))
        means = each @ self.chances
        return means, (each - means[:, None]) ** 2 @ self.chances


@dataclass(frozen=True, eq=False)
class Solution:
    """The weight of each term, the scale of the noise, and the logarithm of the evidence."""

    weights: Floats
    noise: float
    evidence: float


def pixel_covers(terms: Floats, weights: Floats) -> Floats:
    return ramp(times(terms, like(weights, terms)))


def regress(
    terms: Floats, plots: Observations, spread: float, start: Solution | None = None
) -> Solution:
    """Fit the plots' covers.

    Args:
        terms: A row for each pixel. The last term is 1, and the others have a mean of 0.
        spread: The prior deviation of each weight.
        start: A solution to go on from, such as that of a smaller spread.
    """
    mean = float(plots.covers.mean())
    centre = np.r_[np.zeros(terms.shape[1] - 1), mean]
    deviations = np.r_[np.full(terms.shape[1] - 1, spread), np.hypot(1, spread)]
    floor = FLOOR * max(mean * (1 - mean), 0.005)
    weights, noise = (start.weights, start.noise) if start else (centre, FIRST_NOISE)

    def cost(weights: Floats, variances: Floats) -> float:
        errors = plots.covers - plots.mean_shares @ pixel_covers(terms, weights)
        return float(np.sum(errors**2 / variances) + np.sum(((weights - centre) / deviations) ** 2))

    for _ in range(ROUNDS):
        check_cancelled()
        values = times(terms, like(weights, terms))
        means, of_place = plots.moments(ramp(values))
        slopes = plots.mean_shares.multiply(ramp_slope(values)).tocsr() @ terms
        targets = plots.covers - means + slopes @ (weights - centre)
        # A plot on an edge says less than one on even ground, since its place is not sure.
        shape = np.maximum(means * (1 - means), 0) + floor
        tries = {
            scale: _LinearFit(slopes * deviations, targets, scale * shape + of_place)
            for scale in (max(noise / 2, LEAST_NOISE), noise, noise * 2)
        }
        noise = max(tries, key=lambda scale: tries[scale].evidence)
        linear = tries[noise]
        change = centre + deviations * linear.weights - weights
        least = cost(weights, linear.variances)
        for stride in STRIDES:
            if (lower := cost(weights + stride * change, linear.variances)) < least:
                weights, least = weights + stride * change, lower
                break
    return Solution(weights, noise, -(least + linear.log_determinant) / 2)


class _LinearFit:
    """Bayesian linear regression, in which each weight has a standard normal prior."""

    def __init__(self, terms: Floats, targets: Floats, variances: Floats) -> None:
        from scipy.linalg import cho_factor, cho_solve

        weighted = terms.T / variances
        factor = cho_factor(times(weighted, terms) + np.eye(terms.shape[1]), check_finite=False)
        self.variances = variances
        self.weights = cho_solve(factor, weighted @ targets, check_finite=False)
        self.log_determinant = 2 * np.log(factor[0].diagonal()).sum() + np.log(variances).sum()
        misfit = np.sum(targets * (targets - terms @ self.weights) / variances)
        self.evidence = -(misfit + self.log_determinant) / 2
