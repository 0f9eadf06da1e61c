"""Libraries as others publish them: ECOSTRESS and USGS text files, and EnMAP-Box's features.

A text file holds one spectrum. A feature has fields that each hold a spectral profile as JSON.
"""

from __future__ import annotations

import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from ...data.arrays import Floats
from ...data.library import Library, Spectrum
from ..files import decode, read_bytes
from ..paths import sqlite_address
from .spectrum import (
    FEWER,
    MAX_BINARY_BYTES,
    MAX_TEXT_BYTES,
    WAVENUMBER,
    bands_at,
    check_count,
    spectrum,
    split_lines,
)
from .tables import read_under

HEADER_LINES = 60
_RECORD = re.compile(r"\s*(\S+)\s+Record\s*=\s*\d+\s*:(.*)", re.IGNORECASE)
_INSTRUMENT = re.compile(r"\b(ASD|BECK|NIC4|AVIRIS)")
_WAVELENGTH_FILE = re.compile(r"wave(length|s)", re.IGNORECASE)
_PAIR = re.compile(r"\s*[\d.]+\s+[-+\d.e]+\s*$", re.IGNORECASE)
NAME_FIELDS = ("name", "spectra names", "spectra_names", "spectrum", "title", "label")
# A view could be a query that never ends.
_TABLES = """
    SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'layer_styles'
    AND name IN (SELECT table_name FROM gpkg_contents WHERE data_type != 'tiles') ORDER BY rowid
"""

Feature = dict[str, Any]


def is_ecostress(lines: list[str]) -> bool:
    """Whether lines start with the header of an ECOSTRESS or ASTER spectrum."""
    return {"name", "x units"} <= _fields(lines).keys()


def read_ecostress(lines: list[str]) -> Library:
    """Read the one spectrum in the lines of an ECOSTRESS file."""
    fields = _fields(lines)
    axis = "wavenumber" if WAVENUMBER.search(fields["x units"]) else "wavelength"
    first = next((at for at, line in enumerate(lines) if _PAIR.match(line)), len(lines))
    library = read_under([axis, "value"], lines, first)
    only = library.spectra[0]
    unit = fields.get("y units", "reflectance")
    notes = [] if "reflect" in unit.lower() else [f"The library's values are of {unit}."]
    stated = fields.get("number of x values", "")
    if stated.isdecimal() and len(stated) < 10 and len(only.values) < 0.99 * int(stated):
        raise ValueError(f"it has {len(only.values)} of its {stated} values. Copy it again")
    is_percent = "percent" in unit.lower() or "%" in unit
    return Library((replace(only, name=fields["name"] or "spectrum_1"),), is_percent, tuple(notes))


def _fields(lines: list[str]) -> dict[str, str]:
    pairs = (line.partition(":") for line in lines[:HEADER_LINES])
    return {key.strip().lower(): value.strip() for key, colon, value in pairs if colon}


def is_usgs(lines: list[str]) -> bool:
    """Whether lines start with the title of a USGS record."""
    return bool(_RECORD.match(next((line for line in lines if line.strip()), "")))


def read_usgs(lines: list[str], path: Path) -> Library:
    """Read the one spectrum in the lines of the USGS file at `path`.

    Each instrument's wavelengths are in a file of their own, above the chapters' folders.
    """
    edition, name, values = _record(lines)
    if _WAVELENGTH_FILE.match(name) or name.lower().startswith("bandpass"):
        raise ValueError("it describes an instrument's bands. Give the file of a spectrum")
    found = _wavelength_files(path, len(values))
    instrument = _INSTRUMENT.findall(name)[-1:]
    for hint in (*instrument, edition):
        found = {f: axis for f, axis in found.items() if hint.lower() in f.name.lower()} or found
    if len({axis.tobytes() for axis in found.values()}) != 1:
        raise ValueError(
            f"{len(found)} files of {len(values)} wavelengths lie in its folder and the two above. "
            "Put the instrument's one, with 'Wavelengths' in its name, beside it"
        )
    file, axis = next(iter(found.items()))
    note = f"The library's wavelengths are read from '{file.name}'."
    only = spectrum(name, values, bands_at(axis, len(axis)))
    return Library((only,), notes=(note,), files=(str(file),))


def _wavelength_files(path: Path, count: int) -> dict[Path, Floats]:
    found: dict[Path, Floats] = {}
    for folder in [*path.absolute().parents][:3]:
        for file in sorted(folder.glob("*.txt")):
            if _WAVELENGTH_FILE.search(file.name) and file.is_file():
                with suppress(ValueError):
                    text = decode(read_bytes(file, MAX_TEXT_BYTES, FEWER))
                    _, _, axis = _record(split_lines(text))
                    if len(axis) == count:
                        found[file] = axis
        if found:
            break
    return found


def _record(lines: list[str]) -> tuple[str, str, Floats]:
    """Return a record's edition, title and values."""
    title, *rest = [line for line in lines if line.strip()] or [""]
    if not (match := _RECORD.match(title)):
        raise ValueError("it is not a USGS record")
    try:
        values = np.array([float(line) for line in rest])
    except ValueError as error:
        raise ValueError(f"it {str(error)[:80]}. Give one number on each line") from error
    return match[1], " ".join(match[2].split()), values


def read_geopackage(path: Path) -> Library:
    """Read the profiles in every table of the GeoPackage at `path`."""
    if path.stat().st_size > MAX_BINARY_BYTES:
        remedy = FEWER.removesuffix(".")
        raise ValueError(f"it is over the limit of {MAX_BINARY_BYTES >> 20} MiB. {remedy}")
    # Edits may wait in a log beside the file. With none, reading must not start one.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    with closing(sqlite3.connect(f"{sqlite_address(path)}?{mode}", uri=True)) as database:
        database.text_factory = lambda content: content.decode(errors="replace")
        return _library(_rows(database))


def _rows(database: sqlite3.Connection) -> Iterator[Feature]:
    for (table,) in database.execute(_TABLES).fetchall():
        quoted = '"' + table.replace('"', '""') + '"'
        (count,) = database.execute(f"SELECT count(*) FROM {quoted}").fetchone()  # nosec B608
        check_count(count, "features")
        rows = database.execute(f"SELECT * FROM {quoted}")  # nosec B608
        names = [column[0] for column in rows.description]
        yield from (dict(zip(names, row)) for row in rows)


def read_geojson(text: str) -> Library:
    """Read the profiles in the text of a GeoJSON file."""
    check_count(text.count('"properties"'), "features")
    try:
        document = json.loads(text)
    except ValueError as error:
        raise ValueError(f"its JSON is damaged or cut short ({error}). Copy it again") from error
    features = document.get("features", [document])
    features = features if isinstance(features, list) else []
    found = (f.get("properties") for f in features if isinstance(f, dict))
    return _library(f for f in found if isinstance(f, dict))


def _library(features: Iterable[Feature]) -> Library:
    spectra: list[Spectrum] = []
    main = None
    for number, feature in enumerate(features, 1):
        lower = {key.lower(): value for key, value in feature.items()}
        name = next(
            (str(lower[k]) for k in NAME_FIELDS if lower.get(k) and not _profile(lower[k])), ""
        )
        for field, value in feature.items():
            if profile := _profile(value):
                main = main or field
                title = name or f"spectrum_{number}"
                if field != main:
                    title += f" ({field})"
                spectra.append(_spectrum(title, profile))
    if not spectra:  # older versions wrote pickles, which could run any code
        raise ValueError(
            "no field holds a spectral profile as JSON with 'x' and 'y'. If an old EnMAP-Box "
            "wrote it, save it again from a current one, or export an ENVI library"
        )
    check_count(len(spectra), "spectra")
    return Library(tuple(spectra))


def _profile(value: object) -> Feature | None:
    if isinstance(value, (str, bytes)) and value.lstrip()[:1] in ("{", b"{"):
        with suppress(ValueError):
            value = json.loads(value)
    has_values = isinstance(value, dict) and isinstance(value.get("y"), list) and value["y"]
    return value if has_values and isinstance(value, dict) else None


def _spectrum(name: str, profile: Feature) -> Spectrum:
    values, axis, widths, bbl = (_list(name, profile, key) for key in ("y", "x", "fwhm", "bbl"))
    values = cast(Floats, values)  # or it would be no profile
    count = len(values if axis is None else axis)
    return spectrum(name, values, bands_at(axis, count, str(profile.get("xUnit")), widths), bbl)


def _list(name: str, profile: Feature, key: str) -> Floats | None:
    if not profile.get(key):
        return None
    with suppress(ValueError, TypeError, OverflowError):
        if (values := np.array(profile[key], float)).ndim == 1:
            return values
    raise ValueError(f"the '{key}' of '{name}' is not a list of numbers. Correct or remove it")
