"""Spectral libraries, read from files. The content decides the format, whatever the suffix.

Inside this package, a fault is a ValueError that names the cause.
"""

import csv
import re
import sqlite3
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...data.library import Library
from ...errors import BagsightError
from ..files import decode, peek, read_bytes
from ..output import PathLike
from ..raster.envi_header import Header, is_header_name
from . import envi, published
from .spectrum import FEWER, MAX_TEXT_BYTES, split_lines
from .tables import read_table

_NOT_READ = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "it is a workbook or an archive. Save it as CSV, or unpack it",
    rb"(ASD|as\d)[^\n]*\0\0": "it is a binary ASD file. Export it as text from ViewSpec",
    rb"II[*+]\0|MM\0[*+]": "it is an image. Give it as the raster",
}
_TEXT_SUFFIXES = (".csv", ".txt", ".json", ".geojson")


def read_library(path: PathLike) -> Library:
    """Read the library at `path`, in any of the formats in docs/inputs.md."""
    try:
        library = _read(Path(path))
        if all(np.isnan(spectrum.values).all() for spectrum in library.spectra):
            raise ValueError("it has no spectrum with a value. Give a library that has")
    except (csv.Error, sqlite3.Error, RecursionError, OSError) as error:
        raise BagsightError(
            f"Cannot read the spectra in '{path}': {error}. Save the library again."
        ) from error
    except ValueError as error:
        raise BagsightError(f"Cannot read the spectra in '{path}': {error}.") from error
    return replace(library, files=(str(path), *library.files))


def _read(path: Path) -> Library:
    start = peek(path)
    if start.startswith(b"SQLite format 3"):
        return published.read_geopackage(path)
    if is_header_name(path.name) and (header := Header.read(path)):
        return envi.read_binary(header, Path(str(header.data_file())))
    for signature, refusal in _NOT_READ.items():
        if re.match(signature, start):
            raise ValueError(refusal)
    if start and path.suffix.lower() not in _TEXT_SUFFIXES:
        if (header := Header.beside(path)) and not _is_plain_text(start):
            return envi.read_binary(header, path)
        if path.suffix.lower() == ".sli" and not _is_plain_text(start):
            raise ValueError(f"its header is missing. Put '{path.stem}.hdr' beside it")
    text = decode(read_bytes(path, MAX_TEXT_BYTES, FEWER))
    if text.lstrip().startswith("{"):
        return published.read_geojson(text)
    lines = split_lines(text)
    if published.is_usgs(lines):
        return published.read_usgs(lines, path)
    if published.is_ecostress(lines):
        return published.read_ecostress(lines)
    return envi.read_plot(lines) if envi.is_plot(lines) else read_table(lines)


def _is_plain_text(start: bytes) -> bool:
    return b"\n" in start and not re.search(rb"[\x00-\x08\x0e-\x1f]", start)
