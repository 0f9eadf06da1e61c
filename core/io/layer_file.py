"""A layer's file: written for jobs outside QGIS, and checked whoever wrote it."""

from __future__ import annotations

import json
import warnings
from pathlib import Path
from typing import TYPE_CHECKING
from xml.parsers import expat  # nosec B407
from zipfile import BadZipFile, ZipFile

from ..errors import BagsightError
from . import geopackage
from .draft import Draft
from .output import Outputs

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

LAYER_SUFFIXES = (".gpkg", ".geojson", ".shp", ".fgb")
_XML = (".gml", ".xsd", ".kml", ".gpx", ".jml")
_ARCHIVES = (".ods", ".xlsx", ".kmz", ".zip")
_LINES = (".csv", ".geojsonl", ".geojsons", ".gmt")
_NEVER_EMPTY = (".csv", ".csvt", ".prj", ".cpg", ".shx", ".dbf")


def claim_features(outputs: Outputs, path: str) -> Draft:
    """Claim among the `outputs` a layer at `path`, in a format that `write_features` knows."""
    if Path(path).suffix.lower() not in LAYER_SUFFIXES:
        raise BagsightError(f"The name '{path}' must end in one of: {', '.join(LAYER_SUFFIXES)}.")
    if path.lower().endswith(".shp") and not path.endswith(".shp"):  # GDAL would rename it
        raise BagsightError(f"End the name '{path}' in .shp, in lower case.")
    return outputs.claim_layer(path)


def write_features(features: GeoDataFrame, draft: Draft) -> None:
    """Write some `features` to a `draft`."""
    import geopandas

    def write(path: Path) -> tuple[int, ...]:
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "'crs' was not provided")
                features.to_file(path, layer=draft.table or path.stem)
        except RuntimeError as error:
            raise OSError(str(error).rpartition("failed: ")[2]) from error  # less any SQL
        return _counts(features)

    def read(path: Path) -> tuple[int, ...] | None:
        try:
            written = geopandas.read_file(path)
        except RuntimeError:
            return None
        has_lost_crs = features.crs is not None and written.crs is None and len(written) > 0
        return _counts(written) if is_complete(draft) and not has_lost_crs else None

    draft.write(write, read)


def _counts(features: GeoDataFrame) -> tuple[int, ...]:
    """Count the features, their vertices, and those that have any value."""
    shapes = features.geometry
    has_values = features.drop(columns=shapes.name).notna().any(axis=1)
    return len(features), int(shapes.count_coordinates().sum()), int(has_values.sum())


def is_complete(draft: Draft) -> bool:
    """Whether each file of a layer's `draft` ends as it should. One that is cut may still open."""
    try:
        return all(_is_complete(file) for file in draft.files())
    except (ValueError, expat.ExpatError, BadZipFile):
        return False


def _is_complete(file: Path) -> bool:
    suffix = file.suffix.lower()
    if suffix in (".gpkg", ".sqlite"):
        return geopackage.is_sound(file)
    if suffix in _ARCHIVES:
        with ZipFile(file) as archive:
            return archive.testzip() is None
    if suffix in _XML:
        return bool(expat.ParserCreate().Parse(file.read_bytes(), True))
    if suffix in (".geojson", ".json"):
        # Each object is dropped as it is parsed, to keep memory small.
        return bool(json.loads(file.read_bytes(), object_pairs_hook=len))
    if not file.stat().st_size:
        return suffix not in _NEVER_EMPTY
    return suffix not in _LINES or file.read_bytes().endswith(b"\n")
