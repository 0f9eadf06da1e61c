"""How a scene varies, both as a whole and from one pixel to the next."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .arrays import Floats
from .background import Background, Moments
from .blas import times

# A faint target shows in the background's quietest directions, so the ridge is far smaller than
# other methods', unless there are too few pixels to tell which directions those are.
LEAST_SHRINKAGE, MOST_SHRINKAGE, AMPLE_PIXELS_PER_BAND = 1e-6, 0.1, 10
SPACE_PIXELS = 20_000  # enough to measure a scene by
SMOOTH_COMPONENTS = 40  # beyond these a scene is noise, of which neighbours tell nothing


@dataclass(frozen=True, eq=False)
class Space:
    """A scene's statistics, with the covariance of pixels less their neighbours: its roughness.

    Together they give the minimum noise fraction components, from the smoothest image on.
    """

    background: Background
    roughness: Floats

    @classmethod
    def estimate(cls, pixels: Floats, surroundings: Floats) -> Space:
        """Measure a sample of pixels. `surroundings` is the mean of each one's neighbours."""
        scarcity = max(AMPLE_PIXELS_PER_BAND * pixels.shape[1] / len(pixels), 1)
        shrinkage = min(LEAST_SHRINKAGE * scarcity**5, MOST_SHRINKAGE)
        background = Moments.of(pixels).background(shrinkage)
        ridge = np.diag(shrinkage * background.covariance.diagonal())
        steps = pixels - surroundings
        is_alone = np.isnan(steps[:, 0])
        steps[is_alone] = pixels[is_alone] - background.mean
        return cls(background, times(steps.T, steps) / len(steps) + ridge)

    @cached_property
    def components(self) -> tuple[Floats, Floats]:
        """The smoothest components: their steps' deviations, and their axes once whitened."""
        whitener = self.background.whitener
        variances, axes = np.linalg.eigh(times(times(whitener.T, self.roughness), whitener))
        deviations = np.sqrt(np.maximum(variances[:SMOOTH_COMPONENTS], 1e-4))
        return deviations, axes[:, :SMOOTH_COMPONENTS]

    @property
    def local_whitener(self) -> Floats:
        """The matrix that whitens a pixel's difference from its neighbours."""
        deviations, axes = self.components
        plain = self.background.whitener
        return plain + times(times(plain, axes) * (1 / deviations - 1), axes.T)

    def resample(self, weights: Floats) -> Space:
        steps = Background(self.background.mean, self.roughness).resample(weights)
        return Space(self.background.resample(weights), steps.covariance)
