"""Moving a run's finished outputs into place, all of them or none."""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from . import geopackage
from .draft import naming_failures

CANNOT_SYNC = (errno.EINVAL, errno.ENOTSUP)  # as some network drives answer
Replaced = tuple[Path, str]  # a file, and its one table that changes, or "" for all of it
Release = Callable[[Sequence[Replaced]], AbstractContextManager[object]]


@dataclass
class Changes:
    """What a run does to the disk once it has succeeded.

    Args:
        folders: For each folder that changes, a temporary one inside it.
        direct: Writes that have no draft, and cannot be taken back.
        moves: For each final name, the draft to put there.
        stale: The files to remove.
        tables: The tables to replace inside GeoPackages.
    """

    folders: dict[Path, Path]
    direct: list[Callable[[], None]]
    moves: dict[Path, Path] = field(default_factory=dict)
    stale: list[Path] = field(default_factory=list)
    tables: list[geopackage.NewTable] = field(default_factory=list)

    def make(self, release: Release) -> None:
        """Make the changes, while the host program lets go of what it has open.

        Each old file waits among the drafts, to go back if a later step fails. The transaction on
        the tables cannot be taken back once it is committed, so it ends last.
        """
        names = [*(name for name in self.stale if name not in self.moves), *self.moves]
        replaced = [(name, "") for name in names if name.exists()]
        replaced += [(table.package, table.name) for table in self.tables]
        with release(replaced), ExitStack() as undo:
            for write in self.direct:
                write()
            with geopackage.replacing(self.tables):
                for number, final in enumerate(names):
                    with naming_failures(final):
                        self._change(final, self.folders[final.parent] / f"old-{number}", undo)
            undo.pop_all()

    def _change(self, final: Path, kept: Path, undo: ExitStack) -> None:
        if os.path.lexists(final):
            _set_aside(final, kept, is_replaced=final in self.moves)
            undo.callback(_attempt, os.replace, kept, final)
        else:
            undo.callback(_attempt, os.unlink, final)
        if final in self.moves:
            os.replace(self.moves[final], final)


def flush(file: Path) -> None:
    """Have a file reach the disk. A network drive may say only now that it is full."""
    try:
        with file.open("r+b") as stream:
            os.fsync(stream.fileno())
    except OSError as error:
        if error.errno not in CANNOT_SYNC:
            raise


def _set_aside(file: Path, kept: Path, is_replaced: bool) -> None:
    """Keep an old file, by a second link if it can: then not even a kill leaves its name empty.

    Windows would lock both links, so there the file is moved.
    """
    if is_replaced and sys.platform != "win32":
        with suppress(OSError):
            return os.link(file, kept)
    return os.replace(file, kept)


def _attempt(action: Callable[..., None], *paths: Path) -> None:
    with suppress(OSError):
        action(*paths)
