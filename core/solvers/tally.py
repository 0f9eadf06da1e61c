"""How much of a map's background outscores known targets, counted tile by tile."""

import numpy as np

from ..data.arrays import Flags, Floats
from ..data.scores import Objects, Tile


class FalseAlarmCount:
    """The counts so far.

    Args:
        peaks, pixels: Each target's best score, and the scores of the targets' pixels.
        objects: The map's highest objects, best first. Each is false if its peak is background.
    """

    def __init__(self, peaks: Floats, pixels: Floats, objects: Objects) -> None:
        self._peaks, self._pixels, self._objects = peaks, pixels, objects
        self._is_false = np.zeros(len(objects), bool)
        self._beaten = 0.0  # background pixels that a target's pixel outscores, on average
        self.background_pixels = 0
        self.false_pixels = np.zeros(len(peaks))  # at or above each target's best score

    def add(self, tile: Tile, is_background: Flags) -> None:
        """Count the background pixels of one tile."""
        background = np.sort(tile.scores[is_background])
        self.background_pixels += len(background)
        self.false_pixels += len(background) - np.searchsorted(background, self._peaks)
        lower = np.searchsorted(background, self._pixels)
        lower_or_tied = np.searchsorted(background, self._pixels, "right")
        self._beaten += (lower + lower_or_tied).mean() / 2  # a tie counts half
        inside, rows, columns = tile.locate(self._objects.places)
        self._is_false[inside] = is_background[rows, columns]

    @property
    def auc(self) -> float:
        """The chance that a target's pixel outscores a background pixel."""
        return float(self._beaten / self.background_pixels)

    def false_detections(self, lowest: float) -> Floats:
        """Count the false objects at or above each target.

        The objects were sought only down to the lowest score given. Past that, the count is NaN.
        """
        false_peaks = self._objects.peaks[self._is_false]
        counts = np.searchsorted(-false_peaks, -self._peaks, "right").astype(float)
        counts[(self._peaks <= lowest) & (self.false_pixels > 0)] = np.nan
        return counts
