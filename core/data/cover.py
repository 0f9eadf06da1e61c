"""What is learned of land cover: a kernel classifier, of which each class holds its own part."""

from dataclasses import dataclass, replace

from .arrays import Floats, Indices
from .background import Background
from .ensemble import Kernel


@dataclass(frozen=True, eq=False)
class Cover:
    """One class of land cover.

    Args:
        kernel: Takes a pixel to its distances from some landmarks. All the classes share it.
        weights, bias: The class's vote is the bias, plus each weight times exp(−distance).
        own: Which of the landmarks are of this class.
        reach: How far from the nearest of those a pixel of the class may lie.
        spectrum: The mean of the pixels that were taken to be of the class.
        is_thing: Whether it is a small thing that lies on the land cover. Things are told from one
            another and from all ground by votes of their own, and are not blurred.
    """

    kernel: Kernel
    weights: Floats
    bias: float
    own: Indices
    reach: float
    spectrum: Floats
    is_thing: bool = False

    def resample(self, weights: Floats, background: Background) -> "Cover":
        """Return it on other bands, each a row of `weights`, by its scene's `background`."""
        kernel = self.kernel.resample(weights, background)
        return replace(self, kernel=kernel, spectrum=weights @ self.spectrum)
