"""The block stream that serves every map: valid pixels out, scores back in."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Optional

import numpy as np
from rasterio.windows import Window, intersect
from scipy.ndimage import maximum_filter

from ... import log
from ...data.arrays import Flags, Floats, RowFunction, rows_of
from ...data.scorer import Scorer
from ...progress import check_cancelled
from ..draft import Draft
from ..raster.layout import within
from ..raster.regions import Region
from ..raster.sampling import spread_strips
from ..raster.scene import Scene
from ..raster.spool import SMALL_PIXELS
from ..raster.threads import Task, in_threads
from .map_file import Pieces, write_map

# A block is small enough to stay in the processor's cache through all the steps of a detector.
BLOCK_PIXELS, BLOCK_VALUES = 2**15, 2**19
STRIPS_AT_ONCE = 16  # a task for each thin strip would cost more than its arithmetic
SEAM_COLUMNS = 1024  # of a seam that are scored at once

Part = tuple[Window, Optional[Flags]]  # and which of its pixels are wanted, if not all
Batch = tuple[list[Window], list[Optional[Flags]]]
Arrays = tuple[Floats, ...]
# It is given parts or batches.
Runner = Callable[[Scene, Task[Any, Arrays], Iterable[Any], int], Generator[Arrays, None, None]]
Patch = tuple[Window, Floats]  # features of shape (rows, columns, count)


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
        mask: The part of it to read, if not all.
        block_pixels: The most pixels in a window, if not as many as suit the file.
        precision: The type in which pixels come.
        runner: Shares the windows out, to threads or to machines.
        extent: The window to read, if not all. Pixels just outside it may come too.
        strips: The only windows to read, in a stream that is a sample.
    """

    scene: Scene
    mask: Region | None = None
    block_pixels: int | None = None
    precision: type = np.float64
    runner: Runner = in_threads
    extent: Window | None = None
    strips: Sequence[Window] = ()

    def sampled(self, pixels: int) -> Stream | None:
        """Return a stream of about so many well-spread `pixels`, or `None` if it has few more."""
        whole = self.scene.grid.window
        extent = self.mask.extent(whole) if self.mask else whole
        if extent.width * extent.height <= max(4 * pixels, SMALL_PIXELS):
            return None
        return replace(self, strips=spread_strips(self.scene, extent, pixels))

    def blocks(self) -> Iterator[Block]:
        """Yield every block in the caller's own thread, as suits a small region."""
        for window in self._windows():
            check_cancelled()
            yield from _blocks(self.precision, self.scene, self._part(window))

    def each_batch(
        self, work: Callable[[Iterable[Floats]], Floats]
    ) -> Generator[Floats, None, None]:
        """Yield in order what `work` makes of the pixels of each window, or of several strips."""
        precision, windows = self.precision, self._windows()
        size = STRIPS_AT_ONCE if self.strips else 1

        def task(scene: Scene, batch: Batch) -> Arrays:
            pixels = (one.pixels for part in zip(*batch) for one in _blocks(precision, scene, part))
            if size == 1:
                return (work(pixels),)
            each = [*pixels]
            return (work(each and [np.concatenate(each)]),)

        groups = [windows[first : first + size] for first in range(0, len(windows), size)]
        batches = ((group, [self._part(one)[1] for one in group]) for group in groups)
        with closing(self.runner(self.scene, task, batches, len(groups))) as results:
            yield from (result for (result,) in results)

    def write_map(
        self,
        draft: Draft,
        score: Scorer,
        name: str,
        band_names: Sequence[str] = (),
        job: str = "",
        classes: Sequence[str] = (),
    ) -> None:
        """Score every valid pixel, and write a float32 GeoTIFF with NaN for the others.

        Args:
            draft: The file to write.
            score: Gives each pixel a score, or with `band_names` a row of them.
            name: What the log calls the scorer, and the name of a lone band.
            band_names: The names of several bands.
            job: A fingerprint to tag the map with.
            classes: If the score is the number of a class, their names. The map is then of bytes.
        """
        names, grid = list(band_names) or [name], self.scene.grid
        pieces = self.scores(score, len(names))
        count = write_map(draft, self.scene, names, pieces, job, classes)
        total, bands = grid.width * grid.height, len(self.scene.bands)
        log.info(f"Scored {count} of {total} pixels with {name}, on {bands} bands.")

    def scores(self, score: Scorer, count: int) -> Pieces:
        """Yield each window, with the `count` values that a `score` gives each of its pixels."""
        if score.margin:
            return self._local_scores(score, count)
        return self._pixel_scores(score, count)

    def _pixel_scores(self, score: Scorer, count: int) -> Pieces:
        precision = self.precision

        def task(scene: Scene, part: Part) -> Arrays:
            return (_image(score.alone, count, part[0], _blocks(precision, scene, part)),)

        with closing(self._run(task, self._windows(count))) as results:
            yield from ((window, np.moveaxis(image, -1, 0)) for window, (image,) in results)

    def _local_scores(self, scorer: Scorer, bands: int) -> Pieces:
        """Each pixel is read once. A window hands on its rim, and its seams are scored here."""
        count = scorer.of_pixels(self.scene.convert(np.ones((1, len(self.scene.bands))))).size
        margin, size = scorer.margin, self._size(count)
        windows = self._windows(count, margin)
        task = partial(_local_task, scorer, (count, bands), self.precision, size)
        with closing(self._run(task, windows, margin)) as results:
            for window, scores in _with_seams(scorer, windows, results):
                if self.mask:
                    scores[~self.mask.covers(window)] = np.nan
                yield window, np.moveaxis(scores, -1, 0)

    def _run(
        self, task: Task[Part, Arrays], windows: list[Window], margin: int = 0
    ) -> Generator[tuple[Window, Arrays], None, None]:
        parts = (self._part(window, margin) for window in windows)
        with closing(self.runner(self.scene, task, parts, len(windows))) as results:
            yield from zip(windows, results)

    def _size(self, scores: int = 1) -> int:
        layout = self.scene.cube.layout
        return self.block_pixels or layout.window_pixels(len(self.scene.bands), scores)

    def _windows(self, scores: int = 1, margin: int = 0) -> list[Window]:
        if self.strips:
            return [*self.strips]
        whole = self.scene.grid.window
        extent = self.mask.extent(whole) if self.mask else self.extent or whole
        if not (extent.width and extent.height):
            return []
        # A window far thinner than its margin would be scored many times over, as a seam.
        least = 0 if self.block_pixels else 2 * margin * self.scene.cube.layout.columns
        extent = _padded(extent, margin).intersection(whole)
        return self.scene.windows(extent, max(self._size(scores), least))

    def _part(self, window: Window, margin: int = 0) -> Part:
        if not self.mask:
            return window, None
        padded = _padded(window, margin)
        wanted = maximum_filter(self.mask.covers(padded), 2 * margin + 1)
        return window, wanted[within(window, padded)]


def _blocks(precision: type, scene: Scene, part: Part) -> Iterator[Block]:
    window, wanted = part
    wanted = np.ones(window.height * window.width, bool) if wanted is None else wanted.ravel()
    if not wanted.any():
        return
    stored, hidden = scene.cube.read_stored(window, scene.bands)
    size = min(BLOCK_PIXELS, BLOCK_VALUES // stored.shape[1])
    for span in (slice(first, first + size) for first in range(0, len(stored), size)):
        check_cancelled()
        if wanted[span].any():
            values, complete = scene.decode(stored[span], hidden[span], precision)
            valid, has_gaps = wanted[span] & complete, bool((wanted[span] & ~complete).any())
            yield Block(span, valid, rows_of(values, valid), has_gaps)


def _image(score: RowFunction, count: int, window: Window, blocks: Iterator[Block]) -> Floats:
    """Return `count` values for each pixel of a window, as (rows, columns, count)."""
    image = np.full((window.height * window.width, count), np.nan, np.float32)
    for block in blocks:
        if len(block.pixels):
            image[block.span][block.valid] = score(block.pixels).reshape(-1, count)
    return image.reshape(window.height, window.width, count)


def _local_task(
    scorer: Scorer,
    counts: tuple[int, int],
    precision: type,
    size: int,
    scene: Scene,
    part: Part,
) -> Arrays:
    """Return a window's scores, which are right but for its seams, and the features of its rim.

    A pixel has the `counts` of features and of scores.
    """
    (window, wanted), patches = part, []
    for some in scene.windows(window, size):
        own = some, None if wanted is None else wanted[within(some, window)]
        blocks = _blocks(precision, scene, own)
        patches.append((some, _image(scorer.of_pixels, counts[0], some, blocks)))
    features = patches[0][1] if len(patches) == 1 else _joined(patches, window)
    scores: Floats = np.empty((*features.shape[:2], counts[1]), np.float32)
    if min(scores.shape[:2]) > 2 * scorer.margin:
        scores[:] = _of_image(scorer, features)
    rim = _frame(window, 2 * scorer.margin)
    return scores, *(features[within(strip, window)].copy() for strip in rim)


def _with_seams(
    scorer: Scorer, windows: list[Window], results: Iterable[tuple[Window, Arrays]]
) -> Iterator[tuple[Window, Floats]]:
    """Yield each window's scores once its neighbours have come, with the seams put right."""
    margin, waiting = scorer.margin, deque[tuple[Window, Floats]]()
    rims: list[Patch] = []
    tops = np.array([*(window.row_off for window in windows[1:]), np.inf])
    firsts_to_come = np.minimum.accumulate(tops[::-1])[::-1]
    for (window, (scores, *strips)), to_come in zip(results, firsts_to_come):
        rims += zip(_frame(window, 2 * margin), strips)
        waiting.append((window, np.array(scores)))
        while waiting and _bottom(waiting[0][0]) + margin <= to_come:
            ready, scores = waiting.popleft()
            for seam in (cut for strip in _frame(ready, margin) for cut in _cuts(strip)):
                check_cancelled()
                around = _padded(seam, margin)
                image = _of_image(scorer, _joined(rims, around))
                scores[within(seam, ready)] = image[within(seam, around)]
            yield ready, scores
        needed = min([to_come, *(one.row_off for one, _ in waiting)]) - margin
        rims = [patch for patch in rims if _bottom(patch[0]) > needed]


def _of_image(scorer: Scorer, features: Floats) -> Floats:
    return features[..., :1] if np.isnan(features[..., 0]).all() else scorer.image(features)


def _joined(patches: list[Patch], window: Window) -> Floats:
    """Return what some patches hold of a window, with NaN elsewhere."""
    image = np.full((window.height, window.width, patches[0][1].shape[-1]), np.nan, np.float32)
    for place, features in patches:
        if intersect(place, window):
            shared = place.intersection(window)
            image[within(shared, window)] = features[within(shared, place)]
    return image


def _frame(window: Window, thickness: int) -> list[Window]:
    """Cut the pixels near a window's edges into strips."""
    left, top, width, height = window.flatten()
    if min(width, height) <= 2 * thickness:
        return [window]
    sides = [(x, top + thickness) for x in (left, left + width - thickness)]
    return [
        *(Window(left, y, width, thickness) for y in (top, top + height - thickness)),
        *(Window(x, y, thickness, height - 2 * thickness) for x, y in sides),
    ]


def _cuts(strip: Window) -> Iterator[Window]:
    left, top, width, height = strip.flatten()
    for first in range(0, width, SEAM_COLUMNS):
        yield Window(left + first, top, min(SEAM_COLUMNS, width - first), height)


def _padded(window: Window, margin: int) -> Window:
    left, top, width, height = window.flatten()
    return Window(left - margin, top - margin, width + 2 * margin, height + 2 * margin)


def _bottom(window: Window) -> int:
    return int(window.row_off + window.height)
