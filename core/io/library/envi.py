"""ENVI's two kinds of library: the binary one with a header, and the ASCII plot."""

import re
from pathlib import Path

import numpy as np

from ...data.library import Library
from ..files import read_bytes
from ..raster.envi_header import Header, items, numbers
from .spectrum import FEWER, MAX_BINARY_BYTES, bands_at, check_count, spectrum
from .tables import read_under

_COLUMN = re.compile(r"\s*Column\s+\d+\s*:(.*)", re.IGNORECASE)


def read_binary(header: Header, data: Path) -> Library:
    """Read a binary library. In its header, samples are bands and lines are spectra."""
    fields, notes = header.fields, []
    if not (header.is_library or "spectra_names" in fields):
        raise ValueError("its header says that it is an image. Give it as the raster")
    try:
        planes, count, length = header.shape
        kind, size = header.dtype, header.size
    except ValueError as error:
        raise ValueError(f"{error}. Correct '{header.file.name}'") from error
    check_count(count, "spectra")
    axis, widths, bbl = (numbers(fields.get(key, "")) for key in ("wavelength", "fwhm", "bbl"))
    if "wavelength" in fields and (axis is None or len(axis) != length):
        raise ValueError(f"its header does not list {length} wavelengths. Correct that")
    bands = bands_at(axis, length, fields.get("wavelength_units", ""), widths)
    content = read_bytes(data, MAX_BINARY_BYTES, FEWER)
    if planes != 1 or not size <= len(content) < size + length * kind.itemsize:
        raise ValueError(
            f"it has {len(content)} bytes, but its header describes {size} in {planes} bands. "
            "Copy it again, or correct the header"
        )
    stored = np.frombuffer(content, kind, count * length, header.integer("header_offset", 0))
    with np.errstate(invalid="ignore", over="ignore"):
        values = stored.astype(float).reshape(count, length)
        if (ignored := numbers(fields.get("data_ignore_value", ""))) is not None:
            values[(values == ignored[0]) | (values == np.float32(ignored[0]))] = np.nan
    names = items(fields.get("spectra_names", ""))
    if len(names) != count:
        notes.append(f"The library's header does not name {count} spectra, so they go by number.")
        names = [""] * count
    spectra = (
        spectrum(name or f"spectrum_{k}", row, bands, bbl)
        for k, (name, row) in enumerate(zip(names, values), 1)
    )
    # The header's scale factor is too often wrong to use. The values' size tells as much.
    return Library(tuple(spectra), notes=tuple(notes), files=(str(data), str(header.file)))


def is_plot(lines: list[str]) -> bool:
    """Whether lines start by naming their columns, as an ASCII plot does."""
    return sum(bool(_COLUMN.match(line)) for line in lines[:10]) > 1


def read_plot(lines: list[str]) -> Library:
    """Read the spectra in the lines of an ASCII plot."""
    found = {at: match[1] for at, line in enumerate(lines) if (match := _COLUMN.match(line))}
    return read_under(
        [name.split("~~")[0].strip() for name in found.values()], lines, max(found) + 1
    )
