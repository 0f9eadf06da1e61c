"""Replacing one table of a GeoPackage, in a transaction, with the only table of another.

The package itself is never replaced, since other programs may be editing its other tables. This
goes through SQLite and not GDAL, which carries on after a full disk has made SQLite roll back.
Nothing here opens a package as a plain file: closing it would drop the locks that QGIS holds on it.
"""

from __future__ import annotations

import os
import re
import sqlite3
import struct
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import BagsightError
from .draft import WriteError
from .paths import readable, sqlite_address, unlimited

Row = dict[str, Any]
WAIT_SECONDS = 30  # for another program to finish saving
SYSTEMS, CONTENTS, GEOMETRIES = "gpkg_spatial_ref_sys", "gpkg_contents", "gpkg_geometry_columns"
CONSTRAINTS, EXTENSIONS = "gpkg_data_column_constraints", "gpkg_extensions"
# The package's own tables that have rows about each of the user's.
CATALOGUES = (CONTENTS, GEOMETRIES, "gpkg_ogr_contents", "gpkg_data_columns", EXTENSIONS)
WKT2_COLUMNS = {"definition_12_063": "TEXT NOT NULL DEFAULT 'undefined'", "epoch": "DOUBLE"}
FIRST_CUSTOM_SYSTEM = 100_000
IS_LITTLE_ENDIAN, IS_EMPTY = 0b1, 0b10000  # flags in a geometry's header
_CREATE = re.compile(r"CREATE (?:VIRTUAL |UNIQUE )?(?:TABLE|INDEX|TRIGGER) ")


@dataclass(frozen=True)
class NewTable:
    """A table to replace in a package, and the draft GeoPackage that holds its successor."""

    package: Path
    name: str
    draft: Path


@dataclass(frozen=True)
class _Package:
    """One of the databases of a connection."""

    connection: sqlite3.Connection
    schema: str = "main"

    def run(self, sql: str, *values: object) -> sqlite3.Cursor:
        return self.connection.execute(sql, values)

    def name(self, table: str) -> str:
        return f"{self.schema}.{_quoted(table)}"

    def columns(self, table: str) -> list[str]:
        return [row[1] for row in self.run(f"PRAGMA {self.schema}.table_info({_quoted(table)})")]

    def select(self, columns: str, table: str) -> sqlite3.Cursor:
        return self.run(f"SELECT {columns} FROM {self.name(table)}")  # nosec B608

    def rows(self, table: str) -> list[Row]:
        """Return a table's rows, or none if there is no such table."""
        if not (names := self.columns(table)):
            return []
        return [dict(zip(["rowid", *names], row)) for row in self.select("rowid, *", table)]

    def rows_about(self, catalogue: str, table: str) -> list[Row]:
        return [row for row in self.rows(catalogue) if is_same_name(row["table_name"] or "", table)]

    def insert(self, table: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        names, marks = ", ".join(map(_quoted, columns)), ", ".join("?" for _ in columns)
        sql = f"INSERT INTO {self.name(table)} ({names}) VALUES ({marks})"  # nosec B608
        self.connection.executemany(sql, rows)

    def add(self, table: str, row: Row, rowid: int | None = None) -> None:
        """Add a row, less any column that this version of the standard lacks."""
        known = {name: row[name] for name in self.columns(table) if name in row}
        if rowid is not None:
            known["rowid"] = rowid
        self.insert(table, [*known], [[*known.values()]])

    def delete(self, table: str, rows: Iterable[Row]) -> None:
        for row in rows:
            self.run(f"DELETE FROM {self.name(table)} WHERE rowid = ?", row["rowid"])  # nosec B608

    def definitions(self, table: str) -> list[str]:
        """Return the SQL that makes a table, and then that of its indexes and triggers."""
        rows = self.select("type, tbl_name, sql", "sqlite_master")
        own = [(kind, sql) for kind, name, sql in rows if name == table and sql]
        extras = sorted(sql for kind, sql in own if kind != "table")
        return [sql for kind, sql in own if kind == "table"] + extras

    def create(self, sql: str) -> None:
        self.run(_CREATE.sub(rf"\g<0>{self.schema}.", sql, count=1))

    def spatial_indexes(self, table: str) -> list[str]:
        names = (
            f"rtree_{row['table_name']}_{row['column_name']}"
            for row in self.rows_about(GEOMETRIES, table)
        )
        return [name for name in names if self.columns(f"{name}_rowid")]


def is_same_name(name: str, other: str) -> bool:
    """Whether two names mean one table. SQLite ignores the case of ASCII letters only."""
    return os.fsencode(name).lower() == os.fsencode(other).lower()


def tables_of(path: Path) -> dict[str, str] | None:
    """Return the kind of each layer at `path` by its name, or `None` if no database is there."""
    if not unlimited(path).is_file():
        return None
    try:
        with closing(connect(path)) as connection:
            package = _Package(connection)
            if not (kinds := dict(package.select("name, type", "sqlite_master"))):
                return None
            layers = package.select("table_name, data_type", CONTENTS)
            return {name: "view" if kinds.get(name) == "view" else kind for name, kind in layers}
    except sqlite3.Error as error:
        if "not a database" in str(error):
            return None
        raise _refusal(path, str(error)) from error


def check_table(path: Path, name: str, is_named: bool) -> None:
    """Refuse a table that cannot be written to this file.

    A file that is no database is simply replaced, unless the user has named a table in it.
    """
    tables = tables_of(path)
    if tables is None:
        if is_named and unlimited(path).is_file() and unlimited(path).stat().st_size:
            raise _refusal(path, "it is no GeoPackage")
        return
    if not os.access(unlimited(path), os.W_OK):
        raise _refusal(path, "it is read-only")
    for own, kind in tables.items():
        if is_same_name(own, name) and kind not in ("features", "attributes", "aspatial"):
            raise BagsightError(
                f"'{readable(path)}' has a raster or a view called '{own}', which the output would "
                "replace. Choose another name."
            )


def is_sound(path: Path) -> bool:
    """Whether the new GeoPackage at `path` is whole, and has every shape in its spatial index."""
    try:
        with closing(connect(path)) as connection:
            package = _Package(connection)
            for row in package.rows(GEOMETRIES):
                table, column = row["table_name"], _quoted(row["column_name"])
                flags = package.select(f"substr({column}, 4, 1)", table)
                shapes = sum(1 for (flag,) in flags if flag and not flag[0] & IS_EMPTY)
                for index in package.spatial_indexes(table):
                    # An R-tree's own plain table, which any build of SQLite can read.
                    if package.select("count(*)", f"{index}_rowid").fetchone()[0] < shapes:
                        return False
            return bool(package.run("PRAGMA quick_check").fetchone() == ("ok",))
    except sqlite3.Error:
        return False


@contextmanager
def replacing(tables: Sequence[NewTable]) -> Iterator[None]:
    """Replace tables in one transaction, which is committed if the block succeeds."""
    paths = list(dict.fromkeys(table.package for table in tables))
    if not paths:
        yield
        return
    schemas = {path: f"package_{number}" for number, path in enumerate(paths)} | {paths[0]: "main"}
    for path in paths:
        _require_rewritable(path)
    suspects = paths
    try:
        with closing(connect(paths[0])) as connection:  # which rolls back what is not committed
            for path in paths[1:]:
                connection.execute("ATTACH ? AS ?", (_address(path), schemas[path]))
            for schema in schemas.values():  # so that a full disk shows before the commit
                connection.execute(f"PRAGMA {schema}.cache_size = 1")
            connection.execute("PRAGMA foreign_keys = OFF")
            connection.execute("BEGIN IMMEDIATE")
            for table in tables:
                suspects = [table.package]
                with closing(connect(table.draft)) as draft:
                    package = _Package(connection, schemas[table.package])
                    _replace(package, table.name, _Package(draft))
            suspects = paths
            yield
            connection.execute("COMMIT")
    except sqlite3.Error as error:
        for path in paths:
            _finish_rollback(path)
        raise WriteError("' or '".join(map(readable, suspects)), error) from error


def _finish_rollback(path: Path) -> None:
    """Roll back a failed write. SQLite leaves that to the next reader, and GDAL's would fail."""
    with suppress(sqlite3.Error), closing(connect(path)) as connection:
        _Package(connection).select("count(*)", "sqlite_master")


def _require_rewritable(path: Path) -> None:
    """Refuse a file over the size that `ulimit -f` allows, where not even a rollback can write."""
    if sys.platform != "win32":
        import resource

        limit, _ = resource.getrlimit(resource.RLIMIT_FSIZE)
        if limit != resource.RLIM_INFINITY and path.stat().st_size > limit:
            raise WriteError(path, "File too large")


def _replace(package: _Package, name: str, draft: _Package) -> None:
    (contents,) = draft.rows(CONTENTS)
    table = contents["table_name"]
    for old in (*package.spatial_indexes(name), name):
        package.run(f"DROP TABLE IF EXISTS {package.name(old)}")
    notes = package.rows_about("gpkg_metadata_reference", name)
    of_parts = [row for row in notes if row["reference_scope"] != "table"]
    package.delete("gpkg_metadata_reference", of_parts)

    system = _adopt_system(package, draft, contents["srs_id"])
    _copy_catalogues(package, draft, table, system)
    for index in draft.spatial_indexes(table):
        package.create(draft.definitions(index)[0])
        package.insert(index, draft.columns(index), draft.select("*", index))
    definition, *extras = draft.definitions(table)
    package.create(definition)
    columns = draft.columns(table)
    rows: Iterable[Any] = draft.select("*", table)
    for geometry in draft.rows_about(GEOMETRIES, table):
        rows = _in_system(rows, columns.index(geometry["column_name"]), system)
    package.insert(table, columns, rows)
    for sql in extras:  # only now, since the triggers call functions that only GDAL has
        package.create(sql)


def _copy_catalogues(package: _Package, draft: _Package, table: str, system: int | None) -> None:
    for catalogue in (*CATALOGUES, CONSTRAINTS):
        if draft.rows(catalogue) and not package.columns(catalogue):
            package.create(draft.definitions(catalogue)[0])
    for catalogue in CATALOGUES:
        old = package.rows_about(catalogue, table)
        package.delete(catalogue, old)
        # The table keeps its place, as a layer that names none shows the package's first.
        places = (row["rowid"] for row in old if catalogue in (CONTENTS, GEOMETRIES))
        titles = {row.get("identifier") for row in package.rows(catalogue)}
        for row in draft.rows_about(catalogue, table):
            if row.get("identifier") in titles:
                row["identifier"] = None
            package.add(catalogue, row | {"srs_id": system}, next(places, None))
    known = {row["constraint_name"] for row in package.rows(CONSTRAINTS)}
    for row in draft.rows(CONSTRAINTS):
        if row["constraint_name"] not in known:
            package.add(CONSTRAINTS, row)
    declared = {(row["table_name"], row["extension_name"]) for row in package.rows(EXTENSIONS)}
    for row in draft.rows(EXTENSIONS):
        is_used = row["table_name"] in (*CATALOGUES, CONSTRAINTS, SYSTEMS)
        if is_used and (row["table_name"], row["extension_name"]) not in declared:
            package.add(EXTENSIONS, row)


def _adopt_system(package: _Package, draft: _Package, number: int | None) -> int | None:
    """Return the package's number for a CRS of the draft. Each numbers its custom ones alike."""
    for column, kind in WKT2_COLUMNS.items():
        if column in draft.columns(SYSTEMS) and column not in package.columns(SYSTEMS):
            package.run(f"ALTER TABLE {package.name(SYSTEMS)} ADD COLUMN {column} {kind}")
    wanted = next((row for row in draft.rows(SYSTEMS) if row["srs_id"] == number), None)
    if wanted is None:
        return number
    known = {row["srs_id"]: _system_key(row) for row in package.rows(SYSTEMS)}
    for own, key in known.items():
        if key == _system_key(wanted):
            return int(own)
    if number in known:
        number = max(FIRST_CUSTOM_SYSTEM, max(known) + 1)
    package.add(SYSTEMS, {"definition_12_063": "undefined"} | wanted | {"srs_id": number})
    return number


def _system_key(row: Row) -> tuple[object, ...]:
    if row["organization"].upper() == "EPSG":
        return "EPSG", row["organization_coordsys_id"], row.get("epoch")
    in_wkt2 = row.get("definition_12_063") if row["definition"] == "undefined" else None
    return row["srs_name"], row["definition"], in_wkt2 or "undefined", row.get("epoch")


def _in_system(rows: Iterable[Any], column: int, system: int | None) -> Iterator[list[Any]]:
    """Give each geometry the number of its CRS, which is in the second four bytes of its header."""
    for row in map(list, rows):
        if shape := row[column]:
            number = struct.pack("<i" if shape[3] & IS_LITTLE_ENDIAN else ">i", system)
            row[column] = shape[:4] + number + shape[8:]
        yield row


def connect(path: Path) -> sqlite3.Connection:
    """Open the database at `path`, which must be there."""
    return sqlite3.connect(_address(path), timeout=WAIT_SECONDS, isolation_level=None, uri=True)


def _address(path: Path) -> str:
    return f"{sqlite_address(path)}?mode=rw"


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _refusal(path: Path, cause: str) -> BagsightError:
    return BagsightError(
        f"Cannot add a table to '{readable(path)}': {cause}. Name a GeoPackage that you may write "
        "to, or a new file."
    )
