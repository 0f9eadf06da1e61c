"""The space in which bags become ellipsoids: scaled pixels, or their kernel-PCA features."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...data.arrays import Flags, Floats, in_steps, squared_gaps, squared_lengths
from ...data.background import Background
from ...data.bags import Stack
from ...data.blas import times
from ...data.options import EmilOptions
from ...errors import BagsightError
from .classifier import Classifier, Rbf, terms_of

MAX_LANDMARKS = 400
MAX_VALUES = 4 * 10**7
SMALLEST_EIGENVALUE = 1e-9


@dataclass(frozen=True, eq=False)
class Features:
    """The map from a pixel to its features: centre it, apply any kernel, project, and shift."""

    centre: Floats
    projection: Floats  # a matrix, or one factor for all bands
    offset: Floats
    kernel: Rbf | None = None

    def of(self, pixels: Floats) -> Floats:
        terms, projection = terms_of(pixels - self.centre, self.kernel), self.projection
        return (times(terms, projection) if projection.ndim else terms * projection) - self.offset

    def classifier(self, plane: Floats, kappa: float) -> Classifier:
        """Turn a plane in this space into a classifier of raw pixels."""
        weights, bias = plane[:-1], float(plane[-1] - self.offset @ plane[:-1])
        norm = float(np.linalg.norm(weights)) or 1.0  # with w = 0 there is no plane to measure from
        folded = np.dot(self.projection, weights)
        return Classifier(self.centre, self.kernel, folded, bias, norm, kappa)


def learn_features(
    bags: Stack, positive: Flags, options: EmilOptions, whiten: bool
) -> tuple[Features, Stack]:
    """Return a space in which the negatives' mean is 0, and the bags in it.

    With `whiten`, instances are whitened by the negatives. Otherwise all features share one scale.
    """
    negative = ~bags.per_row(positive)
    features = _whitening(bags.rows[negative]) if whiten else _scaling(bags.rows, negative)
    rows = in_steps(features.of, bags.rows)
    if options.kernel == "rbf":
        rng = np.random.default_rng(options.seed)
        landmarks = _landmarks(Stack(rows, bags.sizes), positive, whiten, rng)
        oddest = bags.maxima(squared_lengths(rows))[positive]
        reach = float(np.median(oddest)) if whiten else 0.0
        features = kernel_pca(features, landmarks, options.gamma, reach)
        rows = in_steps(features.of, bags.rows)
        features = replace(features, offset=negative @ rows / negative.sum())
        rows -= features.offset
    return features, Stack(rows, bags.sizes)


def _whitening(negative: Floats) -> Features:
    background = Background.estimate(negative)
    return Features(background.mean, background.whitener, np.zeros_like(background.mean))


def _scaling(rows: Floats, negative: Flags) -> Features:
    """Bring the mean variance to 1, so that λ means the same in any units."""
    if not np.ptp(rows, axis=0).any():
        raise BagsightError("All the instances are the same, so there is nothing to learn from.")
    factor = np.array(rows.var(axis=0).mean() ** -0.5)
    return Features(rows[negative].mean(axis=0), factor, np.zeros(rows.shape[1]))


def _landmarks(bags: Stack, positive: Flags, rare: bool, rng: np.random.Generator) -> Floats:
    """Draw instances evenly from the classes and their bags.

    If the target is `rare`, a pixel of a positive bag is drawn the likelier the odder it is.
    """
    oddness = np.ones(len(bags.rows))
    if rare:
        oddness += np.where(bags.per_row(positive), squared_lengths(bags.rows) ** 2, 0)
    share = 1 / np.where(positive, positive.sum(), (~positive).sum())
    chances = oddness * bags.per_row(share / bags.sums(oddness))
    count = min(MAX_LANDMARKS, len(chances), max(MAX_VALUES // len(chances), 2))
    return bags.rows[rng.choice(len(chances), count, replace=False, p=chances / chances.sum())]


def kernel_pca(
    linear: Features, landmarks: Floats, gamma: float | None, reach: float = 0.0
) -> Features:
    """Return the principal components of the RBF kernel among some landmarks.

    They are stretched so that typical distances, and with them λ, stay as in that space. Unless
    `gamma` is given, the kernel spans at least the squared distance `reach`: a narrower one would
    know a strong target only at the very abundances that it was shown.
    """
    gaps = squared_gaps(landmarks, landmarks)
    distinct = gaps[gaps > 1e-9 * gaps.max()]
    typical = float(np.median(distinct)) if distinct.size else 1.0
    kernel = Rbf(linear.projection, landmarks, gamma or 1 / max(typical, reach))
    gram = np.expm1(-kernel.gamma * gaps)  # the centring takes away the 1 in any case
    gram -= gram.mean(axis=0)
    variances, axes = np.linalg.eigh(gram - gram.mean(axis=1, keepdims=True))
    kept = variances > SMALLEST_EIGENVALUE * max(variances[-1], 1e-3)
    if not kept.any():
        raise BagsightError("The kernel tells no two pixels apart. Raise γ, or use a linear model.")
    stretch = typical / (-2 * np.expm1(-kernel.gamma * typical))
    projection = axes[:, kept] * np.sqrt(stretch / variances[kept])
    return Features(linear.centre, projection, np.zeros(kept.sum()), kernel)
