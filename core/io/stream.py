"""The block stream that serves every map: valid pixels out, one score for each back in."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
from rasterio.crs import CRS
from rasterio.errors import RasterioIOError
from rasterio.windows import Window

from ..data.arrays import Flags, Floats, Scorer
from ..errors import BagsightError
from ..progress import Progress
from .output import PathLike, staged
from .regions import Region
from .scene import Scene, ignoring_missing_georeference, is_complete

BLOCK_PIXELS = 2**15
BLOCK_VALUES = 2**22
GEOTIFF_SUFFIXES = (".tif", ".tiff")


@dataclass(frozen=True, eq=False)
class Block:
    """The valid pixels of a window, and the span of the progress bar that they stand for."""

    window: Window
    valid: Flags
    pixels: Floats
    progress: Progress


@dataclass(frozen=True, eq=False)
class Stream:
    """A scene, or its part under a mask, in blocks of at most `block_pixels` pixels."""

    scene: Scene
    mask: Region | None = None
    block_pixels: int | None = None

    def blocks(self, progress: Progress) -> Iterator[Block]:
        windows = self._windows()
        for window, step in zip(windows, progress.split(len(windows)), strict=True):
            step.report(0)
            valid = np.ones((window.height, window.width), bool)
            if self.mask:
                valid = self.mask.covers(window)
            if valid.any():
                values = self.scene.read(window)
                valid &= is_complete(values)
                yield Block(window, valid, values[valid], step)

    def write_map(
        self,
        path: PathLike,
        score: Scorer,
        name: str,
        progress: Progress,
    ) -> int:
        """Write the scores as a float32 GeoTIFF, with NaN for nodata; return how many there are."""
        if Path(path).suffix.lower() not in GEOTIFF_SUFFIXES:
            raise BagsightError(f"The map is a GeoTIFF, so its name must end in .tif: '{path}'.")
        with staged(path) as temporary:
            count = self._write(temporary, score, name, progress.part(0, 0.97))
            if not count:
                raise BagsightError("The mask covers no valid pixel of the raster.")
            # GDAL writes most of the file as it closes, and rasterio hides a failure then.
            if self._count_scores(temporary, progress.part(0.97, 1)) != count:
                raise OSError("the file does not read back whole")
            progress.report(1)
        for suffix in (".aux.xml", ".ovr"):  # statistics and overviews of the map just replaced
            Path(f"{path}{suffix}").unlink(missing_ok=True)
        return count

    def _write(self, path: Path, score: Scorer, name: str, progress: Progress) -> int:
        count = 0
        with self._create(path) as output:
            output.set_band_description(1, name)
            for block in self.blocks(progress):
                scores = np.full(block.valid.shape, np.nan, np.float32)
                scores[block.valid] = score(block.pixels, block.progress)
                output.write(scores, 1, window=block.window)
                count += int(np.count_nonzero(~np.isnan(scores)))
        return count

    def _count_scores(self, path: Path, progress: Progress) -> int | None:
        """Count the scores in a written map, or return `None` if it cannot be read."""
        count, windows = 0, self._windows()
        with (
            suppress(RasterioIOError),
            ignoring_missing_georeference(),
            rasterio.open(path) as written,
        ):
            for done, window in enumerate(windows):
                progress.report(done / len(windows))
                count += int(np.count_nonzero(~np.isnan(written.read(1, window=window))))
            return count
        return None

    def _windows(self) -> list[Window]:
        """Cut the scene along the file's own blocks, so that none is decoded twice."""
        height, width = self.scene.dataset.shape
        size = self.block_pixels or min(BLOCK_PIXELS, BLOCK_VALUES // len(self.scene.bands))
        file_rows, file_columns = self.scene.dataset.block_shapes[0]
        columns = min(width, size, file_columns * max(size // (file_rows * file_columns), 1))
        rows = size // columns
        swath = max(rows - rows % file_rows, file_rows)
        return [
            Window(left, top, min(columns, width - left), min(rows, bottom - top))
            for first in range(0, height, swath)
            for bottom in [min(first + swath, height)]
            for left in range(0, width, columns)
            for top in range(first, bottom, rows)
        ]

    def _create(self, path: Path) -> rasterio.io.DatasetWriter:
        dataset = self.scene.dataset
        with ignoring_missing_georeference():
            return rasterio.open(
                path,
                "w",
                driver="GTiff",
                width=dataset.width,
                height=dataset.height,
                count=1,
                dtype="float32",
                nodata=np.nan,
                bigtiff="if_safer",
                **_georeference(self.scene),
            )


def _georeference(scene: Scene) -> dict[str, object]:
    if not scene.dataset.transform.is_identity:
        return {"crs": scene.crs, "transform": scene.dataset.transform}
    points, crs = scene.dataset.gcps
    # rasterio cannot write control points without a CRS, but takes an empty one.
    return {"crs": scene.crs or crs or CRS(), "gcps": points, "rpcs": scene.dataset.rpcs}
