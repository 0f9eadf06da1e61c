"""Outputs that appear whole or not at all, and never in place of an input."""

import errno
import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from ..errors import BagsightError

PathLike = str | os.PathLike[str]

PREFIX, SUFFIX = ".bagsight-", ".part"
CANNOT_SYNC = (errno.EINVAL, errno.ENOTSUP)  # as some network drives answer


class WriteError(BagsightError):
    """`last_write` is the time of the output's last change, if another may be the one at fault."""

    def __init__(self, path: PathLike, cause: object, last_write: int | None = None) -> None:
        # One output may be staged within another.
        parts = (p for p in Path(path).parts if not (p.startswith(PREFIX) and p.endswith(SUFFIX)))
        super().__init__(
            f"Cannot write '{Path(*parts)}': {str(cause).rstrip('.: ')}. Check the folder's rights "
            "and free space, and that no other program or run is using the file."
        )
        self.cause, self.last_write = cause, last_write


@contextmanager
def staged(path: PathLike, stale: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yield a name in a temporary folder beside `path`, and move it there if the block succeeds.

    Files written next to it, such as a shapefile's table, move too. Those in `stale` belong to the
    file that is replaced, and are removed.
    """
    with draft(path) as temporary:
        yield temporary
        publish(temporary, stale)


@contextmanager
def draft(path: PathLike, part: str = "") -> Iterator[Path]:
    """Yield the file's name in a new folder beside it, for the length of the block.

    The folder is named after the output, which may be a `part` of the file, so that those of killed
    runs can be told and removed. Its random end keeps two runs from ever writing one file.
    """
    final = Path(os.path.realpath(path))
    prefix = f"{PREFIX}{digest(os.path.normcase(final.name) + part)}-"
    try:
        if final.exists() and not final.is_file():
            raise BagsightError(f"Cannot write '{path}': it is not a file. Give a file name.")
        final.parent.mkdir(parents=True, exist_ok=True)
        for abandoned in final.parent.glob(f"{prefix}*{SUFFIX}"):
            shutil.rmtree(abandoned, ignore_errors=True)
        with (
            TemporaryDirectory(SUFFIX, prefix, final.parent, ignore_cleanup_errors=True) as folder,
            _naming_failure(path, Path(folder)),
        ):
            yield Path(folder, final.name)
    except OSError as error:
        raise WriteError(path, _cause(error)) from error


def digest(name: str) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:10]


@contextmanager
def _naming_failure(path: PathLike, folder: Path) -> Iterator[None]:
    """A failed write names no file. Of a run's several drafts, it is the one changed last."""
    try:
        yield
    except OSError as error:
        last_write = None if error.filename else _last_write(folder)
        raise WriteError(path, _cause(error), last_write) from error
    except WriteError as error:
        if error.last_write is None or error.last_write >= _last_write(folder):
            raise
        raise WriteError(path, error.cause, _last_write(folder)) from error


def _last_write(folder: Path) -> int:
    return max((file.stat().st_mtime_ns for file in folder.glob("*")), default=0)


def _cause(error: OSError) -> object:
    return error.strerror or error.__cause__ or error


def publish(temporary: Path, stale: Iterable[PathLike] = ()) -> None:
    """Move a draft and its companions out of their folder, once all are on the disk."""
    files = [temporary, *(file for file in temporary.parent.iterdir() if file != temporary)]
    for file in filter(Path.is_file, files):
        seal(file)
    moved = [file.replace(file.parents[1] / file.name) for file in files]
    kept = {identity for file in moved for identity in _identities(file)}
    for name in stale:
        if kept.isdisjoint(_identities(name)):
            Path(name).unlink(missing_ok=True)


def seal(file: Path) -> None:
    """Force a file onto the disk, and fail if it has no room to grow.

    Several of GDAL's drivers hide a failed write, and a table that is cut short still opens.
    """
    try:
        with file.open("r+b", buffering=0) as stream:
            size = stream.seek(0, os.SEEK_END)
            stream.write(b"\0")
            stream.truncate(size)
            os.fsync(stream.fileno())
    except OSError as error:
        if error.errno not in CANNOT_SYNC:
            raise OSError(error.errno, error.strerror, str(file)) from error


def refuse_overwrite(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike]) -> None:
    """Refuse an output that is also an input, or also another output."""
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
    identities: list[object] = [os.path.normcase(os.path.realpath(path))]
    with suppress(OSError):
        file = os.stat(path)
        if file.st_ino:  # some drives give none, or repeat them
            identities.append((file.st_dev, file.st_ino, file.st_size, file.st_mtime_ns))
    return identities


_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[+-]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][+-]?[0-9]+)?")


def as_cell(text: str) -> str:
    """Put an apostrophe before what would be taken as a formula. Quoting is the writer's job."""
    if text.startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(text):
        return "'" + text
    return text
