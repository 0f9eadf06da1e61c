"""The peaks of a map of scores, found tile by tile, and the chance that each is a false alarm.

Peaks are found in passes over the map, from the highest down. A quantile of the scores would count
every target as a false alarm. Here the lower peaks are taken to follow a Weibull tail, and the
highest few, of unknown number, to lie beyond where it runs out.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy import ndimage
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.special import gammaln, ndtr

from ..data.arrays import Floats, Indices
from ..data.scores import Objects, Spread, Tile, Tiles
from ..progress import step

# Heights are above the median. Peaks are sought in bands of height, each RUNG times the one before,
# and an object reaches down to OUTLINE times the top of its band: about half of its own height.
RUNG, OUTLINE, RUNGS = 2**-0.5, 0.45, 40
FAINTEST = 0.1  # in deviations of the map
TOUCHING = np.ones((3, 3))

PEAKS_WANTED = 20_000
TAIL_SHARE, WIDE_SHARE = 0.25, 0.9
CROWD, KEPT, SURE = 30, 10, 0.01
FEWEST_PEAKS, USUAL_PEAKS, PEAKS_PER_TARGET = 12, 500, 6
# The tail's exponent is 2 for Gaussian noise, 1 for exponential, and less for real clutter.
SHAPES = np.c_[np.linspace(0.5, 4, 15)]
RUNS_OUT = 0.5  # the tail ends where it expects this many more peaks
ANY_TARGET_COST = 2.0  # in log-likelihood, so that plain noise is not credited with one


def highest_objects(tiles: Tiles, spread: Spread, count: int) -> Objects:
    """Return up to `count` peaks of a map, from its `tiles` and the `spread` of its scores.

    Each has the pixels round it down to about half its height. A peak whose pixels would reach a
    higher one is a shoulder of that one, and no object. One threshold for all would split a strong
    object into its summits, or else flood the background.
    """
    found = Objects.join([], count)
    height, ceiling = spread.top - spread.median, np.inf
    for rung in range(RUNGS if height else 0):
        floor, level = spread.median + RUNG * height, spread.median + OUTLINE * height
        with step(1 / (rung + 2) ** 2):
            more = objects_above(tiles(level), level, count, (floor, ceiling))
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
    """Return the `count` highest objects in the `tiles` that are at or above a `level`.

    Only those count whose peak lies in a `band` of scores. Of each tile, only the pixels on its
    edge and the best objects so far are kept.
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
    """Yield the `tiles` that hold the `objects`, with each object's pixels numbered from 1."""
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


def false_alarm_chances(peaks: Floats, spread: Spread, pixels: int) -> Floats:
    """Return for each of the `peaks`, from the highest down, the chance that it is background.

    They come from a map with that `spread` of scores, and so many valid `pixels`.
    """
    heights = _untied(peaks) - spread.median
    if not _can_fit(_tail(heights)):
        return _under_gaussian_noise(peaks - spread.median, spread.deviation, pixels)
    # A crowd of targets is not spread evenly, and its weaker ones would pass for a heavy tail. So
    # most of it is set aside, and the rest is judged again.
    aside = 0
    while (sure := _sure(heights[aside:])) >= CROWD and _can_fit(_tail(heights[aside + sure :])):
        aside += sure - KEPT
    tail = _tail(heights[aside:])
    chances = _chances(tail)
    # A long tail has room for many targets, but a short one fits its far end better.
    short = tail[: max(USUAL_PEAKS, int(PEAKS_PER_TARGET * (1 - chances).sum()))]
    if _can_fit(short):
        chances = _chances(short)
    chances = np.r_[np.zeros(aside), chances, np.ones(len(peaks) - aside - len(chances))]
    _, tie, counts = np.unique(peaks, return_inverse=True, return_counts=True)
    return (np.bincount(tie, chances) / counts)[tie]


def within_budget(chances: Floats, false_alarms: float) -> int:
    """Return how many peaks to take, for their `chances` to add up nearest to `false_alarms`."""
    return int(np.count_nonzero(np.cumsum(chances) - chances / 2 <= false_alarms))


def _untied(peaks: Floats) -> Floats:
    """Spread the equal peaks of a rounded map over their step, as an exponential tail would."""
    values, counts = np.unique(-peaks, return_counts=True)
    if len(values) < 2:
        return peaks
    last = np.repeat(np.cumsum(counts), counts) + 0.5
    first = last - np.repeat(counts, counts)
    down = np.log(np.arange(1, len(peaks) + 1) / first) / np.log(last / first)
    return peaks + np.diff(values).min() * (0.5 - down)


def _tail(heights: Floats, share: float = TAIL_SHARE) -> Floats:
    return heights[: int(share * len(heights)) + 1]


def _sure(heights: Floats) -> int:
    """Count the clear targets. Too many for the usual tail show only in a wide one."""
    usual, wide = (
        np.count_nonzero(_chances(tail) < SURE) if _can_fit(tail) else 0
        for tail in (_tail(heights), _tail(heights, WIDE_SHARE))
    )
    return int(wide if wide > TAIL_SHARE / 2 * len(heights) else usual)


def _can_fit(tail: Floats) -> bool:
    return len(tail) > FEWEST_PEAKS and tail[len(tail) // 2] > tail[-1] > 0


def _chances(tail: Floats) -> Floats:
    """Weigh each count of targets, up to half the peaks, under each shape of the tail."""
    ratios = tail[:-1] / tail[-1]
    targets = np.arange(len(ratios) // 2 + 1)
    others = len(ratios) - targets

    def sum_of_others(values: Floats) -> Floats:
        return np.cumsum(values[..., ::-1], axis=-1)[..., ::-1][..., targets]

    scales = sum_of_others(ratios**SHAPES - 1) / others
    fit = (SHAPES - 1) * sum_of_others(np.log(ratios)) + others * (np.log(SHAPES / scales) - 1)
    end = (1 + scales * np.log(others / RUNS_OUT)) ** (1 / SHAPES)
    # The targets are spread evenly from that end to a little over the highest.
    weakest = np.r_[np.inf, ratios][targets]
    span = ratios[0] * (1 + 1 / np.maximum(targets, 1)) - np.minimum(end, ratios[0])
    fit += gammaln(targets + 1) + gammaln(others + 1) - targets * np.log(span)
    fit = np.where(weakest >= end, fit - ANY_TARGET_COST * (targets > 0), -np.inf)
    weights = np.exp(fit - fit.max()).sum(axis=0)
    return np.minimum(np.cumsum(weights / weights.sum()), 1)


def _under_gaussian_noise(heights: Floats, deviation: float, pixels: int) -> Floats:
    """For a map with too few peaks: the chance that any pixel of noise would be as high."""
    if not deviation:
        return np.zeros(len(heights))
    return -np.expm1(-pixels * ndtr(-heights / deviation))
