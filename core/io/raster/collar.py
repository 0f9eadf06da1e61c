"""The white or black rim that fills an orthophoto out to a rectangle, and that no tag declares."""

from dataclasses import dataclass

import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window
from scipy import ndimage

from ...data.arrays import Flags

SIDE, PROBE = 1024, 2  # of the coarse picture in which it is traced, and of a corner, in pixels
LOSSY = ("JPEG", "YCbCr JPEG", "WEBP", "JPEG2000", "JP2OpenJPEG")
BLUR = 12  # by how much those may change a value
WHITE, BLACK = 255, 0
LEAST_OF_RIM = 0.05


@dataclass(frozen=True, eq=False)
class Collar:
    """A rim of one colour. Only what is joined to the edge counts, so white roofs stay.

    Args:
        slack: How far a pixel may be from the colour, after lossy compression.
        cells: A coarse picture of where the rim may lie.
    """

    colour: int
    slack: int
    cells: Flags

    @classmethod
    def of(cls, dataset: DatasetReader, numbers: list[int]) -> "Collar | None":
        """Trace the collar in some bands of a dataset, if there is one."""
        if set(dataset.dtypes) != {"uint8"} or min(dataset.shape) < 4 * PROBE or len(numbers) < 2:
            return None
        coding = dataset.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION", dataset.driver)
        slack = BLUR if coding in LOSSY else 0
        corners = [
            dataset.read(numbers, window=Window(left, top, PROBE, PROBE))
            for left in (0, dataset.width - PROBE)
            for top in (0, dataset.height - PROBE)
        ]
        colours = (WHITE, BLACK) if slack else (WHITE,)  # exact black is a usual fill anywhere
        for colour in colours:
            if not any(_is_near(corner, colour, slack).all() for corner in corners):
                continue
            coarse = dataset.read(numbers, out_shape=tuple(min(s, SIDE) for s in dataset.shape))
            is_like = _is_near(coarse, colour, slack).all(axis=0)
            rim = np.ones(coarse.shape[1:], bool)
            rim[1:-1, 1:-1] = False
            if is_like[rim].mean() >= LEAST_OF_RIM:
                joined = ndimage.binary_propagation(rim & is_like, np.ones((3, 3)), is_like)
                return cls(colour, slack, ndimage.binary_dilation(joined, np.ones((3, 3)), 2))
        return None

    def hides(self, stored: np.ndarray, window: Window, shape: tuple[int, int]) -> Flags:
        """Flag the collar among a window's stored pixels. `shape` is the whole raster's."""
        rows, columns = (
            np.arange(*span) * cells // size
            for span, cells, size in zip(window.toranges(), self.cells.shape, shape)
        )
        is_like = _is_near(stored, self.colour, self.slack).all(axis=1)
        return self.cells[np.ix_(rows, columns)] & is_like.reshape(len(rows), -1)


def _is_near(values: np.ndarray, colour: int, slack: int) -> Flags:
    return values >= colour - slack if colour == WHITE else values <= slack
