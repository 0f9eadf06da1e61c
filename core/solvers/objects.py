"""The objects in a map of scores, found tile by tile and joined across the tiles' edges."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy import ndimage
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from ..data.arrays import Floats, Indices
from ..data.scores import Objects, Spread, Tile, Tiles
from ..progress import Progress

# Heights are above the median. Peaks are sought in bands of height, each RUNG times the one before,
# and an object reaches down to OUTLINE times the top of its band: about half of its own height.
RUNG, OUTLINE, RUNGS = 2**-0.5, 0.45, 40
FAINTEST = 0.1  # in deviations of the map
TOUCHING = np.ones((3, 3))


def highest_objects(tiles: Tiles, spread: Spread, count: int, progress: Progress) -> Objects:
    """Return up to `count` peaks, each with the pixels round it down to about half its height.

    A peak whose pixels would reach a higher one is a shoulder of that one, and no object. One
    threshold for all would split a strong object into its summits, or else flood the background.
    """
    found = Objects.join([], count)
    height, ceiling = spread.top - spread.median, np.inf
    for rung in range(RUNGS if height else 0):
        floor, level = spread.median + RUNG * height, spread.median + OUTLINE * height
        step = progress.part(rung / (rung + 4), (rung + 1) / (rung + 5))
        more = objects_above(tiles(level, step), level, count, (floor, ceiling))
        found = Objects.join([found, more], count)
        if len(found) == count or height < FAINTEST * spread.deviation:
            break
        height, ceiling = RUNG * height, floor
    return found


def objects_above(
    tiles: Iterable[Tile],
    level: float,
    count: int,
    band: tuple[float, float] = (-np.inf, np.inf),
) -> Objects:
    """Return the `count` highest objects at or above a level, of those that peak in a band.

    Of each tile, only the pixels on its edge and the best objects so far are kept.
    """

    def in_band(objects: Objects) -> Objects:
        return objects.select((objects.peaks >= band[0]) & (objects.peaks < band[1]))

    whole, parts, rims, stride = Objects.join([], count), [], [], 0
    for tile in tiles:
        labels, stride = _label(tile, level), tile.stride
        objects, on_edge = _measure(tile, labels, level), labels > 0
        on_edge[1:-1, 1:-1] = False
        rows, columns = np.nonzero(on_edge)
        owners = labels[rows, columns] - 1
        is_part = np.isin(np.arange(len(objects)), owners)
        whole = Objects.join([whole, in_band(objects.select(~is_part))], count)
        parts.append(objects.select(is_part))
        rims.append([tile.places(rows, columns), objects.places[owners]])
    if not rims:
        return whole
    stitched = _stitch(Objects.join(parts, sum(map(len, parts))), np.hstack(rims), stride)
    return Objects.join([whole, in_band(stitched)], count)


def paint(tiles: Iterable[Tile], objects: Objects) -> Iterator[tuple[Tile, Indices]]:
    """Yield the tiles that hold the objects, with each object's pixels numbered from 1."""
    numbers = _positions(objects.owners, objects.places)
    for tile in tiles:
        inside, rows, columns = tile.locate(objects.seeds)
        here, image = numbers[inside], np.zeros(tile.scores.shape, np.intp)
        for level in np.unique(objects.levels[here]):
            labels, chosen = _label(tile, level), objects.levels[here] == level
            lookup = np.zeros(labels.max() + 1, np.intp)
            lookup[labels[rows[chosen], columns[chosen]]] = here[chosen] + 1
            image += lookup[labels]
        if inside.any():
            yield tile, image


def _label(tile: Tile, level: float) -> Indices:
    return ndimage.label(tile.scores >= level, TOUCHING)[0]


def _measure(tile: Tile, labels: Indices, level: float) -> Objects:
    """Return a tile's patches in the order of their labels."""
    rows, columns = np.nonzero(labels)
    scores, places = tile.scores[rows, columns], tile.places(rows, columns)
    owners = labels[rows, columns] - 1
    peaks, places = _summits(scores, places, owners)
    return Objects(peaks, places, np.bincount(owners), np.full(len(peaks), level), places, places)


def _summits(scores: Floats, places: Indices, groups: Indices) -> tuple[Floats, Indices]:
    """Return each group's highest score, and the first place that has it."""
    peaks = np.full(groups.max(initial=-1) + 1, -np.inf)
    np.maximum.at(peaks, groups, scores)
    firsts, is_peak = np.full(len(peaks), np.iinfo(np.intp).max), scores == peaks[groups]
    np.minimum.at(firsts, groups[is_peak], places[is_peak])
    return peaks, firsts


def _stitch(parts: Objects, rims: Indices, stride: int) -> Objects:
    """Join the parts that touch. `rims` has the places of edge pixels and their parts' peaks."""
    places, owners = rims[0], _positions(rims[1], parts.places)
    beside = (places + np.c_[[1, stride - 1, stride, stride + 1]]).ravel()
    is_rim = np.isin(beside, places)
    pairs = np.tile(owners, 4)[is_rim], owners[_positions(beside[is_rim], places)]
    links = coo_matrix((np.ones(is_rim.sum()), pairs), (len(parts), len(parts)))
    groups = connected_components(links, directed=False)[1]
    peaks, tops = _summits(parts.peaks, parts.places, groups)
    sizes = np.bincount(groups, parts.sizes).astype(np.intp)
    return Objects(peaks, tops, sizes, parts.levels[: len(peaks)], parts.places, tops[groups])


def _positions(wanted: Indices, among: Indices) -> Indices:
    order = np.argsort(among)
    return order[np.searchsorted(among, wanted, sorter=order)]
