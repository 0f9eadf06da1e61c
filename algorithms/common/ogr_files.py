"""What QGIS cannot do for a layer's file, done through GDAL itself.

`core` reads its own layers back with geopandas. That cannot serve here, where a user's features
are copied: shapely refuses shapes that QGIS keeps, such as a line of one point.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from osgeo import gdal, ogr

from ...core.io.draft import NOT_WHOLE
from ...core.io.layer_file import Tally


@contextmanager
def _raising_failures() -> Iterator[None]:
    """Collect GDAL's failures, also those as a file closes, and raise the first at the end."""
    failures: list[str] = []

    def note(level: int, number: int, message: str) -> None:
        if level >= gdal.CE_Failure:
            failures.append(message)

    # Any plugin may have turned exceptions on.
    with gdal.ExceptionMgr(useExceptions=False), ogr.ExceptionMgr(useExceptions=False):
        gdal.PushErrorHandler(note)
        try:
            yield
        except RuntimeError as error:
            failures.append(str(error))
        finally:
            gdal.PopErrorHandler()
    if failures:
        raise OSError(failures[0].rpartition("failed: ")[2])  # less the SQL


def store_drop_down(path: Path, field: str, values: Iterable[str], description: str) -> None:
    """Store a field's allowed values in a GeoPackage, so that QGIS offers them in a drop-down.

    QGIS 3.40's own call for this leaves the file open, so that Windows could not move it.
    """
    with _raising_failures():
        package = gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_UPDATE)
        if package is None or not package.GetLayerCount():
            raise OSError(NOT_WHOLE)
        codes = {value: value for value in values}
        package.AddFieldDomain(
            ogr.CreateCodedFieldDomain(field, description, ogr.OFTString, ogr.OFSTNone, codes)
        )
        coded = ogr.FieldDefn(field, ogr.OFTString)
        coded.SetDomainName(field)
        table = package.GetLayer(0)
        table.AlterFieldDefn(table.FindFieldIndex(field, True), coded, ogr.ALTER_DOMAIN_FLAG)
        del table, package


def read_tally(path: Path) -> Tally | None:
    """Read every feature of a file and sum them up. Return `None` if that fails."""
    tally = Tally(has_shapes=False)
    try:
        with _raising_failures():
            file = gdal.OpenEx(str(path), gdal.OF_VECTOR)
            for number in range(file.GetLayerCount() if file else 0):
                _add_layer(tally, file.GetLayer(number))
            del file
    except OSError:
        return None
    return tally


def _add_layer(tally: Tally, layer: ogr.Layer) -> None:
    tally.has_shapes |= layer.GetGeomType() != ogr.wkbNone
    if (crs := layer.GetSpatialRef()) is not None:
        tally.has_crs, tally.is_in_degrees = True, bool(crs.IsGeographic())
    has_key = bool(layer.GetFIDColumn())  # which may have been a feature's only value
    for feature in layer:
        fields = range(feature.GetFieldCount())
        tally.features += 1
        if has_key or any(map(feature.IsFieldSetAndNotNull, fields)):
            tally.valued += 1
        if (shape := feature.GetGeometryRef()) is not None:
            tally.vertices += _vertices(shape)
            tally.largest = max(tally.largest, *map(abs, shape.GetEnvelope()))


def _vertices(shape: ogr.Geometry) -> int:
    parts = map(shape.GetGeometryRef, range(shape.GetGeometryCount()))
    return int(sum(map(_vertices, parts)) or shape.GetPointCount())


def layers_in(path: Path) -> dict[str, bool]:
    """Return the name of each layer that GDAL finds at `path`, and whether it has any feature."""
    layers = {}
    with suppress(OSError), _raising_failures():
        file = gdal.OpenEx(str(path), gdal.OF_VECTOR) if path.exists() else None
        for layer in map(file.GetLayer, range(file.GetLayerCount())) if file else ():
            layers[layer.GetName()] = layer.GetNextFeature() is not None
        del file
    return layers
