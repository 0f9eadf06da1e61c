"""A table with a spectrum in each column, or else in each row."""

import re
from dataclasses import replace

import numpy as np

from ...data.arrays import Floats
from ...data.bands import Bands, is_count
from ...data.library import Library, Spectrum
from .layout import BAND, WAVELENGTH, WIDTH, across, is_about_bands, is_ordered
from .spectrum import WAVENUMBER, bands_at, spectrum
from .table import Row, read_columns, split_cells

EXAMPLE = "Give a table with wavelengths or band numbers first, then a column for each spectrum"
_PERCENT = re.compile(r"[(\[](%|percent)[)\]]", re.IGNORECASE)
_ALL_IN_PERCENT = re.compile(r"(.*refl.{0,12}|[(\[]?)(%|percent)[)\]]?$", re.IGNORECASE)
_SIGNED = re.compile(r'(?<=\d) ?%(?=[\s,;|"])')  # a cell that a spreadsheet shows as a percentage
MIN_EVEN_STEPS = 20


def read_delimited(lines: list[str]) -> Library:
    has_signs = sum(bool(_SIGNED.search(line)) for line in lines) > max(1, len(lines) / 3)
    try:
        rows = split_cells([_SIGNED.sub("", line) for line in lines] if has_signs else lines)
        library = _library(*(across(rows) or read_columns(rows, is_about_bands)))
    except ValueError as error:
        raise ValueError(f"{error}. {EXAMPLE}" if ". " not in str(error) else error) from error
    # Other figures, such as moisture, may be in percent beside spectra that are not.
    is_stated = any(_ALL_IN_PERCENT.match(cell[:200]) for _, cells in rows[:5] for cell in cells)
    is_named = all(map(_PERCENT.search, library.names))
    return replace(library, is_percent=has_signs or is_stated or is_named)


def read_under(names: list[str], lines: list[str], first: int) -> Library:
    """Read the lines from `first` on, as columns whose names are known."""
    rows: list[Row] = split_cells(["\n"] * first + lines[first:])
    try:
        found, values = read_columns(rows, is_about_bands)
        if any(found) or len(found) != len(names):
            raise ValueError(f"it names {len(names)} columns, which the numbers below do not fit")
        return _library(names, values)
    except ValueError as error:
        raise ValueError(f"{error}. Correct that" if ". " not in str(error) else error) from error


def read_band_table(lines: list[str]) -> tuple[Floats, Floats | None]:
    """Return the wavelengths in a table of a sensor's bands, and any widths."""
    names, values = read_columns(split_cells(lines), is_about_bands)
    columns = dict(enumerate(values.T))
    if not any(map(WAVELENGTH.match, names)):
        columns = {k: column for k, column in columns.items() if not is_count(column)}
    axis = next((k for k in columns if WAVELENGTH.match(names[k])), min(columns, default=None))
    if axis is None or not np.isfinite(columns[axis]).all():
        raise ValueError("it has no full column of wavelengths")
    widths = [k for k in columns if WIDTH.match(names[k]) or (not any(names) and k == axis + 1)]
    return columns[axis], columns[widths[0]] if widths else None


def _library(names: list[str], values: Floats) -> Library:
    """Where wavelengths and spectra take turns, each spectrum has the wavelengths before it."""
    used = np.flatnonzero(~np.isnan(values).all(axis=0)).tolist()
    axes = _axes(names, values, used)
    # An unnamed column before the axis is a row index.
    columns = [k for k, name in enumerate(names) if name or (k in used and k > axes[0])]
    columns = [k for k in columns if k not in axes and not _describes(names[k], values[:, k])]
    columns = [k for k in columns if not (axes and k < axes[0] and is_count(values[:, k]))]
    if not (columns and axes):
        raise ValueError("it has no spectrum")
    widths = next((values[:, k] for k in used if WIDTH.match(names[k])), None)
    bbl = next((values[:, k] for k in used if names[k].lower() == "bbl"), None)
    spectra: list[Spectrum] = []
    known: dict[int, Bands] = {}
    for number, column in enumerate(columns, 1):
        axis = max((k for k in axes if k < column), default=axes[0])
        rows = ~np.isnan(values[:, axis])
        if len(lacking := np.flatnonzero(~rows & ~np.isnan(values[:, column]))):
            raise ValueError(
                f"row {lacking[0] + 1} of its numbers has no wavelength or band number"
            )
        if axis not in known:
            own = None if widths is None else widths[rows]
            known[axis] = _bands(values[rows, axis], names[axis], own)
        name = names[column] or f"spectrum_{number}"
        marks = None if bbl is None else bbl[rows]
        spectra.append(spectrum(name, values[rows, column], known[axis], marks))
    return Library(tuple(spectra))


def _axes(names: list[str], values: Floats, used: list[int]) -> list[int]:
    """Return the columns of wavelengths, or else the one of band numbers."""
    full = {k: values[~np.isnan(values[:, k]), k] for k in used}
    titled = [k for k in used if WAVELENGTH.match(names[k]) or WAVENUMBER.search(names[k])]
    if titled:  # a spectrum may be called Centre
        return [k for k in titled if is_ordered(full[k])] or titled[:1]
    if len(used) > 2 and is_count(full[used[0]]) and _steps_evenly(full[used[1]]):
        return used[1:2]
    return [k for k in used if BAND.match(names[k])][:1] or used[:1]


def _steps_evenly(column: Floats) -> bool:
    """Whether a column is a spectrometer's wavelengths, under a heading in any language."""
    if len(column) <= MIN_EVEN_STEPS or not is_ordered(column):
        return False
    steps = np.abs(np.diff(column))
    return bool(np.median(np.abs(np.diff(steps))) < 0.02 * np.median(steps))


def _describes(name: str, column: Floats) -> bool:
    """Whether a column that is no axis tells of the bands. A spectrum may be called Channel."""
    if BAND.match(name):
        return not np.nan_to_num(column % 1).any()
    return bool(WIDTH.match(name)) or name.lower() == "bbl"


def _bands(axis: Floats, name: str, widths: Floats | None) -> Bands:
    is_whole = not (axis % 1).any() and axis.min() >= 0 and axis.max() <= 2 * len(axis)
    if BAND.match(name) and is_whole:
        numbers = (axis + (axis.min() == 0)).astype(np.intp)
        if len(np.unique(numbers)) < len(numbers):
            raise ValueError("a band number is repeated")
        return Bands(int(numbers.max()), numbers)
    if not (WAVELENGTH.match(name) or is_ordered(axis)):
        raise ValueError("its first column is not one of wavelengths or band numbers")
    if is_ordered(axis) and np.abs(np.diff(axis)).sum() > 2.7 * np.ptp(axis):
        raise ValueError("its wavelengths repeat. Give each spectrum a column or row of its own")
    return bands_at(axis, len(axis), name, widths)
