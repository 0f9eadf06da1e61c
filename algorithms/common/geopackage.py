"""Through GDAL itself: replacing a GeoPackage's table whole, and reading a new layer back.

The package itself is never replaced, since QGIS may be editing its other tables. Nor is one
transaction enough: when a full disk makes SQLite roll back, GDAL carries on, and spoils the count
and the index of the table that is back under that name. So the new table is copied in under a
spare name, and then the names are swapped.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from zipfile import is_zipfile

from osgeo import gdal, ogr
from qgis.core import QgsDataSourceUri

from ...core.errors import BagsightError
from ...core.io.output import (
    WriteError,
    at_the_end,
    digest,
    draft,
    publish,
    refuse_overwrite,
    waiting,
)
from .layers import file_of_table

_TEXT_FORMATS = (".csv", ".geojson", ".geojsonl", ".geojsons", ".gml", ".gmt", ".jml", ".kml")


@dataclass(frozen=True)
class PackageTable:
    """The table of this `name` in the GeoPackage file `package`. Neither need exist yet."""

    package: Path
    name: str

    @classmethod
    def at(cls, destination: str) -> PackageTable | None:
        """Read a `destination` such as `ogr:dbname='a.gpkg' table="b"`, if it is such a table."""
        package = Path(file_of_table(destination))
        if not destination.startswith("ogr:") or package.suffix.lower() != ".gpkg":
            return None
        return cls(package, QgsDataSourceUri(destination[4:]).table() or package.stem)

    @classmethod
    def among_others(cls, path: str) -> PackageTable | None:
        """Return the table that an output to `path` becomes, if a GeoPackage there has others."""
        package, name = Path(path), Path(path).stem
        if package.suffix.lower() != ".gpkg" or not package.is_file():
            return None
        with suppress(OSError), _raising_failures():
            file = gdal.OpenEx(path, gdal.OF_VECTOR | gdal.OF_RASTER, ["GPKG"])
            tables = (
                [file.GetLayer(k).GetName() for k in range(file.GetLayerCount())] if file else []
            )
            has_rasters = file and (file.RasterCount or file.GetSubDatasets())
            if has_rasters or any(one.encode().lower() != name.encode().lower() for one in tables):
                return cls(package, name)
        return None

    @property
    def source(self) -> str:
        """The address from which QGIS loads the table."""
        return f"{self.package.as_posix()}|layername={self.name}"

    def refuse_any_of(self, destinations: Iterable[str]) -> None:
        """Fail if any of the other outputs' `destinations` is this same table."""
        for other in filter(None, map(self.at, destinations)):
            if other.name.lower() == self.name.lower():
                refuse_overwrite([other.package, self.package], [])

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """Yield the name of a new GeoPackage, whose one table becomes this one on success."""
        with draft(self.package, self.name.lower()) as temporary:
            if self._has_package():
                self._check_package()
            yield temporary
            if not self._has_package():
                if begun := waiting(temporary):  # by another of the run's outputs
                    PackageTable(begun, self.name)._copy_in(temporary, self.name)
                publish(begun or temporary)
                return
            at_the_end(self._swap, self._tidy)
            self._copy_in(temporary, self._spare("new"))
            temporary.unlink()  # which leaves room for the swap

    def _tidy(self) -> None:
        with suppress(OSError):
            self._drop_spares()

    def _has_package(self) -> bool:
        return self.package.exists() and self.package.stat().st_size > 0

    def _check_package(self) -> None:
        try:
            with _raising_failures():
                self._open()
        except OSError as error:
            raise BagsightError(
                f"Cannot add a table to '{self.package}': {str(error).rstrip('.')}. Name a "
                "GeoPackage that you may write to, or a new file."
            ) from error

    def _spare(self, kind: str) -> str:
        return f"bagsight_{kind}_{digest(self.name.lower())}"

    def _copy_in(self, temporary: Path, name: str) -> None:
        self._drop_spares()  # a killed run's
        options = ["-nln", name, "-ds_transaction", "-gt", "unlimited"]
        with _raising_failures():
            if not gdal.VectorTranslate(self._open(), str(temporary), options=options):
                raise OSError("the table cannot be copied in")

    def _swap(self) -> None:
        with _raising_failures() as failures:
            package = self._open()
            # Or SQLite would have the user's views follow the old table to its spare name.
            package.ExecuteSQL("PRAGMA legacy_alter_table = ON")
            package.StartTransaction()
            if old := _find(package, self.name):
                _rename(package, old, self._spare("old"))
            if not failures:
                _rename(package, self._spare("new"), self.name)
            (package.RollbackTransaction if failures else package.CommitTransaction)()
            del package

    def _drop_spares(self) -> None:
        with _raising_failures():
            package = self._open()
            for kind in ("new", "old") if _find(package, self.name) else ("new",):
                if spare := _find(package, self._spare(kind)):
                    package.DeleteLayer(spare)
            del package

    def _open(self) -> gdal.Dataset:
        package = gdal.OpenEx(str(self.package), gdal.OF_VECTOR | gdal.OF_UPDATE, ["GPKG"])
        if package is None:
            raise OSError("it does not open as a GeoPackage")
        return package


def _find(package: gdal.Dataset, name: str) -> str | None:
    """Return a table's own spelling of its name. SQLite ignores the case of ASCII letters only."""
    names = (package.GetLayer(k).GetName() for k in range(package.GetLayerCount()))
    return next((own for own in names if own.encode().lower() == name.encode().lower()), None)


def _rename(package: gdal.Dataset, old: str, new: str) -> None:
    old, new = (name.replace('"', '""') for name in (old, new))
    package.ExecuteSQL(f'ALTER TABLE "{old}" RENAME TO "{new}"')


@contextmanager
def _raising_failures() -> Iterator[list[str]]:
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
            yield failures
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
    try:
        with _raising_failures():
            if (package := gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_UPDATE)) is None:
                raise OSError("it does not open as a GeoPackage")
            codes, table = {value: value for value in values}, package.GetLayer(0)
            package.AddFieldDomain(
                ogr.CreateCodedFieldDomain(field, description, ogr.OFTString, ogr.OFSTNone, codes)
            )
            (coded := ogr.FieldDefn(field, ogr.OFTString)).SetDomainName(field)
            table.AlterFieldDefn(table.FindFieldIndex(field, True), coded, ogr.ALTER_DOMAIN_FLAG)
            del table, package
    except OSError as error:
        raise WriteError(path, error) from error


def reads_back(path: Path, count: int) -> bool:
    """Whether the file at `path` is whole, and gives all its `count` features with no failure.

    Several of GDAL's drivers hide a failed write, and a file that is cut short still opens.
    """
    try:
        with _raising_failures():
            file = gdal.OpenEx(str(path), gdal.OF_VECTOR)
            layers = range(file.GetLayerCount() if file else 0)
            # A shapefile whose table is spoilt still gives its shapes, with no fields.
            found = sum(one.GetFieldCount() > 0 for k in layers for one in file.GetLayer(k))
            del file
    except OSError:
        return False
    return found >= count and all(_ends_whole(one, count) for one in path.parent.iterdir())


def _ends_whole(file: Path, count: int) -> bool:
    if file.suffix in (".ods", ".xlsx"):
        return is_zipfile(file)
    has_lines = count > 0 or file.suffix == ".csv"  # which always has its header
    return not (has_lines and file.suffix in _TEXT_FORMATS) or file.read_bytes().endswith(b"\n")
