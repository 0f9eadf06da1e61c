"""What eMIL finds: a score for each pixel, and a rule that makes a bag's score from them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ...data.arrays import Floats, Indices, in_steps, like, squared_gaps
from ...data.background import Background
from ...data.bags import Stack
from ...data.blas import times
from ...data.detector import Detector
from ...data.scorer import Scorer
from ...data.stored import Part, amount, array, expect
from ...errors import BagsightError


@dataclass(frozen=True, eq=False)
class Rbf:
    """The kernel exp(−γ‖z − l‖²), between a scaled pixel z and each landmark l."""

    scaling: Floats  # a matrix, or one factor for all bands
    landmarks: Floats
    gamma: float

    @classmethod
    def from_dict(cls, part: Part, bands: int) -> Rbf:
        scaling = array(part, "scaling", bands, None)
        return cls(scaling, array(part, "landmarks", None, scaling.shape[1]), amount(part, "gamma"))


def terms_of(centred: Floats, kernel: Rbf | None) -> Floats:
    """Return what a classifier weighs: the centred pixels, or their values under a kernel."""
    if kernel is None:
        return centred
    return np.exp(-kernel.gamma * squared_gaps(np.dot(centred, kernel.scaling), kernel.landmarks))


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
class Classifier(Detector):
    """A trained eMIL classifier. Use `classify` for bags, and `score_pixels` for instances.

    Args:
        centre: What is first taken from every instance, of shape (features,).
        kernel: The RBF kernel, or `None` for a linear classifier.
        weights: One for each feature, or with a kernel one for each landmark.
        bias: What is added to the weighted sum to give an instance's score.
        weight_norm: ‖w‖ in the scaled features that training saw, where distances are measured.
        kappa: A bag scores the mean of its instances' scores, plus this many standard deviations.
        window: The side of the square of pixels that a map judges as one bag. No file keeps this.
    """

    centre: Floats
    kernel: Rbf | None
    weights: Floats
    bias: float
    weight_norm: float
    kappa: float
    window: int = 1

    TITLE = "eMIL classifier"
    KIND, TOOL = "an eMIL classifier", "'Apply eMIL' (bagsight:applyemil)"

    @property
    def name(self) -> str:
        return "eMIL" if self.window == 1 else f"eMIL in {self.window} x {self.window} windows"

    def scorer(self, background: Background) -> Scorer:
        if self.window == 1:
            return Scorer(self.score_pixels)

        def of_image(image: Floats) -> Floats:
            return window_scores(image[..., 0].astype(float), self.window, self.kappa)

        return Scorer(self.score_pixels, of_image, margin=self.window // 2)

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
        """Judge bags by the mean and the standard deviation of their pixels' scores.

        Those are wᵀq + b and √(wᵀPw), so no bag's covariance is ever needed.
        """
        scores = means + self.kappa * deviations
        bounds = chebyshev_bound(np.where(scores > 0, means, -means), deviations)
        return Verdicts(scores, scores / self.weight_norm, bounds)

    def resample(self, weights: Floats, background: Background) -> Classifier:
        """For the bands that it then lacks, it gets the values that the background predicts."""
        seen, centre = background.resample(weights), weights @ self.centre
        filling = np.linalg.solve(seen.covariance, weights @ background.covariance)
        if self.kernel:
            kernel = replace(self.kernel, scaling=np.dot(filling, self.kernel.scaling))
            return replace(self, centre=centre, kernel=kernel)
        return replace(self, centre=centre, weights=filling @ self.weights)

    def to_dict(self, background: Background) -> Part:
        stored = asdict(self)
        del stored["window"]
        return {"classifier": stored}

    @classmethod
    def from_dict(cls, part: Part, background: Background) -> Classifier:
        stored, bands = part["classifier"], len(background.mean)
        kernel = None if stored["kernel"] is None else Rbf.from_dict(stored["kernel"], bands)
        expect(amount(stored, "weight_norm") > 0, "weight_norm")
        return cls(
            array(stored, "centre", bands),
            kernel,
            array(stored, "weights", len(kernel.landmarks) if kernel else bands),
            float(array(stored, "bias")),
            amount(stored, "weight_norm"),
            amount(stored, "kappa"),
        )


def window_scores(scores: Floats, side: int, kappa: float) -> Floats:
    """Score the square of valid pixels round each pixel as a bag, from their own scores.

    A bag scores its mean plus κ standard deviations.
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
