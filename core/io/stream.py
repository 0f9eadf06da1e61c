"""The block stream that serves every map: valid pixels out, one score for each back in."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window

from ..data.arrays import Flags, Floats, Scorer, rows_of
from ..progress import Progress
from .decoder import Decoder
from .focal import Focal, Pieces
from .map_file import MapFile
from .output import PathLike
from .reader import Reader
from .regions import Region
from .scene import Scene
from .threads import Job, in_threads, in_turn

# A block is small enough to stay in the processor's cache through all the steps of a detector.
BLOCK_PIXELS, BLOCK_VALUES = 2**15, 2**19

Part = tuple[Window, Flags | None]  # and which of its pixels are wanted, if not all
Runner = Callable[
    [Scene, Job[Part, Floats], Iterable[Part], int, Progress], Generator[Floats, None, None]
]


@dataclass(frozen=True, eq=False)
class Block:
    """The valid pixels in a `span` of a window, which is counted row by row."""

    span: slice
    valid: Flags
    pixels: Floats
    has_gaps: bool  # whether nodata hid a pixel that was asked for
    progress: Progress


Work = Callable[[Window, Iterator[Block]], Floats]


@dataclass(frozen=True, eq=False)
class Stream:
    """A scene, or its part under a mask, read in windows of at most `block_pixels` pixels.

    The pixels come in a `precision`. The `runner` shares the windows out, to threads or machines.
    """

    scene: Scene
    mask: Region | None = None
    block_pixels: int | None = None
    precision: type = np.float64
    runner: Runner = in_threads

    def blocks(self, progress: Progress) -> Iterator[Block]:
        """Yield every block in the caller's own thread, as suits a small region."""
        windows = self._windows()
        read = partial(_blocks, self.scene.reader, self.scene.decoder, self.precision)
        for blocks in in_turn(self.scene, read, self._parts(windows), len(windows), progress):
            yield from blocks

    def each_window(
        self, work: Work, progress: Progress, scores: int = 1
    ) -> Generator[tuple[Window, Floats], None, None]:
        """Yield each window in order, with what `work` makes of its blocks."""
        windows = self._windows(scores)
        job = partial(_job, self.scene.reader, self.scene.decoder, self.precision, work)
        results = self.runner(self.scene, job, self._parts(windows), len(windows), progress)
        with closing(results):
            yield from zip(windows, results, strict=True)

    def write_map(
        self,
        path: PathLike,
        score: Scorer,
        name: str,
        progress: Progress,
        *,
        focal: Focal | None = None,
        band_names: Sequence[str] = (),
        job: str = "",
    ) -> None:
        """Write the scores as a float32 GeoTIFF, with NaN for nodata, and tagged with any `job`.

        With `band_names`, each pixel has a row of scores, one for each band.
        """
        names = list(band_names) or [name]

        def pieces(step: Progress) -> Pieces:
            return self.each_window(partial(_scores, score, len(names)), step, len(names))

        file = MapFile(self.scene, names, job, focal, self.block_pixels)
        count = file.write(path, pieces, progress)
        total, bands = self.scene.dataset.width * self.scene.dataset.height, len(self.scene.bands)
        progress.info(f"Scored {count} of {total} pixels with {name}, on {bands} bands.")

    def _windows(self, scores: int = 1) -> list[Window]:
        scene = self.scene
        extent = self.mask.extent(scene.window) if self.mask else scene.window
        size = self.block_pixels or scene.layout.window_pixels(len(scene.bands), scores)
        return scene.windows(extent, size) if extent.width and extent.height else []

    def _parts(self, windows: list[Window]) -> Iterator[Part]:
        return ((w, self.mask.covers(w).ravel() if self.mask else None) for w in windows)


def _job(
    reader: Reader,
    decoder: Decoder,
    precision: type,
    work: Work,
    dataset: DatasetReader,
    part: Part,
    progress: Progress,
) -> Floats:
    return work(part[0], _blocks(reader, decoder, precision, dataset, part, progress))


def _blocks(
    reader: Reader,
    decoder: Decoder,
    precision: type,
    dataset: DatasetReader,
    part: Part,
    progress: Progress,
) -> Iterator[Block]:
    window, wanted = part
    if wanted is None:
        wanted = np.ones(window.height * window.width, bool)
    if not wanted.any():
        return
    stored, hidden = reader.read(dataset, window)
    size = min(BLOCK_PIXELS, BLOCK_VALUES // stored.shape[1])
    spans = [slice(first, first + size) for first in range(0, len(stored), size)]
    for span, step in zip(spans, progress.split(len(spans)), strict=True):
        step.check()
        if wanted[span].any():
            values, complete = decoder.decode(stored[span], hidden[span], precision)
            valid, has_gaps = wanted[span] & complete, bool((wanted[span] & ~complete).any())
            yield Block(span, valid, rows_of(values, valid), has_gaps, step)


def _scores(score: Scorer, count: int, window: Window, blocks: Iterator[Block]) -> Floats:
    scores = np.full((count, window.height * window.width), np.nan, np.float32)
    for block in blocks:
        if len(block.pixels):
            scores[:, block.span][:, block.valid] = score(block.pixels, block.progress).T
    return scores.reshape(count, window.height, window.width)
