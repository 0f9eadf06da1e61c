"""A layer's file: written for jobs outside QGIS, and checked whoever wrote it."""

from __future__ import annotations

import json
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from xml.parsers import expat  # nosec B407
from zipfile import BadZipFile, ZipFile

from ..errors import BagsightError
from . import geopackage
from .cells import as_cell
from .draft import Draft
from .output import Outputs
from .paths import readable

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from pandas import DataFrame

LAYER_SUFFIXES = (".gpkg", ".geojson", ".shp", ".fgb")
_XML = (".gml", ".xsd", ".kml", ".gpx", ".jml")
_ARCHIVES = (".ods", ".xlsx", ".kmz", ".zip")
_LINES = (".csv", ".geojsonl", ".geojsons", ".gmt")
_NEVER_EMPTY = (".csv", ".csvt", ".prj", ".cpg", ".shx", ".dbf")


@dataclass
class Tally:
    """What a layer holds.

    Args:
        features, valued: How many features it has, and how many of them have any value.
        vertices: How many their shapes have between them.
        has_shapes, has_crs: Whether it has a place for shapes, and a CRS for them.
        is_in_degrees, largest: Whether that CRS is geographic, and the largest coordinate's size.
    """

    features: int = 0
    valued: int = 0
    vertices: int = 0
    has_shapes: bool = True
    has_crs: bool = False
    is_in_degrees: bool = False
    largest: float = 0

    def holds(self, written: Tally) -> bool:
        """Whether nothing that was written is lost. A format may split features or curves."""
        if self.features < written.features or self.valued < written.valued:
            return False
        if not (self.has_shapes and written.vertices):
            return True
        # GeoJSON drops a CRS that has no code, and its metres then pass for degrees.
        is_misplaced = self.is_in_degrees and not written.is_in_degrees and self.largest > 360
        has_crs = self.has_crs and not is_misplaced
        return self.vertices >= written.vertices and (has_crs or not written.has_crs)


def claim_features(outputs: Outputs, path: str) -> Draft:
    """Claim a layer's file, which must be in a format that `write_features` knows."""
    if Path(path).suffix.lower() not in LAYER_SUFFIXES:
        raise BagsightError(f"The name '{path}' must end in one of: {', '.join(LAYER_SUFFIXES)}.")
    if path.lower().endswith(".shp") and not path.endswith(".shp"):  # GDAL would rename it
        raise BagsightError(f"End the name '{path}' in .shp, in lower case.")
    return outputs.claim_layer(path)


def claim_table(outputs: Outputs, path: str) -> Draft:
    """Claim the file of a table that `write_table` will write."""
    if Path(path).suffix.lower() != ".csv":
        raise BagsightError(f"The name '{path}' must end in .csv.")
    return outputs.claim(path)


def write_table(table: DataFrame, draft: Draft) -> None:
    """Write a table as CSV, in which a spreadsheet takes no text for a formula."""
    cells = table.apply(lambda column: column.map(as_cell))
    draft.write_text(cells.to_csv(index=False, float_format="%.15g", lineterminator="\n"))


def write_layer(
    draft: Draft, write: Callable[[Path], Tally], read: Callable[[Path], Tally | None]
) -> None:
    """Write a layer's draft and read it back. Refuse it if a feature, vertex or CRS is lost."""
    written = Tally()

    def store(path: Path) -> None:
        nonlocal written
        written = write(path)

    def check(path: Path) -> None:
        found = read(path) if path.exists() else None
        if not (found and found.holds(written) and _are_complete(draft.files())):
            raise BagsightError(
                f"Cannot write '{readable(draft.name)}': it does not read back with all "
                f"{written.features} features and their CRS. Check the free space, or use a format "
                "that holds any feature, such as .gpkg."
            )

    draft.write(store, check)


def write_features(features: GeoDataFrame, draft: Draft) -> None:
    """Write features with geopandas, as jobs outside QGIS do."""
    import geopandas

    def write(path: Path) -> Tally:
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "'crs' was not provided")
                features.to_file(path, layer=draft.table or path.stem)
        except RuntimeError as error:
            raise OSError(str(error).rpartition("failed: ")[2]) from error  # less any SQL
        return _tally(features)

    def read(path: Path) -> Tally | None:
        try:
            return _tally(geopandas.read_file(path))
        except RuntimeError:
            return None

    write_layer(draft, write, read)


def _tally(features: GeoDataFrame) -> Tally:
    shapes = features.geometry
    valued = int(features.drop(columns=shapes.name).notna().any(axis=1).sum())
    vertices = int(shapes.count_coordinates().sum())
    tally = Tally(len(features), valued, vertices)
    if features.crs is not None and vertices:
        tally.has_crs, tally.is_in_degrees = True, features.crs.is_geographic
        tally.largest = max(map(abs, shapes.total_bounds))
    return tally


def _are_complete(files: list[Path]) -> bool:
    """Whether each of a layer's files ends as it should. One that is cut may still open."""
    try:
        return all(map(_is_complete, files))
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
