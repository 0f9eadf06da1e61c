"""A map of scores: its tiles, its range, the objects in it, and how it did against the truth."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .arrays import Flags, Floats, Indices

MAD_TO_DEVIATION = 1.4826
BEST_CLASS = "best class"  # the name of band 1, in a map that then has a band for each class


@dataclass(frozen=True, eq=False)
class Tile:
    """A window of a map's `scores`, with NaN for nodata, from row `top` and column `left`.

    A pixel's place is its row times the `stride`, plus its column. The stride is the map's width
    plus 1, which keeps the end of one row from seeming to touch the start of the next.
    """

    top: int
    left: int
    stride: int
    scores: Floats

    def places(self, rows: Indices, columns: Indices) -> Indices:
        """Return the places on the map of the pixels at `rows` and `columns` of the tile."""
        return (rows + self.top) * self.stride + columns + self.left

    def locate(self, places: Indices) -> tuple[Flags, Indices, Indices]:
        """Flag the `places` that lie in the tile, and give the rows and columns of those."""
        rows, columns = np.divmod(places, self.stride)
        rows, columns, (height, width) = rows - self.top, columns - self.left, self.scores.shape
        inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        return inside, rows[inside], columns[inside]


# One pass over a map, which may skip the tiles that have no score as high as the level given.
Tiles = Callable[[float], Iterator[Tile]]


@dataclass(frozen=True)
class Spread:
    """A map's `median`, its `deviation` by the median absolute one, and its `top` score."""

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

    Args:
        peaks, places: Each object's highest score, and its place on the map, as `Tile` counts them.
        sizes, levels: How many pixels it has, and the score down to which it reaches.
        seeds, owners: A place in each tile's part of an object, and the place of that object's
            peak.
    """

    peaks: Floats
    places: Indices
    sizes: Indices
    levels: Floats
    seeds: Indices
    owners: Indices

    @classmethod
    def join(cls, groups: Sequence[Objects], limit: int) -> Objects:
        """Return the `limit` highest of all the `groups`, with equal ones in the map's order."""
        values, whole = np.empty(0), np.empty(0, np.intp)
        nothing = cls(values, whole, whole, values, whole, whole)
        rows = [vars(one).values() for one in (nothing, *groups)]
        every = cls(*map(np.concatenate, zip(*rows)))
        return every.select(np.lexsort((every.places, -every.peaks))[:limit])

    def __len__(self) -> int:
        return len(self.peaks)

    def select(self, rows: Indices | Flags | slice) -> Objects:
        """Keep the objects at some `rows`, with their seeds."""
        kept = np.isin(self.owners, self.places[rows])
        own = self.peaks[rows], self.places[rows], self.sizes[rows], self.levels[rows]
        return Objects(*own, self.seeds[kept], self.owners[kept])


@dataclass(frozen=True, eq=False)
class Scoring:
    """How a map did against known targets.

    Args:
        peaks: Each target's best score.
        false_pixels, false_detections: How much background scores at least as high as each target.
            The count of detections is NaN past those that were listed.
        limit, hectares: The most false pixels that NAUC allows, and the background's area.
        auc: The chance that a target's pixel outscores a background pixel.
    """

    peaks: Floats
    false_pixels: Floats
    false_detections: Floats
    limit: float
    hectares: float
    auc: float

    @classmethod
    def pooled(cls, parts: Sequence[Scoring]) -> Scoring:
        """Join the `parts` of several classes, as if all had the first one's area of background."""
        first, sizes = parts[0], [len(one.peaks) for one in parts]
        ratios = np.repeat([first.limit / one.limit for one in parts], sizes)
        peaks, pixels, detections = np.hstack(
            [(one.peaks, one.false_pixels, one.false_detections) for one in parts]
        )
        auc = float(np.average([one.auc for one in parts], weights=sizes))
        return cls(peaks, pixels * ratios, detections * ratios, first.limit, first.hectares, auc)

    @property
    def found(self) -> Flags:
        """Which targets are found within the limit on false pixels."""
        return self.false_pixels < self.limit

    @property
    def nauc(self) -> float:
        """The area under the curve of targets found against false alarms, up to the limit."""
        return float(np.clip(1 - self.false_pixels / self.limit, 0, 1).mean())
