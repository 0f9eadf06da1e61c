"""What eMIL finds: a score for each pixel, and a rule that makes a bag's score from them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ..errors import BagsightError
from .arrays import Floats, Indices, in_steps, like, squared_lengths
from .background import Background
from .bags import Stack
from .blas import times


@dataclass(frozen=True, eq=False)
class Rbf:
    """The kernel exp(−`gamma` ‖z − l‖²) of each of the `landmarks` l, and pixels z by `scaling`."""

    scaling: Floats  # a matrix, or one factor for all bands
    landmarks: Floats
    gamma: float


def terms_of(centred: Floats, kernel: Rbf | None) -> Floats:
    """Return what a classifier weighs: the `centred` pixels, or their values under a `kernel`."""
    if kernel is None:
        return centred
    return np.exp(-kernel.gamma * squared_gaps(np.dot(centred, kernel.scaling), kernel.landmarks))


def squared_gaps(rows: Floats, others: Floats) -> Floats:
    """Return the squared distance from each of the `rows` to each of the `others`."""
    gaps = squared_lengths(rows)[:, None] + squared_lengths(others) - times(2 * rows, others.T)
    return np.maximum(gaps, 0)


@dataclass(frozen=True, eq=False)
class Verdicts:
    """What a classifier says of some bags. Each array has one value for each bag.

    Args:
        scores: The bag's score f, which is above 0 if the bag is predicted to be positive.
        distances: The signed distance from the hyperplane to its ellipsoid's most target-like
            point.
        bounds: Chebyshev's bound on the chance that a pixel of the bag lies on the other side of
            the hyperplane than the bag's predicted class.
    """

    scores: Floats
    distances: Floats
    bounds: Floats

    @property
    def predicted(self) -> Indices:
        """The class of each bag: 1 for positive and 0 for negative."""
        return (self.scores > 0).astype(np.intp)


def chebyshev_bound(leads: Floats, deviations: Floats) -> Floats:
    """Bound the chance that a score falls to a threshold, by the supplement's lemmas 3 and 4.

    `leads` is how far each mean lies above the threshold. The bound is 1/(1 + d²), where d is the
    lead in standard `deviations`, and 1 where there is no lead.
    """
    reach = np.hypot(deviations, leads)
    return np.divide(deviations, reach, out=np.ones_like(reach), where=leads > 0) ** 2


@dataclass(frozen=True, eq=False)
class Classifier:
    """A trained eMIL classifier. Use `classify` for bags, and `score_pixels` for instances.

    Args:
        centre: What is first taken from every instance, of shape (features,).
        kernel: The RBF kernel, or `None` for a linear classifier.
        weights: One for each feature, or with a kernel one for each landmark.
        bias: What is added to the weighted sum to give an instance's score.
        weight_norm: ‖w‖ in the scaled features that training saw, where distances are measured.
        kappa: A bag scores the mean of its instances' scores, plus this many standard deviations.
    """

    centre: Floats
    kernel: Rbf | None
    weights: Floats
    bias: float
    weight_norm: float
    kappa: float

    def score_pixels(self, pixels: Floats) -> Floats:
        """Score `pixels` of shape (instances, features). Higher is more like the target."""
        if np.shape(pixels)[1:] != self.centre.shape:
            raise BagsightError(
                f"Give rows of {len(self.centre)} features, not shape {np.shape(pixels)}."
            )
        return in_steps(self._score, pixels)

    def _score(self, pixels: Floats) -> Floats:
        terms = terms_of(pixels - like(self.centre, pixels), self.kernel)
        return times(terms, like(self.weights, terms)) + self.bias

    def classify(self, bags: Sequence[ArrayLike]) -> Verdicts:
        """Judge `bags` that are each an array of shape (instances, features)."""
        stack = Stack.checked(bags, len(self.centre))
        return self.judge(*stack.moments(self.score_pixels(stack.rows)))

    def judge(self, means: Floats, deviations: Floats) -> Verdicts:
        """Judge bags by the `means` and standard `deviations` of their pixels' scores.

        Those are wᵀq + b and √(wᵀPw), so no bag's covariance is ever needed.
        """
        scores = means + self.kappa * deviations
        bounds = chebyshev_bound(np.where(scores > 0, means, -means), deviations)
        return Verdicts(scores, scores / self.weight_norm, bounds)

    def resample(self, weights: Floats, background: Background) -> Classifier:
        """Return it on other bands, each a row of `weights`. The `background` fills in its own."""
        seen, centre = background.resample(weights), weights @ self.centre
        filling = np.linalg.solve(seen.covariance, weights @ background.covariance)
        if self.kernel:
            kernel = replace(self.kernel, scaling=np.dot(filling, self.kernel.scaling))
            return replace(self, centre=centre, kernel=kernel)
        return replace(self, centre=centre, weights=filling @ self.weights)


@dataclass(frozen=True)
class Accuracy:
    """How a classifier did on the bags that were held out of its training.

    Args:
        positives, negatives: How many bags of each class were held out.
        positives_right, negatives_right: How many of those were judged right.
    """

    positives: int
    positives_right: int
    negatives: int
    negatives_right: int

    @property
    def balanced(self) -> float:
        """The share judged right, averaged over the two classes."""
        return (self.positives_right / self.positives + self.negatives_right / self.negatives) / 2


def window_scores(scores: Floats, side: int, kappa: float) -> Floats:
    """Score the bag of valid pixels round each pixel, from an image of their own `scores`.

    The bag is a square of `side` pixels, and scores its mean plus `kappa` standard deviations.
    """
    valid = ~np.isnan(scores)
    known = np.where(valid, scores, 0)
    counts = np.maximum(_window_sums(valid.astype(float), side), 1)
    means = _window_sums(known, side) / counts
    squares = np.maximum(_window_sums(known**2, side) - counts * means**2, 0)
    return np.where(valid, means + kappa * np.sqrt(squares / np.maximum(counts - 1, 1)), np.nan)


def _window_sums(image: Floats, side: int) -> Floats:
    """Add up each window afresh. A running sum would round differently in every tile."""
    from scipy.ndimage import correlate1d

    for axis in (0, 1):
        image = correlate1d(image, np.ones(side), axis, mode="constant")
    return image
