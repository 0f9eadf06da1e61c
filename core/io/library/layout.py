"""Which way a table lies: whether its wavelengths run down a column, or across its header."""

import re
from collections import Counter

import numpy as np

from ...data.arrays import Floats
from ...data.bands import is_count
from .spectrum import WAVENUMBER
from .table import Row, cut, is_comment, is_number, read_numbers

WAVELENGTH = re.compile(
    r"((band[ _]?)?cent(er|re|ral)[ _]?)?(wave[ _]?lengths?|wvl|wl|lambda|λ|nm|[uμ]m)(\b|_|nm$)|"
    r"(band[ _]?)?cent(er|re)s?( ?\(?(nm|[uμ]m)\)?)?$|wellenl[aä]|longueur.d.onde|"
    r"wave?s?$|(?!fwhm|(band.?)?width)[^\d(\[]{1,30}[(\[](nm|[uμ]m|нм)[)\]]$",
    re.IGNORECASE,
)
BAND = re.compile(r"(band|channel)s?([ _]?(no\.?|number|#))?$", re.IGNORECASE)
WIDTH = re.compile(r"(fwhm|(band[ _]?)?widths?)(\b|_)", re.IGNORECASE)
HEADER_ROWS = 50
_HEADING = re.compile(
    r"(\D{0,16}?)(\d{1,9}(?:[.,]\d+)?(?:e[-+]?\d\d?)?)\s*(\D{0,12})", re.ASCII | re.IGNORECASE
)
_IN_THOUSANDS = re.compile(r"\d[., ']\d{3}(?!\d)")
_NAME = re.compile(r"(spectr(um|a)[ _]?)?names?$|spectrum$|material$|label$|class$", re.IGNORECASE)
_ID = re.compile(r"(\w+[ _])?f?id$|sample|plot|site|no\.?$|index$", re.IGNORECASE)


def is_about_bands(name: str) -> bool:
    titles = (WAVELENGTH, BAND, WIDTH)
    return (
        any(t.match(name) for t in titles) or name.lower() == "bbl" or bool(WAVENUMBER.search(name))
    )


def is_ordered(axis: Floats) -> bool:
    """Whether figures could be wavelengths, which step back only where detectors overlap."""
    steps = np.sign(np.diff(axis))
    if not len(steps) or is_count(axis):
        return bool(len(steps))
    return bool(abs(steps.mean()) > 0.9 and 0 < axis.max() < 2000 * axis.min())


def across(rows: list[Row]) -> tuple[list[str], Floats] | None:
    """Return a table with a spectrum in each row, turned so as to have one in each column."""
    rows = [row for at, row in enumerate(rows) if at < HEADER_ROWS or not is_comment(row[1])]
    for at, (_, header) in enumerate(rows[:HEADER_ROWS]):
        axis = _headings(header)
        below = [row for row in rows[at + 1 :] if not is_comment(row[1])]
        if len(axis) > 2 and below and is_ordered(np.array([*axis.values()])):
            return None if _runs_down(header, below, axis) else _turned(header, below, axis)
        if is_about_bands(header[0]) or 2 * sum(map(is_number, header)) >= max(len(header), 4):
            break
    return None


def _headings(cells: list[str]) -> dict[int, float]:
    """Return, by column, the figures in the most common kind of heading, such as X400 or 400 nm."""
    found = {k: match for k, cell in enumerate(cells) if (match := _HEADING.fullmatch(cell))}
    kinds = Counter((match[1], match[3]) for match in found.values())
    kind = max(kinds, key=kinds.__getitem__, default=None)
    axis = {k: float(m[2].replace(",", ".")) for k, m in found.items() if (m[1], m[3]) == kind}
    ordered = dict(sorted(axis.items(), key=lambda item: item[1]))  # as from b1, b10, b2
    return ordered if axis and any(kind or "") and is_count(np.r_[[*ordered.values()]]) else axis


def _runs_down(header: list[str], below: list[Row], axis: dict[int, float]) -> bool:
    """Whether the header's figures only name or begin spectra, which have a column of bands."""
    body = [cells for _, cells in below if len(cells) >= len(header) - 1][-HEADER_ROWS:]
    for k, name in enumerate(header[: min(axis)]):
        if is_about_bands(name) and 2 * sum(is_number(cells[k]) for cells in body) > len(body):
            return True
    first = [cells[0] for _, cells in below]
    if _ID.match(header[0]) or _NAME.match(header[0]) or not all(map(is_number, first[1:])):
        return False
    first = [cell for cell in [header[0], *first] if is_number(cell)]
    down = np.array([float(cell.replace(",", ".")) for cell in first])
    if not (np.isfinite(down).all() and is_ordered(down)):
        return False
    if is_count(down) != is_count(np.array([*axis.values()])):
        return not is_count(down)
    return len(down) >= len(axis)


def _turned(
    header: list[str], below: list[Row], axis: dict[int, float]
) -> tuple[list[str], Floats]:
    if all(len(cells) == len(header) + 1 and cells[-1] for _, cells in below):  # R's row names
        header, axis = ["", *header], {k + 1: figure for k, figure in axis.items()}
    figures = np.array([*axis.values()])
    if not is_count(figures) and not (figures % 1).any() and figures.max() < 100:
        raise ValueError("its headings are neither wavelengths nor the bands from 1 in order")
    body = [cut(row, len(header)) for row in below]
    others = [k for k in range(len(header)) if k not in axis]
    for k in others:
        if min(axis) < k < max(axis) or _IN_THOUSANDS.search(header[k]):
            raise ValueError(f"the heading '{header[k][:40]}' is not a plain wavelength")
    titled = (k for title in (_NAME, _ID) for k in others if title.match(header[k]))
    worded = (k for k in others if any(cells[k] and not is_number(cells[k]) for _, cells in body))
    named = next(titled, next(worded, None))
    names = ["" if named is None else cells[named] for _, cells in body]
    values = read_numbers([(line, [cells[k] for k in axis]) for line, cells in body])
    unit = "wavenumber" if any(map(WAVENUMBER.search, header)) else "wavelength"
    return [unit, *names], np.vstack([figures, values]).T
