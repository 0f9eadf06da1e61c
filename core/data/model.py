"""A learned model: all that is needed to map its classes, and a record of how they were found."""

from __future__ import annotations

from dataclasses import dataclass, replace
from html import escape

import numpy as np

from ..errors import BagsightError
from .arrays import Floats, squared_lengths, thinned
from .background import Background
from .bands import Bands
from .blend import Blend
from .classifier import Classifier
from .cover import Cover
from .display import spectra_svg
from .ensemble import Ensemble, Space
from .signature import Fit, Signature

DISTANCE_PIXELS = 2048
QUANTILES = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)
TARGET = "target"  # the class of labels that name none


def typical_brightness(pixels: Floats) -> float:
    """Return the median, over the `pixels`, of the root mean square of a pixel's bands."""
    return float(np.sqrt(np.median(squared_lengths(pixels)) / pixels.shape[1]))


def typical_distance(pixels: Floats, background: Background) -> float:
    """Return the median squared distance of the `pixels` from a `background`, per band."""
    some = thinned(pixels, DISTANCE_PIXELS)
    return float(np.median(background.squared_distances(some)) / pixels.shape[1])


def typical_spectrum(pixels: Floats) -> Floats:
    """Return each band's median over the `pixels`. To sort is far quicker than `np.median`."""
    ordered, count = np.sort(np.ascontiguousarray(pixels.T)), len(pixels)
    return (ordered[:, (count - 1) // 2] + ordered[:, count // 2]) / 2


def band_quantiles(pixels: Floats) -> Floats:
    """Return the `QUANTILES` of each band of some `pixels`, as (quantiles, bands)."""
    ordered = np.sort(np.ascontiguousarray(pixels.T))
    return ordered[:, (np.array(QUANTILES) * len(pixels)).astype(np.intp)].T


@dataclass(frozen=True, eq=False)
class Anchors:
    """Some `pixels` of the scene learned on, and their `points` on the map of a `crs`, as WKT.

    Another raster of that ground has pixels at the same points, which show how its light differs.
    """

    crs: str | None
    points: Floats
    pixels: Floats


@dataclass(frozen=True, eq=False)
class SceneSummary:
    """Figures by which to notice that a raster is unlike the one learned on, or in other units.

    Args:
        brightness, squared_distance, spectrum: Medians over the pixels. The distance is from the
            background. They are per band, so that the loss of a few bands leaves them be.
        quantiles: The `QUANTILES` of each band. Files of version 1 lack these and all that follows.
        footprint: West, south, east and north in degrees, if the raster lies on the Earth.
        anchors: Pixels to pair with another raster's. Files of version 2 lack them.
        states_units: Whether the raster's file stated its scale.
    """

    brightness: float
    squared_distance: float
    spectrum: Floats | None = None
    quantiles: Floats | None = None
    footprint: Floats | None = None
    anchors: Anchors | None = None
    states_units: bool = False

    @classmethod
    def of(cls, pixels: Floats, background: Background) -> SceneSummary:
        """Sum up a sample of `pixels`, against the model's `background`."""
        distance, spectrum = typical_distance(pixels, background), typical_spectrum(pixels)
        return cls(typical_brightness(pixels), distance, spectrum, band_quantiles(pixels))

    def resample(self, weights: Floats) -> SceneSummary:
        """Return it on other bands, each a row of `weights`. For quantiles that is not exact."""
        spectrum, quantiles = (
            None if values is None else values @ weights.T
            for values in (self.spectrum, self.quantiles)
        )
        anchors = self.anchors and replace(self.anchors, pixels=self.anchors.pixels @ weights.T)
        return replace(self, spectrum=spectrum, quantiles=quantiles, anchors=anchors)


@dataclass(frozen=True, eq=False)
class Detector:
    """All that it takes to score pixels for one class.

    Args:
        rule: How to score, as a key of `solvers.detectors.RULES`, such as `ace`.
        fit: What a method learned: a signature, an ensemble, a land cover or a classifier.
        background: What the class is told from.
        rejected: The spectrum of each detection that the user found false.
        window: The side of the square of pixels that a classifier judges as one bag.
        learned_against: The first background, once another scene's has taken its place.
        space: The statistics of the scene to map, for a rule that compares pixels with neighbours.
    """

    rule: str
    fit: Fit
    background: Background
    rejected: Floats | None = None
    window: int = 1
    learned_against: Background | None = None
    space: Space | None = None

    @property
    def materials(self) -> list[Floats]:
        """For each material of the class, its main spectrum and then any variants, as rows."""
        learned = self.fit.learned
        if isinstance(learned, Signature):
            return [learned.spectrum(self.learned_against or self.background)[None]]
        if isinstance(learned, Cover):
            return [learned.spectrum[None]]
        if isinstance(learned, (Blend, Ensemble)):
            return [material.spectra for material in learned.materials]
        raise BagsightError("An eMIL classifier has no spectrum. Learn a signature to get one.")

    @property
    def spectra(self) -> Floats:
        """The main spectrum of each material, in physical units."""
        return np.array([spectra[0] for spectra in self.materials])

    @property
    def directions(self) -> Floats:
        """How each material differs from the background's mean."""
        if isinstance(self.fit.learned, Signature):
            return self.fit.learned.direction(self.background)[None]
        return self.spectra - self.background.mean

    @property
    def is_cover(self) -> bool:
        """Whether the class was found to be land cover, and not a rare thing."""
        learned = self.fit.learned
        if isinstance(learned, Ensemble):
            return all(material.is_cover for material in learned.materials)
        return isinstance(learned, Cover)

    def resample(self, weights: Floats) -> Detector:
        """Return the detector on other bands, each a row of `weights` on its own."""
        return replace(
            self,
            fit=replace(self.fit, learned=self.fit.learned.resample(weights, self.background)),
            background=self.background.resample(weights),
            rejected=None if self.rejected is None else self.rejected @ weights.T,
        )


@dataclass(frozen=True, eq=False)
class Model:
    """What a model file holds.

    Args:
        method: The name of the method that learned it.
        bands: The bands that it was learned on.
        detectors: A detector for each class, by the class's name. They share one background, and
            any space and kernel.
        scene: A summary of the scene that it was learned on.
        options: What the user asked for.
    """

    method: str
    bands: Bands
    detectors: dict[str, Detector]
    scene: SceneSummary
    options: dict[str, object]

    @property
    def detector(self) -> Detector:
        """The first class's detector, which stands for what the classes share."""
        return next(iter(self.detectors.values()))

    @property
    def has_classes(self) -> bool:
        """Whether the labels named their classes."""
        return [*self.detectors] != [TARGET]

    @property
    def is_classifier(self) -> bool:
        """Whether eMIL trained it, so that it has no spectrum."""
        return isinstance(self.detector.fit.learned, Classifier)

    @property
    def spectrum(self) -> Floats:
        """The target's spectrum in the physical units of the raster learned on."""
        return self.detector.spectra[0]

    @property
    def targets(self) -> dict[str, Floats]:
        """Every learned spectrum, by the name of its class. Any further ones get a number."""
        return {
            f"{name}_{k}" if k > 1 else name: spectrum
            for name, detector in self.detectors.items()
            for k, spectrum in enumerate(np.vstack(detector.materials), 1)
        }

    def _repr_html_(self) -> str:
        how = escape(f"learned by {self.method} on {self.bands}")
        about = f"<p><b>Bagsight model</b>, {how}.</p>"
        return about if self.is_classifier else about + spectra_svg(self.targets, self.bands)

    def resample(self, weights: Floats, bands: Bands) -> Model:
        """Return the model on other `bands`, each a row of `weights` on its own."""
        detectors = {name: one.resample(weights) for name, one in self.detectors.items()}
        return replace(self, bands=bands, detectors=detectors, scene=self.scene.resample(weights))
