"""A table with a spectrum in each column."""

import csv
import json
import re
import unicodedata
from pathlib import Path

import numpy as np

from ...data.arrays import Floats
from ...data.bands import Bands, in_nanometres
from ...data.library import Library
from ...errors import BagsightError
from ..output import PathLike
from .table import read_table

MAX_BYTES = 32 * 2**20
MAX_BANDS = 100_000
EXAMPLE = "Give a table with wavelengths or band numbers first, then a column for each spectrum."
_WAVELENGTH = re.compile(r"(wave ?lengths?|wvl|wl|lambda|λ|nm|[uμ]m)(\b|_)", re.IGNORECASE)
_BAND = re.compile(r"(band|channel)s?([ _]?(no\.?|number|#))?$", re.IGNORECASE)
_ABOUT_BANDS = re.compile(r"(fwhm|bbl)(\b|_)", re.IGNORECASE)


def read_library(path: PathLike) -> Library:
    lines = _read_lines(Path(path))
    try:
        return _library(*read_table(lines, _is_about_bands))
    except (ValueError, csv.Error) as error:
        raise BagsightError(f"Cannot read the spectra in '{path}': {error}. {EXAMPLE}") from error


def _read_lines(path: Path) -> list[str]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise BagsightError(f"'{path}' is over {MAX_BYTES >> 20} MiB. Give fewer spectra.")
        content = path.read_bytes()
    except OSError as error:
        raise BagsightError(f"Cannot read '{path}': {error.strerror}.") from error
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        text = content.decode("cp1252", "replace")
    return unicodedata.normalize("NFKC", text).replace("\u2212", "-").splitlines(keepends=True)


def _is_about_bands(name: str) -> bool:
    return any(title.match(name) for title in (_WAVELENGTH, _BAND, _ABOUT_BANDS))


def _library(names: list[str], values: Floats) -> Library:
    is_empty = np.isnan(values).all(axis=0)
    if empty := [name for name, lacks in zip(names, is_empty, strict=True) if name and lacks]:
        raise ValueError(f"its column '{empty[0]}' has no values")
    used = np.flatnonzero(~is_empty).tolist()
    titled = (k for title in (_WAVELENGTH, _BAND) for k in used if title.match(names[k]))
    axis = next(titled, min(used, default=0))
    # An unnamed column before the axis is a row index.
    columns = [k for k in used if k != axis and (names[k] or k > axis)]
    columns = [k for k in columns if not _is_about_bands(names[k])]
    if not columns:
        raise ValueError("it has no spectrum")
    titles = tuple(names[k] or f"spectrum_{n}" for n, k in enumerate(columns, 1))
    return Library(titles, values[:, columns].T, _bands(values[:, axis], names[axis]))


def _bands(axis: Floats, name: str) -> Bands:
    if len(axis) > MAX_BANDS:
        raise ValueError(f"it has {len(axis)} bands, and the limit is {MAX_BANDS}")
    if len(lacking := np.flatnonzero(~(axis >= 0))):
        raise ValueError(f"row {lacking[0] + 1} of its numbers has no wavelength or band number")
    is_count = np.array_equal(axis - axis[0], np.arange(len(axis))) and axis[0] in (0, 1)
    if is_count or (_BAND.match(name) and not (axis % 1).any() and axis.max() <= 2 * len(axis)):
        numbers = (axis + (axis.min() == 0)).astype(np.intp)
        if len(np.unique(numbers)) < len(numbers):
            raise ValueError("a band number is repeated")
        return Bands(int(numbers.max()), numbers)
    is_ordered = abs(np.sign(np.diff(axis)).mean()) > 0.9
    if not axis.min() or not (_WAVELENGTH.match(name) or is_ordered):
        raise ValueError("its first column is not one of wavelengths or band numbers")
    return Bands(len(axis), np.arange(1, len(axis) + 1), in_nanometres(axis))
