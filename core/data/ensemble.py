"""What the automatic method learns: for each material, a few weighted experts."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .arrays import Floats, like, squared_lengths
from .background import Background, Moments
from .blas import times

VIEWS = ("pixel", "local", "area")
# A faint target shows in the background's quietest directions, so the ridge is far smaller than
# other methods', unless there are too few pixels to tell which directions those are.
LEAST_SHRINKAGE, MOST_SHRINKAGE, AMPLE_PIXELS_PER_BAND = 1e-6, 0.1, 10
SPACE_PIXELS = 20_000  # enough to measure a scene by
SMOOTH_COMPONENTS = 40  # beyond these a scene is noise, of which neighbours tell nothing
OF_COVER, MOSTLY_COVER = ("all pixels", "the likelier half"), 0.25
OWN_SHARE = 0.25  # of a pixel in its blur, which is close to a Gaussian one of one pixel


@dataclass(frozen=True, eq=False)
class Space:
    """A scene's `background`, and its `roughness`: the covariance of pixels less their neighbours.

    Together they give the minimum noise fraction components, from the smoothest image on.
    """

    background: Background
    roughness: Floats

    @classmethod
    def estimate(cls, pixels: Floats, surroundings: Floats) -> "Space":
        """Measure a sample of `pixels`, given the mean of each one's `surroundings`."""
        scarcity = max(AMPLE_PIXELS_PER_BAND * pixels.shape[1] / len(pixels), 1)
        shrinkage = min(LEAST_SHRINKAGE * scarcity**5, MOST_SHRINKAGE)
        background = Moments.of(pixels).background(shrinkage)
        ridge = np.diag(shrinkage * background.covariance.diagonal())
        steps = pixels - np.where(np.isnan(surroundings), background.mean, surroundings)
        return cls(background, times(steps.T, steps) / len(steps) + ridge)

    @cached_property
    def components(self) -> tuple[Floats, Floats]:
        """The smoothest components: their steps' deviations, and their axes once whitened."""
        whitener = self.background.whitener
        variances, axes = np.linalg.eigh(times(times(whitener.T, self.roughness), whitener))
        deviations = np.sqrt(np.maximum(variances[:SMOOTH_COMPONENTS], 1e-4))
        return deviations, axes[:, :SMOOTH_COMPONENTS]

    def whitener(self, view: str) -> Floats:
        """Return the matrix that whitens a target's direction in the pixel or the local `view`."""
        (deviations, axes), plain = self.components, self.background.whitener
        return plain + times(times(plain, axes) * (1 / deviations - 1), axes.T) * (view == "local")

    def resample(self, weights: Floats) -> "Space":
        """Return it on other bands, each a row of `weights`."""
        steps = Background(self.background.mean, self.roughness).resample(weights)
        return Space(self.background.resample(weights), steps.covariance)


@dataclass(frozen=True, eq=False)
class Kernel:
    """The area view, in which land cover need not be one spectrum.

    Args:
        centre, projection: Take a blurred pixel to a few coordinates.
        landmarks: Pixels in those coordinates, of the bags and of the scene.
    """

    centre: Floats
    projection: Floats
    landmarks: Floats

    def terms(self, coordinates: Floats) -> Floats:
        """Return the `coordinates`, followed by their distances from the landmarks."""
        landmarks = like(self.landmarks, coordinates)
        squares = times(coordinates, -2 * landmarks.T)
        squares += squared_lengths(coordinates)[:, None] + squared_lengths(landmarks) + 0.01
        return np.hstack([coordinates, np.sqrt(np.abs(squares))])

    def resample(self, weights: Floats, background: Background) -> "Kernel":
        """Return it on other bands, each a row of `weights`.

        For the bands that it then lacks, it gets the values that its `background` predicts.
        """
        cross = weights @ background.covariance @ self.projection
        projection = np.linalg.solve(background.resample(weights).covariance, cross)
        return Kernel(weights @ self.centre, projection, self.landmarks)


@dataclass(frozen=True, eq=False)
class Expert:
    """One detector of a material.

    Args:
        view: One of `VIEWS`: the pixel itself, the pixel less its neighbours, or the kernel.
        is_cosine: Whether it scores as ACE does, or else as the matched filter.
        directions: The target's step from the background in physical units, then any variants.
            In the area view it is one row of weights on the kernel's terms.
        centre, scale: Its score of typical background, and how much higher one pixel in 100 is.
        weight: Its share of the material's score.
    """

    view: str
    is_cosine: bool
    directions: Floats
    centre: float
    scale: float
    weight: float

    def __str__(self) -> str:
        if self.view == "area":
            return "land-cover classifier"
        rule = "local " * (self.view == "local") + ("ACE" if self.is_cosine else "matched filter")
        return rule + " with variants" * (len(self.directions) > 1)


@dataclass(frozen=True, eq=False)
class Material:
    """One thing that the positive bags hold.

    Args:
        experts: Its detectors.
        spectra: Its spectrum in physical units, as a row.
        guesses: The share that each way to pick its pixels had in the experts, by name.
        confidence: The estimated chance that the experts have found a real, common target.
    """

    experts: tuple[Expert, ...]
    spectra: Floats
    guesses: dict[str, float]
    confidence: float

    @property
    def is_cover(self) -> bool:
        """Whether it is land cover, by the weight of the guesses and experts that suit that."""
        area = sum(one.weight for one in self.experts if one.view == "area")
        return area > (0.5 if self.fills_its_bags else 0.85)

    @property
    def fills_its_bags(self) -> bool:
        """Whether much weight went to the guesses that take most of a bag."""
        return sum(self.guesses.get(name, 0) for name in OF_COVER) > MOSTLY_COVER

    @property
    def rules(self) -> dict[str, float]:
        """The weight of each way to score, by name."""
        names = dict.fromkeys(map(str, self.experts))
        return {name: sum(one.weight for one in self.experts if str(one) == name) for name in names}


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The `materials`, with the `space` and the `kernel` in which their experts work."""

    space: Space
    kernel: Kernel
    materials: tuple[Material, ...]

    def against(self, space: Space, moves_cover: bool) -> "Ensemble":
        """Return it in another scene's `space`. With `moves_cover`, the kernel follows the mean.

        Targets keep their step from the background, and not their spectrum: a faint one's spectrum
        is nearly all the old background.
        """
        shift = moves_cover * (space.background.mean - self.space.background.mean)
        return Ensemble(
            space, replace(self.kernel, centre=self.kernel.centre + shift), self.materials
        )

    def resample(self, weights: Floats, background: Background) -> "Ensemble":
        """Return it on other bands, each a row of `weights`. Its space is its `background`."""

        def moved(expert: Expert) -> Expert:
            is_physical = expert.view != "area"
            return (
                replace(expert, directions=expert.directions @ weights.T) if is_physical else expert
            )

        materials = (
            replace(one, experts=tuple(map(moved, one.experts)), spectra=one.spectra @ weights.T)
            for one in self.materials
        )
        kernel = self.kernel.resample(weights, self.space.background)
        return Ensemble(self.space.resample(weights), kernel, tuple(materials))
