"""What QGIS cannot do for a new layer's file, done through GDAL itself."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from osgeo import gdal, ogr

from ...core.io.draft import NOT_WHOLE


@contextmanager
def _raising_failures() -> Iterator[None]:
    """Collect GDAL's failures, also those as a file closes, and raise the first at the end."""
    failures: list[str] = []

    def note(level: int, number: int, message: str) -> None:
        if level >= gdal.CE_Failure:
            failures.append(message)

    with ExitStack() as stack:
        # Any plugin may have turned exceptions on, and before GDAL 3.7 they must be left so.
        for module in (gdal, ogr) if hasattr(gdal, "ExceptionMgr") else ():
            stack.enter_context(module.ExceptionMgr(useExceptions=False))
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
    """Give a `field` at `path` coded `values` and their `description`, which make a drop-down.

    QGIS 3.40's own call for this leaves the file open, so that Windows could not move it.
    """
    with _raising_failures():
        package = gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_UPDATE)
        if package is None or not package.GetLayerCount():
            raise OSError(NOT_WHOLE)
        codes, table = {value: value for value in values}, package.GetLayer(0)
        package.AddFieldDomain(
            ogr.CreateCodedFieldDomain(field, description, ogr.OFTString, ogr.OFSTNone, codes)
        )
        (coded := ogr.FieldDefn(field, ogr.OFTString)).SetDomainName(field)
        table.AlterFieldDefn(table.FindFieldIndex(field, True), coded, ogr.ALTER_DOMAIN_FLAG)
        del table, package


def count_features(path: Path) -> int | None:
    """Read every feature of the file at `path`, and count them, or return `None` on a failure."""
    try:
        with _raising_failures():
            file = gdal.OpenEx(str(path), gdal.OF_VECTOR)
            layers = range(file.GetLayerCount() if file else 0)
            # A shapefile whose table is spoilt still gives its shapes, with no fields.
            count = sum(one.GetFieldCount() > 0 for k in layers for one in file.GetLayer(k))
            del file
    except OSError:
        return None
    return count
