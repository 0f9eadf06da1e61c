"""Wavelengths and widths that the user supplies, typed or in a file."""

import re
from pathlib import Path

import numpy as np

from ..data.arrays import Flags, Floats
from ..data.bands import Bands, is_count
from ..data.sources import RasterSource
from ..errors import BagsightError
from .band_tags import Place
from .envi_header import MAX_BYTES, Header, numbers
from .library.delimited import read_band_table
from .text import decode, peek, read_bytes

SENSORS_NM = 100, 100_000
_UNIT = re.compile(r"nm|[uµμ]m", re.IGNORECASE)
_REMEDY = "Give a number for each band, such as 490, 560, 665, or a file that lists them."


def given_figures(source: RasterSource, alpha: Flags) -> Place:
    """A list need not have a figure for a band of transparency, which `alpha` flags."""
    text, widths, files = source.wavelengths.strip().strip('"'), None, []
    centres = _typed(text)
    if text and centres is None:
        if not peek(Path(text), 1):
            raise BagsightError(
                f"The wavelengths '{text[:200]}' are no list and no file. {_REMEDY}"
            )
        (centres, widths), files = _from_file(Path(text)), [text]
    if source.widths.strip():
        widths = _typed(source.widths)
        if widths is None or not (widths > 0).all():
            raise BagsightError(
                f"Cannot read the band widths '{source.widths[:80]}'. Give one positive number, "
                "or one for each band."
            )
    tags = {}
    if centres is not None:
        tags["wavelength"] = _for_each_band(centres, "wavelengths", alpha)
        _check_centres(centres)
    if widths is not None:
        widths = np.resize(widths, len(alpha)) if len(widths) == 1 else widths
        tags["fwhm"] = _for_each_band(widths, "widths", alpha)
    return Place("the list given", len(alpha), [], tags, False, files)


def _for_each_band(figures: Floats, what: str, alpha: Flags) -> str:
    if len(figures) not in (len(alpha), np.count_nonzero(~alpha)):
        raise BagsightError(
            f"{len(figures)} {what} are given, but the raster has {len(alpha)} bands. Give one for "
            "each band, in the raster's order, the bad ones too."
        )
    spread = np.zeros(len(alpha))
    spread[~alpha | (len(figures) == len(alpha))] = figures
    return ",".join(map(repr, spread.tolist()))


def _check_centres(centres: Floats) -> None:
    low, high = SENSORS_NM
    found = Bands.at(centres).wavelengths if 0 < centres.min() < centres.max() <= high else None
    if found is None or is_count(centres) or found.min() < low or found.max() > high:
        raise BagsightError(
            f"The wavelengths given, {centres.min():g} to {centres.max():g}, are not those of a "
            "sensor. Give the centre of each band, all in nanometres or all in micrometres."
        )


def _typed(text: str) -> Floats | None:
    """A comma is a decimal mark only where something else separates."""
    text = _UNIT.sub(" ", text).strip()
    if re.search(r";|\d\s+\d", text) and not re.search(r",\s|\.|,\d+,", text):
        text = text.replace(",", ".")
    return numbers(text.replace(";", ","))


def _from_file(path: Path) -> tuple[Floats, Floats | None]:
    text, header = decode(read_bytes(path, MAX_BYTES, _REMEDY)), Header.read(path)
    if header and (centres := numbers(header.fields.get("wavelength", ""))) is not None:
        return centres, numbers(header.fields.get("fwhm", ""))
    lines = [line for line in text.splitlines() if line.strip()]
    has_title = bool(lines) and _typed(lines[0]) is None and not re.search(r"[,;\t]", lines[0])
    body = lines[has_title:]
    listed = _typed(" ".join(body))
    if listed is not None and len(body) in (1, len(listed)):  # one row, or one column
        return listed, None
    try:
        return read_band_table(lines)
    except ValueError as error:
        raise BagsightError(
            f"Cannot read the wavelengths in '{path}': {error}. {_REMEDY}"
        ) from None
