"""Temporary folders, which the next run removes if their own was killed.

A run holds a lock on a file in each of its folders, and the system frees it however the run ends.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import gettempdir
from typing import BinaryIO

PREFIX, SUFFIX = ".bagsight-", ".part"
LOCK, NEW_LOCK, FREED_LOCK = "lock", "lock.new", "lock.free"
TRIES = 10  # to make a folder, since another run may clear it in the instant before it is locked
# A shared drive may not carry locks between machines, so another's folder must be this old too.
IDLE_SECONDS = 24 * 3600

if sys.platform == "win32":

    def _hold(lock: Path) -> BinaryIO:
        return lock.open("wb")

    def _require_free(lock: Path) -> None:
        os.rename(lock, lock.with_name(FREED_LOCK))  # which fails while the file is open

else:
    import fcntl

    def _hold(lock: Path) -> BinaryIO:
        """The file gets its name only once it is locked, so no other run can find it free."""
        file = lock.with_name(NEW_LOCK).open("wb")
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
            os.rename(file.name, lock)
        except FileNotFoundError:  # another run has cleared it
            file.close()
            raise
        except OSError:  # some drives have no locks, or cannot rename an open file
            lock.with_suffix(".none").touch()  # so that the folder does not pass for an unused one
        return file

    def _require_free(lock: Path) -> None:
        with lock.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def digest(name: str) -> str:
    """Return ten characters that stand for a name, and are safe in any file's name."""
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:10]


@contextmanager
def temporary_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yield a new folder in `parent`, or else a private one among the system's temporary files.

    On Windows, tempfile hangs in a read-only folder, and its rights follow the files moved out.
    """
    clear_abandoned(parent)
    for tries_left in reversed(range(TRIES)):
        name = f"{_own_prefix()}{os.urandom(4).hex()}{SUFFIX}"
        folder = Path(parent or gettempdir(), name)
        folder.mkdir(0o777 if parent else 0o700)
        try:
            lock = _hold(folder / LOCK)
            break
        except OSError:
            shutil.rmtree(folder, ignore_errors=True)
            if not tries_left:
                raise
    try:
        with lock:
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def clear_abandoned(parent: Path | None = None) -> None:
    """Remove the temporary folders that killed runs left in a folder, or among the system's."""
    with suppress(OSError):
        for folder in Path(parent or gettempdir()).glob(f"{PREFIX}*{SUFFIX}"):
            with suppress(OSError):  # it is in use, or is another user's, or has just gone
                if _is_abandoned(folder):
                    shutil.rmtree(folder, ignore_errors=True)
                elif {*os.listdir(folder)} <= {NEW_LOCK}:  # its run has not locked it, or never did
                    (folder / NEW_LOCK).unlink(missing_ok=True)
                    folder.rmdir()


def _is_abandoned(folder: Path) -> bool:
    has_lock = (folder / LOCK).is_file()
    if has_lock:
        _require_free(folder / LOCK)
    is_free = has_lock or (folder / FREED_LOCK).is_file()
    if is_free and folder.name.startswith(_own_prefix()):
        return True
    last_change = max(path.lstat().st_mtime for path in (folder, *folder.rglob("*")))
    return time.time() - last_change > IDLE_SECONDS


def _own_prefix() -> str:
    return f"{PREFIX}{digest(socket.gethostname())}-"
