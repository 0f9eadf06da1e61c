"""What eMIL finds: a score for each pixel, and a rule that makes a bag's score from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ..errors import BagsightError
from .arrays import Floats, Indices, in_steps, like, squared_lengths
from .background import Background
from .bags import Stack


@dataclass(frozen=True, eq=False)
class Rbf:
    """The kernel exp(−γ‖z − l‖²) between scaled pixels z and each of the landmarks l."""

    scaling: Floats  # a matrix, or one factor for all bands
    landmarks: Floats
    gamma: float

    def similarities(self, centred: Floats) -> Floats:
        gaps = squared_gaps(np.dot(centred, self.scaling), self.landmarks)
        return np.exp(-self.gamma * gaps)


def terms_of(centred: Floats, kernel: Rbf | None) -> Floats:
    """Return what a model weighs: the centred pixels themselves, or their kernel values."""
    return kernel.similarities(centred) if kernel else centred


def squared_gaps(rows: Floats, others: Floats) -> Floats:
    """Return the squared distance from each row to each of the others."""
    gaps = squared_lengths(rows)[:, None] + squared_lengths(others) - 2 * rows @ others.T
    return np.maximum(gaps, 0)


@dataclass(frozen=True, eq=False)
class Verdicts:
    """For each bag: its score f, its signed distance from the hyperplane, and Chebyshev's bound.

    The distance is that of the ellipsoid's most target-like point. The bound is on the chance that
    a pixel of the bag lies on the other side of the hyperplane than the bag's predicted class.
    """

    scores: Floats
    distances: Floats
    bounds: Floats

    @property
    def predicted(self) -> Indices:
        return (self.scores > 0).astype(np.intp)


def chebyshev_bound(leads: Floats, deviations: Floats) -> Floats:
    """The supplement's lemmas 3 and 4: the most that a score can fall to a threshold or under it.

    `leads` is how far its mean lies above the threshold. The bound is 1/(1 + d²) with d the lead in
    standard deviations, and 1 where there is no lead.
    """
    reach = np.hypot(deviations, leads)
    return np.divide(deviations, reach, out=np.ones_like(reach), where=leads > 0) ** 2


@dataclass(frozen=True, eq=False)
class Classifier:
    """A pixel scores `weights` times itself less `centre`, or times its kernel values, plus `bias`.

    `weight_norm` is ‖w‖ in the scaled features that training saw, where distances are measured.
    """

    centre: Floats
    kernel: Rbf | None
    weights: Floats
    bias: float
    weight_norm: float
    kappa: float

    def score_pixels(self, pixels: Floats) -> Floats:
        if np.shape(pixels)[1:] != self.centre.shape:
            raise BagsightError(
                f"Give rows of {len(self.centre)} features, not shape {np.shape(pixels)}."
            )
        return in_steps(self._score, pixels)

    def _score(self, pixels: Floats) -> Floats:
        terms = terms_of(pixels - like(self.centre, pixels), self.kernel)
        return terms @ like(self.weights, terms) + self.bias

    def classify(self, bags: Sequence[ArrayLike]) -> Verdicts:
        """Judge bags that are each an array of (instances, features)."""
        stack = Stack.checked(bags, len(self.centre))
        return self.judge(*stack.moments(self.score_pixels(stack.rows)))

    def judge(self, means: Floats, deviations: Floats) -> Verdicts:
        """Judge bags by the mean and standard deviation of their pixels' scores.

        Those are wᵀq + b and √(wᵀPw), so no bag's covariance is ever needed.
        """
        scores = means + self.kappa * deviations
        bounds = chebyshev_bound(np.where(scores > 0, means, -means), deviations)
        return Verdicts(scores, scores / self.weight_norm, bounds)

    def resample(self, weights: Floats, background: Background) -> "Classifier":
        """Do with other bands, by giving its own the values that the background predicts."""
        seen, centre = background.resample(weights), weights @ self.centre
        filling = np.linalg.solve(seen.covariance, weights @ background.covariance)
        if self.kernel:
            kernel = replace(self.kernel, scaling=np.dot(filling, self.kernel.scaling))
            return replace(self, centre=centre, kernel=kernel)
        return replace(self, centre=centre, weights=filling @ self.weights)


@dataclass(frozen=True)
class Accuracy:
    """How many bags of each class were held out of training, and how many were judged right."""

    positives: int
    positives_right: int
    negatives: int
    negatives_right: int

    @property
    def balanced(self) -> float:
        return (self.positives_right / self.positives + self.negatives_right / self.negatives) / 2


def window_scores(scores: Floats, side: int, kappa: float) -> Floats:
    """Score the bag of valid pixels round each pixel, from an image of their own scores."""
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
