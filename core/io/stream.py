"""The block stream that serves every map: valid pixels out, one score for each back in."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import rasterio
from rasterio.crs import CRS
from rasterio.errors import RasterioIOError
from rasterio.windows import Window

from ..data.arrays import Flags, Floats, Scorer
from ..errors import BagsightError
from ..progress import Progress
from .focal import Focal, Pieces
from .opening import ignoring_missing_georeference
from .output import PathLike, staged
from .regions import Region
from .scene import Scene, is_complete

BLOCK_PIXELS = 2**15
BLOCK_VALUES = 2**22
GEOTIFF_SUFFIXES = (".tif", ".tiff")


@dataclass(frozen=True, eq=False)
class Block:
    """The valid pixels of a window, and the span of the progress bar that they stand for."""

    window: Window
    valid: Flags
    pixels: Floats
    has_gaps: bool  # whether nodata hid a pixel that was asked for
    progress: Progress


@dataclass(frozen=True, eq=False)
class Stream:
    """A scene, or its part under a mask, in blocks of at most `block_pixels` pixels."""

    scene: Scene
    mask: Region | None = None
    block_pixels: int | None = None

    def blocks(self, progress: Progress) -> Iterator[Block]:
        windows = self.windows()
        for window, step in zip(windows, progress.split(len(windows)), strict=True):
            step.report(0)
            wanted = np.ones((window.height, window.width), bool)
            if self.mask:
                wanted = self.mask.covers(window)
            if wanted.any():
                values = self.scene.read(window)
                valid = wanted & is_complete(values)
                yield Block(window, valid, values[valid], bool((wanted & ~valid).any()), step)

    def write_map(
        self,
        path: PathLike,
        score: Scorer,
        name: str,
        progress: Progress,
        focal: Focal | None = None,
        band_names: Sequence[str] = (),
    ) -> None:
        """Write the scores as a float32 GeoTIFF, with NaN for nodata.

        With `band_names`, each pixel has a row of scores, one for each band.
        A `focal` filter runs over the finished scores, so that the cube is still read only once.
        """
        names = list(band_names) or [name]
        with staged_raster(path) as temporary:
            share = 0.8 if focal else 1.0
            scores = partial(self._scores, score, len(names))
            count = self._write(temporary, scores, names, progress.part(0, share))
            if focal:
                plain = temporary.rename(temporary.with_suffix(".pixels"))
                filtered = partial(focal.over, plain, self.block_pixels)
                self._write(temporary, filtered, names, progress.part(share, 1))
                plain.unlink()
        total, bands = self.scene.dataset.width * self.scene.dataset.height, len(self.scene.bands)
        progress.info(f"Scored {count} of {total} pixels with {name}, on {bands} bands.")

    def _scores(self, score: Scorer, count: int, progress: Progress) -> Pieces:
        for block in self.blocks(progress):
            scores = np.full((count, *block.valid.shape), np.nan)
            scores[:, block.valid] = score(block.pixels, block.progress).T
            yield block.window, scores

    def _write(
        self, path: Path, pieces: Callable[[Progress], Pieces], names: list[str], progress: Progress
    ) -> int:
        count = 0
        with self._create(path, len(names)) as output:
            output.descriptions = names
            for window, scores in pieces(progress.part(0, 0.97)):
                output.write(scores.astype(np.float32), window=window)
                count += int(np.count_nonzero(~np.isnan(scores[0])))
        if not count:
            raise BagsightError("The mask covers no valid pixel of the raster.")
        # GDAL writes most of the file as it closes, and rasterio hides a failure then.
        if self._count_scores(path, progress.part(0.97, 1)) != count:
            raise OSError("the file does not read back whole")
        progress.report(1)
        return count

    def _count_scores(self, path: Path, progress: Progress) -> int | None:
        """Count the scores in a written map, or return `None` if it cannot be read."""
        count, windows = 0, self.windows()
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

    def windows(self) -> list[Window]:
        """Cut the scene along the file's own blocks, so that none is decoded twice."""
        extent = self.mask.extent(self.scene.window) if self.mask else self.scene.window
        (y0, y1), (x0, x1) = extent.toranges()
        width = self.scene.dataset.width
        size = self.block_pixels or min(BLOCK_PIXELS, BLOCK_VALUES // len(self.scene.bands))
        file_rows, file_columns = self.scene.dataset.block_shapes[0]
        columns = min(width, size, file_columns * max(size // (file_rows * file_columns), 1))
        rows = size // columns
        swath = max(rows - rows % file_rows, file_rows)
        return [
            Window(left, top, right - left, min(rows, bottom - top))
            for first, bottom in _cuts(y0, y1, swath)
            for left, right in _cuts(x0, x1, columns)
            for top in range(first, bottom, rows)
        ]

    def _create(self, path: Path, count: int) -> rasterio.io.DatasetWriter:
        dataset = self.scene.dataset
        with ignoring_missing_georeference():
            return rasterio.open(
                path,
                "w",
                driver="GTiff",
                width=dataset.width,
                height=dataset.height,
                count=count,
                dtype="float32",
                nodata=np.nan,
                bigtiff="if_safer",
                **_georeference(self.scene),
            )


def staged_raster(path: PathLike) -> AbstractContextManager[Path]:
    """Stage a GeoTIFF. The statistics and overviews of the one that it replaces go with that."""
    check_map_name(path)
    return staged(path, stale=[f"{path}.aux.xml", f"{path}.ovr"])


def check_map_name(path: PathLike) -> None:
    if Path(path).suffix.lower() not in GEOTIFF_SUFFIXES:
        raise BagsightError(f"The map is a GeoTIFF, so its name must end in .tif: '{path}'.")


def _cuts(start: int, stop: int, step: int) -> list[tuple[int, int]]:
    """Cut a range at the multiples of `step`."""
    edges = [start, *range(start - start % step + step, stop, step), stop]
    return [(low, high) for low, high in pairwise(edges) if high > low]


def _georeference(scene: Scene) -> dict[str, object]:
    if not scene.dataset.transform.is_identity:
        return {"crs": scene.crs, "transform": scene.dataset.transform}
    points, crs = scene.dataset.gcps
    # rasterio cannot write control points without a CRS, but takes an empty one.
    return {"crs": scene.crs or crs or CRS(), "gcps": points, "rpcs": scene.dataset.rpcs}
