"""Running a job on each of many windows, on this machine's cores.

Each thread reads and then computes, with a dataset of its own and a BLAS of one thread. So one
thread's reading overlaps another's computing, and compressed blocks are decoded side by side.
"""

import ctypes
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from threading import Event, local
from typing import TypeVar

from rasterio.io import DatasetReader

from ..progress import Progress
from .layout import MB, WINDOW_BYTES
from .reader import Reader
from .scene import Scene
from .settings import blas, gdal_cache

Item = TypeVar("Item")
Result = TypeVar("Result")
Job = Callable[[DatasetReader, Item, Progress], Result]

MEMORY = 200 * MB  # for all threads together
COPIES_OF_A_BLOCK = 3  # packed, unpacked, and ours
POLL_SECONDS = 0.05
# glibc keeps what threads free in pieces of up to 32 MiB, which would add half to the peak.
_TRIM = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


def in_turn(
    scene: Scene, job: Job[Item, Result], items: Iterable[Item], count: int, progress: Progress
) -> Iterator[Result]:
    """Yield the result for each of `count` items, worked out in the caller's own thread."""
    for item, step in zip(items, progress.split(count), strict=True):
        step.report(0)
        yield job(scene.dataset, item, step)


def in_threads(
    scene: Scene, job: Job[Item, Result], items: Iterable[Item], count: int, progress: Progress
) -> Generator[Result, None, None]:
    """Yield the results in the items' order. Close the iterator to stop the threads."""
    threads = min(_affordable(scene.reader), count)
    if threads < 2 or (threads := min(threads, blas.threads())) < 2:
        yield from in_turn(scene, job, items, count, progress)
        return
    reader, own, stop = scene.reader, local(), Event()

    def run(item: Item) -> Result:
        if not hasattr(own, "dataset"):  # opened here, or a virtual raster's sources are shared
            own.dataset = reader.open()
            datasets.callback(own.dataset.close)
        if _TRIM and reader.block_bytes > WINDOW_BYTES:
            _TRIM(0)
        return job(own.dataset, item, Progress(is_cancelled=stop.is_set))

    cache = gdal_cache.claim((threads - 1) * reader.layout.cache_bytes)
    with cache, blas.single(), ExitStack() as datasets:
        pool = ThreadPoolExecutor(threads, "bagsight")
        try:
            futures = ahead((pool.submit(run, item) for item in items), 2 * threads)
            for future, step in zip(futures, progress.split(count), strict=True):
                step.report(0)
                yield awaited(future, step)
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


def ahead(items: Iterable[Item], count: int) -> Iterator[Item]:
    """Yield each item only once so many more have been drawn."""
    waiting: deque[Item] = deque()
    for item in items:
        waiting.append(item)
        if len(waiting) > count:
            yield waiting.popleft()
    while waiting:
        yield waiting.popleft()


def awaited(
    future: "Future[Result]", progress: Progress, look: Callable[[], None] = lambda: None
) -> Result:
    """Wait for a result, and meanwhile look out for a cancel and whatever else."""
    while not wait([future], POLL_SECONDS).done:
        progress.check()
        look()
    return future.result()


def _affordable(reader: Reader) -> int:
    own = max(2 * WINDOW_BYTES, COPIES_OF_A_BLOCK * reader.block_bytes)
    return MEMORY // (own + reader.layout.cache_bytes)
