"""Spectral libraries, read from files. The content decides the format, whatever the suffix.

Inside this package, a fault is a ValueError that names the cause.
"""

import csv
import re
import sqlite3
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from ... import log
from ...data.library import Library
from ...errors import BagsightError
from ...progress import check_cancelled
from ..files import decode, peek, read_bytes
from ..output import PathLike
from ..paths import unlimited
from ..raster.envi_header import Header, is_header_name
from . import envi, field, published
from .spectrum import FEWER, MAX_COUNT, MAX_TEXT_BYTES, split_lines
from .tables import read_table

_NOT_READ = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "it is a workbook or an archive. Save it as CSV, or unpack it",
    rb"II[*+]\0|MM\0[*+]": "it is an image. Give it as the raster",
}
_INSTRUMENTS = re.compile(r"(?i)[^.].*\.(asd|sig|sed|\d{3})")
_SPECTRA = re.compile(rf"{_INSTRUMENTS.pattern}|[^.].*\.(csv|txt|sli)")
_NO_NAME = re.compile(r"(?i)spectrum_1$|refl|value")
_TEXT_SUFFIXES = (".csv", ".txt", ".json", ".geojson")


def read_library(path: PathLike) -> Library:
    """Read the library at `path`: a file in any format of docs/inputs.md, or a folder of them."""
    try:
        source = unlimited(path)
        library = _read_folder(source) if source.is_dir() else _read(source)
        if all(np.isnan(spectrum.values).all() for spectrum in library.spectra):
            raise ValueError("it has no spectrum with a value. Give a library that has")
    except (csv.Error, sqlite3.Error, RecursionError, OSError) as error:
        raise BagsightError(
            f"Cannot read the spectra in '{path}': {error}. Save the library again."
        ) from error
    except ValueError as error:
        raise BagsightError(f"Cannot read the spectra in '{path}': {error}.") from error
    return replace(library, files=(str(path), *library.files))


def _read_folder(folder: Path) -> Library:
    """Read every file of spectra in a folder. A lone spectrum with no name takes its file's."""
    found = islice(folder.rglob("*"), MAX_COUNT)
    files = sorted(f for f in found if _SPECTRA.fullmatch(f.name) and f.is_file())
    libraries = {}
    for file in files:
        check_cancelled()
        try:
            libraries[file] = read_library(file)
        except BagsightError as error:
            if _INSTRUMENTS.fullmatch(file.name):
                raise
            log.warn(f"A file of the library's folder is left out. {error}")  # such as field notes
    if not libraries:
        raise ValueError(
            "the folder holds no file of spectra. Give one with .asd, .sig or .sed files"
        )
    spectra = []
    for file, own in libraries.items():
        for one in own.spectra:
            name = file.name.rsplit(".", 1)[0] if _is_nameless(own) else one.name
            values = one.values / 100 if own.is_percent else one.values
            spectra.append(replace(one, name=name, values=values))
    return Library(
        tuple(spectra),
        notes=tuple(dict.fromkeys(note for own in libraries.values() for note in own.notes)),
        files=tuple(name for own in libraries.values() for name in own.files),
        is_fraction=all(own.is_fraction or own.is_percent for own in libraries.values()),
    )


def _is_nameless(library: Library) -> bool:
    return len(library.spectra) == 1 and bool(_NO_NAME.match(library.names[0]))


def _read(path: Path) -> Library:
    start = peek(path)
    if start.startswith(b"SQLite format 3"):
        return published.read_geopackage(path)
    stem = path.stem if path.suffix[1:].isalpha() else path.name  # or it is numbered, as plot.001
    if field.ASD_START.match(start):
        return field.read_asd(read_bytes(path, MAX_TEXT_BYTES, FEWER), stem)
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
    if field.is_sig(lines):
        return field.read_sig(lines, stem)
    if field.is_sed(lines):
        return field.read_sed(lines, stem)
    if published.is_usgs(lines):
        return published.read_usgs(lines, path)
    if published.is_ecostress(lines):
        return published.read_ecostress(lines)
    return envi.read_plot(lines) if envi.is_plot(lines) else read_table(lines)


def _is_plain_text(start: bytes) -> bool:
    return b"\n" in start and not re.search(rb"[\x00-\x08\x0e-\x1f]", start)
