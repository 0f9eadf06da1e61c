"""The text that names bands to leave out, such as `1-4, 1340-1450 nm`."""

import re

import numpy as np

from ..data.arrays import Flags
from ..data.bands import Bands
from ..errors import BagsightError
from ..progress import NO_PROGRESS, Progress

_NUMBER = r"\d+(?:\.\d+)?"
_UNIT = r"nm|[uµμ]m"
_RANGE = re.compile(
    rf"(?P<low>{_NUMBER})\s*(?P<first_unit>{_UNIT})?"
    rf"(?:\s*(?:[-\u2013\u2014]|to)\s*(?P<high>{_NUMBER})\s*(?P<unit>{_UNIT})?)?",
    re.IGNORECASE,
)
_DECIMAL_COMMA = re.compile(
    rf"\d,\d+\s*(?:{_UNIT}|[-\u2013\u2014]\s*\d+,\d+\s*(?:{_UNIT}))", re.IGNORECASE
)
_EXAMPLE = "Write band numbers or wavelengths, such as: 1-4, 9, 1340-1450 nm"


def named_bands(text: str, bands: Bands, progress: Progress = NO_PROGRESS) -> Flags:
    """Flag the bands that the text names."""
    if ambiguous := _DECIMAL_COMMA.search(text):
        raise BagsightError(
            f"In the bands to exclude, the comma in '{ambiguous[0]}' may be a decimal mark. Use "
            "a point for decimals, and a space after a comma that separates."
        )
    named = np.zeros(len(bands), bool)
    for item in filter(None, map(str.strip, re.split(r"[,;]", text))):
        match = _RANGE.fullmatch(item)
        if not match:
            raise BagsightError(f"Cannot read '{item}' in the bands to exclude. {_EXAMPLE}")
        in_range = _by_wavelength if match["unit"] or match["first_unit"] else _by_number
        found = in_range(match, bands)
        if not found.any():
            progress.warn(f"'{item}' excludes no band: the raster has {bands}.")
        named |= found
    return named


def _by_number(match: re.Match[str], bands: Bands) -> Flags:
    low, high = sorted([float(match["low"]), float(match["high"] or match["low"])])
    if not (low.is_integer() and high.is_integer() and low >= 1 and high <= bands.total):
        raise BagsightError(
            f"'{match[0]}' in the bands to exclude is not among the raster's bands, 1 to "
            f"{bands.total}. For wavelengths, add the unit, as in 1340-1450 nm."
        )
    return (bands.numbers >= low) & (bands.numbers <= high)


def _by_wavelength(match: re.Match[str], bands: Bands) -> Flags:
    if bands.wavelengths is None:
        raise BagsightError(
            f"Cannot exclude '{match[0]}': the raster states no wavelengths. Give band numbers."
        )
    first = _nanometres(match["low"], match["first_unit"] or match["unit"])
    if match["high"]:
        low, high = sorted(
            [first, _nanometres(match["high"], match["unit"] or match["first_unit"])]
        )
        return (bands.wavelengths >= low - 1e-3) & (bands.wavelengths <= high + 1e-3)
    if not bands.wavelengths.min() - 1 <= first <= bands.wavelengths.max() + 1:
        raise BagsightError(f"Cannot exclude '{match[0]}': the raster has {bands}.")
    gaps = np.abs(bands.wavelengths - first)
    return gaps == gaps.min()


def _nanometres(number: str, unit: str) -> float:
    return float(number) * (1 if unit.lower() == "nm" else 1000)
