"""Reading a user's files, on a disk or in a zip archive."""

import json
import re
import unicodedata
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import cast

from ..errors import BagsightError


def read_bytes(path: Path, limit: int, remedy: str) -> bytes:
    """Read a file, unless it is over `limit` bytes."""
    try:
        if path.stat().st_size > limit:
            raise BagsightError(f"'{path}' is over the limit of {limit >> 20} MiB. {remedy}")
        with path.open("rb") as file:
            return file.read(path.stat().st_size)  # a device has no size, and no end
    except OSError as error:
        raise BagsightError(
            f"Cannot read '{path}': {error.strerror}. Check the name, and your rights to the file."
        ) from error


def peek(path: Path, size: int = 4096) -> bytes:
    """Return the start of a file, or nothing if there is no such file."""
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            return file.read(size)
    except (OSError, ValueError):
        return b""


def decode(content: bytes) -> str:
    """Read Unicode in any of its encodings, and else Latin-1 as Windows writes it."""
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        text = content.decode("cp1252", "replace")
    return unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\0", "")


File = Path | zipfile.Path

_MEMBER = re.compile(r"/vsizip/\{?(.+?\.zip)\}?(?:[/\\](.*))?", re.IGNORECASE)


def as_file(name: str) -> File:
    """Return a path by which Python reads what GDAL calls `name`, if it can."""
    if inside := _MEMBER.fullmatch(name):
        with suppress(OSError, zipfile.BadZipFile):
            return zipfile.Path(inside[1], (inside[2] or "").replace("\\", "/"))
    return Path(name)


def gdal_name(file: File) -> str:
    return str(file) if isinstance(file, Path) else f"/vsizip/{file.root.filename}/{file.at}"


def folder_of(file: File) -> File:
    return cast(File, file.parent)


def on_disk(name: str) -> str:
    """Return the archive that holds a file, or else the file."""
    return inside[1] if (inside := _MEMBER.fullmatch(name)) else name


def size_of(file: File) -> int:
    return file.stat().st_size if isinstance(file, Path) else file.root.getinfo(file.at).file_size


def members(archive: str) -> list[File]:
    """List an archive's files, less those that macOS adds."""
    root = zipfile.ZipFile(archive)
    names = [name for name in root.namelist() if not re.search(r"/$|^__MACOSX/", name)]
    return [zipfile.Path(root, name) for name in names]
