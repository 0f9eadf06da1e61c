"""Whether a worker on another machine sees the same files and folder as the job that sends it work.

A copy has another time, and to read a whole raster would cost as much as to map it. So files are
compared by their size and by pieces from all through them.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from uuid import uuid4

from ...errors import BagsightError
from ..draft import naming_failures
from ..raster.opening import INCIDENTAL

PIECES, PIECE_BYTES = 32, 4096
MASK_SUFFIX = ".msk"  # GDAL misses any other file that it needs, but would read on without this


def signatures_of(names: Iterable[str]) -> dict[str, str]:
    """Return what tells each file from another, by its whole path. Remote ones are left out."""
    paths = (os.path.abspath(name) for name in names if not name.endswith(INCIDENTAL))
    return {path: signature for path in paths if (signature := _signature(path))}


def require_same(signatures: Mapping[str, str]) -> None:
    """Refuse a file that has other contents here. One that is not here may not be needed."""
    for path, signature in signatures.items():
        own = _signature(path)
        if own != signature and (own or path.endswith(MASK_SUFFIX)):
            raise BagsightError(
                f"Its '{path}' is not the same file as yours. Copy yours there, or put it in a "
                "folder that all machines share."
            )


@contextmanager
def marking(folder: Path) -> Iterator[Path]:
    """Yield an empty file in a folder, by which a worker can tell that it has the same folder."""
    marker = folder / f".bagsight-{uuid4().hex}"
    with naming_failures(folder):
        folder.mkdir(parents=True, exist_ok=True)
        marker.touch()
    try:
        yield marker
    finally:
        marker.unlink(missing_ok=True)


def is_shared(marker: Path) -> bool:
    """Whether this machine has the folder that was marked, and may write to it."""
    return os.path.exists(marker) and os.access(marker.parent, os.W_OK)


def _signature(path: str) -> str:
    with suppress(OSError):
        file = os.stat(path)
        return _digest(path, file.st_size, file.st_mtime_ns)
    return ""


@lru_cache(maxsize=2**16)
def _digest(path: str, size: int, time: int) -> str:
    """The `time` only keeps the answer for a changed file out of the cache."""
    digest = hashlib.sha256(str(size).encode())
    with open(path, "rb") as file:
        for piece in range(PIECES):
            file.seek(max(size - PIECE_BYTES, 0) * piece // (PIECES - 1))
            digest.update(file.read(PIECE_BYTES))
    return digest.hexdigest()[:16]
