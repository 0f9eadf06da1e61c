"""A table of text with a spectrum in each column."""

import csv
import json
import re
from collections import Counter
from pathlib import Path

import numpy as np

from ...data.arrays import Floats
from ...data.bands import Bands, in_nanometres
from ...data.library import Library
from ...errors import BagsightError
from ..output import PathLike

MAX_BYTES = 32 * 2**20
MAX_BANDS = 100_000
SEPARATORS = ("\t", ";", ",", "|", " ")
MISSING = ("", "nan", "na", "n/a", "#n/a", "null", "none", "-")
EXAMPLE = "Give a table with wavelengths or band numbers first, then a column for each spectrum."
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_WAVELENGTH = re.compile(r"(wave|wvl|wl|lambda|λ|nm|[uµμ]m)(\b|_|length)", re.IGNORECASE)
_BAND = re.compile(r"(band|channel)s?([ _]?(no\.?|number|#))?$", re.IGNORECASE)
_ABOUT_BANDS = re.compile(r"(fwhm|bbl)(\b|_)", re.IGNORECASE)

Row = tuple[int, list[str]]  # a line's number, and its cells


def read_library(path: PathLike) -> Library:
    lines = _read_lines(Path(path))
    try:
        tables = [_rows(lines, separator) for separator in SEPARATORS]
        rows = max(tables, key=lambda table: sum(_is_data(cells) for _, cells in table))
        return _library(*_header_and_values(rows))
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
    return text.replace("\u2212", "-").splitlines(keepends=True)


def _rows(lines: list[str], separator: str) -> list[Row]:
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    return [(number, cells) for number, cells in rows if any(cells)]


def _is_data(cells: list[str]) -> bool:
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
    return numbers > 1 and numbers + sum(cell.lower() in MISSING for cell in cells) == len(cells)


def _header_and_values(rows: list[Row]) -> tuple[list[str], Floats]:
    """The data start at the first two rows of numbers. Above are the names, then any title."""
    is_data = [_is_data(cells) for _, cells in rows]
    first = next((k for k in range(len(rows) - 1) if is_data[k] and is_data[k + 1]), None)
    if first is None:
        raise ValueError("it has no two rows of numbers")
    body = [row for row in rows[first:] if not row[1][0].startswith("#")]
    width = Counter(len(cells) for _, cells in body).most_common(1)[0][0]
    while first and _NUMBER.fullmatch(rows[first - 1][1][0]):  # so that a fault there is named
        first -= 1
        body.insert(0, rows[first])
    header = rows[first - 1][1] if first else []
    marks = Counter(mark for _, cells in body for cell in cells for mark in ".," if mark in cell)
    mark = "," if marks[","] > marks["."] else "."
    return header, np.array([_numbers(row, width, mark) for row in body])


def _numbers(row: Row, width: int, mark: str) -> list[float]:
    line, cells = row
    for cell in cells:
        if cell.lower() not in MISSING and not _NUMBER.fullmatch(cell):
            raise ValueError(f"line {line} has '{cell[:40]}', which is not a number")
        if {".": ",", ",": "."}[mark] in cell:
            raise ValueError(
                f"line {line} has '{cell}', but the decimal mark elsewhere is '{mark}'"
            )
    if len(cells) < width or any(cells[width:]):
        raise ValueError(f"line {line} has {len(cells)} values, and the others {width}")
    numbers = [
        np.nan if c.lower() in MISSING else float(c.replace(",", ".")) for c in cells[:width]
    ]
    if np.isinf(numbers).any():
        raise ValueError(f"line {line} has a number that is too large")
    return numbers


def _library(header: list[str], values: Floats) -> Library:
    width = values.shape[1]
    if header and (any(header[width:]) or len(header) < width - np.isnan(values[:, -1]).all()):
        raise ValueError(f"its {width} columns do not match the names '{', '.join(header)[:80]}'")
    names = [name.lstrip("# ") for name in (header + [""] * width)[:width]]
    used = [k for k in range(width) if not np.isnan(values[:, k]).all()]
    named = (k for title in (_WAVELENGTH, _BAND) for k in used if title.match(names[k]))
    axis = next(named, used[0])
    about = (_WAVELENGTH, _BAND, _ABOUT_BANDS)
    # An unnamed column before the axis is a row index.
    columns = [
        k
        for k in used
        if k != axis and (names[k] or k > axis) and not any(t.match(names[k]) for t in about)
    ]
    if empty := [names[k] for k in range(width) if names[k] and k not in used]:
        raise ValueError(f"its column '{empty[0]}' has no values")
    if not columns:
        raise ValueError("it has no spectrum")
    titles = tuple(names[k] or f"spectrum_{n}" for n, k in enumerate(columns, 1))
    return Library(titles, values[:, columns].T, _bands(values[:, axis], names[axis]))


def _bands(axis: Floats, name: str) -> Bands:
    if len(axis) > MAX_BANDS:
        raise ValueError(f"it has {len(axis)} bands, and the limit is {MAX_BANDS}")
    if np.isnan(axis).any() or axis.min() < 0:
        raise ValueError("a row has no wavelength or band number")
    is_whole = not (axis % 1).any() and axis.max() <= MAX_BANDS
    is_count = np.array_equal(axis - axis[0], np.arange(len(axis))) and axis[0] in (0, 1)
    if is_count or (is_whole and _BAND.match(name) and axis.max() <= 2 * len(axis)):
        numbers = (axis + (axis.min() == 0)).astype(np.intp)
        if len(np.unique(numbers)) < len(numbers):
            raise ValueError("a band number is repeated")
        return Bands(int(numbers.max()), numbers)
    signs = np.sign(np.diff(axis))
    if not axis.min() or not (_WAVELENGTH.match(name) or abs(signs.mean()) > 0.9):
        raise ValueError("its first column is not one of wavelengths or band numbers")
    return Bands(len(axis), np.arange(1, len(axis) + 1), in_nanometres(axis))
