"""One band of a raster read as scores, tile by tile, and the outlines of objects on it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import shapely
from rasterio.features import shapes
from rasterio.transform import Affine
from rasterio.windows import Window
from shapely import Geometry, MultiPolygon, Polygon

from ... import log
from ...data.arrays import Floats, Indices
from ...data.scorer import Scorer
from ...data.scores import BEST_CLASS, MAD_TO_DEVIATION, Spread, Tile
from ...errors import BagsightError
from ...progress import advance, check_cancelled, step, steps
from ..output import scratch_draft
from ..raster.grid import Grid
from ..raster.scene import Raster, Scene, open_scene
from .stream import Stream

TILE_PIXELS, TILE_ROWS = 2**19, 64
SAMPLE_PIXELS = 2**19
M2_PER_HA = 10_000


@dataclass(frozen=True, eq=False)
class ScoreMap:
    """A map of scores, and what a first pass over it found.

    Args:
        scene: The raster, on the band of scores.
        windows, tops: The window of each tile, and its highest score.
        spread: The median, the deviation and the top of all the scores.
        pixels, hectares: How much of the map has a score.
        classes: The classes that the scores are of, if the map names any.
    """

    scene: Scene
    windows: list[Window]
    tops: Floats
    spread: Spread
    pixels: int
    hectares: float
    classes: tuple[str, ...] = ()

    def tiles(self, level: float) -> Iterator[Tile]:
        """Yield the tiles whose highest score reaches a `level`."""
        for done, (window, top) in enumerate(zip(self.windows, self.tops)):
            advance(done / len(self.windows))
            if top >= level:
                yield self.tile(window)

    def tile(self, window: Window) -> Tile:
        """Read the scores in a `window`."""
        stride = self.scene.grid.width + 1
        return Tile(window.row_off, window.col_off, stride, self.scene.read(window)[..., 0])

    def on_grid(self, places: Indices) -> Indices:
        """Return the row and the column of each of a tile's `places`."""
        return np.column_stack(np.divmod(places, self.scene.grid.width + 1))


@contextmanager
def open_scores(
    source: Raster, band: int = 1, tile_pixels: int | None = None
) -> Iterator[ScoreMap]:
    """Yield a `band` of the raster `source` as scores, in tiles of at most `tile_pixels`."""
    with open_scene(source, holds_spectra=False) as scene:
        total = scene.bands.total
        if not 1 <= band <= total:
            raise BagsightError(f"There is no band {band}: '{scene.cube.name}' has {total}.")
        classes = classes_of(scene)
        if total > 1 and not classes:
            log.warn(
                f"Band {band} of {total} is taken as the score. If this is the spectral raster, "
                "make a map of it first, with 'Target detection map'."
            )
        scene = scene.select(np.array([band - 1]))
        size = tile_pixels or max(TILE_PIXELS, TILE_ROWS * scene.grid.width)
        with step(0.1):
            surface = _first_pass(scene, scene.windows(size=size))
        yield replace(surface, classes=classes[band - 2 : band - 1] if band > 1 else classes)


def classes_of(scene: Scene) -> tuple[str, ...]:
    """Return the classes whose scores a `scene` holds from band 2 on, if it is a map of classes."""
    first, *classes = scene.cube.band_names or [""]
    return tuple(classes) if first == BEST_CLASS else ()


@contextmanager
def parted_by_class(
    surface: ScoreMap,
) -> Iterator[tuple[ScoreMap, Callable[[Indices], np.ndarray]]]:
    """Yield the map `surface` with a trench wherever two classes meet, so that no object has both.

    With it comes a function from a tile's places to the name of the best class there.
    """
    names = np.array(surface.classes, object)
    if len(names) < 2:
        yield surface, lambda places: names.repeat(len(places))
        return

    def of_pixels(scores: Floats) -> Floats:
        return np.column_stack([scores[:, 0], scores[:, 1:].argmax(axis=1)])

    def of_image(image: Floats) -> Floats:
        padded, parted = (
            np.pad(image, [(1, 1), (1, 1), (0, 0)], constant_values=np.nan),
            image.copy(),
        )
        for down, right in product(range(3), repeat=2):
            beside = padded[down : down + image.shape[0], right : right + image.shape[1]]
            is_lower = (beside[..., 0] > image[..., 0]) & (beside[..., 1] != image[..., 1])
            parted[is_lower & (image[..., 0] > surface.spread.median), 0] = surface.spread.median
        return parted

    whole = Stream(replace(surface.scene, bands=surface.scene.cube.bands))
    with scratch_draft("map.tif") as draft:
        with step(0.1), log.held_back():
            whole.write_map(draft, Scorer(of_pixels, of_image, 1), "", ["score", "class"])
        with open_scene(draft.path, holds_spectra=False) as scene:

            def classes_at(places: Indices) -> np.ndarray:
                numbers, best = (
                    np.zeros(len(places), np.intp),
                    replace(surface, scene=scene.select(np.array([1]))),
                )
                for tile in best.tiles(-np.inf):
                    inside, rows, columns = tile.locate(places)
                    numbers[inside] = tile.scores[rows, columns]
                return np.asarray(names[numbers])

            yield replace(surface, scene=scene.select(np.array([0]))), classes_at


def _first_pass(scene: Scene, windows: list[Window]) -> ScoreMap:
    counts, tops, samples, area = [], [], [], 0.0
    # The sample lies on a lattice that does not depend on how the file is cut.
    every = math.ceil(math.sqrt(scene.grid.width * scene.grid.height / SAMPLE_PIXELS))
    for window in steps(windows):
        scores = scene.read(window)[..., 0]
        is_valid = ~np.isnan(scores)
        counts.append(int(np.count_nonzero(is_valid)))
        area += float(scene.grid.areas_in(window).sum(where=is_valid))
        tops.append(np.fmax.reduce(scores, axis=None))
        some = scores[-window.row_off % every :: every, -window.col_off % every :: every]
        samples.append(some[~np.isnan(some)])
    if not any(counts):
        raise BagsightError(f"The raster '{scene.cube.name}' holds nothing but nodata.")
    sample = np.concatenate(samples)
    if len(sample) < min(sum(counts), SAMPLE_PIXELS // 100):  # the map is nearly all nodata
        sample = _every_valid(scene, windows, sum(counts))
    median = float(np.median(sample))
    deviation = MAD_TO_DEVIATION * float(np.median(np.abs(sample - median)))
    spread = Spread(median, deviation, float(np.nanmax(tops)))
    return ScoreMap(scene, windows, np.array(tops), spread, sum(counts), area / M2_PER_HA)


def _every_valid(scene: Scene, windows: list[Window], count: int) -> Floats:
    step, samples = math.ceil(count / SAMPLE_PIXELS), []
    for window in windows:
        check_cancelled()
        scores = scene.read(window)[..., 0]
        samples.append(scores[~np.isnan(scores)][::step].copy())
    return np.concatenate(samples)


def trace(
    images: Iterable[tuple[Tile, Indices]], count: int, grid: Grid
) -> tuple[np.ndarray, Floats]:
    """Return a multipolygon on a `grid` for each number from 1 to `count` in tiled `images`.

    With them come their areas in square metres.
    """
    pieces: list[list[Geometry]] = [[] for _ in range(count)]
    areas = np.zeros(count)
    for tile, image in images:
        window, is_held = Window(tile.left, tile.top, *image.shape[::-1]), image > 0
        areas += np.bincount(image[is_held] - 1, grid.areas_in(window)[is_held], count)
        origin = Affine.translation(tile.left, tile.top)
        # A ring round pixels that meet only at a corner would be invalid, so they are traced apart.
        for shape, number in shapes(image.astype(np.int32), is_held, 4, origin):
            check_cancelled()
            shell, *holes = shape["coordinates"]
            pieces[int(number) - 1].append(Polygon(shell, holes))
    outlines = np.empty(count, dtype=object)
    for number, parts in enumerate(pieces):
        check_cancelled()
        whole = shapely.make_valid(parts[0])
        if len(parts) > 1:  # simplifying by 0 drops the corners that the tiles' seams left
            whole = shapely.union_all(shapely.make_valid(parts)).simplify(0)
        outlines[number] = MultiPolygon(list(shapely.get_parts(whole)))
    return outlines, areas
