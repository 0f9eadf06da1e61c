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
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[+-]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][+-]?[0-9]+)?")


class WriteError(BagsightError):
    """A failure to write `path`, or perhaps one of the `others`, with the system's own `cause`."""

    def __init__(self, path: PathLike, cause: object, others: Iterable[PathLike] = ()) -> None:
        self.cause, self.paths = cause, [*others, path]
        names = " or ".join(dict.fromkeys(f"'{_final_name(one)}'" for one in self.paths))
        super().__init__(
            f"Cannot write {names}: {str(cause).rstrip('.: ')}. Check the folder's rights and free "
            "space, and that no other program or run is using the file."
        )


class _UnnamedWriteError(WriteError):
    """The system names no file when a write fails, so each output under way is listed."""


def _final_name(path: PathLike) -> Path:
    """One output may be staged within another."""
    return Path(*(p for p in Path(path).parts if not (p.startswith(PREFIX) and p.endswith(SUFFIX))))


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
    """Yield the name of `path` in a new folder beside it, for the length of the block.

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
        with TemporaryDirectory(SUFFIX, prefix, final.parent, ignore_cleanup_errors=True) as folder:
            yield Path(folder, final.name)
    except _UnnamedWriteError as error:
        raise _UnnamedWriteError(path, error.cause, error.paths) from error
    except OSError as error:
        kind = _UnnamedWriteError if error.errno and not error.filename else WriteError
        raise kind(path, error.strerror or error.__cause__ or error) from error


def digest(name: str) -> str:
    """Return ten characters that stand for a `name`, and suit any file or table."""
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:10]


def publish(temporary: Path, stale: Iterable[PathLike] = ()) -> None:
    """Move a `temporary` file and its companions into place, and remove the `stale` files."""
    files = [temporary, *(file for file in temporary.parent.iterdir() if file != temporary)]
    for file in filter(Path.is_file, files):  # all are on the disk before any is replaced
        try:
            with file.open("r+b") as stream:
                os.fsync(stream.fileno())
        except OSError as error:
            if error.errno not in CANNOT_SYNC:
                raise WriteError(temporary, error.strerror) from error
    moved = [file.replace(file.parents[1] / file.name) for file in files]
    kept = {identity for file in moved for identity in _identities(file)}
    for name in stale:
        if kept.isdisjoint(_identities(name)):
            Path(name).unlink(missing_ok=True)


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
    identities: list[object] = [os.path.normcase(os.path.realpath(path))]
    with suppress(OSError):
        file = os.stat(path)
        if file.st_ino:  # some drives give none, or repeat them
            identities.append((file.st_dev, file.st_ino, file.st_size, file.st_mtime_ns))
    return identities


def as_cell(text: str) -> str:
    """Put an apostrophe before a `text` that a spreadsheet would take as a formula."""
    if text.startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(text):
        return "'" + text
    return text
