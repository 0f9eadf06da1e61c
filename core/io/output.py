"""Outputs that appear whole or not at all, and never in place of an input."""

from __future__ import annotations

import errno
import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from tempfile import gettempdir
from typing import Union

from ..errors import BagsightError
from .paths import readable, resolved, unlimited
from .publishing import Changes

PathLike = Union[str, os.PathLike[str]]

PREFIX, SUFFIX = ".bagsight-", ".part"
CANNOT_SYNC = (errno.EINVAL, errno.ENOTSUP)  # as some network drives answer
_NO_ROOM = re.compile(
    r"(?i)no space|not enough space|disk is full|quota|file too large|"
    r"TIFF(Append|Write|Flush|Seek)|_tiff(Write|Seek)Proc|write error|does not read back whole"
)
_changes: ContextVar[Changes | None] = ContextVar("changes", default=None)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[+-]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][+-]?[0-9]+)?")


class WriteError(BagsightError):
    """A failure to write `path`, or perhaps one of the `others`, with the system's own `cause`."""

    def __init__(self, path: PathLike, cause: object, others: Iterable[PathLike] = ()) -> None:
        self.cause, self.paths = cause, [*others, path]
        names = " or ".join(dict.fromkeys(f"'{_final_name(one)}'" for one in self.paths))
        advice = (
            "Check the folder's rights and free space, and that no other program or run is using "
            "the file."
        )
        if _NO_ROOM.search(str(cause)):
            own = "" if "tiff" in str(cause).lower() else f"{str(cause).rstrip('.: ')}, so "
            cause = f"{own}the disk is full, or the file is larger than the disk or a quota allows"
            advice = "Make more free space, or write to another disk."
        super().__init__(f"Cannot write {names}: {str(cause).rstrip('.: ')}. {advice}")


class _UnnamedWriteError(WriteError):
    """The system names no file when a write fails, so each output under way is listed."""


def _is_draft(folder: str) -> bool:
    return folder.startswith(PREFIX) and folder.endswith(SUFFIX)


def _final_name(path: PathLike) -> Path:
    """One output may be staged within another."""
    return Path(*(part for part in Path(readable(path)).parts if not _is_draft(part)))


@contextmanager
def staged(path: PathLike, stale: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yield a name in a temporary folder beside `path`, and move it there if the block succeeds.

    Files written next to it, such as a shapefile's table, move too. Those in `stale` belong to the
    file that is replaced, and are removed. Nested blocks all move as the outermost ends.
    """
    with draft(path) as temporary:
        yield temporary
        publish(temporary, stale)


@contextmanager
def draft(path: PathLike, part: str = "") -> Iterator[Path]:
    """Yield the name of `path` in a new folder beside it, which lasts until the run's end.

    The folder is named after the output, which may be a `part` of the file, so that those of killed
    runs can be told and removed. Its random end keeps two runs from ever writing one file.
    """
    final = unlimited(resolved(unlimited(path)))
    prefix = f"{PREFIX}{digest(os.path.normcase(final.name) + part)}-"
    try:
        if final.exists() and not final.is_file():
            raise BagsightError(f"Cannot write '{path}': it is not a file. Give a file name.")
        final.parent.mkdir(parents=True, exist_ok=True)
        for abandoned in final.parent.glob(f"{prefix}*{SUFFIX}"):
            shutil.rmtree(abandoned, ignore_errors=True)
        with _gathering(is_apart=_is_draft(final.parent.name)) as changes:
            yield changes.folders.enter_context(_folder(final.parent, prefix)) / final.name
    except _UnnamedWriteError as error:
        raise _UnnamedWriteError(path, error.cause, error.paths) from error
    except OSError as error:
        kind = _UnnamedWriteError if error.errno and not error.filename else WriteError
        raise kind(path, error.strerror or error.__cause__ or error) from error


@contextmanager
def _gathering(is_apart: bool) -> Iterator[Changes]:
    """A draft of a draft `is_apart` from the run's changes, since the run goes on to read it."""
    if (changes := _changes.get()) and not is_apart:
        yield changes
        return
    token = _changes.set(changes := Changes())
    try:
        with changes.folders:
            yield changes
            try:
                changes.make()
            except OSError as error:
                names = (name for name in (error.filename, error.filename2) if name)
                if (name := next(names, None)) is None:
                    raise
                raise WriteError(name, error.strerror) from error
    finally:
        _changes.reset(token)


@contextmanager
def _folder(parent: Path, prefix: str) -> Iterator[Path]:
    """On Windows, tempfile hangs in a read-only folder, and makes its files private."""
    (folder := parent / f"{prefix}{os.urandom(4).hex()}{SUFFIX}").mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def scratch_folder() -> AbstractContextManager[Path]:
    """Yield a temporary folder for files that a job writes only for itself."""
    return _folder(Path(gettempdir()), PREFIX)


def digest(name: str) -> str:
    """Return ten characters that stand for a `name`, and suit any file or table."""
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:10]


def publish(temporary: Path, stale: Iterable[PathLike] = ()) -> None:
    """Have a `temporary` file and its companions moved into place, and `stale` files removed."""
    files = [temporary, *(file for file in temporary.parent.iterdir() if file != temporary)]
    files = [file for file in files if file == temporary or not _is_draft(file.name)]
    for file in filter(Path.is_file, files):  # all are on the disk before any is replaced
        try:
            with file.open("r+b") as stream:
                os.fsync(stream.fileno())
        except OSError as error:
            if error.errno not in CANNOT_SYNC:
                raise WriteError(temporary, error.strerror) from error
    changes = _changes.get() or Changes()
    changes.moves |= {file.parents[1] / file.name: file for file in files}
    changes.stale |= {temporary.parents[1] / Path(name).name: temporary for name in stale}


def waiting(temporary: Path) -> Path | None:
    """Return the published draft that has the same final name as a `temporary` file, if any."""
    return (_changes.get() or Changes()).moves.get(temporary.parents[1] / temporary.name)


def at_the_end(step: Callable[[], None], tidy: Callable[[], None]) -> None:
    """Within a draft, have a `step` taken once all files are in place, and `tidy` in any case."""
    changes = _changes.get() or Changes()
    changes.last.append(step)
    changes.folders.callback(tidy)


def refuse_overwrite(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike]) -> None:
    """Refuse any of the `outputs` that is also one of the `inputs`, or another output."""
    taken = {identity: "an input" for path in inputs for identity in _identities(path)}
    for output in (path for path in outputs if path):
        identities = _identities(output)
        if clash := next((taken[one] for one in identities if one in taken), None):
            raise BagsightError(
                f"The output '{output}' would overwrite {clash}. Choose another name."
            )
        taken |= dict.fromkeys(identities, "another output")


def _identities(path: PathLike) -> list[object]:
    """A file's name, and its inode, which also tells a hard link or a name in another case."""
    identities: list[object] = [os.path.normcase(readable(resolved(path)))]
    with suppress(OSError):
        file = os.stat(unlimited(path))
        if file.st_ino:  # some drives give none, or repeat them
            identities.append((file.st_dev, file.st_ino, file.st_size, file.st_mtime_ns))
    return identities


def as_cell(text: str) -> str:
    """Put an apostrophe before a `text` that a spreadsheet would take as a formula."""
    if text.startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(text):
        return "'" + text
    return text
