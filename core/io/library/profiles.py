"""EnMAP-Box's libraries: features with fields that each hold a spectral profile as JSON."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ...data.arrays import Floats
from ...data.library import Library, Spectrum
from .spectrum import FEWER, MAX_BINARY_BYTES, bands_at, check_count, spectrum

Feature = dict[str, Any]

NAME_FIELDS = ("name", "spectra names", "spectra_names", "spectrum", "title", "label")
# A view could be a query that never ends.
_TABLES = """
    SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'layer_styles'
    AND name IN (SELECT table_name FROM gpkg_contents WHERE data_type != 'tiles') ORDER BY rowid
"""


def read_geopackage(path: Path) -> Library:
    if path.stat().st_size > MAX_BINARY_BYTES:
        raise ValueError(f"it is over the limit of {MAX_BINARY_BYTES >> 20} MiB. {FEWER[:-1]}")
    # Edits may wait in a log beside the file. With none, reading must not start one.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)) as database:
        database.text_factory = lambda content: content.decode(errors="replace")
        return _library(_rows(database))


def _rows(database: sqlite3.Connection) -> Iterator[Feature]:
    for (table,) in database.execute(_TABLES).fetchall():
        quoted = '"' + table.replace('"', '""') + '"'
        (count,) = database.execute(f"SELECT count(*) FROM {quoted}").fetchone()  # nosec B608
        check_count(count, "features")
        rows = database.execute(f"SELECT * FROM {quoted}")  # nosec B608
        names = [column[0] for column in rows.description]
        yield from (dict(zip(names, row, strict=True)) for row in rows)


def read_geojson(text: str) -> Library:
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
                title = (name or f"spectrum_{number}") + f" ({field})" * (field != main)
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
    assert values is not None
    count = len(values if axis is None else axis)
    return spectrum(name, values, bands_at(axis, count, str(profile.get("xUnit")), widths), bbl)


def _list(name: str, profile: Feature, key: str) -> Floats | None:
    if not profile.get(key):
        return None
    with suppress(ValueError, TypeError, OverflowError):
        if (values := np.array(profile[key], float)).ndim == 1:
            return values
    raise ValueError(f"the '{key}' of '{name}' is not a list of numbers. Correct or remove it")
