"""Files of many tables, which no output may replace whole.

A file is looked at through SQLite, since to close it as a plain file would drop QGIS's locks on it.
"""

from __future__ import annotations

import re
import sqlite3
from contextlib import closing
from pathlib import Path

from ..errors import BagsightError
from .geopackage import connect
from .paths import readable, sqlite_address, unlimited

OTHER_KINDS = (".xlsx", ".xls", ".ods", ".mdb", ".accdb", ".duckdb")
_BOOKKEEPING = re.compile(r"geometry_columns|spatial_ref_sys|sqlite_.*")  # in any file of GDAL's


def names_in(path: Path) -> list[str]:
    """List the tables and views of any SQLite database at `path`, less those that GDAL adds."""
    if not _is_sqlite(path):
        return []
    try:
        with closing(connect(path)) as database:
            rows = database.execute(
                "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"
            )
            return [name for (name,) in rows if not _BOOKKEEPING.fullmatch(name)]
    except sqlite3.Error as error:
        raise BagsightError(
            f"Cannot write '{readable(path)}': the file that is there cannot be read ({error}). "
            "Check your rights to it, and that no other program is using it."
        ) from error


def _is_sqlite(path: Path) -> bool:
    """Whether a file is a database. This takes no lock, since some network drives grant none."""
    if not unlimited(path).is_file():
        return False
    try:
        with closing(sqlite3.connect(f"{sqlite_address(path)}?immutable=1", uri=True)) as database:
            database.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return "not a database" not in str(error)
    return True


def is_stored_as(table: str, name: str) -> bool:
    """Whether GDAL may have stored a table under this name. It changes case and punctuation."""
    return re.sub(r"\W", "_", table.lower()) == re.sub(r"\W", "_", name.lower())


def require_no_tables(path: Path, is_layer: bool) -> None:
    """Refuse to replace a database or a workbook.

    A layer may replace a database whose only table is named after the file.
    """
    if is_layer:
        if not all(is_stored_as(path.stem, name) for name in names_in(path)):
            raise BagsightError(
                f"'{readable(path)}' holds other tables, which the output would delete. Name a "
                "new file, or a GeoPackage, in which only one table changes."
            )
    elif names_in(path) or (path.suffix.lower() in OTHER_KINDS and unlimited(path).exists()):
        raise BagsightError(
            f"'{readable(path)}' is a database or a workbook. This output is no table, and would "
            "replace all of it. Choose another name."
        )
