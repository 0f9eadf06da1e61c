"""A map's candidates as a mixture of targets and clutter, by their heights alone.

The bags are a sample of the targets, so they show how the targets' heights are spread. Clutter only
thins out with height. Every mixture on a grid is weighed by how well it explains both.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import logit, softmax, stdtr

from ...data.arrays import Floats

# All heights here are logarithms, with the bags' median at 0.
LOWEST, HIGHEST, BINS = -1.0, 0.9, 44
SPREADS = np.geomspace(0.03, 0.8, 8)
USUAL_SPREAD, SPREAD_OF_SPREADS = 0.22, 0.8
WRONG_BAGS, WRONG_DENSITY = 0.08, 0.3
LIKELIEST_SHAPES = 24
# How fast the clutter thins out, and how much that quickens: from a power law to a Gaussian tail.
SLOPES, BENDS = np.geomspace(0.5, 12, 8), np.array([0.01, 1, 2.5])
CLUMPING = 6  # the counts in a bin are negative binomial, since look-alikes come in groups
STRAYS = 0.004  # expected in any bin


@dataclass(frozen=True, eq=False)
class Mixture:
    """The log-odds that a candidate in each bin is a target, and the log of 1 plus their count."""

    edges: Floats
    odds: Floats
    count: float
    count_deviation: float

    def odds_at(self, heights: Floats) -> Floats:
        below = 3 * np.minimum(heights - self.edges[0], 0)
        middles = (self.edges[1:] + self.edges[:-1]) / 2
        return np.maximum(np.interp(heights, middles, self.odds) + below, -7)


def fit_mixture(heights: Floats, of_bags: Floats) -> Mixture:
    edges = np.linspace(LOWEST, HIGHEST, BINS + 1)
    counts = np.histogram(np.minimum(heights, HIGHEST), edges)[0]
    open_edges = np.append(edges[:-1], 9)
    shapes, priors = _target_shapes(of_bags, open_edges)
    rise = (np.exp(BENDS[:, None] * (open_edges - LOWEST)) - 1) / BENDS[:, None]
    clutter = -np.diff(np.exp(-SLOPES[:, None, None] * rise)).reshape(-1, BINS)

    # The axes are the number of targets, their shape, the clutter's shape, and the bin.
    numbers = np.append(0, np.geomspace(1, max(2 * int(counts.sum()), 8), 18))
    targets = (numbers[:, None, None] * shapes)[:, :, None]
    others = np.maximum(counts.sum() - targets.sum(axis=-1, keepdims=True), 0.5)
    expected = targets + others * clutter + STRAYS
    fits = counts * np.log(expected) - (counts + CLUMPING) * np.log(CLUMPING + expected)
    weights = softmax(fits.sum(axis=-1) + priors[:, None])

    shares = np.einsum("nsc,nscb->b", weights, targets / expected)
    of_numbers, logs = weights.sum(axis=(1, 2)), np.log1p(numbers)
    mean = of_numbers @ logs
    deviation = np.sqrt(of_numbers @ (logs - mean) ** 2)
    return Mixture(edges, logit(np.clip(shares, 1e-3, 1 - 1e-3)), mean, deviation)


def _target_shapes(of_bags: Floats, edges: Floats) -> tuple[Floats, Floats]:
    """Return the likeliest spreads of the targets over the bins, and the log-weight of each."""
    spreads, steps = (one.reshape(-1, 1) for one in np.meshgrid(SPREADS, np.linspace(-2, 2, 7)))
    middles = spreads * steps / np.sqrt(len(of_bags))
    students = 0.375 * (1 + ((of_bags - middles) / spreads) ** 2 / 4) ** -2.5 / spreads
    weights = np.log((1 - WRONG_BAGS) * students + WRONG_BAGS * WRONG_DENSITY).sum(axis=1)
    unusual = np.log(spreads / USUAL_SPREAD) / SPREAD_OF_SPREADS
    weights += (np.log(spreads) - unusual**2 / 2).ravel()
    best = np.argsort(-weights, kind="stable")[:LIKELIEST_SHAPES]
    return np.diff(stdtr(6, (edges - middles[best]) / spreads[best])), weights[best]
