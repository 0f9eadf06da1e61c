"""Layers in files, for jobs outside QGIS. Inside it, pyproj could crash."""

from __future__ import annotations

from pathlib import Path

import geopandas
from geopandas import GeoDataFrame, GeoSeries
from pandas import DataFrame, concat

from ... import log
from ...errors import BagsightError
from .layers import FOLDER, GPX_LAYERS, KML_SUFFIXES, STYLES, gpx_layer
from .tables import PointTable, place_rows, read_rows, redecoded, stated_crs


def read_features(path: str, layer: str | None = None) -> GeoDataFrame:
    """Read the labels at `path`, from its only `layer` if none is named, or all a KMZ's folders."""
    try:
        if (rows := read_rows(path)) is not None:
            return _as_layer(place_rows(path, rows, stated_crs(path)))
        names = [layer] if layer else _layer_names(path)
        parts = [_read_layer(path, name) for name in names]
    except (OSError, RuntimeError, ValueError) as error:
        cause = str(error).partition(" It might help")[0].rstrip(";")  # less pyogrio's advice
        raise BagsightError(f"Cannot read the labels in '{path}': {cause}") from error
    if len(parts) > 1:
        return concat(
            [one.assign(**{FOLDER: n}) for one, n in zip(parts, names)], ignore_index=True
        )
    if isinstance(table := parts[0], GeoDataFrame):
        return table
    cells = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    return _as_layer(place_rows(path, {-1: [*table.columns], **dict(zip(table.index, cells))}))


def _layer_names(path: str) -> list[str]:
    suffix = Path(path).suffix.lower()
    if suffix == ".gpx":
        firsts = {name: geopandas.read_file(path, layer=name, rows=1) for name in GPX_LAYERS}
        return [gpx_layer(path, {name: not first.empty for name, first in firsts.items()})]
    names = [name for name in geopandas.list_layers(path)["name"] if name != STYLES]
    if not names or (len(names) > 1 and suffix not in KML_SUFFIXES):
        raise BagsightError(f"Choose a layer of '{path}' with --layer: {log.list_some(names)}.")
    return names


def _read_layer(path: str, name: str) -> DataFrame:
    """A shapefile that states no encoding is read as Latin-1, though many are in UTF-8."""
    import pyogrio

    table = geopandas.read_file(path, layer=name, fid_as_index=True)
    if pyogrio.read_info(path, layer=name)["encoding"] != "ISO-8859-1":
        return table
    fields = [field for field, kind in table.dtypes.items() if kind.name in ("object", "str")]
    cells = (cell for field in fields for cell in table[field] if isinstance(cell, str))
    texts = [*dict.fromkeys([*table.columns, *cells])]
    meant = dict(zip(texts, redecoded(texts)))
    return table.assign(**{one: table[one].map(meant) for one in fields}).rename(columns=meant)


def _as_layer(table: PointTable) -> GeoDataFrame:
    cells = DataFrame([*table.rows.values()], [*table.rows], table.fields, dtype=object)
    shapes = GeoSeries(table.shapes, cells.index, table.crs or None)
    return GeoDataFrame(cells.drop(columns="geometry", errors="ignore"), geometry=shapes)
