"""A table of features as a file, for jobs outside QGIS."""

from __future__ import annotations

import shutil
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from geopandas import GeoDataFrame

from ..errors import BagsightError
from .output import WriteError, staged

LAYER_SUFFIXES = (".gpkg", ".geojson", ".shp", ".fgb")


@contextmanager
def staged_layer(path: str) -> Iterator[Callable[[GeoDataFrame], None]]:
    """Yield what writes a layer to `path` if the block succeeds. A GeoPackage keeps its others."""
    if (suffix := Path(path).suffix.lower()) not in LAYER_SUFFIXES:
        raise BagsightError(f"The name '{path}' must end in one of: {', '.join(LAYER_SUFFIXES)}.")
    if Path(f"{path}-wal").exists():
        raise BagsightError(
            f"'{path}' is open in another program. Close it, or choose another name."
        )

    def write(table: GeoDataFrame) -> None:
        if suffix == ".gpkg" and Path(path).is_file():
            shutil.copyfile(path, file)
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "'crs' was not provided")
                table.to_file(file, layer=file.stem)
        except RuntimeError as error:
            raise WriteError(path, error) from error

    with staged(path) as file:
        yield write
