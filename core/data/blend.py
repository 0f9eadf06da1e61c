"""What the automatic method learns: a few signatures, each seen in two views of the background."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from .arrays import Floats, squared_lengths, unit_length
from .background import Background, Moments

# A faint target shows in the background's quietest directions, so a view regularises far less
# than the other methods do, unless it has too few pixels to tell which those are.
LEAST_SHRINKAGE, MOST_SHRINKAGE = 1e-5, 0.1
AMPLE_PIXELS_PER_BAND = 10


@dataclass(frozen=True, eq=False)
class View:
    """A background, of the pixels as they are or, with `unit_norm`, of their shapes alone."""

    unit_norm: bool
    background: Background

    @classmethod
    def of(cls, unit_norm: bool, pixels: Floats) -> "View":
        return _estimate([unit_norm], [pixels])[0]

    def see(self, pixels: Floats) -> Floats:
        return unit_length(pixels) if self.unit_norm else pixels

    def whiten(self, pixels: Floats) -> Floats:
        return self.background.whiten(self.see(pixels))


@dataclass(frozen=True, eq=False)
class Expert:
    """One material in one view, by its position: the main spectrum, then any variants of it."""

    view: int
    weight: float
    spectra: Floats


@dataclass(frozen=True)
class Candidate:
    """A way to pick the target's pixels, its held-out score and its share of the vote."""

    name: str
    score: float | None
    weight: float


@dataclass(frozen=True, eq=False)
class Material:
    """One thing that the positive bags hold, and the record of how it was found.

    `spectra` are physical: the main one, then any variants. `baseline` is the held-out score of the
    plain polygon mean, and `luck` that of the diagnosis.
    """

    experts: tuple[Expert, ...]
    spectra: Floats
    candidates: tuple[Candidate, ...] = ()
    baseline: float | None = None
    luck: float | None = None


@dataclass(frozen=True, eq=False)
class Blend:
    """A pixel scores as the material that it is most like, by the weighted sum of its experts."""

    views: tuple[View, ...]
    materials: tuple[Material, ...]

    def over(self, blocks: Iterable[Floats]) -> "Blend":
        """Take every view's background from other pixels, in one pass."""
        return replace(self, views=_estimate([view.unit_norm for view in self.views], blocks))

    def resample(self, weights: Floats) -> "Blend":
        """Return it on other bands. Shapes are stretched back to their length."""
        views = tuple(_resample_view(view, weights) for view in self.views)
        materials = (_resample_material(material, weights, views) for material in self.materials)
        return Blend(views, tuple(materials))


def _estimate(unit_norms: list[bool], blocks: Iterable[Floats]) -> tuple[View, ...]:
    sums, bands = [Moments() for _ in unit_norms], 1
    for pixels in blocks:
        bands = pixels.shape[1]
        for unit_norm, moments in zip(unit_norms, sums, strict=True):
            moments.add(unit_length(pixels) if unit_norm else pixels)
    scarcity = max(AMPLE_PIXELS_PER_BAND * bands / max(sums[0].count, 1), 1)
    shrinkage = min(LEAST_SHRINKAGE * scarcity**3, MOST_SHRINKAGE)
    return tuple(map(View, unit_norms, (moments.background(shrinkage) for moments in sums)))


def _resample_view(view: View, weights: Floats) -> View:
    whole, part = view.background, view.background.resample(weights)
    before, after = (squared_lengths(b.mean) + b.covariance.trace() for b in (whole, part))
    gain = np.sqrt(before / after) if view.unit_norm else 1.0
    return View(view.unit_norm, Background(part.mean * gain, part.covariance * gain**2))


def _resample_material(material: Material, weights: Floats, views: tuple[View, ...]) -> Material:
    def resampled(expert: Expert) -> Expert:
        spectra = expert.spectra @ weights.T
        if views[expert.view].unit_norm:  # a mean of shapes is a little shorter than they are
            spectra = unit_length(spectra) * np.sqrt(squared_lengths(expert.spectra))[:, None]
        return replace(expert, spectra=spectra)

    experts = tuple(map(resampled, material.experts))
    return replace(material, experts=experts, spectra=material.spectra @ weights.T)
