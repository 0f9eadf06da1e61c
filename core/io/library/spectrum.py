"""What every format shares: the limits, the marks for a missing value, and the spectral axis."""

import re

import numpy as np

from ...data.arrays import LARGEST_MEASUREMENT, Floats
from ...data.bands import NM_PER_CM, Bands, is_count
from ...data.library import Spectrum

MAX_TEXT_BYTES, MAX_BINARY_BYTES = 32 * 2**20, 256 * 2**20
MAX_COUNT = 100_000  # of spectra, and of the bands of one
FEWER = "Save a library with fewer spectra or bands."
FILLS = (-999, -9999, -99999, -32767, -32768)
WAVENUMBER = re.compile(r"wave[ _]?number|cm\^?-1|1/cm", re.IGNORECASE)


def check_count(count: int, what: str) -> None:
    if count > MAX_COUNT:
        raise ValueError(f"it has {count} {what}, and the limit is {MAX_COUNT}. {FEWER[:-1]}")


def split_lines(text: str) -> list[str]:
    check_count(max(text.count("\n"), text.count("\r")), "lines")
    return [line + "\n" for line in re.split(r"\r\n?|\n", text)]


def spectrum(name: str, values: Floats, bands: Bands, bbl: Floats | None = None) -> Spectrum:
    """A 0 in `bbl`, the bad band list, marks a band that is not to be used."""
    if len(values) != len(bands):
        raise ValueError(
            f"'{name}' has {len(values)} values for {len(bands)} wavelengths. Give one for each"
        )
    is_missing = ~(np.abs(values) < LARGEST_MEASUREMENT) | np.isin(values, FILLS)
    if bbl is not None and len(bbl) == len(values):
        is_missing |= bbl == 0
    return Spectrum(" ".join(name.split()), np.where(is_missing, np.nan, values), bands)


def bands_at(
    axis: Floats | None, count: int, unit: str = "", widths: Floats | None = None
) -> Bands:
    """Return the bands of an axis, which may be missing or only count them."""
    check_count(count, "bands")
    if count < 2:
        raise ValueError("a spectrum has under two values. Give one for each band")
    if axis is None or is_count(axis):
        return Bands(count, np.arange(count) + 1)
    if not ((axis > 1e-12) & (axis < 1e12)).all():
        raise ValueError("a wavelength is missing, or is not a positive number. Correct it")
    if len(np.unique(axis)) < 0.75 * len(axis):
        raise ValueError("its wavelengths repeat. Give each spectrum a column or row of its own")
    return Bands.at(NM_PER_CM / axis) if WAVENUMBER.search(unit) else Bands.at(axis, widths)
