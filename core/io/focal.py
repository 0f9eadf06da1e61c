"""A moving-window filter over a written map, in tiles that overlap so that they leave no seams."""

import math
from collections.abc import Callable, Generator
from dataclasses import dataclass
from pathlib import Path

from rasterio.windows import Window

from ..data.arrays import Floats
from ..progress import Progress
from .opening import open_quietly

TILE_PIXELS = 512 * 512

Pieces = Generator[tuple[Window, Floats], None, None]  # each of (bands, rows, columns)


@dataclass(frozen=True)
class Focal:
    """A `function` of an image, whose result at a pixel depends on those within `radius` of it."""

    function: Callable[[Floats], Floats]
    radius: int

    def over(self, path: Path, tile_pixels: int | None, progress: Progress) -> Pieces:
        side = math.isqrt(tile_pixels or TILE_PIXELS)
        with open_quietly(str(path)) as dataset:
            whole = Window(0, 0, dataset.width, dataset.height)
            tiles = [
                Window(left, top, side, side).intersection(whole)
                for top in range(0, dataset.height, side)
                for left in range(0, dataset.width, side)
            ]
            for done, tile in enumerate(tiles):
                progress.report(done / len(tiles))
                padded = self._pad(tile).intersection(whole)
                result = self.function(dataset.read(window=padded, out_dtype=float)[0])
                top, left = tile.row_off - padded.row_off, tile.col_off - padded.col_off
                yield tile, result[None, top : top + tile.height, left : left + tile.width]

    def _pad(self, tile: Window) -> Window:
        left, top, width, height = tile.flatten()
        margin = self.radius
        return Window(left - margin, top - margin, width + 2 * margin, height + 2 * margin)
