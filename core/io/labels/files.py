"""Layers in files, for jobs outside QGIS. Inside it, pyproj could crash."""

from __future__ import annotations

from pathlib import Path

import geopandas
from geopandas import GeoDataFrame
from pandas import DataFrame, concat

from ... import log
from ...errors import BagsightError
from .coordinates import FOLDER, are_degrees, coordinate, coordinate_columns


def read_features(path: str, layer: str | None = None) -> GeoDataFrame:
    """Read the labels at `path`, from its only `layer` if none is named, or all a KMZ's folders."""
    suffix = Path(path).suffix.lower()
    try:
        names = [layer] if layer else [*geopandas.list_layers(path)["name"]]
        names = names[:1] if suffix == ".gpx" else [one for one in names if one != "layer_styles"]
        if len(names) != 1 and suffix not in (".kml", ".kmz"):
            raise BagsightError(f"Choose a layer of '{path}' with --layer: {log.list_some(names)}.")
        parts = [geopandas.read_file(path, layer=name, fid_as_index=True) for name in names]
    except (OSError, RuntimeError, ValueError) as error:
        cause = str(error).partition("; It might help")[0]  # pyogrio's advice, to name a driver
        raise BagsightError(f"Cannot read the labels in '{path}': {cause}") from error
    if len(parts) > 1:
        return concat(
            [one.assign(**{FOLDER: n}) for one, n in zip(parts, names)], ignore_index=True
        )
    return parts[0] if isinstance(parts[0], GeoDataFrame) else _points(parts[0], path)


def _points(table: DataFrame, name: str) -> GeoDataFrame:
    columns = coordinate_columns(table.columns, name)
    x, y = (
        table[one].map(lambda cell: coordinate(cell, name)).astype(float) for one in columns[:2]
    )
    is_placed = x.notna() & y.notna()
    crs = "EPSG:4326" if are_degrees(columns, [*zip(x[is_placed], y[is_placed])], name) else None
    log.assume(f"'{name}' is placed by '{columns.x}' and '{columns.y}'{', on WGS 84' * bool(crs)}.")
    return GeoDataFrame(table, geometry=geopandas.points_from_xy(x, y), crs=crs)
