"""Which of a raster's bands are in use, and how two rasters' bands correspond."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..errors import BagsightError
from .arrays import Floats, Indices

SAME_WAVELENGTH_NM = 0.6  # some files round to whole nanometres
# No sensor images below 100 nm or above 100 µm, so size tells the unit more surely than its label.
LARGEST_MICROMETRES = 100
TRUE_COLOURS_NM = [640, 550, 470]


@dataclass(frozen=True, eq=False)
class Bands:
    """Some of a raster's `total` bands: their numbers from 1, and their wavelengths in nm."""

    total: int
    numbers: Indices
    wavelengths: Floats | None = None

    def __len__(self) -> int:
        return len(self.numbers)

    def __str__(self) -> str:
        if self.wavelengths is None:
            return f"{self.total} bands without wavelengths"
        low, high = self.wavelengths.min(), self.wavelengths.max()
        return f"{self.total} bands, {low:.0f}-{high:.0f} nm"

    @property
    def colours(self) -> Indices:
        """The positions of three bands to show as red, green and blue: true ones, if there are."""
        order = np.arange(len(self))
        if self.wavelengths is not None:
            nearest = np.abs(self.wavelengths - np.c_[TRUE_COLOURS_NM]).argmin(axis=1)
            if len(set(nearest)) == 3:
                return nearest
            order = np.argsort(self.wavelengths)
        return order[(len(self) * np.array([0.7, 0.4, 0.1])).astype(np.intp)]

    def select(self, positions: Indices) -> "Bands":
        wavelengths = None if self.wavelengths is None else self.wavelengths[positions]
        return Bands(self.total, self.numbers[positions], wavelengths)

    def positions_in(self, raster: "Bands") -> Indices:
        """Find each of a model's bands among all the bands of a raster.

        Wavelengths decide where both have them. Only otherwise is position trusted.
        """
        in_place = self.numbers - 1
        if self.wavelengths is None or raster.wavelengths is None:
            if self.total == raster.total:
                return in_place
        else:
            gaps = np.abs(self.wavelengths[:, None] - raster.wavelengths)
            if self.total == raster.total:  # of two bands at one wavelength, prefer the same one
                gaps[np.arange(len(self)), in_place] -= 1e-6
            if gaps.min(axis=1).max() <= SAME_WAVELENGTH_NM:
                return gaps.argmin(axis=1)
        raise BagsightError(
            f"The raster's bands are not the model's. The model was learned on {self}; this "
            f"raster has {raster}. Resample the raster to the model's bands, or learn on it."
        )


def in_nanometres(wavelengths: Floats) -> Floats:
    return wavelengths * 1000 if wavelengths.max() < LARGEST_MICROMETRES else wavelengths


def list_numbers(numbers: Iterable[int]) -> str:
    """Write band numbers as a person would: `1-4, 9`."""
    ordered = np.unique(list(numbers))
    runs = np.split(ordered, np.flatnonzero(np.diff(ordered) > 1) + 1)
    return ", ".join(f"{r[0]}-{r[-1]}" if len(r) > 1 else f"{r[0]}" for r in runs if len(r))
