"""Named spectra, and how they are laid on a raster's bands."""

from dataclasses import dataclass

import numpy as np

from ..errors import BagsightError
from .arrays import Floats, Indices
from .bands import SAME_WAVELENGTH_NM, Bands

WIDEST_STEP = 5.0  # a step this many times those near it is a gap, which nothing may bridge
MIN_COVERED = 0.5


@dataclass(frozen=True, eq=False)
class Library:
    """A row of `spectra` for each name, with NaN where a value is missing."""

    names: tuple[str, ...]
    spectra: Floats
    bands: Bands

    def on(self, raster: Bands) -> tuple[Indices, Floats]:
        """Return the positions of the raster's bands that every spectrum covers, and the values."""
        ours, theirs = self.bands.wavelengths, raster.wavelengths
        if ours is None or theirs is None:
            values, least = self._by_number(raster), MIN_COVERED * len(raster)
        else:
            values = np.array([_interpolate(ours, one, theirs) for one in self.spectra])
            least = 2
        covered = np.flatnonzero(~np.isnan(values).any(axis=0))
        if len(covered) < max(least, 2):
            raise BagsightError(
                f"The spectra do not fit the raster. The library has {self.bands}; the raster has "
                f"{raster}. Give both wavelengths that overlap, or a value for each band."
            )
        return covered, values[:, covered]

    def _by_number(self, raster: Bands) -> Floats:
        values = np.full((len(self.names), raster.total), np.nan)
        # A table of numbered bands may leave some out, as a learned one does the dead ones.
        is_numbered = self.bands.wavelengths is None and len(self.bands) < self.bands.total
        if self.bands.total == raster.total or (is_numbered and self.bands.total < raster.total):
            values[:, self.bands.numbers - 1] = self.spectra
        return values[:, raster.numbers - 1]


def _interpolate(known: Floats, values: Floats, wanted: Floats) -> Floats:
    """Interpolate linearly, with NaN beyond the ends, across a gap and beside a missing value."""
    order = np.argsort(known, kind="stable")
    known, values = known[order], values[order]
    steps = np.diff(known)
    padded = np.pad(steps, 1, mode="reflect") if len(steps) > 1 else np.repeat(steps, 3)
    is_gap = steps > WIDEST_STEP * np.maximum(padded[:-2], padded[2:])
    in_gap = is_gap[np.clip(np.searchsorted(known, wanted) - 1, 0, len(steps) - 1)]
    between = np.where(in_gap, np.nan, np.interp(wanted, known, values, np.nan, np.nan))
    nearest = np.abs(wanted[:, None] - known).argmin(axis=1)
    return np.where(np.abs(known[nearest] - wanted) <= SAME_WAVELENGTH_NM, values[nearest], between)
