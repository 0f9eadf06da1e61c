"""The peaks of a map of scores, and the pixels that belong to each, found tile by tile.

Only a small share of a map is high enough to matter. So each tile is first cut down to a list of
those pixels, and all the rest works on such lists.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_matrix, csr_matrix
from scipy.sparse.csgraph import connected_components

from ..data.arrays import Flags, Floats, Indices
from ..data.scores import HighPixels, Objects, Pixels, ReadTiles, Spread, Tile
from ..progress import check_cancelled, step

# Heights are above the median. Peaks are sought in rungs of height, each RUNG times the one before,
# and an object reaches down to OUTLINE times the top of its rung: about half of its own height.
RUNG, OUTLINE, RUNGS = 2**-0.5, 0.45, 40
FAINTEST = 0.1  # in deviations of the map


@dataclass(frozen=True)
class _Rung:
    """The objects whose peaks lie from the floor to under the ceiling, outlined at the level."""

    level: float
    floor: float = -np.inf
    ceiling: float = np.inf

    def holds(self, peaks: Floats) -> Flags:
        return (peaks >= self.floor) & (peaks < self.ceiling)


def highest_objects(tiles: ReadTiles, spread: Spread, count: int) -> Objects:
    """Return up to `count` of a map's peaks, each with its pixels down to about half its height.

    A peak whose pixels would reach a higher one is a shoulder of that one, and no object. One
    threshold for all would split a strong object into its summits, or else flood the background.
    """
    found = Objects.join([], count)
    for number, rungs in enumerate(_passes(spread, count)):
        with step(1 / (number + 1) / (number + 2)):
            more = _search(tiles(rungs[-1].level), rungs, count)
        found = Objects.join([found, more], count)
        if len(found) == count:
            break
    return found


def objects_above(tiles: ReadTiles, level: float, count: int) -> Objects:
    """Return the `count` highest patches of touching pixels that are at or above a level."""
    return _search(tiles(level), [_Rung(level)], count)


def paint(tiles: Iterable[Tile], objects: Objects) -> Iterator[Pixels]:
    """Yield for each tile the row, the column and the object of every pixel that is in one.

    Each tile must hold a seed of the objects.
    """
    for tile in tiles:
        inside, _, _ = tile.locate(objects.seeds)
        seeds, owners = objects.seeds[inside], objects.owners[inside]
        levels = objects.levels[owners]
        pixels = tile.above(levels.min())
        numbers = np.full(len(pixels.places), -1)
        for level in np.unique(levels):
            is_high = pixels.scores >= level
            places = pixels.places[is_high]
            patches = _patches(places, tile.stride)
            is_own = levels == level
            owner_of_patch = np.full(patches.max() + 1, -1)
            owner_of_patch[patches[np.searchsorted(places, seeds[is_own])]] = owners[is_own]
            numbers[is_high] = np.maximum(numbers[is_high], owner_of_patch[patches])
        is_held = numbers >= 0
        rows, columns = np.divmod(pixels.places[is_held], tile.stride)
        yield rows, columns, numbers[is_held]


def _passes(spread: Spread, count: int) -> list[list[_Rung]]:
    """Return the rungs from the highest down, grouped by the pass over the map that seeks them.

    While fewer than `count` pixels lie above a rung, so do fewer peaks. All such rungs will be
    needed, so they share the first pass. The grouping changes only the time that a search takes.
    """
    height = spread.top - spread.median
    if not height:
        return []
    rungs, ceiling = [], np.inf
    for _ in range(RUNGS):
        floor = spread.median + RUNG * height
        rungs.append(_Rung(spread.median + OUTLINE * height, floor, ceiling))
        if height < FAINTEST * spread.deviation:
            break
        height *= RUNG
        ceiling = floor
    bar = spread.score_at(count)
    needed = [rung for rung in rungs if rung.ceiling > bar]
    return [needed, *([rung] for rung in rungs[len(needed) :])]


def _search(tiles: Iterable[Tile], rungs: Sequence[_Rung], count: int) -> Objects:
    """Return the highest objects of some rungs, of which the lowest comes last, in one pass."""
    searches = [_Search(rung, count) for rung in reversed(rungs)]
    for tile in tiles:
        pixels = tile.above(rungs[-1].level)
        for search in searches:
            check_cancelled()
            pixels = pixels.above(search.rung.level)
            if len(pixels.places):
                search.add(tile, pixels)
    return Objects.join([search.finish() for search in searches], count)


class _Search:
    """Gathers the highest objects of one rung, as the tiles come.

    A patch that reaches its tile's edge may be only a part of an object, so it waits for the end.
    Of the others, only the best are kept, and memory does not grow with the map's area.
    """

    def __init__(self, rung: _Rung, count: int) -> None:
        self.rung = rung
        self._count = count
        self._stride = 0
        self._whole: list[Objects] = []
        self._whole_count = 0
        self._parts: list[Objects] = []
        self._part_count = 0
        self._rim_places: list[Indices] = []  # of the parts' pixels that lie on an edge
        self._rim_parts: list[Indices] = []

    def add(self, tile: Tile, pixels: HighPixels) -> None:
        """Take in the pixels of a tile that reach the rung's level."""
        self._stride = tile.stride
        patches = _patches(pixels.places, tile.stride)
        peaks, places = _summits(pixels.scores, pixels.places, patches)
        levels = np.full(len(peaks), self.rung.level)
        objects = Objects(
            peaks, places, np.bincount(patches), levels, places, np.arange(len(peaks))
        )

        on_edge = tile.is_on_edge(pixels.places)
        parts, rim_parts = np.unique(patches[on_edge], return_inverse=True)
        self._parts.append(objects.select(parts))
        self._rim_places.append(pixels.places[on_edge])
        self._rim_parts.append(self._part_count + rim_parts)
        self._part_count += len(parts)

        is_whole = self.rung.holds(peaks)
        is_whole[parts] = False
        self._whole.append(objects.select(is_whole))
        self._whole_count += len(self._whole[-1])
        if self._whole_count > 2 * self._count:
            self._whole = [Objects.join(self._whole, self._count)]
            self._whole_count = self._count

    def finish(self) -> Objects:
        """Return the highest objects, with those that span several tiles."""
        if not self._part_count:
            return Objects.join(self._whole, self._count)
        stitched = self._stitch()
        stitched = stitched.select(self.rung.holds(stitched.peaks))
        return Objects.join([*self._whole, stitched], self._count)

    def _stitch(self) -> Objects:
        """Join the parts whose rims touch, through a graph of the parts and the rims' patches."""
        parts = Objects.chain(self._parts)
        places, owners = np.concatenate(self._rim_places), np.concatenate(self._rim_parts)
        order = np.argsort(places)
        rims = len(parts) + _patches(places[order], self._stride)
        nodes = rims.max() + 1
        links = coo_matrix((np.ones(len(rims)), (owners[order], rims)), (nodes, nodes))
        groups = connected_components(links, directed=False)[1][: len(parts)]
        peaks, tops = _summits(parts.peaks, parts.places, groups)
        sizes = np.bincount(groups, parts.sizes).astype(np.intp)
        levels = np.full(len(peaks), self.rung.level)
        return Objects(peaks, tops, sizes, levels, parts.places, groups)


def _patches(places: Indices, stride: int) -> Indices:
    """Number from 0 the patches of pixels that touch, at a side or a corner. The places ascend.

    Pixels that follow one another in a row form a run, and a run is linked to those below it.
    """
    opens_run = np.diff(places, prepend=-2) > 1
    firsts = places[opens_run]
    lasts = places[np.append(opens_run[1:], True)]
    # The runs that touch one from below follow one another, from a start to a stop.
    starts = np.searchsorted(lasts, firsts + stride - 1)
    stops = np.searchsorted(firsts, lasts + stride + 1, "right")
    offsets = np.append(0, np.cumsum(stops - starts))
    below = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], stops - starts)
    links = csr_matrix((np.ones(len(below)), below, offsets), (len(firsts), len(firsts)))
    patch_of_run = connected_components(links, directed=False)[1].astype(np.intp)
    return patch_of_run[np.cumsum(opens_run) - 1]


def _summits(scores: Floats, places: Indices, groups: Indices) -> tuple[Floats, Indices]:
    """Return each group's highest score, and the first place that has it."""
    peaks = np.full(groups.max() + 1, -np.inf)
    np.maximum.at(peaks, groups, scores)
    is_peak = scores == peaks[groups]
    firsts = np.full(len(peaks), np.iinfo(np.intp).max)
    np.minimum.at(firsts, groups[is_peak], places[is_peak])
    return peaks, firsts
