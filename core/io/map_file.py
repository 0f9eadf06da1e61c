"""A map on a scene's own grid, written as a float32 GeoTIFF."""

from collections.abc import Callable
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import rasterio
from rasterio.crs import CRS
from rasterio.errors import RasterioIOError
from rasterio.io import DatasetWriter
from rasterio.windows import Window

from ..errors import BagsightError
from ..progress import Progress
from .focal import Focal, Pieces
from .opening import ignoring_missing_georeference, open_quietly
from .output import PathLike, staged
from .scene import Scene

GEOTIFF_SUFFIXES = (".tif", ".tiff")
JOB_TAG = "BAGSIGHT_JOB"
TILE_SIDE = 256


@dataclass(frozen=True, eq=False)
class MapFile:
    """`names` are those of the bands. A `job` is kept in a tag, for a rerun to know the map by.

    A `focal` filter runs over the finished scores, so that the cube is still read only once.
    """

    scene: Scene
    names: list[str]
    job: str = ""
    focal: Focal | None = None
    tile_pixels: int | None = None

    def write(
        self, path: PathLike, pieces: Callable[[Progress], Pieces], progress: Progress
    ) -> int:
        """Write the map whole or not at all, and return how many pixels have a score."""
        with staged_raster(path) as temporary:
            share = 0.8 if self.focal else 1.0
            count = self._write(temporary, pieces, progress.part(0, share))
            if self.focal:
                plain = temporary.rename(temporary.with_suffix(".pixels"))
                filtered = partial(self.focal.over, plain, self.tile_pixels)
                self._write(temporary, filtered, progress.part(share, 1))
                plain.unlink()
        return count

    def _write(self, path: Path, pieces: Callable[[Progress], Pieces], progress: Progress) -> int:
        count, windows = 0, []
        with self._create(path) as output, closing(pieces(progress.part(0, 0.97))) as scored:
            output.descriptions = self.names
            if self.job:
                output.update_tags(**{JOB_TAG: self.job})
            for window, scores in scored:
                output.write(scores.astype(np.float32, copy=False), window=window)
                count += int(np.count_nonzero(~np.isnan(scores[0])))
                windows.append(window)
        if not count:
            raise BagsightError("The mask covers no valid pixel of the raster.")
        # GDAL writes most of the file as it closes, and rasterio hides a failure then.
        if _count_scores(path, windows, progress.part(0.97, 1)) != count:
            raise OSError("the file does not read back whole")
        progress.report(1)
        return count

    def _create(self, path: Path) -> DatasetWriter:
        dataset, options = self.scene.dataset, _georeference(self.scene)
        # Written in tiles, a file in strips would have each strip read and written many times.
        if dataset.width > (TILE_SIDE if self.focal else self.scene.layout.columns):
            options |= {"tiled": True, "blockxsize": TILE_SIDE, "blockysize": TILE_SIDE}
        with ignoring_missing_georeference():
            return rasterio.open(
                path,
                "w",
                driver="GTiff",
                width=dataset.width,
                height=dataset.height,
                count=len(self.names),
                dtype="float32",
                nodata=np.nan,
                bigtiff="if_safer",
                **options,
            )


def job_of(path: PathLike) -> str:
    """Return the job that a map is tagged with, or "" if there is no such map."""
    with suppress(RasterioIOError), open_quietly(str(path)) as written:
        return str(written.tags().get(JOB_TAG, ""))
    return ""


def staged_raster(path: PathLike) -> AbstractContextManager[Path]:
    """Stage a GeoTIFF. The statistics and overviews of the one that it replaces go with that."""
    check_map_name(path)
    return staged(path, stale=[f"{path}.aux.xml", f"{path}.ovr"])


def check_map_name(path: PathLike) -> None:
    if Path(path).suffix.lower() not in GEOTIFF_SUFFIXES:
        raise BagsightError(f"The map is a GeoTIFF, so its name must end in .tif: '{path}'.")


def _count_scores(path: Path, windows: list[Window], progress: Progress) -> int | None:
    """Count the scores in a written map, or return `None` if it cannot be read."""
    count = 0
    with suppress(RasterioIOError), open_quietly(str(path)) as written:
        for done, window in enumerate(windows):
            progress.report(done / len(windows))
            count += int(np.count_nonzero(~np.isnan(written.read([1], window=window))))
        return count
    return None


def _georeference(scene: Scene) -> dict[str, object]:
    if not scene.dataset.transform.is_identity:
        return {"crs": scene.crs, "transform": scene.dataset.transform}
    points, crs = scene.dataset.gcps
    # rasterio cannot write control points without a CRS, but takes an empty one.
    return {"crs": scene.crs or crs or CRS(), "gcps": points, "rpcs": scene.dataset.rpcs}
