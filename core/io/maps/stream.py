"""The block stream that serves every map: valid pixels out, scores back in."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, Optional

import numpy as np
from rasterio.windows import Window
from scipy.ndimage import maximum_filter

from ... import log
from ...data.arrays import Flags, Floats, rows_of
from ...data.scorer import Scorer
from ...progress import check_cancelled
from ..draft import Draft
from ..raster.cache import SMALL_PIXELS
from ..raster.layout import padded, within
from ..raster.regions import Region
from ..raster.sampling import spread_strips
from ..raster.scene import Scene
from ..raster.threads import Task, in_threads
from .map_file import Pieces, write_map
from .seams import joined, score_window, with_seams

# A block is small enough to stay in the processor's cache through all the steps of a detector.
BLOCK_PIXELS, BLOCK_VALUES = 2**15, 2**19
STRIPS_AT_ONCE = 16  # a task for each thin strip would cost more than its arithmetic

Part = tuple[Window, Optional[Flags]]  # and which of its pixels are wanted, if not all
Batch = tuple[list[Window], list[Optional[Flags]]]
Arrays = tuple[Floats, ...]
# It is given parts or batches.
Runner = Callable[[Scene, Task[Any, Arrays], Iterable[Any], int], Generator[Arrays, None, None]]


@dataclass(frozen=True, eq=False)
class Block:
    """Some pixels of a window, which is counted row by row.

    Args:
        span: Which of the window's pixels the block stands for.
        valid: Which of those are wanted and have a value in every band.
        pixels: The valid ones, of shape (pixels, bands).
        has_gaps: Whether nodata hid a pixel that was wanted.
    """

    span: slice
    valid: Flags
    pixels: Floats
    has_gaps: bool


@dataclass(frozen=True, eq=False)
class Stream:
    """One pass, or several, over a scene that may be larger than memory.

    Args:
        scene: What is read.
        region: The part of it to read, if not all.
        block_pixels: The most pixels in a window, if not as many as suit the file.
        precision: The type in which pixels come.
        runner: Shares the windows out, to threads or to machines.
        extent: The window to read, if not all. Pixels just outside it may come too.
        strips: The only windows to read, in a stream that is a sample.
    """

    scene: Scene
    region: Region | None = None
    block_pixels: int | None = None
    precision: type = np.float64
    runner: Runner = in_threads
    extent: Window | None = None
    strips: Sequence[Window] = ()

    def sampled(self, pixels: int) -> Stream | None:
        """Return a stream of about so many well-spread pixels, or `None` if it has few more."""
        whole = self.scene.grid.window
        extent = self.region.extent(whole) if self.region else whole
        if extent.width * extent.height <= max(4 * pixels, SMALL_PIXELS):
            return None
        return replace(self, strips=spread_strips(self.scene, extent, pixels))

    def blocks(self) -> Iterator[Block]:
        """Yield every block in the caller's own thread, as suits a small region."""
        for window in self._windows():
            check_cancelled()
            yield from _blocks(self.precision, self.scene, window, self._wanted(window))

    def each_batch(
        self, work: Callable[[Iterable[Floats]], Floats]
    ) -> Generator[Floats, None, None]:
        """Yield in order what `work` makes of the pixels of each window, or of several strips."""
        windows = self._windows()
        size = STRIPS_AT_ONCE if self.strips else 1
        groups = [windows[first : first + size] for first in range(0, len(windows), size)]
        batches = ((group, [self._wanted(window) for window in group]) for group in groups)
        task = partial(_work_on_batch, work, self.precision)
        with closing(self.runner(self.scene, task, batches, len(groups))) as results:
            yield from (result for (result,) in results)

    def write_map(
        self,
        draft: Draft,
        score: Scorer,
        name: str,
        band_names: Sequence[str] = (),
        tags: Mapping[str, str] | None = None,
        classes: Sequence[str] = (),
    ) -> None:
        """Score every valid pixel, and write a float32 GeoTIFF with NaN for the others.

        Args:
            draft: The file to write.
            score: Gives each pixel a score, or with `band_names` a row of them.
            name: What the log calls the scorer, and the name of a lone band.
            band_names: The names of several bands.
            tags: What to keep in its metadata.
            classes: If the score is the number of a class, their names. The map is then of bytes.
        """
        names = list(band_names) or [name]
        pieces = self.scores(score, len(names))
        count = write_map(draft, self.scene, names, pieces, tags or {}, classes)
        total = self.scene.grid.width * self.scene.grid.height
        log.info(f"Scored {count} of {total} pixels with {name}, on {len(self.scene.bands)} bands.")

    def scores(self, scorer: Scorer, count: int) -> Pieces:
        """Yield each window with its scores, of which the scorer gives `count` to a pixel."""
        margin = scorer.margin
        if not margin:  # then both stages can run on a block while it is in the processor's cache
            scorer = Scorer(scorer.alone)
        features = scorer.features(np.ones((1, self.scene.band_count))).size
        windows = self._windows(features, margin)
        task = _Scoring(scorer, features, count, self.precision, self._size(features))
        parts = ((window, self._wanted(window, margin)) for window in windows)
        with closing(self.runner(self.scene, task, parts, len(windows))) as results:
            for window, scores in with_seams(scorer, windows, results):
                if self.region and margin:  # the pixels round it were read too
                    scores[~self.region.covers(window)] = np.nan
                yield window, np.moveaxis(scores, -1, 0)

    def _size(self, scores: int = 1) -> int:
        layout = self.scene.layout
        return self.block_pixels or layout.window_pixels(len(self.scene.bands), scores)

    def _windows(self, scores: int = 1, margin: int = 0) -> list[Window]:
        if self.strips:
            return [*self.strips]
        whole = self.scene.grid.window
        extent = self.region.extent(whole) if self.region else self.extent or whole
        if not (extent.width and extent.height):
            return []
        # A window far thinner than its margin would be scored many times over, as a seam.
        least = 0 if self.block_pixels else 2 * margin * self.scene.layout.columns
        extent = padded(extent, margin).intersection(whole)
        return self.scene.windows(extent, max(self._size(scores), least))

    def _wanted(self, window: Window, margin: int = 0) -> Flags | None:
        """Flag the pixels of a window that are needed, unless all are."""
        if not self.region:
            return None
        wide = padded(window, margin)
        return maximum_filter(self.region.covers(wide), 2 * margin + 1)[within(window, wide)]


def _blocks(precision: type, scene: Scene, window: Window, wanted: Flags | None) -> Iterator[Block]:
    wanted = np.ones(window.height * window.width, bool) if wanted is None else wanted.ravel()
    if not wanted.any():
        return
    stored = scene.load(window)
    size = min(BLOCK_PIXELS, BLOCK_VALUES // len(scene.bands))
    for first in range(0, len(wanted), size):
        check_cancelled()
        span = slice(first, first + size)
        if wanted[span].any():
            values, complete = scene.decode(stored.take(span), precision)
            valid = wanted[span] & complete
            has_gaps = bool((wanted[span] & ~complete).any())
            yield Block(span, valid, rows_of(values, valid), has_gaps)


def _work_on_batch(
    work: Callable[[Iterable[Floats]], Floats], precision: type, scene: Scene, batch: Batch
) -> Arrays:
    windows, flags = batch
    each = (_blocks(precision, scene, window, wanted) for window, wanted in zip(windows, flags))
    pixels = (block.pixels for block in chain.from_iterable(each))
    if len(windows) == 1:
        return (work(pixels),)
    strips = list(pixels)
    return (work([np.concatenate(strips)] if strips else []),)


@dataclass(frozen=True)
class _Scoring:
    """The task that scores one window, in a thread or on a Dask worker.

    Args:
        features, scores: How many of each the scorer gives a pixel.
        size: The most pixels to read at once.
    """

    scorer: Scorer
    features: int
    scores: int
    precision: type
    size: int

    def __call__(self, scene: Scene, part: Part) -> Arrays:
        window, wanted = part
        if window.height * window.width <= self.size:
            features = self._features(scene, window, wanted)
        else:
            pieces = []
            for some in scene.windows(window, self.size):
                own = None if wanted is None else wanted[within(some, window)]
                pieces.append((some, self._features(scene, some, own)))
            features = joined(pieces, window)
        return tuple(score_window(self.scorer, window, features, self.scores))

    def _features(self, scene: Scene, window: Window, wanted: Flags | None) -> Floats:
        """Return (rows, columns, features), with NaN for a pixel that is not valid or wanted."""
        shape = window.height * window.width, self.features
        image: np.ndarray | None = None
        for block in _blocks(self.precision, scene, window, wanted):
            if not len(block.pixels):
                continue
            features = self.scorer.features(block.pixels)
            if image is None:  # in the scorer's own memory order, which is costly to change
                image = np.full_like(features, np.nan, np.float32, shape=shape)
            if block.valid.all():
                image[block.span] = features
            else:
                image[block.span][block.valid] = features
        if image is None:
            image = np.full(shape, np.nan, np.float32)
        return image.reshape(window.height, window.width, self.features)
