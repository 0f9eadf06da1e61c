"""Running a task on each of many windows, on this machine's cores.

Each thread reads and then computes, with a BLAS of one thread. So one
thread's reading overlaps another's computing, and compressed blocks are decoded side by side.
"""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from threading import Event, RLock
from typing import TYPE_CHECKING, TypeVar

from ...progress import Progress, advance, check_cancelled
from .layout import MB, WINDOW_BYTES, gdal_cache
from .scene import Scene

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")
Task = Callable[[Scene, Item], Result]

MEMORY = 200 * MB  # for all threads together
COPIES_OF_A_BLOCK = 3  # packed, unpacked, and ours
POLL_SECONDS = 0.05


def in_threads(
    scene: Scene, task: Task[Item, Result], items: Iterable[Item], count: int
) -> Generator[Result, None, None]:
    """Run a task on the scene and each item, and yield the results in order.

    `count` is the number of items. Close the iterator to stop the threads.
    """
    cache_bytes = scene.layout.cache_bytes
    thread_bytes = max(2 * WINDOW_BYTES, COPIES_OF_A_BLOCK * scene.block_bytes) + cache_bytes
    threads = min(MEMORY // thread_bytes, count)
    if threads > 1:  # since it takes a while to ask
        threads = min(threads, blas.threads())
    if threads < 2:
        for done, item in enumerate(items):
            advance(done / count)
            yield task(scene, item)
        return
    stop = Event()

    def run(item: Item) -> Result:
        with Progress(is_cancelled=stop.is_set).running():
            return task(scene, item)

    with gdal_cache.claim((threads - 1) * cache_bytes), blas.single():
        pool = ThreadPoolExecutor(threads, "bagsight")
        try:
            futures = ahead((pool.submit(run, item) for item in items), 2 * threads)
            for done, future in enumerate(futures):
                advance(done / count)
                yield awaited(future)
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


def ahead(items: Iterable[Item], count: int) -> Iterator[Item]:
    """Yield each item only once `count` more have been drawn."""
    waiting: deque[Item] = deque()
    for item in items:
        waiting.append(item)
        if len(waiting) > count:
            yield waiting.popleft()
    while waiting:
        yield waiting.popleft()


def awaited(future: "Future[Result]", poll: Callable[[], None] = lambda: None) -> Result:
    """Wait for a future's result. Meanwhile watch for a cancel, and keep calling `poll`."""
    while not wait([future], POLL_SECONDS).done:
        check_cancelled()
        poll()
    return future.result()


class Blas:
    """The threads of the linear algebra libraries, which all runs in this process share.

    Without threadpoolctl there are no `libraries`, and their threads cannot be limited.
    """

    def __init__(self, libraries: "ThreadpoolController | None") -> None:
        self._libraries = libraries
        self._lock = RLock()
        self._users = self._usual = 0
        self._limit = ExitStack()

    def threads(self) -> int:
        """Return how many threads it has when left alone, which heeds OMP_NUM_THREADS."""
        with self._lock:
            if self._users:
                return self._usual
            found = self._libraries.info() if self._libraries else []
            return int(max((one["num_threads"] for one in found), default=_cores()))

    @contextmanager
    def single(self) -> Iterator[None]:
        """Keep it to one thread, since ours take the cores."""
        with self._lock:
            self._usual = self.threads()
            if not self._users and self._libraries:
                self._limit.enter_context(self._libraries.limit(limits=1))
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limit.close()


def _cores() -> int:
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return int(asked) if asked.isdecimal() else os.cpu_count() or 1


def find_blas() -> "ThreadpoolController | None":
    """Return threadpoolctl's hold on the BLAS, or `None` where that package is missing."""
    try:
        import scipy.linalg  # noqa: F401 (it may bring a BLAS of its own)
        from threadpoolctl import ThreadpoolController
    except ImportError:
        return None
    return ThreadpoolController().select(user_api="blas")


# Sought now, since the search can deadlock with another thread that is opening a raster.
blas = Blas(find_blas())
