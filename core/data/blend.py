"""The blend of a version 1 model file: a few signatures, each in two views of the background."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .arrays import Floats, squared_lengths, unit_length
from .background import Background, Moments

# A faint target shows in the background's quietest directions, so a view regularises far less
# than the other methods do, unless it has too few pixels to tell which those are.
LEAST_SHRINKAGE, MOST_SHRINKAGE = 1e-5, 0.1
AMPLE_PIXELS_PER_BAND = 10


def seen(pixels: Floats, unit_norm: bool) -> Floats:
    """Return the `pixels` as they are or, with `unit_norm`, scaled to length 1."""
    return unit_length(pixels) if unit_norm else pixels


@dataclass(frozen=True, eq=False)
class View:
    """A `background`, of the pixels as they are or, with `unit_norm`, of their shapes alone."""

    unit_norm: bool
    background: Background

    @classmethod
    def of(cls, unit_norm: bool, pixels: Floats) -> View:
        """Estimate it from background `pixels`, which `unit_norm` first scales to length 1."""
        return cls.over(unit_norm, Moments.of(seen(pixels, unit_norm)))

    @classmethod
    def over(cls, unit_norm: bool, moments: Moments) -> View:
        """Make it from the `moments` of pixels that are already scaled as `unit_norm` says."""
        scarcity = max(AMPLE_PIXELS_PER_BAND * moments.table.shape[1] / max(moments.count, 1), 1)
        shrinkage = min(LEAST_SHRINKAGE * scarcity**3, MOST_SHRINKAGE)
        return cls(unit_norm, moments.background(shrinkage))

    def see(self, pixels: Floats) -> Floats:
        """Return the `pixels` scaled as this view scales them."""
        return seen(pixels, self.unit_norm)

    def whiten(self, pixels: Floats) -> Floats:
        """Scale physical `pixels` as this view does, and whiten them by its background."""
        return self.background.whiten(self.see(pixels))


@dataclass(frozen=True, eq=False)
class Expert:
    """A material's `spectra`, main one first, in the `view` at a position, and their `weight`."""

    view: int
    weight: float
    spectra: Floats


@dataclass(frozen=True)
class Candidate:
    """The `name` of a way to pick target pixels, its held-out `score` and its vote's `weight`."""

    name: str
    score: float | None
    weight: float


@dataclass(frozen=True, eq=False)
class Material:
    """One thing that the positive bags hold, and the record of how it was found.

    Args:
        experts: How it looks in each view.
        spectra: Its main spectrum and then any variants, in physical units.
        candidates: The ways to pick its pixels that were tried.
        baseline, luck: The held-out score of the plain polygon mean, and the diagnosis's luck.
    """

    experts: tuple[Expert, ...]
    spectra: Floats
    candidates: tuple[Candidate, ...] = ()
    baseline: float | None = None
    luck: float | None = None


@dataclass(frozen=True, eq=False)
class Blend:
    """Scores a pixel as the likeliest of the `materials`, by their experts in all the `views`."""

    views: tuple[View, ...]
    materials: tuple[Material, ...]

    def resample(self, weights: Floats, background: Background) -> Blend:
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
