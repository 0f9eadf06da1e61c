"""A learned model: all that is needed to map the target, and a record of how it was found."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from .arrays import Floats, squared_lengths, thinned
from .background import Background
from .bands import Bands
from .classifier import EmilFit
from .signature import Fit

DISTANCE_PIXELS = 2048


def typical_brightness(pixels: Floats) -> float:
    return float(np.sqrt(np.median(squared_lengths(pixels)) / pixels.shape[1]))


def typical_distance(pixels: Floats, background: Background, factor: float = 1.0) -> float:
    """Return the squared distance from the background, per band, of `factor` times the pixels."""
    some = factor * thinned(pixels, DISTANCE_PIXELS)
    return float(np.median(background.squared_distances(some)) / pixels.shape[1])


def typical_spectrum(pixels: Floats) -> Floats:
    """Return each band's median. To sort is several times as fast as NumPy's own way."""
    ordered, count = np.sort(np.ascontiguousarray(pixels.T)), len(pixels)
    return (ordered[:, (count - 1) // 2] + ordered[:, count // 2]) / 2


@dataclass(frozen=True, eq=False)
class SceneSummary:
    """Figures by which to notice that a raster is unlike the one learned on, or in other units.

    All are medians over pixels, and per band, so that the loss of a few bands leaves them be.
    """

    brightness: float
    squared_distance: float
    spectrum: Floats | None = None

    @classmethod
    def of(cls, pixels: Floats, background: Background) -> "SceneSummary":
        distance = typical_distance(pixels, background)
        return cls(typical_brightness(pixels), distance, typical_spectrum(pixels))

    def resample(self, weights: Floats) -> "SceneSummary":
        return self if self.spectrum is None else replace(self, spectrum=weights @ self.spectrum)


@dataclass(frozen=True, eq=False)
class Model:
    """`detector` is the one that suits the method; `options` are what the user asked for.

    `rejected` has the spectrum of each detection that the user found false.
    """

    method: str
    detector: str
    bands: Bands
    background: Background
    fit: Fit
    scene: SceneSummary
    options: dict[str, object]
    rejected: Floats | None = None

    @property
    def spectrum(self) -> Floats:
        """The target's spectrum in the physical units of the raster learned on."""
        return self.fit.signature.spectrum(self.background)

    @property
    def targets(self) -> dict[str, Floats]:
        """Every learned spectrum by its name: `target`, then any variants and other materials."""
        materials = self.fit.blend.materials if self.fit.blend else ()
        more = [spectrum for material in materials for spectrum in material.spectra][1:]
        return {"target": self.spectrum} | {f"target_{k}": one for k, one in enumerate(more, 2)}

    def resample(self, weights: Floats, bands: Bands) -> "Model":
        """Return the model on other bands, each a row of `weights` on its own."""
        return replace(
            self,
            bands=bands,
            background=self.background.resample(weights),
            fit=self.fit.resample(weights),
            scene=self.scene.resample(weights),
            rejected=None if self.rejected is None else self.rejected @ weights.T,
        )


@dataclass(frozen=True, eq=False)
class EmilModel:
    """A model with a classifier in place of a signature."""

    bands: Bands
    background: Background
    fit: EmilFit
    scene: SceneSummary
    options: dict[str, object]

    def resample(self, weights: Floats, bands: Bands) -> "EmilModel":
        """Return the model on other bands, each a row of `weights` on its own."""
        return replace(
            self,
            bands=bands,
            background=self.background.resample(weights),
            fit=replace(
                self.fit, classifier=self.fit.classifier.resample(weights, self.background)
            ),
            scene=self.scene.resample(weights),
        )


Kind = TypeVar("Kind", Model, EmilModel)
