"""A map of scores: its tiles, its range, the objects in it, and how it did against the truth."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from .arrays import Flags, Floats, Indices

MAD_TO_DEVIATION = 1.4826
BEST_CLASS = "best class"  # the name of band 1, in a map that then has a band for each class


@dataclass(frozen=True, eq=False)
class HighPixels:
    """Some of a map's pixels, by their places in ascending order, and their scores."""

    places: Indices
    scores: Floats

    def above(self, level: float) -> HighPixels:
        """Keep the pixels that are at or above a level."""
        kept = np.flatnonzero(self.scores >= level)
        return HighPixels(self.places[kept], self.scores[kept])


@dataclass(frozen=True, eq=False)
class Tile:
    """A window of a map's scores, with NaN for nodata.

    A pixel's place is its row on the map times the stride, plus its column. The stride is the width
    plus 1, which keeps the end of one row from seeming to touch the start of the next.
    """

    top: int
    left: int
    stride: int
    scores: Floats

    def above(self, level: float) -> HighPixels:
        """List the pixels that are at or above a level."""
        kept = np.flatnonzero(self.scores >= level)
        rows, columns = np.divmod(kept, self.scores.shape[1])
        places = (rows + self.top) * self.stride + columns + self.left
        return HighPixels(places, self.scores.take(kept))

    def inner(self, margin: int) -> Tile:
        """Return the tile without a margin."""
        scores = self.scores[margin:-margin, margin:-margin]
        return Tile(self.top + margin, self.left + margin, self.stride, scores)

    def locate(self, places: Indices) -> tuple[Flags, Indices, Indices]:
        """Flag the places that lie in the tile, and give the rows and columns of those in it."""
        rows, columns = self._rows_and_columns(places)
        height, width = self.scores.shape
        inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        return inside, rows[inside], columns[inside]

    def is_on_edge(self, places: Indices) -> Flags:
        """Flag, among places in the tile, those in its first or last row or column."""
        rows, columns = self._rows_and_columns(places)
        height, width = self.scores.shape
        return (rows == 0) | (rows == height - 1) | (columns == 0) | (columns == width - 1)

    def _rows_and_columns(self, places: Indices) -> tuple[Indices, Indices]:
        rows, columns = np.divmod(places, self.stride)
        return rows - self.top, columns - self.left


# The row and the column of some pixels, and the object, from 0, that each is in.
Pixels = tuple[Indices, Indices, Indices]
# One pass over a map, which may skip the tiles that have no score as high as the level given.
ReadTiles = Callable[[float], Iterator[Tile]]


@dataclass(frozen=True)
class Spread:
    """How a map's scores are distributed.

    Args:
        deviation: The standard deviation, as estimated from the median absolute one.
        by_rank: Roughly, the scores of the highest pixel, the 2nd, the 4th, the 8th and so on.
    """

    median: float
    deviation: float
    top: float
    by_rank: tuple[float, ...]

    @classmethod
    def of(cls, sample: Floats, pixels: int, top: float) -> Spread:
        """Estimate it from a sample of a map that has so many pixels, and a known top score."""
        ascending = np.sort(sample)
        median = float(np.median(ascending))
        deviation = MAD_TO_DEVIATION * float(np.median(np.abs(ascending - median)))
        ranks = 2 ** np.arange(pixels.bit_length(), dtype=np.int64)
        from_top = (ranks - 1) * len(sample) // pixels
        return cls(median, deviation, top, tuple(ascending[-1 - from_top].tolist()))

    def score_at(self, rank: int) -> float:
        """Estimate the score that so many of the map's pixels reach."""
        return float(np.interp(math.log2(rank), range(len(self.by_rank)), self.by_rank))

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
    """Patches of touching pixels, each at or above its own level.

    Args:
        peaks, places: Each object's highest score, and its place on the map, as `Tile` counts them.
        sizes, levels: How many pixels it has, and the score down to which it reaches.
        seeds, owners: A place in each tile's part of an object, and the position of that object.
    """

    peaks: Floats
    places: Indices
    sizes: Indices
    levels: Floats
    seeds: Indices
    owners: Indices

    @classmethod
    def chain(cls, groups: Sequence[Objects]) -> Objects:
        """Put some groups of objects one after another."""
        if not groups:
            no_scores, no_indices = np.empty(0), np.empty(0, np.intp)
            return cls(no_scores, no_indices, no_indices, no_scores, no_indices, no_indices)
        firsts = accumulate(map(len, groups), initial=0)
        return cls(
            np.concatenate([one.peaks for one in groups]),
            np.concatenate([one.places for one in groups]),
            np.concatenate([one.sizes for one in groups]),
            np.concatenate([one.levels for one in groups]),
            np.concatenate([one.seeds for one in groups]),
            np.concatenate([one.owners + first for one, first in zip(groups, firsts)]),
        )

    @classmethod
    def join(cls, groups: Sequence[Objects], limit: int) -> Objects:
        """Return the highest of all the groups' objects, best first and ties in the map's order."""
        every = cls.chain(groups)
        return every.select(np.lexsort((every.places, -every.peaks))[:limit])

    def __len__(self) -> int:
        return len(self.peaks)

    def select(self, rows: Indices | Flags | slice) -> Objects:
        """Keep some of the objects, with their seeds."""
        chosen = np.arange(len(self))[rows]
        new_positions = np.full(len(self), -1)
        new_positions[chosen] = np.arange(len(chosen))
        owners = new_positions[self.owners]
        is_kept = owners >= 0
        return Objects(
            self.peaks[chosen],
            self.places[chosen],
            self.sizes[chosen],
            self.levels[chosen],
            self.seeds[is_kept],
            owners[is_kept],
        )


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
        """Join the figures of several classes, as if all had the first one's area of background."""
        first = parts[0]
        sizes = [len(one.peaks) for one in parts]
        ratios = np.repeat([first.limit / one.limit for one in parts], sizes)
        peaks = np.concatenate([one.peaks for one in parts])
        pixels = np.concatenate([one.false_pixels for one in parts])
        detections = np.concatenate([one.false_detections for one in parts])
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
