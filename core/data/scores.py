"""A map of scores: its tiles, its range, the objects in it, and how it did against the truth."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..progress import Progress
from .arrays import Flags, Floats, Indices

MAD_TO_DEVIATION = 1.4826


@dataclass(frozen=True, eq=False)
class Tile:
    """Scores with NaN for nodata, and where they lie on a map that is `stride` - 1 pixels wide.

    A pixel's place is its row times the stride, plus its column. The spare column keeps the end of
    one row from seeming to touch the start of the next.
    """

    top: int
    left: int
    stride: int
    scores: Floats

    def places(self, rows: Indices, columns: Indices) -> Indices:
        return (rows + self.top) * self.stride + columns + self.left

    def locate(self, places: Indices) -> tuple[Flags, Indices, Indices]:
        """Flag the places that lie in the tile, and give the rows and columns of those in it."""
        rows, columns = np.divmod(places, self.stride)
        rows, columns, (height, width) = rows - self.top, columns - self.left, self.scores.shape
        inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        return inside, rows[inside], columns[inside]


# One pass over a map, which may skip the tiles that have no score as high as the level given.
Tiles = Callable[[float, Progress], Iterator[Tile]]


@dataclass(frozen=True)
class Spread:
    """A map's median, its deviation by the median absolute one, and its highest score."""

    median: float
    deviation: float
    top: float

    @property
    def stops(self) -> list[float]:
        """Four scores for a colour ramp, of which background takes only the first, dark step."""
        height = self.top - self.median or 1.0
        clutter = min(3 * self.deviation, height / 3) or height / 9
        steps = [0, clutter, (clutter * height) ** 0.5, height]
        return [self.median + step for step in steps]

    @property
    def stop_labels(self) -> list[str]:
        """The stops, with just the decimals that tell them apart."""
        decimals = max(1 - math.floor(math.log10(np.diff(self.stops).min())), 0)
        return [f"{round(stop, decimals) + 0.0:.{decimals}f}" for stop in self.stops]


@dataclass(frozen=True, eq=False)
class Objects:
    """Patches of touching pixels, each at or above its own level, with the highest peak first.

    `places` are those of the peaks. An object has a part in each tile that it reaches: `seeds` has
    one place in every part, and `owners` the place of that part's object.
    """

    peaks: Floats
    places: Indices
    sizes: Indices
    levels: Floats
    seeds: Indices
    owners: Indices

    @classmethod
    def join(cls, groups: Sequence["Objects"], limit: int) -> "Objects":
        """Return the highest of them all. Of equal ones, the first on the map comes first."""
        values, whole = np.empty(0), np.empty(0, np.intp)
        rows = [
            vars(one).values() for one in [cls(values, whole, whole, values, whole, whole), *groups]
        ]
        every = cls(*map(np.concatenate, zip(*rows, strict=True)))
        return every.select(np.lexsort((every.places, -every.peaks))[:limit])

    def __len__(self) -> int:
        return len(self.peaks)

    def select(self, rows: Indices | Flags | slice) -> "Objects":
        kept = np.isin(self.owners, self.places[rows])
        own = self.peaks[rows], self.places[rows], self.sizes[rows], self.levels[rows]
        return Objects(*own, self.seeds[kept], self.owners[kept])


@dataclass(frozen=True, eq=False)
class Scoring:
    """For each target scored: its best score, and the background that scores at least as high.

    That is counted both in pixels and in detections; the latter is NaN past those that were
    listed. `limit` is the most pixels that NAUC allows, and `hectares` the background's area.
    """

    peaks: Floats
    false_pixels: Floats
    false_detections: Floats
    limit: float
    hectares: float
    auc: float

    @property
    def found(self) -> Flags:
        return self.false_pixels < self.limit

    @property
    def nauc(self) -> float:
        """The area under the curve of targets found against false alarms, up to the limit."""
        return float(np.clip(1 - self.false_pixels / self.limit, 0, 1).mean())
