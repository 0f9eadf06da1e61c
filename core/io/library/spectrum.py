"""What every format shares: the limits, the marks for a missing value, and the spectral axis."""

from __future__ import annotations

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
    """Refuse a count that is over the limit. `what` names the things counted."""
    if count > MAX_COUNT:
        remedy = FEWER.removesuffix(".")
        raise ValueError(f"it has {count} {what}, and the limit is {MAX_COUNT}. {remedy}")


def split_lines(text: str) -> list[str]:
    """Split `text` at any kind of line ending, unless it has too many lines."""
    check_count(max(text.count("\n"), text.count("\r")), "lines")
    return [line + "\n" for line in re.split(r"\r\n?|\n", text)]


def spectrum(name: str, values: Floats, bands: Bands, bbl: Floats | None = None) -> Spectrum:
    """Make a spectrum, with NaN for each value that is marked as missing.

    Args:
        name: What the library calls it.
        values, bands: A value for each band, and those bands.
        bbl: The bad band list, in which 0 marks a band that is not to be used.
    """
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
    """Return the bands of a spectrum.

    Args:
        axis: Their wavelengths or wavenumbers. It may be missing, or only count the bands.
        count: How many there are.
        unit: The axis's unit or heading, which matters only if it says wavenumbers.
        widths: Their full widths at half maximum.
    """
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


def could_number_bands(values: Floats) -> bool:
    """Whether values that a file only calls `band` may be band numbers, and not wavelengths.

    Whole nanometres start above 250, and step by one only in a spectrometer's long run.
    """
    if (values % 1).any() or values.min() < 0:
        return False
    is_short_run = len(values) > 1 and np.median(abs(np.diff(values))) == 1 and np.ptp(values) < 200
    return bool(is_short_run or (values.min() < 250 and values.max() <= max(500, 2 * len(values))))
