"""The rasters in a folder of flights, and the table of what became of each."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import rasterio
from pandas import DataFrame

from ... import log
from ...data.sources import RasterSource
from ...errors import BagsightError
from ...io.layer_file import claim_table, write_table
from ...io.output import Outputs, PathLike
from ...io.paths import resolved
from ...io.products.product_cube import open_product
from ...io.raster.opening import RASTER_SUFFIXES
from ...io.raster.scene import open_cube
from ...progress import Progress, check_cancelled, job

MAX_FLIGHTS = 500
RESULTS = "bagsight-"  # begins the name of each folder of results
ENVI_SUFFIXES = (".dat", ".raw", ".bil", ".bip", ".bsq", ".img", "")
ARCHIVE_SUFFIXES = (".zip", ".tar")


@dataclass(frozen=True)
class Flight:
    """A raster's file, a name that tells it from the others, and whether it lies on the Earth."""

    path: Path
    name: str
    is_on_earth: bool


@job
def is_product(path: PathLike, *, progress: Progress | None = None) -> bool:
    """Whether a file or a folder is, or belongs to, a sensor's product."""
    with rasterio.Env():
        if (cube := open_product(RasterSource.of(path))) is None:
            return False
        with closing(cube):
            return True


@job
def flights_in(folder: PathLike, *, progress: Progress | None = None) -> list[Flight]:
    """Return each spectral raster or product in a folder and the folders within it.

    A raster of one band is a mask or a map, and is passed over. A file that cannot be opened is
    kept, so that its run says why.
    """
    flights: list[Flight] = []
    read: set[str] = set()
    for path in _raster_files(Path(folder)):
        if resolved(path) in read:
            continue
        is_on_earth = True
        try:
            with log.held_back(), open_cube(path) as cube:
                read |= {*map(resolved, cube.files)}
                is_on_earth = cube.grid.footprint is not None
                if cube.bands.total < 2:
                    continue
        except BagsightError:
            pass
        flights.append(Flight(path, "_".join(path.relative_to(folder).parts), is_on_earth))
        if len(flights) > MAX_FLIGHTS:
            raise BagsightError(f"'{folder}' has over {MAX_FLIGHTS} rasters. Choose a part of it.")
    if not flights:
        raise BagsightError(f"There is no raster of several bands in '{folder}'.")
    return flights


def _raster_files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        check_cancelled()
        folders[:] = sorted(one for one in folders if not one.startswith((".", RESULTS)))
        present = {name.lower() for name in names}
        for path in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
            headers = {f"{path.stem}.hdr".lower(), f"{path.name}.hdr".lower()}
            is_envi = path.suffix.lower() in ENVI_SUFFIXES and headers & present
            if is_envi or path.suffix.lower() in RASTER_SUFFIXES + ARCHIVE_SUFFIXES:
                yield path


@job
def write_summary(
    rows: Sequence[Mapping[str, object]], path: PathLike, *, progress: Progress | None = None
) -> None:
    """Write a row for each flight as a CSV table, with any notes last."""
    table = DataFrame(rows, dtype=object)
    table = table[sorted(table.columns, key=lambda name: name == "notes")]
    with Outputs() as outputs:
        write_table(table, claim_table(outputs, os.fspath(path)))
