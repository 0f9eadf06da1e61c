"""Two settings of the whole process that a run borrows: GDAL's cache and the BLAS's threads.

QGIS may have several runs going, so the first to come saves a setting and the last restores it.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock, RLock
from typing import TYPE_CHECKING

from rasterio.env import get_gdal_config, set_gdal_config

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

CACHE = "GDAL_CACHEMAX"


class _GdalCache:
    """Left alone, GDAL keeps blocks that are never read again, in up to 5% of the memory."""

    def __init__(self) -> None:
        self._lock, self._claimed, self._usual = Lock(), 0, 0

    @contextmanager
    def claim(self, size: int) -> Iterator[None]:
        """Hold the cache to the sum of all claims, in bytes, and to no more than it was."""
        self._change(size)
        try:
            yield
        finally:
            self._change(-size)

    def _change(self, size: int) -> None:
        with self._lock:
            if not self._claimed:
                self._usual = get_gdal_config(CACHE)
            self._claimed += size
            set_gdal_config(CACHE, min(self._claimed or self._usual, self._usual))


class _Blas:
    def __init__(self) -> None:
        self._lock, self._users, self._usual, self._limit = RLock(), 0, 0, ExitStack()

    def threads(self) -> int:
        """Return how many threads it has when left alone, which heeds OMP_NUM_THREADS."""
        with self._lock:
            if self._users:
                return self._usual
            found = LIBRARIES.info() if LIBRARIES else []
            return int(max((one["num_threads"] for one in found), default=_cores()))

    @contextmanager
    def single(self) -> Iterator[None]:
        """Keep it to one thread, since ours take the cores."""
        with self._lock:
            self._usual = self.threads()
            if not self._users and LIBRARIES:
                self._limit.enter_context(LIBRARIES.limit(limits=1))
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


def _libraries() -> "ThreadpoolController | None":
    """Return threadpoolctl's hold on the BLAS, or `None` where that package is missing."""
    try:
        import scipy.linalg  # noqa: F401 (it may bring a BLAS of its own)
        from threadpoolctl import ThreadpoolController
    except ImportError:
        return None
    return ThreadpoolController().select(user_api="blas")


# Sought now, since the search can deadlock with another thread that is opening a raster.
LIBRARIES = _libraries()
gdal_cache = _GdalCache()
blas = _Blas()
