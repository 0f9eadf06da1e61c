"""What the automatic method learns: a few signatures, each seen in two views of the background."""

from dataclasses import dataclass, replace

import numpy as np

from .arrays import Floats, squared_lengths, unit_length
from .background import Background, Moments

# A faint target shows in the background's quietest directions, so a view regularises far less
# than the other methods do, unless it has too few pixels to tell which those are.
LEAST_SHRINKAGE, MOST_SHRINKAGE = 1e-5, 0.1
AMPLE_PIXELS_PER_BAND = 10


def seen(pixels: Floats, unit_norm: bool) -> Floats:
    return unit_length(pixels) if unit_norm else pixels


@dataclass(frozen=True, eq=False)
class View:
    """A background, of the pixels as they are or, with `unit_norm`, of their shapes alone."""

    unit_norm: bool
    background: Background

    @classmethod
    def of(cls, unit_norm: bool, pixels: Floats) -> "View":
        return cls.over(unit_norm, Moments.of(seen(pixels, unit_norm)))

    @classmethod
    def over(cls, unit_norm: bool, moments: Moments) -> "View":
        """Return it from the sums over pixels that are already seen in this way."""
        scarcity = max(AMPLE_PIXELS_PER_BAND * moments.table.shape[1] / max(moments.count, 1), 1)
        shrinkage = min(LEAST_SHRINKAGE * scarcity**3, MOST_SHRINKAGE)
        return cls(unit_norm, moments.background(shrinkage))

    def see(self, pixels: Floats) -> Floats:
        return seen(pixels, self.unit_norm)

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

    def resample(self, weights: Floats, background: Background) -> "Blend":
        """Return it on other bands, each a row of `weights`. Its views are its `background`."""
        views = tuple(_resample_view(view, weights) for view in self.views)
        materials = (_resample_material(material, weights, views) for material in self.materials)
        return Blend(views, tuple(materials))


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
