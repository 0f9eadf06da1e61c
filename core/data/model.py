"""A learned model: all that is needed to map its classes, and a record of how they were found."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from html import escape

import numpy as np

from ..errors import BagsightError
from .arrays import Floats, squared_lengths, thinned
from .background import Background
from .bands import Bands
from .detector import Detector, Fit
from .display import spectra_svg
from .exemplars import Exemplars

DISTANCE_PIXELS = 2048
QUANTILES = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)
TARGET = "target"  # the class of labels that name none


def typical_brightness(pixels: Floats) -> float:
    """Return the median of the pixels' root mean squares."""
    return float(np.sqrt(np.median(squared_lengths(pixels)) / pixels.shape[1]))


def typical_distance(pixels: Floats, background: Background) -> float:
    """Return the median squared Mahalanobis distance, divided by the number of bands."""
    some = thinned(pixels, DISTANCE_PIXELS)
    return float(np.median(background.squared_distances(some)) / pixels.shape[1])


def typical_spectrum(pixels: Floats) -> Floats:
    """Return each band's median. To sort is far quicker than `np.median`."""
    ordered, count = np.sort(np.ascontiguousarray(pixels.T)), len(pixels)
    return (ordered[:, (count - 1) // 2] + ordered[:, count // 2]) / 2


def band_quantiles(pixels: Floats) -> Floats:
    """Return the `QUANTILES` of each band, as (quantiles, bands)."""
    ordered = np.sort(np.ascontiguousarray(pixels.T))
    return ordered[:, (np.array(QUANTILES) * len(pixels)).astype(np.intp)].T


@dataclass(frozen=True, eq=False)
class Anchors:
    """Some pixels of the scene learned on, and where they lie. The CRS is in WKT.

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
        quantiles: The `QUANTILES` of each band. Not every model file has them.
        footprint: West, south, east and north in degrees, if the raster lies on the Earth.
        anchors: Pixels to pair with another raster's, if the model file has any.
        states_units: Whether the raster's file stated its scale.
    """

    brightness: float
    squared_distance: float
    spectrum: Floats
    quantiles: Floats | None = None
    footprint: Floats | None = None
    anchors: Anchors | None = None
    states_units: bool = False

    @classmethod
    def of(cls, pixels: Floats, background: Background) -> SceneSummary:
        distance, spectrum = typical_distance(pixels, background), typical_spectrum(pixels)
        return cls(typical_brightness(pixels), distance, spectrum, band_quantiles(pixels))

    def resample(self, weights: Floats) -> SceneSummary:
        """Return it on other bands. For quantiles that is not exact."""
        spectrum = weights @ self.spectrum
        quantiles = None if self.quantiles is None else self.quantiles @ weights.T
        anchors = self.anchors and replace(self.anchors, pixels=self.anchors.pixels @ weights.T)
        return replace(self, spectrum=spectrum, quantiles=quantiles, anchors=anchors)


@dataclass(frozen=True, eq=False)
class Model:
    """What a model file holds.

    Args:
        method: The name of the method that learned it.
        bands: The bands that it was learned on.
        fits: What was learned of each class, by the class's name. All are of one kind.
        background: The statistics of the negative pixels.
        scene: A summary of the scene that it was learned on.
        options: What the user asked for.
        rejected: The spectrum of each detection that the user found false, to score low.
    """

    method: str
    bands: Bands
    fits: dict[str, Fit]
    background: Background
    scene: SceneSummary
    options: dict[str, object]
    rejected: Floats | None = None

    @property
    def detectors(self) -> dict[str, Detector]:
        return {name: fit.detector for name, fit in self.fits.items()}

    @property
    def exemplars(self) -> dict[str, Exemplars]:
        """What each class's targets look like on the model's map, if it knows."""
        return {name: fit.exemplars for name, fit in self.fits.items() if fit.exemplars}

    @property
    def fit(self) -> Fit:
        """The first class's fit."""
        return next(iter(self.fits.values()))

    @property
    def detector(self) -> Detector:
        """The first class's detector, which stands for what the classes share."""
        return self.fit.detector

    @property
    def has_classes(self) -> bool:
        """Whether the labels named their classes."""
        return [*self.fits] != [TARGET]

    @property
    def has_spectra(self) -> bool:
        return len(self.detector.spectra) > 0

    @property
    def spectrum(self) -> Floats:
        """The target's spectrum in the physical units of the raster learned on."""
        self.require_spectra()
        return self.detector.spectra[0]

    @property
    def targets(self) -> dict[str, Floats]:
        """Every learned spectrum, by the name of its class. Any further ones get a number."""
        self.require_spectra()
        return name_rows({name: one.all_spectra for name, one in self.detectors.items()})

    def require_spectra(self) -> None:
        if not self.has_spectra:
            raise BagsightError(
                f"A model from '{self.method}' has no spectrum. Learn a signature to get one."
            )

    def with_detectors(self, change: Callable[[Detector], Detector]) -> Model:
        """Return the model with each of its detectors passed through a function."""
        fits = {
            name: replace(fit, detector=change(fit.detector)) for name, fit in self.fits.items()
        }
        return replace(self, fits=fits)

    def rescored(self, change: Callable[[Detector], Detector]) -> Model:
        """Return the model with detectors that score on another scale, which no exemplar is on."""
        fits = {name: replace(fit, exemplars=None) for name, fit in self.fits.items()}
        return replace(self, fits=fits).with_detectors(change)

    def resample(self, weights: Floats, bands: Bands) -> Model:
        """Return the model on other bands, each of which is a row of weights on its own."""
        return replace(
            self.with_detectors(lambda one: one.resample(weights, self.background)),
            bands=bands,
            background=self.background.resample(weights),
            scene=self.scene.resample(weights),
            rejected=None if self.rejected is None else self.rejected @ weights.T,
        )

    def _repr_html_(self) -> str:
        how = escape(f"learned by {self.method} on {self.bands}")
        about = f"<p><b>Bagsight model</b>, {how}.</p>"
        return about + spectra_svg(self.targets, self.bands) if self.has_spectra else about


def name_rows(spectra: dict[str, Floats]) -> dict[str, Floats]:
    """Name each class's first spectrum after the class, and the others name_2, name_3 and so on."""
    named = {}
    for name, rows in spectra.items():
        for number, row in enumerate(rows, 1):
            named[f"{name}_{number}" if number > 1 else name] = row
    return named
