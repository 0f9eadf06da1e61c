"""An open file for each thread, since neither GDAL nor HDF5 lets two threads share one."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from threading import local
from typing import Generic, TypeVar
from weakref import finalize

File = TypeVar("File")


@dataclass(eq=False)
class _Handle(Generic[File]):
    file: File


class PerThread(Generic[File]):
    """Each thread's own copy of a file, which closes when the thread ends.

    A copy is opened by the thread that reads it, or a virtual raster's sources would be shared.
    Nothing open is pickled, so a Dask worker opens the file for itself.
    """

    def __init__(self) -> None:
        self._own = local()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return PerThread, ()

    def get(self, open_file: Callable[[ExitStack], File]) -> File:
        """Return this thread's copy. To open one, the function gets a stack that will close it."""
        if not hasattr(self._own, "handle"):
            with ExitStack() as stack:
                self.keep(open_file(stack), stack.pop_all())
        handle: _Handle[File] = self._own.handle
        return handle.file

    def keep(self, file: File, closer: ExitStack) -> None:
        """Make a file that is open already this thread's copy."""
        self._own.handle = _Handle(file)
        finalize(self._own.handle, closer.close)

    def close(self) -> None:
        """Close every thread's copy, by dropping the only reference to its handle."""
        self._own = local()
