"""The statistics of what is not the target."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import BagsightError
from .arrays import Floats, squared_lengths, unit_length

# Added to every band's variance, as a share of the mean variance. It makes duplicate bands and
# small samples harmless, and stops whitening from blowing up the noise in a learned signature.
SHRINKAGE = 1e-3


@dataclass(frozen=True, eq=False)
class Background:
    """A mean, and a covariance that is already regularised."""

    mean: Floats
    covariance: Floats

    @classmethod
    def estimate(cls, blocks: Iterable[Floats]) -> "Background":
        """Gather the statistics of blocks of pixels in one pass, holding one at a time."""
        moments = Moments()
        for pixels in blocks:
            moments.add(pixels)
        return moments.background(SHRINKAGE)

    @cached_property
    def whitener(self) -> Floats:
        """The matrix W for which rows `(x - mean) @ W` have unit covariance."""
        return np.asarray(np.linalg.inv(np.linalg.cholesky(self.covariance)).T, dtype=float)

    def whiten(self, pixels: Floats) -> Floats:
        return (pixels - self.mean) @ self.whitener

    def squared_distances(self, pixels: Floats) -> Floats:
        """Return each pixel's squared Mahalanobis distance."""
        return squared_lengths(self.whiten(pixels))

    def filter_weights(self, direction: Floats) -> Floats:
        """Return the matched filter for a direction, scaled to the background's deviations."""
        return self.whitener @ unit_length(direction @ self.whitener)

    def uncentred(self) -> "Background":
        """Return the second moment about zero in place of the covariance."""
        moment = self.covariance + np.outer(self.mean, self.mean)
        return Background(np.zeros_like(self.mean), moment)

    def resample(self, weights: Floats) -> "Background":
        """Return it on other bands, each a row of `weights`. Averaging must not thin the ridge."""
        covariance = weights @ self.covariance @ weights.T
        if (thinned := np.eye(len(weights)) - weights @ weights.T).any():
            covariance += np.linalg.eigvalsh(self.covariance)[0] * thinned
        return Background(weights @ self.mean, covariance)


class Moments:
    """Running sums over pixels. They are about a real one, to keep precision under an offset."""

    def __init__(self) -> None:
        self.count = 0

    def add(self, pixels: Floats) -> None:
        if not len(pixels):
            return
        if not self.count:
            self._origin = pixels[0].copy()
            self._total = np.zeros_like(self._origin)
            self._scatter = np.zeros((len(self._origin),) * 2)
        shifted = pixels - self._origin
        self.count += len(pixels)
        self._total += shifted.sum(axis=0)
        self._scatter += shifted.T @ shifted

    def background(self, shrinkage: float) -> Background:
        count = self.count
        if not count or not self._scatter.any():
            raise BagsightError(
                f"The background cannot be described: it has {count} valid pixels, and no two "
                "of them differ. Give it a larger area of the raster."
            )
        covariance = (self._scatter - np.outer(self._total, self._total) / count) / (count - 1)
        ridge = shrinkage * covariance.diagonal().mean() * np.eye(len(covariance))
        return Background(self._origin + self._total / count, covariance + ridge)
